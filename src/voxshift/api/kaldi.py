"""Moving a system from Kaldi, and a PLDA back end to it."""

import logging
import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from voxshift.api.inputs import Model, as_system
from voxshift.backend.fitted import Backend
from voxshift.backend.pool import StoredPool
from voxshift.backend.state import State
from voxshift.compute.arrays import Floats
from voxshift.data.scatter import Moments
from voxshift.errors import VoxshiftError
from voxshift.extract.ivector import IvectorExtractor
from voxshift.gmm.diagonal import DiagonalGmm
from voxshift.gmm.factors import FactorModel
from voxshift.gmm.full import Borrowed, FullGmm
from voxshift.io import kaldi_models
from voxshift.io.files import PathLike, check_output, output_folder
from voxshift.recipes.recipe import Recipe
from voxshift.recipes.text import changed
from voxshift.scoring.plda import Plda
from voxshift.system.codec import fingerprint
from voxshift.system.parts import Branch, FrontEnd
from voxshift.system.system import System
from voxshift.transforms.chain import Affine, Chain, LengthNorm

_log = logging.getLogger(__name__)

_NOMINAL_COUNT = 100_000  # Kaldi does not record the size of a PLDA's training set, so its moments are taken as exact


def import_kaldi(
    plda: PathLike,
    *,
    mean: PathLike | None = None,
    transform: PathLike | None = None,
    dimension: int | None = None,
    length_norm: bool = True,
    rescale: bool = True,
    ubm: PathLike | None = None,
    extractor: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    min_post: float = 0.025,
    output: PathLike | None = None,
) -> System:
    """A model that scores embeddings as Kaldi's recipes do, and that `adapt` adapts as they do.

    Its stages are `ivector-subtract-global-mean` with `mean`, `transform-vec` with `transform`,
    `ivector-normalize-length` if `length_norm`, and `ivector-plda-scoring`, whose `--normalize-length` is `rescale`.
    A transform without a mean needs the embeddings' `dimension`, which tells whether its last column is an offset.

    With `ubm`, diagonal or full, and `extractor`, it reads audio too. `settings` then describes the features
    (`{"features.cepstra": 20}`) and `ubm.preselect`, and `min_post` prunes the posteriors.
    """
    if output:
        check_output(output, [plda, mean, transform, ubm, extractor])
    if bool(ubm) != bool(extractor):
        raise VoxshiftError("give both --ubm and --extractor, or neither")
    stored = kaldi_models.read_plda(plda)
    order = np.argsort(-stored.psi, kind="stable")
    scorer = Plda(stored.mean, np.ascontiguousarray(stored.transform[order].T), stored.psi[order], rescale)
    origin = kaldi_models.read_vector(mean) if mean else None
    size = dimension if origin is None else len(origin)
    if dimension not in (None, size):
        raise VoxshiftError(f"{mean} has {size} dimensions, not {dimension}")
    affine = _affine(transform, size) if transform else Affine.shift(np.zeros(len(scorer.mean)))
    if len(affine.offset) != len(scorer.mean) or size not in (None, len(affine.matrix)):
        given = f"{transform} gives {len(affine.offset)}" if transform else f"the vectors have {size}: give --transform"
        raise VoxshiftError(f"{plda} takes {len(scorer.mean)} dimensions, but {given}")
    origin = np.zeros(len(affine.matrix)) if origin is None else origin
    chain = Chain((Affine.between(origin, affine.matrix, affine.offset), *[LengthNorm()] * length_norm))
    backend, notes = (
        Backend(chain, scorer, averages_inputs=True),
        (f"PLDA of {len(scorer.mean)} dimensions, imported from Kaldi",),
    )
    train = StoredPool(Moments(_NOMINAL_COUNT, scorer.mean, scorer.total), None, {})
    branch = Branch("", (0, len(origin)), backend, notes, State(train, {}, origin, backend, notes))
    steps = [
        {"step": "plda", "rescale": rescale},
        *[{"step": "recentre"}] * bool(mean),
        {"step": "kaldi-adapt"},
        {"step": "calibrate"},
    ]
    recipe = Recipe.of(
        changed({"description": "Imported from Kaldi", "backend": steps}, settings or {}), "the imported model"
    )
    fronts = (_front_end(ubm, extractor, recipe, min_post),) if ubm and extractor else ()
    if fronts and fronts[0].dimension != len(origin):
        raise VoxshiftError(f"{extractor} gives {fronts[0].dimension} dimensions, but the back end takes {len(origin)}")
    system = System(recipe.table(), fronts, (branch,), None, len(origin), fingerprint(*fronts) if fronts else "")
    if output:
        system.save(output)
    return system


def export_kaldi(model: Model, output: PathLike, *, text: bool = False) -> str:
    """Write `plda`, `mean.vec` and `transform.mat` into a folder. Returns the Kaldi commands that score with them.

    Kaldi has no file for score normalisation or calibration, so its scores are those before both.
    """
    system = as_system(model)
    if len(system.branches) > 1:
        raise VoxshiftError(f"this model has {len(system.branches)} back ends, and Kaldi scores with one")
    branch, scorer = system.branches[0], system.branches[0].backend.scorer
    if type(scorer) is not Plda:
        raise VoxshiftError(f"Kaldi scores with Gaussian PLDA, and this model with {type(scorer).__name__}")
    first, *rest = Chain((Affine.shift(np.zeros(system.dimension)),)).then(*branch.backend.chain.transforms).transforms
    assert isinstance(first, Affine)
    mean = branch.base.origin - np.linalg.lstsq(first.matrix.T, first(branch.base.origin))[0]  # it maps to zero
    arrays: dict[str, Floats] = {"mean.vec": mean}
    stages: list[tuple[str, ...]] = [("ivector-subtract-global-mean", "mean.vec")]
    for step in (replace(first, offset=first(mean)), *rest):
        if isinstance(step, Affine):
            name = f"transform{len(arrays) if len(arrays) > 1 else ''}.mat"
            arrays[name] = np.column_stack([step.matrix.T, step.offset])
        stages.append(("transform-vec", name) if isinstance(step, Affine) else ("ivector-normalize-length",))
    folder = output_folder(output, ["plda", *arrays], [model])
    for name, array in arrays.items():
        kaldi_models.write_array(array, folder / name, text=text)
    kaldi_models.write_plda(kaldi_models.KaldiPlda(scorer.mean, scorer.basis.T, scorer.psi), folder / "plda", text=text)
    lost = {"score normalisation": branch.backend.norm, "calibration": branch.backend.calibration}
    if names := [name for name, part in lost.items() if part]:
        _log.warning("Kaldi has no file for the model's %s, so its scores will differ", " and ".join(names))
    if system.fronts:
        _log.warning("the extractor is not exported: make the vectors with `voxshift embed -o vectors.ark`")
    commands = [shlex.join([program, *(str(folder / name) for name in files)]) for program, *files in stages]
    return (
        "cat vectors.ark |\n  "
        + " |\n  ".join(f"{command} ark:- ark:-" for command in commands)
        + f" >ready.ark\nivector-plda-scoring --normalize-length={str(scorer.rescale).lower()} "
        + f"{shlex.quote(str(folder / 'plda'))} ark:ready.ark ark:ready.ark \"cut -d' ' -f1,2 trials |\" scores\n"
    )


def _front_end(ubm: PathLike, extractor: PathLike, recipe: Recipe, min_post: float) -> FrontEnd:
    """Kaldi's i-vector has the prior mean (offset, 0, ...), so its first loading times the offset is each mean."""
    mixture, stored = kaldi_models.read_gmm(ubm), kaldi_models.read_extractor(extractor)
    if isinstance(mixture, kaldi_models.KaldiDiagGmm):
        aligner = FullGmm.of_diagonal(DiagonalGmm(mixture.weights, mixture.means, mixture.variances))
        aligner = replace(aligner, prunes_twice=True)
    else:
        aligner = FullGmm(mixture.weights, mixture.means, np.linalg.inv(mixture.precisions))
    if stored.weight_projection.size:
        raise VoxshiftError(f"{extractor} was trained with --use-weights=true, which is not supported")
    if stored.loadings.shape[:2] != aligner.shape or aligner.shape[1] != recipe.features.dimension:
        raise VoxshiftError(
            f"{ubm} has Gaussians and features {aligner.shape}, and {extractor} {stored.loadings.shape[:2]}, while the "
            f"features have {recipe.features.dimension} dimensions: see --set features.cepstra"
        )
    covariances = np.linalg.inv(stored.precisions)
    gaussians = FullGmm(aligner.weights, stored.loadings[:, :, 0] * stored.prior_offset, covariances)
    loadings = np.linalg.solve(np.linalg.cholesky(covariances), stored.loadings).astype(np.float32)
    pruned = replace(aligner, preselect=recipe.ubm.preselect, least_posterior=min_post)
    return FrontEnd(recipe.features, IvectorExtractor(Borrowed(pruned, gaussians), FactorModel(loadings)))


def _affine(path: PathLike, size: int | None) -> Affine:
    """`transform-vec` takes a matrix with one more column than the vectors have as affine."""
    matrix = kaldi_models.read_matrix(path)
    if size is None:
        raise VoxshiftError(f"the last column of {path} may be an offset: give --mean, or the vectors' --dimension")
    if size < 1 or matrix.shape[1] not in (size, size + 1):
        raise VoxshiftError(f"{path} has {matrix.shape[1]} columns, but the vectors have {size} dimensions")
    return Affine(np.ascontiguousarray(matrix[:, :size].T), matrix[:, size:].sum(axis=1))
