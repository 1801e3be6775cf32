"""Data tables: one row for each recording."""

import csv
import io
import math
import os
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from voxshift.compute.arrays import Floats
from voxshift.data import Segments, Strings
from voxshift.data.segments import NO_SIDE
from voxshift.errors import VoxshiftError, listing, refuse
from voxshift.io import cells
from voxshift.io.files import PathLike, atomic, open_text
from voxshift.io.sides import SIDES, with_side

_SYNONYMS = {
    "id": ("utt", "utt_id", "utterance", "utterance_id", "segment_id", "segmentid"),
    "path": ("file", "filename", "file_name", "file_path", "filepath", "wav", "audio", "audio_path"),
    "speaker": ("spk", "spk_id", "speaker_id", "speakerid"),
    "gender": ("sex",),
    "language": ("lang",),
    "seconds": ("duration",),
}
_GENDERS = {"male": "m", "man": "m", "female": "f", "woman": "f"}
_UNKNOWN = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "unknown", "Unknown", "?", "-")
_SIDES = {**SIDES, **{str(n): n - 1 for n in range(3, 65)}}


def read_table(path: PathLike) -> Segments:
    """A table with a header that has `id`, `path` or both. Paths are relative to the table."""
    with open_text(path) as file:
        lines = file.readlines()
    try:
        separator, header_line, names = _header(lines, path)
        body = [(header_line + line, row) for line, row in cells.rows(lines[header_line:], separator)]
    except csv.Error as error:
        raise VoxshiftError(f"{path} is not a text table: {error}") from error
    if not body:
        raise VoxshiftError(f"{path} has a header but no recordings")
    refuse(_shape_problems(body, names, separator, path))
    grid = np.array([row + [""] * (len(names) - len(row)) for _, row in body], dtype=object)
    columns = {name: grid[:, index] for index, name in enumerate(names) if name}
    problems: list[str] = []

    def parsed(name: str, parse: Callable[[str], float | None], default: float, expected: str) -> Floats:
        texts = columns.pop(name, [""] * len(body))
        values = [parse(text) if text else default for text in texts]
        problems.extend(
            f"{path}, line {line}: {name} is '{text}', not {expected}"
            for (line, _), text, value in zip(body, texts, values, strict=True)
            if value is None
        )
        return np.array([default if value is None else value for value in values])

    starts = parsed("start", _seconds, 0.0, "a time in seconds")
    ends = parsed("end", lambda text: math.inf if text == "-1" else _seconds(text), math.inf, "a time in seconds")
    sides = parsed("side", lambda text: _SIDES.get(text.lower()), NO_SIDE, "a, b or a channel number from 1")
    files = columns.pop("path", np.full(len(body), "", dtype=object))
    ids = columns.pop("id", files)
    problems += [f"{path}, line {body[row][0]}: it ends before it starts" for row in np.flatnonzero(ends <= starts)]
    problems += [f"{path}, line {body[row][0]}: the id is empty" for row in np.flatnonzero(ids == "")]
    refuse(problems)
    if len(set(ids)) < len(ids):  # both sides of a call under the call's name
        ids = np.array([with_side(name, int(side)) for name, side in zip(ids, sides, strict=True)], dtype=object)
    folder = f"{Path(path).parent}{os.sep}"

    def located(names: Strings) -> Strings:
        return np.array([name if not name or os.path.isabs(name) else folder + name for name in names], dtype=object)  # noqa: PTH117

    paths = located(files)
    columns |= {name: located(columns[name]) for name in ("posteriors", "alignment") if name in columns}
    labels = {name: tidy_label(name, values) for name, values in columns.items()}
    cells.warn_of_lookalikes(labels.get("speaker", ()), "speakers", path)
    return Segments(ids, paths, starts, ends, sides.astype(int), labels, str(path))


def write_table(segments: Segments, path: PathLike) -> None:
    """A tab-separated table. Relative paths are rewritten to lead to the same files from the table's folder."""
    home = Path(path).resolve().parent
    route = cache(lambda folder: Path(os.path.relpath(folder.resolve(), home)))

    def moved(file: Path) -> str:
        return str(file if file.is_absolute() else route(file.parent) / file.name)

    optional = {
        "path": [name and moved(Path(name)) for name in segments.paths],
        "start": [repr(start) if start else "" for start in segments.starts.tolist()],
        "end": [repr(end) if end < math.inf else "" for end in segments.ends.tolist()],
        "side": ["" if side == NO_SIDE else str(side + 1) for side in segments.sides.tolist()],
        **{name: values.tolist() for name, values in segments.labels.items()},
    }
    columns = {"id": segments.ids.tolist(), **{name: values for name, values in optional.items() if any(values)}}
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])
    with atomic(path) as file:
        file.write(text.getvalue().encode(errors="surrogateescape"))


def known_names(header: Sequence[str]) -> list[str]:
    """A header's columns under the names by which they are known: `File name` is `path`."""
    names = [cells.column_name(cell) for cell in header]
    for name, synonyms in _SYNONYMS.items():
        if name not in names and (other := next((cell for cell in names if cell in synonyms), None)):
            names[names.index(other)] = name
    return names


def tidy_label(name: str, values: Strings) -> Strings:
    """The usual spellings of a gap become unknown, and those of a gender become `m` and `f`."""
    spelling = dict.fromkeys(_UNKNOWN, "")
    if name == "gender":
        spelling = {value: _GENDERS.get(value.lower(), value.lower()) for value in set(values)} | spelling
    return np.array([spelling.get(value, value) for value in values], dtype=object)


def _seconds(text: str) -> float | None:
    value = cells.number(text)
    return value if value is not None and 0 <= value < math.inf else None


def _header(lines: Sequence[str], path: PathLike) -> tuple[str, int, list[str]]:
    """The separator, line number and column names of the row that looks most like a header."""
    found = []
    for separator in cells.SEPARATORS:
        for line, row in cells.rows(lines[: cells.HEAD_LINES], separator):
            names = known_names(row)
            if "id" in names or "path" in names:
                found.append(((len(set(names) & set(_SYNONYMS)), "id" in names), separator, line, names))
    if not found:
        raise VoxshiftError(f"{path} needs a header row with a column `id`, `path` or both")
    _, separator, line, names = max(found, key=lambda candidate: candidate[0])
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise VoxshiftError(f"{path}, line {line}: more than one column is called {listing(repeated)}")
    return separator, line, names


def _shape_problems(body: list[tuple[int, list[str]]], names: list[str], separator: str, path: PathLike) -> list[str]:
    """Trailing empty cells may be left out, except where blanks separate and a gap cannot be placed."""
    problems = []
    for line, row in body:
        if len(row) > len(names) or (separator == " " and len(row) < len(names)):
            problems.append(f"{path}, line {line}: {len(row)} cells under a header of {len(names)}")
        elif "\n" in row[-1] and separator in row[-1] and row[-1].count(separator) >= len(names) - 1:
            problems.append(f"{path}, line {line}: a quotation mark above is not closed")
    return problems
