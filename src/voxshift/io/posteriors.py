"""Users' frame posteriors and alignments, which a table names in its column `posteriors` or `alignment`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from voxshift.compute.arrays import Floats, Integers, largest_places
from voxshift.data import Features, Segments
from voxshift.errors import VoxshiftError
from voxshift.io import kaldi_archive
from voxshift.io.kaldi_stream import BINARY, opened
from voxshift.io.numpy_files import load_array

COLUMNS = ("posteriors", "alignment")
_KEPT = 10  # classes of a frame
_SLACK = 3  # frames by which two programs' framing of one recording may differ


def with_posteriors(features: Features, segments: Segments, totals: Integers) -> Features:
    """`totals` is each recording's number of frames. A file has a row for each of those, or for each speech frame."""
    name = next((own for own in COLUMNS if own in segments.labels), None)
    if name is None:
        return features
    classes: list[Integers] = [np.empty((0, _KEPT), np.int32)]
    shares: list[Floats] = [np.empty((0, _KEPT), np.float32)]
    for own, place, recording, total in zip(
        features.recordings(), segments.labels[name], segments.ids, totals, strict=True
    ):
        if not len(own.frames):
            continue
        if not place:
            raise VoxshiftError(f"{segments.source}: {recording} has no {name}")
        found = _sparse(_read(place, name), place)
        if len(found[0]) != len(own.frames):
            if abs(len(found[0]) - total) > _SLACK:
                raise VoxshiftError(
                    f"{place} has {len(found[0])} frames, but {recording} has {total}, or {len(own.frames)} of speech"
                )
            rows = np.minimum(np.asarray(own.times), len(found[0]) - 1)
            found = found[0][rows], found[1][rows]
        classes.append(found[0])
        shares.append(found[1])
    return replace(features, classes=np.concatenate(classes), shares=np.concatenate(shares))


def file_of(place: str) -> str:
    """The file in `FILE.npy` or `FILE.ark:OFFSET`."""
    name, _, offset = place.rpartition(":")
    return name if offset.isdecimal() else place


def _read(place: str, column: str) -> np.ndarray:
    if Path(place).suffix.lower() == ".npy":
        return load_array(place)
    if column == "alignment":
        return next(kaldi_archive.read_alignments(place))[1]
    with opened(file_of(place)) as stream:
        start = int(place[len(file_of(place)) + 1 :] or 0)
        is_matrix = stream.data[start : start + 3] in (BINARY + b"F", BINARY + b"D", BINARY + b"C")
    if is_matrix:
        return next(kaldi_archive.read_matrices(place))[1]
    sparse = next(kaldi_archive.read_posteriors(place))[1]
    if sparse.indices.max(initial=0) >= 1 << 14:
        raise VoxshiftError(f"{place} has class {sparse.indices.max()}, beyond the largest UBM")
    matrix = np.zeros((len(sparse.starts) - 1, sparse.indices.max(initial=0) + 1), np.float32)
    np.add.at(matrix, (np.repeat(np.arange(len(matrix)), np.diff(sparse.starts)), sparse.indices), sparse.weights)
    return matrix


def _sparse(array: np.ndarray, place: str) -> tuple[Integers, Floats]:
    """The _KEPT likeliest classes of each frame with their shares. Shares of zero fill a row."""
    if array.ndim == 1 and array.dtype.kind in "iu" and len(array) and array.min() >= 0:
        return _filled(array[:, None], np.ones((len(array), 1)))
    if array.ndim != 2 or array.dtype.kind != "f" or not array.size or np.isnan(array).any():
        raise VoxshiftError(f"{place} should hold a class from 0 for each frame, or a row of posteriors")
    array = np.exp(array) if array.max() <= 0 and array.min() < 0 else array
    if array.min() < 0 or array.sum(axis=1).max() > 1.01:
        raise VoxshiftError(f"{place} holds neither posteriors nor their logarithms")
    classes = largest_places(array, min(_KEPT, array.shape[1]))
    shares = np.take_along_axis(array, classes, axis=1)
    return _filled(classes, shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-12))


def _filled(classes: Integers, shares: Floats) -> tuple[Integers, Floats]:
    padding = (0, 0), (0, _KEPT - classes.shape[1])
    return np.pad(classes, padding).astype(np.int32), np.pad(shares, padding).astype(np.float32)
