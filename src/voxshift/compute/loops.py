"""Compiled loops over sparse rows, for the CPU. Loading them takes a third of a second, so small jobs do without.

Row t's entries are those from starts[t] to starts[t + 1]. Indices are unsigned, which spares a test for negative ones,
and none is checked against its bounds.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numpy as np

from voxshift.compute.arrays import Floats, Integers

_Loop = TypeVar("_Loop", bound=Callable[..., Any])


def _compiled(loop: _Loop) -> _Loop:
    compile_ = partial(numba.njit, loop, nogil=True, fastmath={"contract"}, error_model="numpy")
    try:
        return cast(_Loop, compile_(cache=True))
    except RuntimeError:  # there is no folder in which it may keep the machine code
        return cast(_Loop, compile_())


def at_least(values: Floats, floors: Floats) -> tuple[Integers, Integers, Floats]:
    """The starts, columns and values of the entries of (T, C) that reach their row's floor."""
    starts, marks = np.zeros(len(values) + 1, np.uint64), np.zeros(-(-values.shape[1] // 8) * 8, np.uint8)
    columns, found = np.empty(values.size + 8, np.uint16), np.empty(values.size, values.dtype)
    words = marks.view(np.uint64)
    _at_least(values, floors, marks, words, np.empty_like(words), starts, columns, found)
    return starts, columns[: starts[-1]], found[: starts[-1]]


@_compiled
def _at_least(
    values: Any, floors: Any, marks: Any, words: Any, busy: Any, starts: Any, columns: Any, found: Any
) -> None:
    """`words` is `marks` in eights, most of which are empty. No branch depends on the data, as none is predictable."""
    end = np.uint64(0)
    for row in range(len(values)):
        own, floor, count = values[row], floors[row], np.uint64(0)
        for column in range(len(own)):
            marks[column] = own[column] >= floor
        for word in range(len(words)):
            busy[count] = 8 * word
            count += np.uint64(words[word] != 0)
        for index in range(count):
            for step in range(8):
                place = busy[index] + np.uint64(step)
                columns[end] = place
                end += np.uint64(marks[place])
        starts[row + 1] = end
        for entry in range(starts[row], end):
            found[entry] = own[columns[entry]]


@_compiled
def keep_largest(starts: Any, columns: Any, values: Any, kept: Any) -> None:
    """Fill `kept` (T, K) with the columns of each row's K largest entries. It is quick if a row has few more."""
    for row in range(len(kept)):
        own, places = values[starts[row] : starts[row + 1]], columns[starts[row] : starts[row + 1]]
        for last in range(len(own) - 1, kept.shape[1] - 1, -1):
            least, lowest = last, own[last]
            for entry in range(last):
                if own[entry] < lowest:
                    least, lowest = entry, own[entry]
            own[least], places[least] = own[last], places[last]
        for entry in range(min(len(own), kept.shape[1])):
            kept[row, entry] = places[entry]


@_compiled
def add_rows(starts: Any, columns: Any, values: Any, terms: Any, owners: Any, sums: Any) -> None:
    """sums[owners[t], c] += value * terms[t], for each entry (t, c)."""
    for row in range(len(terms)):
        own = sums[owners[row]]
        for entry in range(starts[row], starts[row + 1]):
            column, value = columns[entry], values[entry]
            for index in range(terms.shape[1]):
                own[column, index] += value * terms[row, index]
