"""Recipes as TOML: the built-in ones, users' files, and changes given as KEY=VALUE."""

import json
import tomllib
from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from voxshift.errors import VoxshiftError
from voxshift.io.files import PathLike, open_text

Table = dict[str, Any]


def builtin_recipes() -> dict[str, str]:
    """The text of each built-in recipe."""
    found = sorted(files("voxshift.recipes").joinpath("builtin").iterdir(), key=lambda file: file.name)
    return {file.name.removesuffix(".toml"): file.read_text("utf-8") for file in found if file.name.endswith(".toml")}


def read_recipe(recipe: PathLike) -> Table:
    builtin = builtin_recipes()
    if recipe in builtin:
        return tomllib.loads(builtin[str(recipe)])
    if not Path(recipe).suffix and not Path(recipe).is_file():
        raise VoxshiftError(f"there is no recipe '{recipe}'. Give a .toml file, or one of {', '.join(builtin)}")
    with open_text(recipe) as file:
        try:
            return tomllib.loads(file.read())
        except tomllib.TOMLDecodeError as error:
            raise VoxshiftError(f"{recipe}: {error}") from error


def parse_settings(assignments: Iterable[str]) -> Table:
    """KEY=VALUE texts. A value is TOML if it can be, and otherwise text."""
    settings = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not key or not equals:
            raise VoxshiftError(f"'{assignment}' should be KEY=VALUE, such as ubm.gaussians=512")
        try:
            settings[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:  # a shell takes the quotes out of ["train","adapt"]
            settings[key] = [item.strip() for item in text[1:-1].split(",")] if text[:1] + text[-1:] == "[]" else text
    return settings


def changed(table: Mapping[str, Any], settings: Mapping[str, Any]) -> Table:
    """The recipe with `TABLE.KEY` or `STEP.KEY` set, and without any `STEP` that is set to `off`."""
    result: Table = json.loads(json.dumps(table))
    for key, value in settings.items():
        head, _, rest = key.partition(".")
        entries = result.get("backend")
        steps = (
            [s for s in entries if isinstance(s, dict) and s.get("step") == head] if isinstance(entries, list) else []
        )
        if steps and not rest and value in ("off", False):
            result["backend"] = [step for step in result["backend"] if step not in steps]
        elif not rest and not steps:
            result[head] = value
        elif rest and (steps or head in ("features", "ubm", "extractor")):
            for target in steps or [result.setdefault(head, {})]:
                target[rest] = value
        else:
            raise VoxshiftError(
                f"cannot set {key}: give TABLE.KEY, STEP.KEY or STEP=off, for a step that the recipe has"
            )
    return result


def as_toml(table: Mapping[str, Any]) -> str:
    def assignments(values: Mapping[str, Any]) -> str:
        return "".join(
            f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items() if value is not None
        )

    sections = [
        assignments({key: own for key, own in table.items() if key != "backend" and not isinstance(own, Mapping)})
    ]
    sections += [f"[{key}]\n{assignments(own)}" for key, own in table.items() if isinstance(own, Mapping)]
    return "\n".join(sections + [f"[[backend]]\n{assignments(step)}" for step in table["backend"]])
