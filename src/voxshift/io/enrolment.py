"""Enrolment maps: which recordings make up each model."""

import csv
import re
from collections.abc import Iterator, Mapping

from voxshift.data import Enrolment
from voxshift.errors import VoxshiftError, refuse
from voxshift.io import cells
from voxshift.io.files import PathLike, open_text
from voxshift.io.sides import INDEXED, SIDES, with_side

_MODEL_HEADER = re.compile(r"(model|enroll?(ment)?|speaker|spk)(_?id)?")
_RECORDING_HEADER = re.compile(r"(id|segment|recording|utt|utterance|path|file)(_?id)?s?(_?\d+)?")

_Row = tuple[int, list[str]]  # a line's number and cells


def as_enrolment(enrol: PathLike | Enrolment | None) -> Enrolment | None:
    return enrol if enrol is None or isinstance(enrol, Mapping) else read_enrolment(enrol)


def read_enrolment(path: PathLike) -> Enrolment:
    """Lines of `model id id ...`, as in Kaldi's spk2utt. A model may take several lines, and a header is heeded."""
    with open_text(path) as file:
        lines = file.readlines()
    try:
        readings = [list(cells.rows(lines, separator)) for separator in cells.SEPARATORS]
    except csv.Error as error:
        raise VoxshiftError(f"{path} is not a text table: {error}") from error
    indexed = [(line, own) for line, row in readings[-1] if (own := _indexed(row))]
    rows = max(readings, key=lambda reading: sum(len(row) > 1 for _, row in reading))
    if indexed and len(indexed) == len(readings[-1]):
        rows = indexed
    for index, (_, row) in enumerate(rows[: cells.HEAD_LINES]):
        names = [cells.column_name(cell) for cell in row]
        if any(map(_MODEL_HEADER.fullmatch, names)) and any(map(_RECORDING_HEADER.fullmatch, names)):
            rows = list(_under_header(rows[index + 1 :], names, path))
            break
    if not rows:
        raise VoxshiftError(f"{path} enrols no model")
    refuse(
        f"{path}, line {line}: expected a model and its recordings" for line, row in rows if len(row) < 2 or not row[0]
    )
    models: dict[str, dict[str, None]] = {}
    for _, (model, *recordings) in rows:
        models.setdefault(model, {}).update(dict.fromkeys(filter(None, recordings)))
    cells.warn_of_lookalikes(models, "models", path)
    return {model: list(recordings) for model, recordings in models.items()}


def _indexed(row: list[str]) -> list[str] | None:
    """The model and recordings of NIST's `model gender file.sph:A,file.sph:B`, if the row is of that form."""
    named = [re.match(INDEXED, own) for cell in row[2:] for own in cell.split(",") if own]
    if not named or not all(named) or row[1].lower() not in ("m", "f"):
        return None
    return [row[0], *(with_side(own[1], SIDES[own[2].lower()]) for own in named if own)]


def _under_header(rows: list[_Row], names: list[str], path: PathLike) -> Iterator[_Row]:
    """Each row's model and recordings. Other columns are left out, and a last column of recordings may run on."""
    model = min((n for n, name in enumerate(names) if _MODEL_HEADER.fullmatch(name)), key=lambda n: names[n][0] == "s")
    found = [index for index, name in enumerate(names) if _RECORDING_HEADER.fullmatch(name)]
    paths = [index for index in found if names[index].startswith(("path", "file"))]
    columns = [index for index in found if index not in paths] or paths
    for line, row in rows:
        row = row + [""] * (len(names) - len(row))
        if len(row) > len(names) and columns[-1] < len(names) - 1:
            raise VoxshiftError(f"{path}, line {line}: {len(row)} cells under a header of {len(names)}")
        side = row[names.index("side")] if "side" in names else "a"
        if side.lower() not in SIDES:
            raise VoxshiftError(f"{path}, line {line}: the side is '{side[:80]}', not a or b")
        recordings = [*(row[index] for index in columns), *row[len(names) :]]
        yield line, [row[model], *(with_side(name, SIDES[side.lower()]) for name in recordings if name)]
