"""The first audio track of an MP4 (m4a) or Matroska (webm) file, through PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from voxshift.compute.arrays import Floats
from voxshift.errors import VoxshiftError, extra


def container_format(head: bytes) -> str | None:
    """FFmpeg's name for a file that starts so. Naming it keeps FFmpeg from following a playlist to other files."""
    return "mp4" if head[4:8] == b"ftyp" else "matroska" if head[:4] == b"\x1aE\xdf\xa3" else None


@dataclass(frozen=True)
class Container:
    path: str
    format: str
    frames: int
    rate: int
    channels: int

    @classmethod
    def at(cls, path: str, format: str) -> "Container":
        with _track(path, format) as (container, track):
            first = next(container.decode(track), None)  # the header can give half the rate of HE-AAC
            if first is None:
                raise VoxshiftError(f"{path} holds no audio")
            rate, channels = first.sample_rate, len(first.layout.channels)
            if track.duration:
                frames = round(track.duration * track.time_base * rate)
            else:
                frames = first.samples + sum(frame.samples for frame in container.decode(track))
            return cls(path, format, frames, rate, channels)

    def decoded(self) -> Floats:
        """All samples, as (frames, channels)."""
        planar = extra("av", "audio").AudioResampler(format="fltp")
        with _track(self.path, self.format) as (container, track):
            parts = [own.to_ndarray() for frame in container.decode(track) for own in planar.resample(frame)]
            return np.asarray(np.concatenate(parts, axis=1).T)


@contextmanager
def _track(path: str, format: str) -> Iterator[tuple[Any, Any]]:
    av = extra("av", "audio")
    try:
        with av.open(f"file:{Path(path).absolute()}", format=format, metadata_errors="ignore") as container:
            if not container.streams.audio:
                raise VoxshiftError(f"{path} has no audio track")
            yield container, container.streams.audio[0]
    except VoxshiftError:
        raise
    except (av.FFmpegError, ValueError) as error:
        raise VoxshiftError(f"{path} is damaged or truncated: {getattr(error, 'strerror', error)}") from error
