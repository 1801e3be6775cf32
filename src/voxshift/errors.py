"""The one exception that voxshift raises for input it cannot use."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any

_SHOWN = 10


class VoxshiftError(ValueError):
    """Unusable input. The message names the file, line or id at fault."""


class BadRecordings(VoxshiftError):
    """Recordings that cannot be used, which a caller may choose to go on without."""

    def __init__(self, faults: Mapping[str, str]) -> None:
        super().__init__(faults)
        self.faults = faults

    def __str__(self) -> str:
        return _report([f"{name}: {fault}" for name, fault in self.faults.items()])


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
    if found := list(problems):
        raise VoxshiftError(_report(found))


def _report(problems: list[str]) -> str:
    return problems[0] if len(problems) == 1 else f"{len(problems):,} problems:\n  " + listing(problems, "\n  ")
