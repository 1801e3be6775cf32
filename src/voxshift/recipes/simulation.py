"""Copies of the training audio in the channels of the adaptation audio."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from voxshift.backend.pairs import by_speaker
from voxshift.backend.state import ADAPT, TRAIN
from voxshift.channels.estimation import Matcher, Profile
from voxshift.compute.arrays import Integers
from voxshift.compute.parallel import each
from voxshift.data.labels import encode
from voxshift.errors import VoxshiftError
from voxshift.io.posteriors import COLUMNS
from voxshift.recipes.recipe import Recipe
from voxshift.system.corpus import Corpus

_MEASURED = 400  # recordings of each domain
_PROBES = 24  # training recordings on which the effect of each room is tried
_SECONDS = 20  # of each recording


def with_simulation(corpora: Mapping[str, Corpus], recipe: Recipe) -> tuple[Mapping[str, Corpus], tuple[str, ...]]:
    """The corpora with the copies added to the training pool, and a note on what was found."""
    if not recipe.simulation.copies or TRAIN not in corpora or ADAPT not in corpora:
        return corpora, ()
    rng, train = np.random.default_rng(recipe.seed), corpora[TRAIN]
    matcher = matched_channels(train, corpora[ADAPT], recipe.features.rate, rng)
    if matcher is None:
        return corpora, ("no channel was simulated: there is too little audio to measure one",)
    settings, speakers = recipe.simulation, encode(train.segments.label("speaker"))[0]
    timed = any(name in train.segments.labels for name in COLUMNS)  # labels of frames fit no other speed
    speeds = np.resize(1.0 if timed else settings.speeds, settings.copies)
    rows = np.concatenate([_order(speakers, speed, rng) for speed in speeds])
    speeds = np.repeat(speeds, len(speakers))
    rows = rows[np.cumsum(train.audio.seconds[rows]) <= 3600 * settings.hours]
    channels = [replace(matcher.draw(rng), speed=speed) for speed in speeds[: len(rows)].tolist()]
    copied = train.with_copies(rows, channels)
    return {**corpora, TRAIN: copied}, (f"{len(rows):,} copies of training recordings were put through {matcher}",)


def _order(speakers: Integers, speed: float, rng: np.random.Generator) -> Integers:
    """All rows, shuffled. The new speakers of another speed stay whole, so that a limit leaves each several rows."""
    return rng.permutation(len(speakers)) if speed == 1 else by_speaker(speakers, rng)


def matched_channels(source: Corpus, target: Corpus, rate: int, rng: np.random.Generator) -> Matcher | None:
    """What draws channels that make the source sound like the target."""

    def heard(corpus: Corpus, row: int) -> Profile | None:
        try:
            return Profile.of(corpus.wave(row, rate)[: _SECONDS * rate], rate)
        except VoxshiftError:  # it is reported with the other unusable recordings, when features are computed
            return None

    def profiles(corpus: Corpus) -> dict[int, Profile]:
        rows = rng.permutation(len(corpus.segments))[:_MEASURED].tolist()
        found = each(lambda row: heard(corpus, row), rows, "Listening to the channel")
        return {row: own for row, own in zip(rows, found, strict=True) if own}

    ours, theirs = profiles(source), profiles(target)
    if min(len(ours), len(theirs)) < 5:
        return None
    probes = [source.wave(row, rate)[: _SECONDS * rate] for row in list(ours)[:_PROBES]]
    return Matcher.of(list(ours.values()), list(theirs.values()), probes, rate)
