"""The command line. It parses arguments, calls the API and prints."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pkgutil import iter_modules

from voxshift.errors import VoxshiftError


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits with 2 on unusable arguments or input."""
    from cyclopts import CycloptsError

    from voxshift.cli.app import app
    from voxshift.cli.terminal import reporting

    for module in iter_modules(__path__):  # each registers its commands
        import_module(f"{__name__}.{module.name}")
    try:
        with reporting():
            app(arguments, exit_on_error=False, print_error=False)
            sys.stdout.flush()
    except (VoxshiftError, CycloptsError) as error:
        _fail(f"error: {error}", 2)
    except MemoryError:
        _fail("error: out of memory", 2)
    except KeyboardInterrupt:
        _fail("interrupted", 130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise SystemExit(141) from None


def _fail(message: str, status: int) -> None:
    from voxshift.cli.terminal import printable

    print(f"voxshift: {printable(message)}", file=sys.stderr)
    raise SystemExit(status)
