"""Embeddings as tables: an id and a vector in each row, in Parquet or in text."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl

from voxshift.data import Embeddings
from voxshift.data.labels import strings
from voxshift.errors import VoxshiftError, listing
from voxshift.io import cells
from voxshift.io.files import PathLike, open_text, reading
from voxshift.io.tables import known_names, tidy_label

_NUMBERED = re.compile(r"(\D*)\d+")
_LISTS = ("vector", "embedding", "embeddings", "xvector", "ivector")


def read_parquet(path: PathLike) -> Embeddings:
    """An id column, and a column of lists or numbered columns. The other columns are labels."""
    try:
        with reading(path), Path(path).open("rb") as file:
            frame = pl.read_parquet(file)
        frame.columns = names = known_names(frame.columns)
        if not (key := _id_column(names)) or frame.is_empty():
            raise VoxshiftError(f"{path} needs a column `id` and some rows; its columns are {listing(names)}")
        nested = [name for name in names if isinstance(frame.schema[name], pl.List | pl.Array)]
        if len(used := [name for name in nested if name in _LISTS] or nested) == 1:
            lists = frame[used[0]].cast(pl.List(frame.schema[used[0]].inner))  # type: ignore[attr-defined]
            sizes = lists.list.len().fill_null(0).to_numpy()
            if len(odd := np.flatnonzero((sizes != sizes[0]) | (sizes == 0))):
                raise VoxshiftError(f"{path}: the vector of {frame[key][int(odd[0])]} is missing or of another length")
            vectors = lists.list.to_array(int(sizes[0])).to_numpy()
        elif not used and (used := _numbered(names)):
            vectors = frame.select(used).to_numpy(order="c")
        else:
            raise VoxshiftError(f"{path} needs one column `vector` of lists, or numbered columns such as x0, x1, ...")
        others = [name for name in names if name not in {key, *used, *nested}]
        labels = {name: tidy_label(name, strings(frame[name].to_list())) for name in others}
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise VoxshiftError(f"{path} is not a readable Parquet file: {str(error)[:200]}") from error
    if "" in (ids := strings(frame[key].to_list())):
        raise VoxshiftError(f"{path}: the id of row {list(ids).index('') + 1} is empty")
    return Embeddings.of(vectors, ids, labels, source=str(path))


def read_csv(path: PathLike) -> Embeddings:
    """Rows of an id and its numbers; or, under a header, an id column, numbered columns and labels."""
    try:
        with open_text(path) as file:
            head = list(islice(file, cells.HEAD_LINES))
            separator = next((own for own in cells.SEPARATORS if _start(list(cells.rows(head, own)))), None)
            if not separator or not (start := _start(list(cells.rows(head, separator)))):
                raise VoxshiftError(f"{path} holds no embeddings: expected an id and then numbers on each line")
            return _from_rows(cells.rows(chain(head, file), separator), *start, path)
    except csv.Error as error:
        raise VoxshiftError(f"{path} is not a text table: {error}") from error


def _id_column(names: list[str]) -> str | None:
    return next((name for name in ("id", "key", "name", "path") if name in names), None)


def _numbered(names: list[str]) -> list[str]:
    """The largest family of columns whose names differ only in a final number, in the file's order."""
    families: dict[str, list[str]] = {}
    for name in names:
        if found := _NUMBERED.fullmatch(name):
            families.setdefault(found[1], []).append(name)
    return max(families.values(), key=len, default=[])


def _start(rows: list[tuple[int, list[str]]]) -> tuple[int, list[str]] | None:
    """The line of the header, or 0, and the names of the columns; or None if these rows are not vectors."""
    for line, row in rows:
        names = known_names([row[0] or "id", *row[1:]])  # a data frame's index has no name
        if _id_column(names) and len(_numbered(names)) > 1 and len(set(names)) == len(names):
            return line, names
    if rows and len(row := rows[0][1]) > 2 and all(cells.number(cell) is not None for cell in row[1:]):
        return 0, ["id", *map(str, range(len(row) - 1))]
    return None


def _from_rows(rows: Iterator[tuple[int, list[str]]], header: int, names: list[str], path: PathLike) -> Embeddings:
    key, used = _id_column(names), set(_numbered(names))
    places = [index for index, name in enumerate(names) if name in used]
    others: dict[int, list[str]] = {index: [] for index, name in enumerate(names) if name not in used}
    values = bytearray()
    for line, row in rows:
        if line <= header:
            continue
        if not places[-1] < len(row) <= len(names):
            raise VoxshiftError(f"{path}, line {line}: {len(row)} cells, not {len(names)}")
        row += [""] * (len(names) - len(row))
        texts = [row[index] for index in places]
        try:
            vector = np.array(texts, dtype=np.float64)
        except ValueError:
            if None in (numbers := [cells.number(text) for text in texts]):
                raise VoxshiftError(
                    f"{path}, line {line}: '{texts[numbers.index(None)][:80]}' is not a number"
                ) from None
            vector = np.array(numbers)
        name = row[names.index(key or "id")]
        if not name or (not header and re.fullmatch(r"-?\d*[.,]\d+(e[-+]?\d+)?", name)):
            raise VoxshiftError(f"{path}, line {line}: expected an id, not '{name}'; if it is one, add a header")
        values += vector.tobytes()
        for index, column in others.items():
            column.append(row[index])
    columns = {names[index]: strings(column) for index, column in others.items()}
    ids = columns.pop(key or "id")
    labels = {name: tidy_label(name, column) for name, column in columns.items() if name}
    return Embeddings.of(np.frombuffer(values).reshape(-1, len(places)), ids, labels, source=str(path))
