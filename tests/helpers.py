"""Sampled data that several test modules use."""

import numpy as np

from voxshift import Embeddings, Trials
from voxshift.scoring.plda import Plda

TINY = {"ubm.gaussians": 16, "extractor.rank": 30}


def covariance(size, rng, spread=1.0):
    rotation = np.linalg.qr(rng.normal(size=(size, size)))[0]
    return (rotation * np.exp(rng.normal(0, spread, size))) @ rotation.T


def random_plda(size, rng, strength=1.5):
    return Plda.of(rng.normal(size=size), strength * covariance(size, rng, 0.7), covariance(size, rng, 0.7))


def speakers_of(model, counts, rng, prefix="s"):
    vectors, owners = model.sample(np.asarray(counts), rng)
    labels = {"speaker": [f"{prefix}{owner}" for owner in owners], "gender": ["mf"[owner % 2] for owner in owners]}
    return Embeddings.of(vectors, [f"{prefix}-{row}" for row in range(len(vectors))], labels)


def unlabelled(data):
    return Embeddings.of(data.vectors, data.ids)


def all_trials(data):
    first, second = np.triu_indices(len(data), 1)
    speakers = data.label("speaker")
    return Trials.of(data.ids[first], data.ids[second], speakers[first] == speakers[second])


def two_domains(rng, size=16, shift=1.0):
    """Training, adaptation and test sets. The last two have another mean and extra noise in three directions."""
    source = random_plda(size, rng)
    channel = rng.normal(0, shift, (size, 3))
    target = source.with_covariances(
        source.between, source.within + channel @ channel.T, source.mean + rng.normal(0, 1.5 * shift, size)
    )
    return (
        speakers_of(source, [6] * 150, rng, "train"),
        speakers_of(target, [8] * 80, rng, "adapt"),
        speakers_of(target, [5] * 60, rng, "test"),
    )


def recipe(*steps, **top):
    return {**top, "backend": [{"step": step} if isinstance(step, str) else step for step in steps]}
