"""Recognising the layout of a trial list or a score file from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from voxshift.errors import VoxshiftError
from voxshift.io import cells
from voxshift.io.files import PathLike
from voxshift.io.sides import INDEXED

LONGEST_LINE = 1 << 16

TRUTH = {
    **dict.fromkeys(("target", "tgt", "tar", "true", "1", "1.0", "yes", "same", "genuine"), True),
    **dict.fromkeys(("nontarget", "non-target", "non_target", "non target", "non", "imp", "impostor"), False),
    **dict.fromkeys(("imposter", "false", "0", "0.0", "-1", "no", "different"), False),
}
_ROLES = {
    "enrol": r"(enroll?(ment)?|model|ref(erence)?)_?(id|path|file|wav|utt)?|(id|path|file|wav|utt|audio)_?(1|a)",
    "test": r"(test|segment|probe|verification)_?(id|path|file|wav|utt)?|(id|path|file|wav|utt|audio)_?(2|b)",
    "label": r"label|(is_?)?target(_?type)?|key|truth|same(_speaker)?|trial_?type|class",
    "score": r"scores?|llr|similarity",
}


@dataclass(frozen=True)
class Layout:
    separator: str
    header_lines: int
    names: list[str]  # of every column: a role, or the name of a condition
    indexed: bool = False  # tests are named as in NIST's ndx files


def recognise(head: list[str], value: str, path: PathLike) -> Layout:
    """The first reading that finds a header; failing that, one that finds the values; failing that, bare pairs."""
    if any("\0" in line or len(line) >= LONGEST_LINE for line in head):
        raise VoxshiftError(f"{path} is not a UTF-8 text file of lines")
    try:
        readings = {separator: list(cells.rows(head, separator)) for separator in cells.SEPARATORS}
    except csv.Error as error:
        raise VoxshiftError(f"{path} is not a text table: {error}") from error
    for separator, rows in readings.items():
        for line, row in rows[: cells.HEAD_LINES]:
            names = [_role(cell) or f"column{index + 1}" for index, cell in enumerate(row)]
            if {"enrol", "test"} <= set(names) and len(set(names)) == len(names):
                if value == "score" and "score" not in names:
                    raise VoxshiftError(f"{path}, line {line}: the header has no `score` column")
                if "channel" in names and "side" not in names:  # SRE08's word for it
                    place, body = names.index("channel"), [own for number, own in rows if number > line]
                    if all("".join(own[place : place + 1]).lower() in ("a", "b") for own in body):
                        names[place] = "side"
                return Layout(separator, line, names)
    for separator, rows in readings.items():
        if nist := _nist_layout([row for _, row in rows], separator, value):
            return nist
    found = [
        Layout(separator, 0, roles)
        for separator, rows in readings.items()
        if rows and (roles := _roles_by_content([row for _, row in rows], value, path))
    ]
    if not found:
        expected = "`enrol test score`" if value == "score" else "`enrol test` or `enrol test target|nontarget`"
        first = next((line.strip()[:80] for line in head if line.strip()), None)
        raise VoxshiftError(
            f"{path} should have lines of {expected}, but starts '{first}'" if first else f"{path} is empty"
        )
    return max(found, key=lambda layout: value in layout.names)


def _nist_layout(rows: list[list[str]], separator: str, value: str) -> Layout | None:
    """NIST's lists without a header: `model gender file:side`, and `model segment side [label|score] ...`."""

    def mostly(fits: Callable[[list[str]], object]) -> bool:
        return 2 * sum(len(row) > 2 and bool(fits(row)) for row in rows) > len(rows)

    if value == "label" and mostly(lambda row: row[1].lower() in ("m", "f") and re.match(INDEXED, row[2])):
        return Layout(separator, 0, ["enrol", "gender", "test"], indexed=True)
    if not mostly(lambda row: row[2].lower() in ("a", "b")):
        return None
    width, names = max(map(len, rows)), ["enrol", "test", "side"]
    if mostly(
        lambda row: row[3:] and (row[3].lower() in TRUTH if value == "label" else cells.number(row[3]) is not None)
    ):
        flags = ["scored", *(f"condition{n}" for n in range(1, 10))] if width == 14 else []  # as in SRE10's keys
        return Layout(separator, 0, [*names, value, *(flags or (f"column{n + 1}" for n in range(4, width)))])
    bare = value == "label" and width == 3 and not mostly(lambda row: row[0].lower() in TRUTH)
    return Layout(separator, 0, names) if bare else None


def _role(cell: str) -> str:
    name = cells.column_name(cell)
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, name)), name)


def _roles_by_content(rows: list[list[str]], value: str, path: PathLike) -> list[str] | None:
    width = max(Counter(map(len, rows)).items(), key=lambda item: item[::-1])[0]
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))

    def mostly(index: int, fits: Any) -> bool:
        return index < width and 2 * sum(map(fits, columns[index])) >= len(columns[index])

    labels = [index for index in range(width) if mostly(index, lambda cell: cell.lower() in TRUTH)]
    numeric = [index for index in range(width) if mostly(index, lambda cell: cells.number(cell) is not None)]
    if value == "score" and 2 in numeric:
        roles = ["enrol", "test", "score", *(["label"] if 3 in labels and 3 not in numeric else [])]
    elif value == "score":
        roles = ["score", "enrol", "test"] if 0 in numeric and width == 3 else []
    elif width == 2:
        roles = [] if 1 in labels and 1 not in numeric else ["enrol", "test"]
    elif {0, 2} <= set(labels) & set(numeric):
        raise VoxshiftError(f"{path}: the first and third columns could both be the labels; add a header")
    else:
        roles = ["enrol", "test", "label"] if 2 in labels else ["label", "enrol", "test"] if 0 in labels else []
    if not roles or len(roles) > width:
        return None
    return roles + [f"column{index + 1}" for index in range(len(roles), width)]
