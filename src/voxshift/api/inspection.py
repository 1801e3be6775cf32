"""Describing models and recipes."""

from pathlib import Path

from voxshift.api.inputs import Model, as_system
from voxshift.recipes.text import as_toml, builtin_recipes, read_recipe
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
    recipe = {key: own for key, own in system.recipe.items() if system.fronts or not isinstance(own, dict)}
    return "".join(f"# {' '.join(line.split())}\n" for line in lines) + "\n" + as_toml(recipe)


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
