"""Kaldi's model files as plain arrays of doubles. C counts Gaussians, F features and R i-vector dimensions."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from voxshift.compute.arrays import Floats
from voxshift.errors import VoxshiftError
from voxshift.io.files import PathLike, atomic
from voxshift.io.kaldi_stream import Stream, opened, serialised


@dataclass(frozen=True, eq=False)
class KaldiPlda:
    """transform @ (x - mean) has unit within-speaker covariance, and between-speaker covariance diag(psi)."""

    mean: Floats  # (D,)
    transform: Floats  # (D, D)
    psi: Floats  # (D,)


@dataclass(frozen=True, eq=False)
class KaldiDiagGmm:
    weights: Floats  # (C,)
    means: Floats  # (C, F)
    variances: Floats  # (C, F)


@dataclass(frozen=True, eq=False)
class KaldiFullGmm:
    weights: Floats  # (C,)
    means: Floats  # (C, F)
    precisions: Floats  # (C, F, F) inverse covariances


@dataclass(frozen=True, eq=False)
class KaldiExtractor:
    """Gaussian c has the mean loadings[c] @ w, where w has the prior N((prior_offset, 0, ..., 0), I).

    `ivector-extract` writes the posterior mean of w, less that prior mean.
    """

    loadings: Floats  # (C, F, R)
    precisions: Floats  # (C, F, F) inverse covariances
    prior_offset: float
    weights: Floats  # (C,), or empty if they depend on the i-vector
    weight_projection: Floats  # (C, R) if the weights depend on the i-vector, and otherwise empty


def read_vector(path: PathLike) -> Floats:
    with _model(path) as stream:
        return _sound(stream, "the vector", stream.vector())


def read_matrix(path: PathLike) -> Floats:
    with _model(path) as stream:
        return _sound(stream, "the matrix", stream.matrix())


def write_array(array: Floats, path: PathLike, *, text: bool = False) -> None:
    """A vector or a matrix."""
    with atomic(path) as file:
        file.write(serialised(array, text=text))


def read_plda(path: PathLike) -> KaldiPlda:
    with _model(path) as stream:
        stream.expect("<Plda>")
        mean = _sound(stream, "the mean", stream.vector())
        transform = _sound(stream, "the transform", stream.matrix(), mean.shape * 2)
        psi = _sound(stream, "psi", stream.vector(), mean.shape)
        stream.expect("</Plda>")
        if psi.min() < -1e-9 or not np.linalg.slogdet(transform)[0]:
            stream.fail("a variance is negative, or the transform is singular")
        return KaldiPlda(mean, transform, np.maximum(psi, 0))


def write_plda(plda: KaldiPlda, path: PathLike, *, text: bool = False) -> None:
    with atomic(path) as file:
        file.write(serialised("<Plda>", plda.mean, plda.transform, plda.psi, "</Plda>", text=text))


def read_diag_gmm(path: PathLike) -> KaldiDiagGmm:
    with _model(path) as stream:
        weights, scaled = _gmm_start(stream, "DiagGMM", "<MEANS_INVVARS>")
        stream.expect("<INV_VARS>")
        precisions = _sound(stream, "the inverse variances", stream.matrix(), scaled.shape)
        stream.expect("</DiagGMM>", "<DiagGMMEnd>")
        if precisions.min() <= 0:
            stream.fail("a variance is not positive")
        return KaldiDiagGmm(weights, scaled / precisions, 1 / precisions)


def read_full_gmm(path: PathLike) -> KaldiFullGmm:
    with _model(path) as stream:
        weights, scaled = _gmm_start(stream, "FullGMM", "<MEANS_INVCOVARS>")
        stream.expect("<INV_COVARS>")
        precisions = _precisions(stream, *scaled.shape)
        stream.expect("</FullGMM>", "<FullGMMEnd>")
        return KaldiFullGmm(weights, np.linalg.solve(precisions, scaled[..., None])[..., 0], precisions)


def read_gmm(path: PathLike) -> KaldiDiagGmm | KaldiFullGmm:
    """Whichever kind the file holds."""
    with _model(path) as stream:
        full = stream.token().startswith("<FullGMM")
    return read_full_gmm(path) if full else read_diag_gmm(path)


def read_extractor(path: PathLike) -> KaldiExtractor:
    with _model(path) as stream:
        stream.expect("<IvectorExtractor>")
        stream.expect("<w>")
        projection = stream.matrix().astype(np.float64)
        stream.expect("<w_vec>")
        weights = stream.vector().astype(np.float64)
        stream.expect("<M>")
        blocks = [_sound(stream, "a projection", stream.matrix()) for _ in range(stream.count())]
        if len({block.shape for block in blocks}) != 1:
            stream.fail("the projections are missing, or differ in shape")
        loadings = np.stack(blocks)
        gaussians, features, rank = loadings.shape
        stream.expect("<SigmaInv>")
        precisions = _precisions(stream, gaussians, features)
        stream.expect("<IvectorOffset>")
        offset = _sound(stream, "the prior offset", np.array([stream.real()]))
        stream.expect("</IvectorExtractor>")
        _sound(
            stream, "the weights", *((projection, (gaussians, rank)) if projection.size else (weights, (gaussians,)))
        )
        return KaldiExtractor(loadings, precisions, float(offset[0]), weights, projection)


@contextmanager
def _model(path: PathLike) -> Iterator[Stream]:
    with opened(path) as stream, np.errstate(over="raise", invalid="raise"):
        stream.begin()
        try:
            yield stream
        except (FloatingPointError, np.linalg.LinAlgError) as error:
            raise VoxshiftError(f"{path} is damaged: {str(error).lower()}") from error


def _gmm_start(stream: Stream, kind: str, means_tag: str) -> tuple[Floats, Floats]:
    """The weights, and the means times the precisions. The stored constants follow from the rest."""
    stream.expect(f"<{kind}>", f"<{kind}Begin>")
    if stream.expect("<WEIGHTS>", "<GCONSTS>") == "<GCONSTS>":
        stream.vector()
        stream.expect("<WEIGHTS>")
    weights = stream.vector()
    stream.expect(means_tag)
    scaled = _sound(stream, "the means", stream.matrix())
    if _sound(stream, "the weights", weights, scaled.shape[:1]).min() < 0:
        stream.fail("a weight is negative")
    return weights.astype(np.float64), scaled


def _precisions(stream: Stream, count: int, size: int) -> Floats:
    found = np.stack([_sound(stream, "an inverse covariance", stream.symmetric(), (size, size)) for _ in range(count)])
    np.linalg.cholesky(found)  # fails unless all are positive definite
    return found


def _sound(stream: Stream, name: str, array: Floats, shape: tuple[int, ...] | None = None) -> Floats:
    if shape and array.shape != shape:
        stream.fail(f"the shape of {name} is {array.shape}, not {shape}")
    if not array.size or not np.isfinite(array).all():
        stream.fail(f"no values, or NaN or infinite ones, in {name}")
    return array.astype(np.float64, copy=False)
