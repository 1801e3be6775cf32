"""Enrolment maps: which recordings make up each model."""

import csv
import re
from collections.abc import Mapping

from voxshift.data import Enrolment
from voxshift.errors import VoxshiftError, refuse
from voxshift.io import cells
from voxshift.io.files import PathLike, open_text
from voxshift.io.sides import INDEXED, SIDES, with_side

_MODEL_HEADERS = ("model", "modelid", "model_id", "speaker", "enrol", "enroll")
_RECORDING_HEADERS = ("id", "ids", "segment", "segmentid", "segment_id", "recording", "recordings", "utt", "path")


def as_enrolment(enrol: PathLike | Enrolment | None) -> Enrolment | None:
    return enrol if enrol is None or isinstance(enrol, Mapping) else read_enrolment(enrol)


def read_enrolment(path: PathLike) -> Enrolment:
    """Lines of `model id id ...`, as in Kaldi's spk2utt. A model may take several lines."""
    with open_text(path) as file:
        lines = file.readlines()
    try:
        readings = [list(cells.rows(lines, separator)) for separator in cells.SEPARATORS]
    except csv.Error as error:
        raise VoxshiftError(f"{path} is not a text table: {error}") from error
    rows = max(readings, key=lambda reading: sum(len(row) > 1 for _, row in reading))
    for index, (_, row) in enumerate(rows[: cells.HEAD_LINES]):
        names = [cells.column_name(cell) for cell in row]
        if len(row) > 1 and names[0] in _MODEL_HEADERS and names[1] in _RECORDING_HEADERS:
            rows = rows[index + 1 :]
            if "side" in names:
                rows = [(line, _sided(own, names.index("side"), f"{path}, line {line}")) for line, own in rows]
            break
    if not rows:
        raise VoxshiftError(f"{path} enrols no model")
    refuse(
        f"{path}, line {line}: expected a model and its recordings" for line, row in rows if len(row) < 2 or not row[0]
    )
    models: dict[str, dict[str, None]] = {}
    for _, (model, *recordings) in rows:
        if recordings[0].lower() in ("m", "f") and recordings[1:]:  # NIST's `model gender file.sph:A,file.sph:B`
            named = [re.match(INDEXED, own) for cell in recordings[1:] for own in cell.split(",") if own]
            if all(named):
                recordings = [with_side(own[1], SIDES[own[2].lower()]) for own in named if own]
        models.setdefault(model, {}).update(dict.fromkeys(filter(None, recordings)))
    return {model: list(recordings) for model, recordings in models.items()}


def _sided(row: list[str], column: int, where: str) -> list[str]:
    """A row's model, and its segment with its side."""
    side = "".join(row[column : column + 1])
    if side.lower() not in SIDES:
        raise VoxshiftError(f"{where}: the side is '{side[:80]}', not a or b")
    return [row[0], row[1] and with_side(row[1], SIDES[side.lower()])]
