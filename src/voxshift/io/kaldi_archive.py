"""Kaldi's archives (ark) and their indexes (scp). Which of the two a file is shows in its content."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from voxshift.compute.arrays import Floats, Integers
from voxshift.errors import VoxshiftError
from voxshift.io.files import PathLike, reading
from voxshift.io.kaldi_lists import locator, read_keyed
from voxshift.io.kaldi_stream import BINARY, Stream, opened

_ARK = re.compile(rb"\s*[^\s\0]+(?: \0B|[ \t]+\[)")
_SCP = re.compile(rb"\s*[^\s\0]+[ \t]+[^\n\0]+:\d+(\[[\d:,]*\])?[ \t\r]*(\n|\Z)")
_PLACE = re.compile(r"(.+?)(?::(\d{1,18}))?(?:\[(?:(\d{1,9}):(\d{1,9})|:)?(?:,(?:(\d{1,9}):(\d{1,9})|:))?\])?")
_BOM = b"\xef\xbb\xbf"
_OPEN_FILES = 128
_ROW_OVERSHOOT = 3  # rows by which Kaldi lets a range pass the end of its matrix
_PAIR = np.dtype([("index size", "u1"), ("index", "<i4"), ("weight size", "u1"), ("weight", "<f4")])
_INTEGER = np.dtype([("size", "u1"), ("value", "<i4")])

_Range = tuple[slice, slice] | None


@dataclass(frozen=True, eq=False)
class Posterior:
    """A sparse (frames, components) matrix in CSR form: frame t owns entries starts[t] to starts[t + 1]."""

    starts: Integers  # (T + 1,)
    indices: Integers
    weights: Floats


def is_archive(head: bytes) -> bool:
    """Whether a file that starts so is an ark or scp of vectors or matrices."""
    return bool(_ARK.match(head.removeprefix(_BOM)) or _SCP.match(head))


def read_matrices(path: PathLike) -> Iterator[tuple[str, Floats]]:
    """Each id with its matrix, one at a time."""
    for stream, part in _entries(path):
        stream.begin()
        matrix = stream.matrix()
        if part:
            limits = (len(matrix) + _ROW_OVERSHOOT, matrix.shape[1])
            if not matrix[part].size or any((own.stop or 0) > most for own, most in zip(part, limits, strict=True)):
                stream.fail(f"the range in {path} lies outside the matrix of {matrix.shape}")
            matrix = matrix[part]
        yield stream.key, matrix


def read_vectors(path: PathLike) -> tuple[list[str], Floats]:
    """The ids and the (N, D) array of an archive of equally long vectors, in the precision of the first."""
    ids: list[str] = []
    first: Floats = np.empty(0)
    values, header = bytearray(), b""
    for stream, part in _entries(path):
        if part:
            stream.fail(f"{path} gives a range, which only a matrix can have")
        if header and stream.data[stream.at : (start := stream.at + len(header))] == header:
            stream.at = start
            values += stream.take(first.nbytes)
        else:
            start = stream.at
            stream.begin()
            vector = stream.vector()
            if not ids:
                first, plain = vector, stream.data[start : start + 4] in (BINARY + b"FV", BINARY + b"DV")
                header = stream.data[start : stream.at - first.nbytes] if plain else b""  # saves parsing the others'
            if len(vector) != len(first):
                stream.fail(f"{len(vector):,} dimensions, but {ids[0]} has {len(first):,}")
            with np.errstate(over="ignore", invalid="ignore"):  # infinite vectors are refused where they are used
                values += vector.astype(first.dtype).tobytes()
        ids.append(stream.key)
    if not values:
        raise VoxshiftError(f"{path} holds no vectors")
    return ids, np.frombuffer(values, first.dtype).reshape(len(ids), -1)


def read_alignments(path: PathLike) -> Iterator[tuple[str, Integers]]:
    """Each id with its vector of integers, as `ali-to-pdf` writes them."""
    for stream in _whole_entries(path):
        if not stream.binary:
            yield stream.key, stream.numbers(stream.line().strip(b"[] \t\r\n").split(), np.int32)
            continue
        items = stream.values(_INTEGER, stream.count())
        if np.any(items["size"] != 4):
            stream.fail("damaged, or not a vector of integers")
        yield stream.key, items["value"].copy()


def read_posteriors(path: PathLike) -> Iterator[tuple[str, Posterior]]:
    """Each id with its frames' posteriors, as `gmm-global-get-post` and `ali-to-post` write them."""
    for stream in _whole_entries(path):
        if stream.binary:
            frames = [stream.take(stream.count() * _PAIR.itemsize) for _ in range(stream.count())]
            pairs = np.frombuffer(b"".join(frames), _PAIR)
            if np.any(pairs["index size"] != 4) or np.any(pairs["weight size"] != 4):
                stream.fail("damaged, or not single-precision posteriors")
            counts = [len(frame) // _PAIR.itemsize for frame in frames]
            indices, weights = pairs["index"].copy(), pairs["weight"].copy()
        else:
            *closed, rest = stream.line().split(b"]")
            rows = [frame.replace(b"[", b" [ ").split() for frame in closed]
            if rest.strip() or any(row[:1] != [b"["] or len(row) % 2 == 0 for row in rows):
                stream.fail("expected [ index weight ... ] for each frame")
            counts, words = [len(row) // 2 for row in rows], [word for row in rows for word in row[1:]]
            with np.errstate(over="ignore"):
                indices, weights = stream.numbers(words[::2], np.int32), stream.numbers(words[1::2], np.float32)
        if np.any(indices < 0) or not np.isfinite(weights).all():
            stream.fail("an index is negative, or a weight is NaN or infinite")
        yield stream.key, Posterior(np.cumsum([0, *counts]), indices, weights)


def _whole_entries(path: PathLike) -> Iterator[Stream]:
    for stream, part in _entries(path):
        if part:
            stream.fail(f"{path} gives a range, which only a matrix can have")
        stream.begin()
        yield stream


def _entries(path: PathLike) -> Iterator[tuple[Stream, _Range]]:
    """A stream at the start of each entry's object, which the caller must read before it asks for the next."""
    name, _, offset = str(path).rpartition(":")
    if offset.isdecimal() and not Path(path).exists():  # one entry, as a line of an scp names it
        with opened(name) as stream:
            stream.key, stream.at = f"offset {offset}", int(offset)
            yield stream, None
        return
    with opened(path) as stream:
        head = stream.data[:8192]
        if head.startswith(b"\x1f\x8b"):
            raise VoxshiftError(f"{path} is compressed: unpack it with gunzip")
        if not (Path(path).suffix.lower() == ".scp" or _SCP.match(head)):
            stream.at = len(_BOM) * head.startswith(_BOM)
            while not stream.ended():
                stream.key = stream.token()
                yield stream, None
            return
    yield from _indexed(path)


def _indexed(path: PathLike) -> Iterator[tuple[Stream, _Range]]:
    locate = cache(locator(path))
    streams: dict[str, Stream] = {}
    with ExitStack() as files:
        for key, (line, text) in read_keyed(path).items():
            name, _, digits = text.rpartition(":")
            part = None
            if name not in streams or not digits.isdecimal() or len(digits) > 18:
                if text.endswith("|") or not (place := _PLACE.fullmatch(text)):
                    raise VoxshiftError(
                        f"{path}, line {line}: commands are never run ('{text[:80]}'); write its output to a file"
                    )
                name, digits = place[1], place[2] or "0"
                if place[3] or place[5]:
                    part = _inclusive(place[3], place[4]), _inclusive(place[5], place[6])
            if name not in streams:
                if len(streams) == _OPEN_FILES:
                    files.close()
                    streams.clear()
                with reading(f"{name} ({path}, line {line})"):
                    if not Path(locate(name)).is_file():
                        raise FileNotFoundError("there is no such file")
                streams[name] = files.enter_context(opened(locate(name)))
            stream = streams[name]
            stream.key, stream.at = key, int(digits)
            yield stream, part


def _inclusive(first: str | None, last: str | None) -> slice:
    return slice(int(first), int(last) + 1) if first and last else slice(None)
