"""Training a UBM by repeated splitting, with few frames while it has few Gaussians."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval

from voxshift.compute.arrays import Floats, blocks, for_device
from voxshift.compute.em import Checkpoint, no_checkpoint, run_em
from voxshift.compute.parallel import each
from voxshift.compute.progress import tracking
from voxshift.data import Features
from voxshift.data.settings import Pools, Positive
from voxshift.errors import VoxshiftError
from voxshift.gmm.diagonal import DiagonalGmm
from voxshift.gmm.full import FullGmm

_SHARD_FRAMES = 16384
_GROWING_FRAMES = 400  # for each Gaussian, until the mixture has its full size
_GROWING_ITERATIONS = 5
_SPLIT_DISTANCE = 0.25  # standard deviations in each dimension
_FEWEST_FRAMES = 10  # for each Gaussian
_MOST_READ = 100  # frames for each one that is drawn: of a larger corpus, only some shards are read


@dataclass(frozen=True)
class UbmSettings:
    """The `[ubm]` table of a recipe."""

    # "diagonal" and "full" are mixtures of the features, and "bottleneck" a diagonal one of the network's. The rest
    # take their classes from the network, or from the data's `posteriors` column if `given`: "borrowed" keeps using
    # those posteriors, and "supervised" only builds a full mixture from them. "time" is not trained: its classes
    # are positions in the recording.
    kind: Literal["diagonal", "full", "bottleneck", "borrowed", "supervised", "time"] = "diagonal"
    given: bool = False
    gaussians: Annotated[int, Interval(ge=1, le=16384)] = 256
    iterations: Positive = 6  # at the full size
    frames_per_gaussian: Annotated[int, Interval(ge=_FEWEST_FRAMES)] = 2000  # drawn at random from the data
    full_iterations: Positive = 3
    preselect: Positive = 20  # Gaussians that are evaluated in full for a frame
    data: Pools = ("train",)
    enough: Positive | None = None  # recordings from which the first pool of `data` is used alone

    @property
    def needs_network(self) -> bool:
        return self.kind == "bottleneck" or (self.kind in ("borrowed", "supervised") and not self.given)


def train_ubm(
    shards: Sequence[Features], settings: UbmSettings, rng: np.random.Generator, checkpoint: Checkpoint = no_checkpoint
) -> DiagonalGmm | FullGmm:
    frames = _draw(shards, settings.gaussians * settings.frames_per_gaussian, rng)
    if len(frames) < _FEWEST_FRAMES * settings.gaussians:
        raise VoxshiftError(
            f"{len(frames):,} frames of speech are too few for {settings.gaussians} Gaussians: "
            "add audio, or lower ubm.gaussians"
        )
    variances = np.maximum(frames[:_SHARD_FRAMES].var(axis=0, keepdims=True, dtype=float), 1e-8)
    model = DiagonalGmm(np.ones(1), frames[:_SHARD_FRAMES].mean(axis=0, keepdims=True, dtype=float), variances)
    doublings = (settings.gaussians - 1).bit_length()
    with tracking("Growing the UBM", doublings) as advance:
        for _ in range(doublings):
            model = _split(model, settings.gaussians, rng)
            some = frames[: max(_GROWING_FRAMES * len(model.weights), _SHARD_FRAMES)]
            model = checkpoint(
                f"{len(model.weights)} Gaussians", partial(run_em, model, _sharded(some), _GROWING_ITERATIONS)
            )[0]
            advance()
    model, _ = run_em(model, _sharded(frames), settings.iterations, "Training the UBM", checkpoint)
    if settings.kind != "full":
        return model
    start = FullGmm.of_diagonal(model, settings.preselect)
    return run_em(start, _sharded(frames), settings.full_iterations, "Training full covariances", checkpoint)[0]


def _draw(shards: Sequence[Features], count: int, rng: np.random.Generator) -> Floats:
    """Up to `count` frames in random order, so that every prefix is a fair sample."""
    sizes = np.array(list(each(lambda shard: len(shard.frames), shards)))
    if sizes.sum() > _MOST_READ * count:
        order = rng.permutation(len(sizes))
        sizes[order[1 + np.searchsorted(np.cumsum(sizes[order]), _MOST_READ * count) :]] = 0
    quotas = np.minimum(sizes, np.ceil(sizes * count / sizes.sum()).astype(int))
    slots = np.split(rng.permutation(quotas.sum()), np.cumsum(quotas)[:-1])
    frames = np.empty((quotas.sum(), shards[0].frames.shape[1]), np.float32)
    for index in np.flatnonzero(sizes).tolist():
        chosen = rng.choice(sizes[index], quotas[index], replace=False)
        frames[slots[index]] = shards[index].frames[np.sort(chosen)]
    return frames


def _sharded(frames: Floats) -> list[Floats]:
    return [frames[rows] for rows in blocks(len(frames), min(for_device(_SHARD_FRAMES), -(-len(frames) // 4)))]


def _split(model: DiagonalGmm, limit: int, rng: np.random.Generator) -> DiagonalGmm:
    """Double the mixture, up to `limit`, by splitting whichever Gaussian is then the heaviest."""
    size, goal = len(model.weights), min(2 * len(model.weights), limit)
    weights, means, variances = (
        np.resize(values, (goal, *values.shape[1:])) for values in (model.weights, model.means, model.variances)
    )
    for new in range(size, goal):
        old = np.argmax(weights[:new])
        step = _SPLIT_DISTANCE * np.sqrt(variances[old]) * rng.standard_normal(means.shape[1])
        weights[old] = weights[new] = weights[old] / 2
        means[new], variances[new] = means[old] + step, variances[old]
        means[old] -= step
    return DiagonalGmm(weights, means, variances)
