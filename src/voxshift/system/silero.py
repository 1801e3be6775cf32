"""Silero's neural voice activity detector, for audio in which noise or hold music is as loud as the speech."""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from voxshift.compute.arrays import Floats, Mask
from voxshift.errors import VoxshiftError
from voxshift.features import FeatureSettings
from voxshift.io.audio import resampled
from voxshift.system.pretrained import open_session

_THRESHOLD = 0.5
_CHUNK_SECONDS = 0.032
_MARGIN = 2  # chunks kept on both sides of speech, since the detector is late to start


def speech_masks(waves: Sequence[Floats], settings: FeatureSettings) -> list[Mask]:
    """Which frames of each wave are speech. The recurrent network steps through all the waves together."""
    rate = 8000 if settings.rate <= 8000 else 16000
    size = round(_CHUNK_SECONDS * rate)
    signals = [np.pad(resampled(wave, settings.rate, rate, "a recording"), (size // 8, size)) for wave in waves]
    counts = np.array([(len(own) - size // 8) // size for own in signals])
    found, state = [np.zeros(count, bool) for count in counts], np.zeros((2, len(waves), 128), np.float32)
    for step in range(counts.max()):
        live = np.flatnonzero(counts > step)
        batch = np.stack([signals[row][step * size :][: size + size // 8] for row in live])
        chances, state[:, live] = _session().run(None, {"input": batch, "state": state[:, live], "sr": np.array(rate)})
        for row, chance in zip(live, chances[:, 0], strict=True):
            found[row][max(step - _MARGIN, 0) : step + _MARGIN + 1] |= chance > _THRESHOLD
    centres = [
        (np.arange(settings.frames_in(len(wave))) * settings.hop + settings.frame / 2) / settings.rate for wave in waves
    ]
    return [
        own[np.minimum((times / _CHUNK_SECONDS).astype(int), len(own) - 1)]
        for own, times in zip(found, centres, strict=True)
    ]


@cache
def _session() -> Any:
    package = find_spec("silero_vad")  # importing it would load PyTorch, which its ONNX file does not need
    if not package or not package.origin:
        raise VoxshiftError("this needs Silero's model: pip install --no-deps silero-vad, and voxshift's `onnx` extra")
    return open_session((Path(package.origin).parent / "data" / "silero_vad.onnx").read_bytes())
