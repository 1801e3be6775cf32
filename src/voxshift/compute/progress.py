"""Progress of long work. Numeric code announces it here; whoever calls decides whether and how to show it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from voxshift.compute.scope import setting

Advance = Callable[[], None]
Display = Callable[[str, int], AbstractContextManager[Advance]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


def shown_by(display: Display | None) -> AbstractContextManager[None]:
    """Send the progress of this block to `display(label, total)`, or nowhere."""
    return setting(_display, display)


@contextmanager
def tracking(label: str, total: int) -> Iterator[Advance]:
    """Announce work of `total` steps, and give the function to call after each. Unlabelled work is not shown."""
    display = _display.get()
    if display is None or not label:
        yield lambda: None
    else:
        with display(label, total) as advance:
            yield advance
