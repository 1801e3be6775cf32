"""Describing models and recipes."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from voxshift.api.inputs import Model, as_system
from voxshift.compute.arrays import Floats
from voxshift.errors import VoxshiftError
from voxshift.io.files import PathLike, check_output
from voxshift.recipes.text import as_toml, builtin_recipes, read_recipe
from voxshift.scoring.jfa import Jfa
from voxshift.system.parts import Branch, Front, Given
from voxshift.system.pretrained import Pretrained
from voxshift.system.system import System


def inspect(subject: Model | None = None) -> str:
    """A model, a built-in recipe or a recipe file, as TOML that `train` takes. With no subject, the recipes' names."""
    builtin = builtin_recipes()
    if subject is None:
        return "".join(f"{name:16}{read_recipe(name)['description']}\n" for name in builtin)
    if isinstance(subject, str) and subject in builtin:
        return builtin[subject]
    if not isinstance(subject, System) and (Path(subject).suffix == ".toml" or not _might_be_model(Path(subject))):
        from voxshift.recipes.recipe import Recipe

        return as_toml(Recipe.of(read_recipe(subject), str(subject)).table())
    system = as_system(subject)
    lines = [_front(front) for front in system.fronts] or [f"Input: embeddings of {system.dimension} dimensions"]
    lines += [_branch(branch) for branch in system.branches] + system.notes
    if _stacks(system):
        found = channel_subspaces(system)
        lines += [
            f"Singular values, {name}: {own[:8].round(1).tolist()}" for name, own in found.singular_values.items()
        ]
        lines += [f"Overlap of {' and '.join(pair)}: {own:.1%}" for pair, own in found.overlaps.items()]
    recipe = {key: own for key, own in system.recipe.items() if system.fronts or not isinstance(own, dict)}
    return "".join(f"# {' '.join(line.split())}\n" for line in lines) + "\n" + as_toml(recipe)


@dataclass(frozen=True, eq=False)
class Subspaces:
    """The stacked channel subspaces of a JFA model, in the UBM's whitened coordinates."""

    singular_values: dict[str, Floats]
    correlations: dict[tuple[str, str], Floats]  # cosines between two subspaces' singular vectors, strongest first

    @property
    def overlaps(self) -> dict[tuple[str, str], float]:
        """The mean squared cosine of the principal angles: 0 if orthogonal, 1 if one subspace holds the other."""
        return {pair: float(np.sum(own**2) / min(own.shape)) for pair, own in self.correlations.items()}


def channel_subspaces(model: Model, *, report: PathLike | None = None) -> Subspaces:
    """`report` is an HTML file to write, with plots of both."""
    if report:
        check_output(report, [model])
    if not (stacks := _stacks(as_system(model))):
        raise VoxshiftError("this model has no eigenchannels")
    parts = stacks[0].subspaces()
    found = Subspaces(
        {name: values.astype(float) for name, (values, _) in parts.items()},
        {(first, second): parts[first][1].T @ parts[second][1] for first, second in combinations(parts, 2)},
    )
    if report:
        from voxshift.api.reporting import write_page
        from voxshift.report.pages import subspaces_page

        write_page(subspaces_page(found.singular_values, found.correlations, found.overlaps), report)
    return found


def _stacks(system: System) -> list[Jfa]:
    return [own for branch in system.branches if isinstance(own := branch.backend.scorer, Jfa) and own.channels]


def _might_be_model(path: Path) -> bool:
    return path.exists() or bool(path.suffix)


def _front(front: Front) -> str:
    if isinstance(front, Given):
        return f"Input: a network's embeddings of {front.dimension} dimensions"
    if isinstance(front, Pretrained):
        return f"Input: audio at {front.rate} Hz, to a {front.convention} network with SHA-256 {front.checksum}"
    features, gaussians = front.features, front.extractor.ubm.shape[0]
    return (
        f"Input: audio at {features.rate} Hz, {features.dimension} {features.kind} features, "
        f"{gaussians} Gaussians, vectors of {front.dimension:,} dimensions"
    )


def _branch(branch: Branch) -> str:
    backend = branch.backend
    text = f"Scorer{f' for {branch.name}' * bool(branch.name)}: {type(backend.scorer).__name__}"
    if backend.norm:
        text += f", {backend.norm.kind.upper()}-norm with a cohort of {len(backend.norm.cohort):,} (biometric) vectors"
    return text
