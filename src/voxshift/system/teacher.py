"""Phonetic targets from a pretrained speech model: clusters of its middle-layer states."""

from collections.abc import Sequence

import numpy as np

from voxshift.compute.arrays import Floats, Integers, get, torch_device
from voxshift.compute.parallel import pytorch
from voxshift.compute.progress import tracking
from voxshift.errors import VoxshiftError, extra

RATE = 16000
_PIECE = 20 * RATE  # attention costs grow with the square of the length


def phonetic_classes(
    name: str, layer: int, waves: Sequence[Floats], times: Sequence[Floats], classes: int, seed: int
) -> Integers:
    """A class for each of the `times` (seconds) of each wave. Only safetensors are loaded, and no remote code."""
    from sklearn.cluster import MiniBatchKMeans

    torch, transformers, device = pytorch(), extra("transformers", "network"), torch_device() or "cpu"
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model = transformers.AutoModel.from_pretrained(name, use_safetensors=True, num_hidden_layers=layer)
    except (OSError, ValueError) as error:
        raise VoxshiftError(f"cannot load the network's teacher, '{name}': {str(error).splitlines()[0]}") from error
    model, states = model.to(device).eval(), []
    with tracking("Running the teacher", len(waves)) as advance, torch.inference_mode():
        for wave, own in zip(waves, times, strict=True):
            scaled = torch.from_numpy((wave - wave.mean()) / (wave.std() + 1e-7)).to(device)
            pieces = scaled.tensor_split(-(-len(wave) // _PIECE))
            found = np.concatenate([get(model(piece[None]).last_hidden_state[0]) for piece in pieces])
            found = found[np.minimum((own * RATE / len(wave) * len(found)).astype(int), len(found) - 1)]
            states.append(found - found.mean(axis=0))  # a recording's mean state is mostly its speaker and channel
            advance()
    return np.asarray(MiniBatchKMeans(classes, batch_size=4096, random_state=seed).fit_predict(np.concatenate(states)))
