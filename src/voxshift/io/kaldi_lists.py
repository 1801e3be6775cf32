"""Kaldi's lists of `key value` lines, and the paths in them."""

from collections.abc import Callable
from pathlib import Path

from voxshift.errors import refuse
from voxshift.io.files import PathLike, open_text


def read_keyed(path: PathLike) -> dict[str, tuple[int, str]]:
    """For each key, its line number and the rest of its line."""
    found: dict[str, tuple[int, str]] = {}
    problems = []
    with open_text(path) as file:
        for line, text in enumerate(file, 1):
            if not (words := text.split(None, 1)):
                continue
            if len(words) < 2 or "\0" in text:
                problems.append(f"{path}, line {line}: expected an id and its value, not '{text.strip()[:80]}'")
            elif words[0] in found:
                problems.append(f"{path}, line {line}: duplicate id {words[0]}")
            else:
                found[words[0]] = line, words[1].rstrip()
    refuse(problems)
    return found


def locator(listed_in: PathLike) -> Callable[[str], str]:
    """Finds the files that a list names.

    Kaldi's paths are relative to the folder where its recipe ran, which the list does not record. So the current folder
    is tried, as in Kaldi, then the list's own, then those above it. A file that is nowhere keeps its name.
    """
    bases = [Path(), *Path(listed_in).resolve().parents]

    def locate(name: str) -> str:
        try:
            if name.startswith("/"):
                return name
            return next((str(base / name) for base in bases if (base / name).exists()), name)
        except OSError:  # whoever opens it reports why
            return name

    return locate
