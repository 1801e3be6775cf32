"""Embedding files."""

import struct
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from voxshift.data import Embeddings
from voxshift.errors import VoxshiftError, listing
from voxshift.io.files import PathLike, atomic, reading

SUFFIXES = (".npz", ".ark")


def read_embeddings(path: PathLike) -> Embeddings:
    """An .npz with `ids` and `vectors`."""
    try:
        with reading(path), zipfile.ZipFile(path), np.load(path, allow_pickle=False) as arrays:
            if not {"ids", "vectors"} <= set(arrays):
                raise VoxshiftError(f"{path} should hold `ids` and `vectors`, but holds: {listing(arrays)}")
            ids, vectors, fingerprint = arrays["ids"], arrays["vectors"], str(arrays.get("fingerprint", ""))
    except VoxshiftError:
        raise
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        advice = "; save ids as np.array(ids, dtype=str)" if "pickle" in str(error) else ""
        raise VoxshiftError(f"{path} is not a readable .npz file: {error}{advice}") from error
    names = np.char.decode(ids, "utf-8", "replace") if ids.dtype.kind == "S" else ids
    return replace(Embeddings.of(vectors, names.ravel(), source=str(path)), fingerprint=fingerprint)


def check_format(path: PathLike) -> None:
    if Path(path).suffix.lower() not in SUFFIXES:
        raise VoxshiftError(f"cannot write embeddings to {path}: its name should end in {' or '.join(SUFFIXES)}")


def write_embeddings(embeddings: Embeddings, path: PathLike) -> None:
    """An .npz, or a binary Kaldi .ark, which has no room for the fingerprint."""
    check_format(path)
    with atomic(path) as file:
        if Path(path).suffix.lower() == ".npz":
            ids = embeddings.ids.astype(str)
            np.savez(file, ids=ids, vectors=embeddings.vectors, fingerprint=embeddings.fingerprint)
            return
        if blank := [name for name in embeddings.ids if len(name.split()) != 1]:
            raise VoxshiftError(f"a Kaldi archive cannot hold ids with blanks: {listing(blank)}")
        for name, vector in zip(embeddings.ids, embeddings.vectors.astype("<f4"), strict=True):
            file.write(name.encode() + b" \0BFV \4" + struct.pack("<i", len(vector)) + vector.tobytes())
