"""Notes and progress on standard error, and results on standard output."""

import json
import logging
import math
import re
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from voxshift.compute.progress import Advance, shown_by

_LOG_INTERVAL = 15  # seconds between progress lines where there is no terminal


def printable(text: str) -> str:
    """Ids come from users' files, and must not be able to steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + printable(record.getMessage()), file=sys.stderr)


@contextmanager
def reporting() -> Iterator[None]:
    logger, handler = logging.getLogger("voxshift"), _Notes()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with shown_by(_Bars() if sys.stderr.isatty() else _lines):
            yield
    finally:
        logger.removeHandler(handler)


class _Bars:
    """Progress bars with the time left. They vanish when their work is done."""

    def __init__(self) -> None:
        self._bars: Any = None

    @contextmanager
    def __call__(self, label: str, total: int) -> Iterator[Advance]:
        from rich.console import Console
        from rich.progress import Progress

        if self._bars is None:
            self._bars = Progress(console=Console(stderr=True), transient=True, refresh_per_second=4)
            self._bars.start()
        bars = self._bars
        task = bars.add_task(label, total=total)
        try:
            yield lambda: bars.advance(task)
        finally:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()
                self._bars = None


@contextmanager
def _lines(label: str, total: int) -> Iterator[Advance]:
    start = shown = time.monotonic()
    done = 0

    def advance() -> None:
        nonlocal done, shown
        done += 1
        if (now := time.monotonic()) - shown > _LOG_INTERVAL:
            shown = now
            print(f"{label}: {done / total:.0%}, {(now - start) * (total / done - 1):.0f} s left", file=sys.stderr)

    yield advance


def print_json(values: Mapping[str, Any]) -> None:
    """Strict JSON, in which an infinite value is null."""

    def strict(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: strict(own) for key, own in value.items()}
        if isinstance(value, list | tuple):
            return [strict(own) for own in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    print(json.dumps(strict(values), indent=2))


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """The first column is aligned left, and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *rest in rows:
        print(printable("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()))
