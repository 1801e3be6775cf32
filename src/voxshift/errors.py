"""The one exception that voxshift raises for input it cannot use."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any

_SHOWN = 10


class VoxshiftError(ValueError):
    """Unusable input. The message names the file, line or id at fault."""


def listing(items: Iterable[object], separator: str = ", ") -> str:
    """The first few items, and a count of the rest."""
    texts = [str(item) for item in items]
    rest = [f"and {len(texts) - _SHOWN:,} more"] if len(texts) > _SHOWN else []
    return separator.join(texts[:_SHOWN] + rest)


def extra(module: str, name: str) -> Any:
    """An optional library, or an error that names the extra that brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise VoxshiftError(
            f"this needs {module}: install voxshift with its `{name}` extra, or {module} itself"
        ) from error


def refuse(problems: Iterable[str]) -> None:
    """Raise one error that reports all the problems, if there are any."""
    found = list(problems)
    if len(found) > 1:
        raise VoxshiftError(f"{len(found):,} problems:\n  " + listing(found, "\n  "))
    if found:
        raise VoxshiftError(found[0])
