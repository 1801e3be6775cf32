"""The commonest audio file by far: a mono 16-bit WAV with the canonical header.

Opening a file through libsndfile takes longer than computing the features of a second of speech, so these are read
directly. Anything that differs from the pattern in any way is left to the library.
"""

import io
import struct
from typing import NamedTuple

import numpy as np

from voxshift.compute.arrays import Floats

_HEADER = struct.Struct("<4s4x16sI4x8sI")
_PATTERN = b"RIFF", b"WAVEfmt \x10\0\0\0\x01\0\x01\0", b"\x02\0\x10\0data"
SIZE = _HEADER.size


class PlainWav(NamedTuple):
    rate: int
    frames: int

    @classmethod
    def of(cls, head: bytes, file_size: int) -> "PlainWav | None":
        if len(head) < SIZE:
            return None
        riff, form, rate, data, length = _HEADER.unpack_from(head)
        whole = 2 <= length <= file_size - SIZE
        return cls(rate, length // 2) if (riff, form, data) == _PATTERN and whole and rate else None

    def read(self, file: io.FileIO, head: bytes, first: int, count: int) -> Floats:
        """`head` is what has been read of the file's start."""
        content: bytes | memoryview = memoryview(head)[SIZE + 2 * first :][: 2 * count]
        if len(content) < 2 * count:
            file.seek(SIZE + 2 * first)
            content = file.read(2 * count)
        samples = np.frombuffer(content, "<i2", len(content) // 2).astype(np.float32)
        samples *= 2**-15
        return samples
