"""Training the network on frames with one phonetic class each."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from annotated_types import Gt

from voxshift.compute.arrays import Integers, get, torch_device
from voxshift.compute.parallel import pytorch
from voxshift.compute.progress import tracking
from voxshift.data import Features
from voxshift.data.settings import Pools, Positive
from voxshift.errors import VoxshiftError
from voxshift.network.tdnn import DILATIONS, REACH, Tdnn, bottleneck, logits, padded

_CHUNK = 32  # frames that share their context
_CHUNKS = 32  # in a batch
_NOISE = 0.4  # added to the standardised inputs, which keeps a small training set from being memorised


@dataclass(frozen=True)
class NetworkSettings:
    """The `[network]` table of a recipe. It has as many outputs as the UBM has Gaussians."""

    # "given": the data's `posteriors` column. "ubm": the best Gaussian of a diagonal UBM. Anything else names a
    # wav2vec 2.0 style model, on the Hugging Face hub or in a folder, whose states are clustered.
    targets: str = "facebook/wav2vec2-base-960h"
    layer: Positive = 6  # of that model
    minutes: Annotated[float, Gt(0)] = 30.0  # of audio, drawn from the data
    hidden: Positive = 256
    bottleneck: Positive = 40
    epochs: Positive = 8
    data: Pools = ("train", "adapt")


def train_network(
    features: Features, targets: Integers, classes: int, settings: NetworkSettings, rng: np.random.Generator
) -> Tdnn:
    torch, device = pytorch(), torch_device() or "cpu"
    frames, rows = padded(features)
    if len(rows) < 4 * _CHUNK:
        raise VoxshiftError(f"{len(rows)} frames of speech are too few to train a network")
    mean, deviation = frames.mean(axis=0), np.maximum(frames.std(axis=0), 1e-6)
    labels = np.full(len(frames) - 2 * REACH, -100)  # which the loss ignores
    labels[rows] = targets
    inputs, outputs = (torch.from_numpy(own).to(device) for own in ((frames - mean) / deviation, labels))

    wide, spliced = settings.hidden, [3 * frames.shape[1], *[3 * settings.hidden] * (len(DILATIONS) - 1)]
    shapes = [(size, wide) for size in spliced] + list(pairwise((wide, settings.bottleneck, wide, classes)))

    def parameter(values: Any) -> Any:
        return torch.tensor(values, dtype=torch.float32, device=device, requires_grad=True)

    layers = [(parameter(rng.normal(0, size**-0.5, (size, out))), parameter(np.zeros(out))) for size, out in shapes]
    steps = settings.epochs * -(-len(labels) // (_CHUNK * _CHUNKS))
    optimiser = torch.optim.AdamW([own for layer in layers for own in layer], weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps + 1, pct_start=0.15)
    with tracking("Training the network", steps) as advance:
        for _ in range(steps):
            starts = rng.integers(len(labels) - _CHUNK, size=(_CHUNKS, 1))
            window = inputs[starts + np.arange(_CHUNK + 2 * REACH)]
            window += _NOISE * torch.from_numpy(rng.standard_normal(window.shape, np.float32)).to(device)
            found = logits(layers, bottleneck(layers, window))
            loss = torch.nn.functional.cross_entropy(found.flatten(0, 1), outputs[starts + np.arange(_CHUNK)].flatten())
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            advance()
    return Tdnn(_unstandardised([(get(m.detach()), get(b.detach())) for m, b in layers], mean, deviation))


def _unstandardised(layers: Sequence[Any], mean: Any, deviation: Any) -> tuple[Any, ...]:
    """Fold the standardisation of the inputs into the first layer."""
    matrix = layers[0][0] / np.tile(deviation, 3)[:, None]
    return ((matrix, layers[0][1] - np.tile(mean, 3) @ matrix), *layers[1:])
