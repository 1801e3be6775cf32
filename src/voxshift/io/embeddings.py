"""Embedding files."""

import struct
from pathlib import Path

import numpy as np

from voxshift.data import Embeddings
from voxshift.errors import VoxshiftError, listing
from voxshift.io.files import PathLike, atomic, reading
from voxshift.io.kaldi_archive import is_archive, read_vectors
from voxshift.io.numpy_files import read_npy, read_npy_folder, read_npz

SUFFIXES = (".npz", ".npy", ".ark", ".scp", ".parquet")  # that mark DATA as embeddings
_WRITTEN = (".npz", ".ark")


def read_embeddings(path: PathLike) -> Embeddings:
    """npz, npy, a folder of npy files, Kaldi's ark or scp, Parquet or CSV. Other suffixes are told by content."""
    if Path(path).is_dir():
        return read_npy_folder(path)
    suffix = Path(path).suffix.lower()
    if suffix in (".npz", ".npy"):
        return read_npz(path) if suffix == ".npz" else read_npy(path)
    if suffix in (".ark", ".scp") or not Path(path).is_file() or is_archive(_head(path)):
        ids, vectors = read_vectors(path)
        return Embeddings.of(vectors, ids, source=str(path))
    from voxshift.io.vector_tables import read_csv, read_parquet

    return read_parquet(path) if suffix == ".parquet" else read_csv(path)


def _head(path: PathLike) -> bytes:
    with reading(path), Path(path).open("rb") as file:
        return file.read(8192)


def check_format(path: PathLike) -> None:
    if Path(path).suffix.lower() not in _WRITTEN:
        raise VoxshiftError(f"cannot write embeddings to {path}: its name should end in {' or '.join(_WRITTEN)}")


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
