"""Embeddings in NumPy's files. Nothing is unpickled, and memory grows with the bytes read, whatever a header says."""

import io
import math
import threading
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from voxshift.data import Embeddings
from voxshift.errors import VoxshiftError, listing
from voxshift.io.files import PathLike, open_text, reading
from voxshift.io.folders import files_below, folder_labels

_BLOCK = 1 << 24
_LONGEST_HEADER = 1 << 14
_ID_LISTS = ("{}.ids", "{}.txt", "{}.list", "{}_ids.txt", "ids.txt")
_DAMAGE = (ValueError, TypeError, EOFError, SyntaxError, OverflowError, RuntimeError, tokenize.TokenError)
_one_header = threading.Lock()  # neither `ast` on Python 3.11 nor the warning filters are safe across threads


def read_npz(path: PathLike) -> Embeddings:
    """`ids` and `vectors`, and a `fingerprint` if we wrote it."""
    arrays = {}
    with _parsing(path), zipfile.ZipFile(path) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist()]
        if not {"ids", "vectors"} <= set(names):
            raise VoxshiftError(f"{path} should hold `ids` and `vectors`, but holds: {listing(names)}")
        for name, member in zip(names, archive.namelist(), strict=True):
            if name in ("ids", "vectors", "fingerprint"):
                with archive.open(member) as file:
                    arrays[name] = _array(file)
        ids = np.char.decode(arrays["ids"], "utf-8") if arrays["ids"].dtype.kind == "S" else arrays["ids"]
        found = Embeddings.of(arrays["vectors"], ids.ravel(), source=str(path))
        return replace(found, fingerprint=str(arrays.get("fingerprint", "")))


def read_npy(path: PathLike) -> Embeddings:
    """An (N, D) array, with its ids one a line in a text file beside it."""
    vectors = load_array(path)
    beside = [Path(path).with_name(name.format(Path(path).stem)) for name in _ID_LISTS]
    if not (listed := next((own for own in beside if own.is_file()), None)):
        raise VoxshiftError(f"{path} needs its ids, one a line, in one of {listing(own.name for own in beside)}")
    with open_text(listed) as file:
        ids = [line.strip() for line in file if line.strip()]
    return Embeddings.of(vectors, ids, source=f"{path} with {listed.name}")


def read_npy_folder(path: PathLike, *, speakers: bool = False) -> Embeddings:
    """One vector a file, whose id is its relative path without `.npy`."""
    if not (files := list(files_below(path, {".npy"}))):
        raise VoxshiftError(f"{path} holds no .npy files")
    vectors: list[NDArray[Any]] = []
    for file in files:
        vector = np.atleast_1d(load_array(Path(path, file)).squeeze())
        if vector.ndim > 1 or vector.dtype.kind not in "fiu" or (vectors and len(vector) != len(vectors[0])):
            like = f" of {len(vectors[0])} numbers, as in {files[0]}" if vectors else ""
            raise VoxshiftError(f"{Path(path, file)} holds {vector.dtype} {vector.shape}, not one vector{like}")
        vectors.append(vector)
    ids = [file.with_suffix("").as_posix() for file in files]
    return Embeddings.of(np.stack(vectors), ids, folder_labels(files) if speakers else {}, source=str(path))


@contextmanager
def _parsing(path: PathLike) -> Iterator[None]:
    try:
        with reading(path):
            yield
    except VoxshiftError:
        raise
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error) as error:
        raise VoxshiftError(f"{path} is not a readable {Path(path).suffix or 'NumPy'} file: {error}") from error


def load_array(path: PathLike) -> NDArray[Any]:
    with _parsing(path), Path(path).open("rb") as file:
        return _array(file)


def _array(file: IO[bytes]) -> NDArray[Any]:
    head = io.BytesIO(file.read(_LONGEST_HEADER))
    old = np.lib.format.read_magic(head) == (1, 0)
    with _one_header, warnings.catch_warnings(action="ignore"):  # about the style of the header
        shape, fortran, kind = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(
            head
        )
    if kind.hasobject:
        raise ValueError("it holds pickled objects, which are never loaded; save ids as np.array(ids, dtype=str)")
    if not kind.itemsize or min(shape, default=0) < 0:
        raise ValueError("its header is damaged")
    size = math.prod(shape) * kind.itemsize
    data = bytearray(head.read()[:size])
    while len(data) < size:
        if not (block := file.read(min(size - len(data), _BLOCK))):
            raise ValueError(f"it is truncated: {size:,} bytes are declared, and {len(data):,} are there")
        data += block
    if kind.kind == "U" and np.frombuffer(data, kind.byteorder + "u4").max(initial=0) > 0x10FFFF:
        raise ValueError("its text is damaged")
    return np.frombuffer(data, kind).reshape(shape, order="F" if fortran else "C")
