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

_TABLES = ("simulation", "features", "ubm", "network", "selection", "extractor")


def builtin_recipes() -> dict[str, str]:
    """The text of each built-in recipe."""
    found = sorted(files("voxshift.recipes").joinpath("builtin").iterdir(), key=lambda file: file.name)
    return {file.name.removesuffix(".toml"): file.read_text("utf-8") for file in found if file.name.endswith(".toml")}


def read_recipe(recipe: PathLike) -> Table:
    """With `extends = NAME`, its tables are laid over that built-in recipe's, and its back end replaces the other's."""
    table = _parsed(recipe)
    base = table.pop("extends", None)
    if base is not None and (not isinstance(base, str) or base not in builtin_recipes()):
        raise VoxshiftError(f"{recipe}: `extends` names a built-in recipe, which '{base}' is not")
    return dict(_merged(read_recipe(base), table)) if base else table


def _merged(base: Any, changes: Any) -> Any:
    if not isinstance(base, dict) or not isinstance(changes, dict):
        return changes
    return base | {key: _merged(base.get(key), own) for key, own in changes.items()}


def _parsed(recipe: PathLike) -> Table:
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
    """The recipe with `TABLE.KEY` or `STEP.KEY` set, and without any `STEP` or `SUBSYSTEM` that is set to `off`.

    A setting applies to every subsystem, unless it starts with the name of one.
    """
    result: Table = json.loads(json.dumps(table))
    for key, value in settings.items():
        parts = result.get("subsystems") if isinstance(result.get("subsystems"), dict) else None
        head, _, rest = key.partition(".")
        if parts and head in parts and not rest and value in ("off", False):
            del parts[head]
        elif parts and head in parts and rest == "vote":
            parts[head][rest] = value
        elif parts and head in parts and ("." in rest or value == "off"):
            parts[head].setdefault("backend", json.loads(json.dumps(result.get("backend", []))))
            if not _set(parts[head], rest, value):
                raise VoxshiftError(f"cannot set {key}: the subsystem {head} has no such table or step")
        elif not sum(
            _set(own, key, value) for own in (result, *(parts.values() if parts and head != "simulation" else ()))
        ):
            if rest or value == "off":
                raise VoxshiftError(f"cannot set {key}: give TABLE.KEY, STEP.KEY or STEP=off, for a step of the recipe")
            result[head] = value
    return result


def _set(plan: Any, key: str, value: Any) -> bool:
    head, _, rest = key.partition(".")
    entries = plan.get("backend") if isinstance(plan, dict) else None
    steps = (
        [own for own in entries if isinstance(own, dict) and own.get("step") == head]
        if isinstance(entries, list)
        else []
    )
    if steps and not rest and value in ("off", False):
        plan["backend"] = [step for step in plan["backend"] if step not in steps]
        return True
    if rest and head in _TABLES and isinstance(plan, dict):
        steps = [plan.setdefault(head, {})]
    for target in steps if rest else ():
        target[rest] = value
    return bool(steps and rest)


def as_toml(table: Mapping[str, Any], prefix: str = "") -> str:
    def text(value: Any) -> str:
        if isinstance(value, Mapping):
            return "{" + ", ".join(f"{text(key)} = {text(own)}" for key, own in value.items()) + "}"
        return json.dumps(value, ensure_ascii=False)

    def assignments(values: Mapping[str, Any]) -> str:
        return "".join(f"{key} = {text(value)}\n" for key, value in values.items() if value is not None)

    plain = {key: own for key, own in table.items() if key != "backend" and not isinstance(own, Mapping)}
    sections = [(f"[{prefix[:-1]}]\n" if prefix else "") + assignments(plain)] if plain else []
    sections += [f"[{prefix}{key}]\n{assignments(table[key])}" for key in _TABLES if key in table]
    sections += [f"[[{prefix}backend]]\n{assignments(step)}" for step in table["backend"]]
    sections += [as_toml(own, f"subsystems.{text(name)}.") for name, own in table.get("subsystems", {}).items()]
    return "\n".join(sections)
