"""Trial lists and score files: long tables with a pair of ids on each line.

The layout is recognised from the first lines. The rest goes through polars a block at a time, and only integer codes
are kept, so memory is a few bytes a line. No line below the header is ever passed over unless it is blank.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, TextIO

import numpy as np
import polars as pl

from voxshift.compute.arrays import Integers, blocks
from voxshift.data import Scores, Trials
from voxshift.data.labels import strings
from voxshift.data.trials import Coded
from voxshift.errors import VoxshiftError, refuse
from voxshift.io import cells
from voxshift.io.files import PathLike, atomic, open_text

_BLOCK_CHARACTERS = 1 << 24
_BLOCK_LINES = 1 << 20
_LONGEST_LINE = 1 << 16

_TRUTH = {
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
class _Layout:
    separator: str
    header_lines: int
    names: list[str]  # of every column: a role, or the name of a condition


def read_trials(path: PathLike) -> Trials:
    """`enrol test [label]`, or `label enrol test`, or any columns under a header."""
    return _read(path, "label")[0]


def read_scores(path: PathLike) -> Scores:
    """`enrol test score [label]`, or any columns under a header."""
    trials, values = _read(path, "score")
    return Scores(trials, values)


def write_scores(scores: Scores, path: PathLike) -> None:
    """`enrol test score` lines. If an id has a blank in it, tabs separate."""
    sides = {"enrol": scores.trials.enrol, "test": scores.trials.test}
    names = {role: pl.Series(side.names.tolist(), dtype=pl.String) for role, side in sides.items()}
    separator = "\t" if any(column.str.contains(r"\s").any() for column in names.values()) else " "
    with atomic(path) as file:
        for rows in blocks(len(scores), _BLOCK_LINES):
            columns = {role: names[role].gather(side.codes[rows]) for role, side in sides.items()}
            frame = pl.DataFrame({**columns, "score": scores.values[rows]})
            frame.write_csv(file, include_header=False, separator=separator, float_precision=6)


def _read(path: PathLike, value: Literal["label", "score"]) -> tuple[Trials, Any]:
    parts: dict[str, list[Any]] = {}
    known: dict[str, dict[str, int]] = {}
    with open_text(path) as file:
        head = list(islice(iter(lambda: file.readline(_LONGEST_LINE), ""), 4 * cells.HEAD_LINES))
        layout = _recognise(head, value, path)
        for frame in _frames(file, head, layout, path):
            for name in layout.names:
                if name == "score":
                    column = _numbers(frame, path)
                else:
                    column = _codes(frame[name], known.setdefault(name, {}))
                    _check(frame, name, column, known[name], path)
                parts.setdefault(name, []).append(column)
    if not sum(map(len, parts.get("enrol", []))):
        raise VoxshiftError(f"{path} has a header but no trials")
    columns = {name: Coded(strings(names), np.concatenate(parts.pop(name))) for name, names in known.items()}
    enrol, test, label = columns.pop("enrol"), columns.pop("test"), columns.pop("label", None)
    target = None if label is None else np.array([_TRUTH[word.lower()] for word in label.names])[label.codes]
    return Trials(enrol, test, target, columns, str(path)), np.concatenate(parts.get("score", [[]]))


def _recognise(head: list[str], value: str, path: PathLike) -> _Layout:
    """The first reading that finds a header; failing that, one that finds the values; failing that, bare pairs."""
    if any("\0" in line or len(line) >= _LONGEST_LINE for line in head):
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
                return _Layout(separator, line, names)
    found = [
        _Layout(separator, 0, roles)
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


def _role(cell: str) -> str:
    name = cells.column_name(cell)
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, name)), name)


def _roles_by_content(rows: list[list[str]], value: str, path: PathLike) -> list[str] | None:
    width = max(Counter(map(len, rows)).items(), key=lambda item: item[::-1])[0]
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))

    def mostly(index: int, fits: Any) -> bool:
        return index < width and 2 * sum(map(fits, columns[index])) >= len(columns[index])

    labels = [index for index in range(width) if mostly(index, lambda cell: cell.lower() in _TRUTH)]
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


def _frames(file: TextIO, head: list[str], layout: _Layout, path: PathLike) -> Iterator[pl.DataFrame]:
    """Blocks of rows that are not blank, as text, with their line numbers."""
    line, text = layout.header_lines + 1, "".join(head[layout.header_lines :])
    schema = dict.fromkeys([*layout.names, " extra"], pl.String)
    while text := text + file.read(_BLOCK_CHARACTERS) + file.readline():
        if layout.separator == " " and ("\t" in text or "  " in text or "\n " in text or text[0] == " "):
            text = re.sub(r"(?m)^ ", "", re.sub(r"[ \t]+", " ", text))
        elif '"' in text:  # polars sees a quotation mark only right beside the separator
            edge = f"[{layout.separator}\n]"
            text = re.sub(f'(?<={edge}) +(?=")|(?<=") +(?={edge})', "", text)
        header = layout.separator.join(["x"] * len(schema)) + "\n"  # makes the width certain
        try:
            frame = pl.read_csv(
                (header + text).encode(),
                separator=layout.separator,
                infer_schema=False,
                new_columns=list(schema),
                truncate_ragged_lines=True,
            )
        except pl.exceptions.PolarsError as error:
            raise VoxshiftError(f"{path}: a quotation mark after line {line} is not closed") from error
        frame = frame.with_row_index(" line", line)
        line += len(frame)
        if layout.separator != " ":
            frame = frame.with_columns(pl.col(list(schema)).str.strip_chars().replace("", None))
        if any(frame[name].has_nulls() for name in layout.names):
            frame = frame.filter(pl.any_horizontal(pl.col(list(schema)).is_not_null()))
        _complain(frame, frame[" extra"].is_not_null(), " extra", "there is an extra cell, '{}'", path)
        yield frame
        text = ""


def _complain(frame: pl.DataFrame, wrong: Any, name: str, message: str, path: PathLike) -> None:
    if wrong.any():
        rows = frame.filter(wrong).select(" line", name).head(1000).rows()
        refuse(f"{path}, line {line}: {message.format((cell or '')[:80])}" for line, cell in rows)


def _codes(column: pl.Series, known: dict[str, int]) -> Integers:
    column = column.fill_null("")
    distinct = column.unique(maintain_order=True)
    codes = np.array([known.setdefault(name, len(known)) for name in distinct.to_list()], dtype=np.int32)
    places = column.cast(pl.Enum(distinct)).to_physical().to_numpy()
    return np.asarray(codes.astype(np.uint8 if len(known) < 256 else np.int32)[places])


def _check(frame: pl.DataFrame, name: str, codes: Integers, known: dict[str, int], path: PathLike) -> None:
    if name == "label":
        wrong = [code for word, code in known.items() if word.lower() not in _TRUTH]
        _complain(frame, np.isin(codes, wrong), name, "the label is '{}', not target or nontarget", path)
    elif name in ("enrol", "test") and "" in known:
        _complain(frame, codes == known[""], name, f"the {name} id is missing", path)


def _numbers(frame: pl.DataFrame, path: PathLike) -> Any:
    values = frame["score"].cast(pl.Float64, strict=False)
    if values.has_nulls():
        values = frame["score"].str.replace_many([",", "\N{MINUS SIGN}"], [".", "-"]).cast(pl.Float64, strict=False)
    _complain(frame, values.is_null(), "score", "the score is '{}', not a number", path)
    return values.to_numpy()
