"""Trial lists and score files: long tables with a pair of ids on each line.

Lines go through polars a block at a time, and only integer codes are kept, so memory is a few bytes a line. No line
below the header is ever passed over unless it is blank.
"""

import re
from collections.abc import Iterator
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
from voxshift.io.pair_layouts import LONGEST_LINE, TRUTH, Layout, recognise
from voxshift.io.sides import INDEXED, SECOND, SIDES

_BLOCK_CHARACTERS = 1 << 23
_BLOCK_LINES = 1 << 20


def read_trials(path: PathLike) -> Trials:
    """`enrol test [label]`, or `label enrol test`, or one of NIST's layouts, or any columns under a header."""
    return _read(path, "label")[0]


def read_scores(path: PathLike) -> Scores:
    """`enrol test score [label]`, or any columns under a header."""
    trials, values = _read(path, "score")
    return Scores(trials, values)


def write_scores(scores: Scores, path: PathLike, *, layout: Literal["plain", "nist"] = "plain") -> None:
    """`enrol test score` lines, with tabs if an id has a blank in it; or NIST's `modelid segmentid side LLR` table."""
    if layout not in ("plain", "nist"):
        raise VoxshiftError(f"there is no layout '{layout}' for scores: give plain or nist")
    enrol, test, nist = scores.trials.enrol, scores.trials.test, layout == "nist"
    models, tests = (pl.Series(side.names.tolist(), dtype=pl.String) for side in (enrol, test))
    separator = "\t" if nist or any(own.str.contains(r"\s").any() for own in (models, tests)) else " "
    names = {"modelid": (models, enrol), "segmentid": (tests.str.strip_suffix(SECOND) if nist else tests, test)}
    if nist:
        names["side"] = pl.Series(["ab"[name.endswith(SECOND)] for name in test.names]), test
    with atomic(path) as file:
        for rows in blocks(len(scores), _BLOCK_LINES):
            columns = {name: values.gather(side.codes[rows]) for name, (values, side) in names.items()}
            frame = pl.DataFrame({**columns, "LLR": scores.values[rows]})
            frame.write_csv(file, include_header=nist and not rows.start, separator=separator, float_precision=6)


def write_trials(trials: Trials, path: PathLike) -> None:
    """`enrol test [target|nontarget]` lines, with tabs if an id has a blank in it."""
    sides = [trials.enrol, trials.test]
    if trials.target is not None:
        sides.append(Coded(strings(["nontarget", "target"]), trials.target.astype(np.uint8)))
    names = [pl.Series(str(index), side.names.tolist(), dtype=pl.String) for index, side in enumerate(sides)]
    separator = "\t" if any(own.str.contains(r"\s").any() for own in names) else " "
    with atomic(path) as file:
        for rows in blocks(len(trials), _BLOCK_LINES):
            frame = pl.DataFrame([own.gather(side.codes[rows]) for own, side in zip(names, sides, strict=True)])
            frame.write_csv(file, include_header=False, separator=separator)


def _read(path: PathLike, value: Literal["label", "score"]) -> tuple[Trials, Any]:
    parts: dict[str, list[Any]] = {}
    known: dict[str, dict[str, int]] = {}
    with open_text(path) as file:
        head = list(islice(iter(lambda: file.readline(LONGEST_LINE), ""), 4 * cells.HEAD_LINES))
        layout = recognise(head, value, path)
        for frame in _frames(file, head, layout, path):
            frame = _with_sides(frame, layout, path)
            for name in [*layout.names, *["side"] * layout.indexed]:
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
    target = None if label is None else np.array([TRUTH[word.lower()] for word in label.names])[label.codes]
    return Trials(enrol, test, target, columns, str(path)), np.concatenate(parts.get("score", [[]]))


def _with_sides(frame: pl.DataFrame, layout: Layout, path: PathLike) -> pl.DataFrame:
    """The frame with each trial's side joined to its test id: see `io.sides`."""
    test = pl.col("test")
    if layout.indexed:
        wrong = ~frame["test"].str.contains(INDEXED).fill_null(False)
        _complain(frame, wrong, "test", "expected segment:A or segment:B, not '{}'", path)
        frame = frame.with_columns(test=test.str.extract(INDEXED, 1), side=test.str.extract(INDEXED, 2))
    elif "side" not in layout.names:
        return frame
    sides = frame["side"].fill_null("").str.to_lowercase()
    _complain(frame, ~sides.is_in(list(SIDES)), "side", "the side is '{}', not a or b", path)
    _complain(frame, frame["test"].str.ends_with(SECOND), "test", "'{}' names a side, and so does a column", path)
    second = sides.is_in([name for name, side in SIDES.items() if side])
    return frame.with_columns(
        test=pl.when(second).then(test + SECOND).otherwise(test),
        side=pl.when(second).then(pl.lit("b")).otherwise(pl.lit("a")),
    )


def _frames(file: TextIO, head: list[str], layout: Layout, path: PathLike) -> Iterator[pl.DataFrame]:
    """Blocks of rows that are not blank, as text, with their line numbers."""
    line, text = layout.header_lines + 1, "".join(head[layout.header_lines :])
    schema = dict.fromkeys([*layout.names, " extra"], pl.String)
    while text := text + file.read(_BLOCK_CHARACTERS) + file.readline():
        content = text.encode()
        if layout.separator == " " and _has_wide_gaps(content):
            content = re.sub(rb"(?m)^ ", b"", re.sub(rb"[ \t]+", b" ", content))
        elif '"' in text:  # polars sees a quotation mark only right beside the separator
            edge = f"[{layout.separator}\n]"
            content = re.sub(f'(?<={edge}) +(?=")|(?<=") +(?={edge})'.encode(), b"", content)
        header = layout.separator.join(["x"] * len(schema)) + "\n"  # makes the width certain
        try:
            frame = pl.read_csv(
                header.encode() + content,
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


def _has_wide_gaps(content: bytes) -> bool:
    """Whether there is a tab, or a space after a blank. A substring search is slow on text so full of spaces."""
    values = np.frombuffer(content, np.uint8)
    return b"\t" in content or content[:1] == b" " or bool(np.any((values[1:] == 32) & (values[:-1] <= 32)))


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
        wrong = [code for word, code in known.items() if word.lower() not in TRUTH]
        _complain(frame, np.isin(codes, wrong), name, "the label is '{}', not target or nontarget", path)
    elif name in ("enrol", "test") and "" in known:
        _complain(frame, codes == known[""], name, f"the {name} id is missing", path)


def _numbers(frame: pl.DataFrame, path: PathLike) -> Any:
    values = frame["score"].cast(pl.Float64, strict=False)
    if values.has_nulls():
        values = frame["score"].str.replace_many([",", "\N{MINUS SIGN}"], [".", "-"]).cast(pl.Float64, strict=False)
    _complain(frame, values.is_null(), "score", "the score is '{}', not a number", path)
    return values.to_numpy()
