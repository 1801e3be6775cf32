"""Cells of text tables, as people and spreadsheets write them."""

import csv
import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator

from voxshift.errors import listing

_log = logging.getLogger(__name__)

SEPARATORS = ("\t", ";", ",", "|", " ")  # a space stands for any run of blanks
HEAD_LINES = 50  # how far down a header may stand

_TAB_AS_SPACE = str.maketrans("\t", " ")


def rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """The line number and trimmed cells, without trailing empty ones, of each row that is not blank."""
    if separator == " ":
        lines = (line.translate(_TAB_AS_SPACE).strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield reader.line_num, cells


def column_name(cell: str) -> str:
    """A header cell in the form in which columns are known: `Speaker ID` is `speaker_id`."""
    return re.sub(r"[\s_-]+", "_", cell.strip("# ").lower())


def warn_of_lookalikes(names: Iterable[str], what: str, source: object) -> None:
    """Names are compared exactly, so a slip of the case or another encoding of an accent makes one person two."""
    groups: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        groups.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), []).append(name)
    if alike := [" / ".join(group) for group in groups.values() if len(group) > 1]:
        _log.warning("%s: these %s are spelled almost alike, and count as different: %s", source, what, listing(alike))


def number(cell: str) -> float | None:
    """The value of a number with a decimal point or comma, or None."""
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None
