"""Kaldi's serialisation of tokens, numbers, vectors and matrices, in its binary and its text form.

A declared size is compared with the bytes that are left before anything is allocated for it.
"""

import mmap
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from voxshift.compute.arrays import Floats
from voxshift.errors import VoxshiftError
from voxshift.io.files import PathLike, reading

BINARY = b"\0B"

_TOKEN = re.compile(rb"\s*([^\s\0]{1,4096})(?:[ \t]|(?=\s)|\Z)")
_OPENING = re.compile(rb"\s*\[")
_BLANKS = re.compile(rb"\s*")
_PRECISIONS = {"F": "<f4", "D": "<f8"}


@dataclass(eq=False)
class Stream:
    """A position in a file."""

    data: bytes | mmap.mmap
    source: str
    at: int = 0
    binary: bool = False
    key: str = ""  # of the archive entry that is being read

    def fail(self, problem: str) -> NoReturn:
        entry = f", entry {self.key[:80]}" if self.key else ""
        raise VoxshiftError(f"{self.source}{entry}, byte {self.at:,}: {problem}")

    def ended(self) -> bool:
        """Whether only blanks are left."""
        blanks = _BLANKS.match(self.data, self.at)
        return not blanks or blanks.end() >= len(self.data)

    def begin(self) -> None:
        """Start on an object, which says for itself whether it is binary."""
        self.binary = self.data[self.at : self.at + 2] == BINARY
        self.at += 2 * self.binary

    def take(self, size: int) -> bytes:
        if not 0 <= size <= len(self.data) - self.at:
            self.fail(f"truncated or damaged: {size:,} bytes are declared, and {len(self.data) - self.at:,} are left")
        self.at += size
        return self.data[self.at - size : self.at]

    def values(self, kind: Any, count: int) -> NDArray[Any]:
        return np.frombuffer(bytearray(self.take(count * np.dtype(kind).itemsize)), kind)

    def token(self) -> str:
        if not (found := _TOKEN.match(self.data, self.at)):
            self.fail("the file ends early" if self.ended() else "damaged, or not in Kaldi's format")
        try:
            word = found[1].decode()
        except UnicodeDecodeError:
            self.fail("damaged, or a name is not UTF-8")
        self.at = found.end()
        return word

    def expect(self, *allowed: str) -> str:
        if (word := self.token()) not in allowed:
            self.fail(f"expected {allowed[0]}, not '{word[:40]}'")
        return word

    def line(self) -> bytes:
        end = self.data.find(b"\n", self.at)
        return self.take((len(self.data) if end < 0 else end + 1) - self.at)

    def numbers(self, words: Any, kind: Any = np.float64) -> NDArray[Any]:
        try:
            return np.array(words, dtype=kind)
        except (ValueError, OverflowError):
            self.fail("expected numbers, and equally many in each row")

    def count(self) -> int:
        if not self.binary:
            value = int(self.numbers(self.token(), np.int32))
        elif self.take(1) == b"\4":
            value = int.from_bytes(self.take(4), "little", signed=True)
        else:
            self.fail("expected a 32-bit integer")
        if value < 0:
            self.fail(f"a size is negative: {value}")
        return value

    def real(self) -> float:
        if not self.binary:
            return float(self.numbers(self.token()))
        if (size := self.take(1)[0]) not in (4, 8):
            self.fail("expected a real number")
        return float(self.values(f"<f{size}", 1)[0])

    def vector(self) -> Floats:
        """A vector, or a matrix of one row."""
        array = self.matrix(vector=True)
        if len(array) > 1:
            self.fail(f"expected a vector, not a matrix of {len(array):,} rows")
        return array.reshape(-1)

    def matrix(self, *, vector: bool = False) -> Floats:
        if not self.binary:
            rows = [words for line in self._bracketed().splitlines() if (words := line.split())]
            return self.numbers(rows) if rows else np.empty((0, 0))
        kind = self.expect(*("FV", "DV") * vector, "FM", "DM", "CM", "CM2", "CM3")
        if kind[0] == "C":
            return self._compressed(kind)
        shape = (1 if kind[1] == "V" else self.count(), self.count())
        return self.values(_PRECISIONS[kind[0]], shape[0] * shape[1]).reshape(shape if all(shape) else (0, 0))

    def symmetric(self) -> Floats:
        """A symmetric matrix, which is stored as the rows of its lower triangle."""
        if self.binary:
            kind, size = self.expect("FP", "DP"), self.count()
            packed = self.values(_PRECISIONS[kind[0]], size * (size + 1) // 2)
        else:
            packed = self.numbers(self._bracketed().split())
            if (size := int(np.sqrt(2 * len(packed)))) * (size + 1) != 2 * len(packed):
                self.fail(f"{len(packed):,} numbers do not make a triangle")
        full, lower = np.empty((size, size), packed.dtype), np.tril_indices(size)
        full[lower] = full.T[lower] = packed
        return full

    def _bracketed(self) -> bytes:
        if not (opening := _OPENING.match(self.data, self.at)):
            self.fail("expected numbers in [ ], or a binary object")
        if (end := self.data.find(b"]", opening.end())) < 0:
            self.fail("truncated: a [ is not closed")
        self.at = end + 1
        return self.data[opening.end() : end]

    def _compressed(self, kind: str) -> Floats:
        """CM2 and CM3 quantise the whole range evenly. CM does so between the quartiles of each column."""
        least, span, rows, columns = struct.unpack("<ffii", self.take(16))
        if min(rows, columns) < 0 or not abs(least) + abs(span) < np.finfo(np.float32).max:
            self.fail("the header of a compressed matrix is damaged")
        if not rows or not columns:
            return np.empty((0, 0), np.float32)
        if kind != "CM":
            codes = self.values("<u2" if kind == "CM2" else "u1", rows * columns).reshape(rows, columns)
            return np.asarray(least + span / np.iinfo(codes.dtype).max * codes, np.float32)
        quartiles = least + span / 65535 * self.values("<u2", 4 * columns).reshape(columns, 4)
        codes = self.values("u1", rows * columns).reshape(columns, rows)
        matrix = np.empty((rows, columns), np.float32)
        for column, (own, levels) in enumerate(zip(codes, quartiles, strict=True)):
            matrix[:, column] = np.interp(own, (0, 64, 192, 255), levels)
        return matrix


@contextmanager
def opened(path: PathLike) -> Iterator[Stream]:
    """The start of a file, which is mapped into memory unless it is a pipe."""
    with reading(path), Path(path).open("rb") as file:
        mappable = Path(path).is_file() and Path(path).stat().st_size
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if mappable else file.read()
    try:
        yield Stream(data, str(path))
    finally:
        if isinstance(data, mmap.mmap):
            data.close()


def serialised(*items: str | Floats, text: bool) -> bytes:
    """A whole file of tokens, vectors and matrices, in double precision."""
    parts = [] if text else [BINARY]
    for item in items:
        if isinstance(item, str):
            parts.append(f"{item} ".encode())
        elif text:
            rows = "\n  ".join(" ".join(map(repr, row)) for row in np.atleast_2d(item).tolist())
            parts.append((" [" + ("\n  " if item.ndim == 2 else " ") + rows + " ]\n").encode())
        else:
            sizes = b"".join(b"\4" + struct.pack("<i", size) for size in item.shape)
            parts.append((b"DM " if item.ndim == 2 else b"DV ") + sizes + item.astype("<f8").tobytes())
    return b"".join(parts)
