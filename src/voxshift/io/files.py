"""Opening text, and writing outputs atomically."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO, TypeAlias

from voxshift.errors import VoxshiftError

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Turn the system's errors in reading this file into ours."""
    try:
        yield
    except OSError as error:
        raise VoxshiftError(f"cannot read {path}: {error.strerror or error}") from error
    except UnicodeDecodeError as error:
        raise VoxshiftError(f"{path} is not UTF-8 text: save it as UTF-8") from error


@contextmanager
def open_text(path: PathLike) -> Iterator[TextIO]:
    """UTF-8 with or without a byte order mark, and with any line ends."""
    with reading(path), Path(path).open(encoding="utf-8-sig") as file:
        yield file


def check_output(path: PathLike, inputs: Iterable[object] = ()) -> None:
    """Refuse, before the work is done, an output that cannot be written or would replace one of the inputs."""
    output = Path(path)
    if output.is_dir():
        raise VoxshiftError(f"cannot write {path}: it is a folder")
    if not output.parent.is_dir():
        raise VoxshiftError(f"cannot write {path}: there is no folder {output.parent}")
    for given in inputs:
        if isinstance(given, list | tuple):
            check_output(path, given)
        elif isinstance(given, str | os.PathLike) and output.is_file() and Path(given).resolve() == output.resolve():
            raise VoxshiftError(f"the output {path} is also an input, and would be lost: choose another name")


def output_folder(path: PathLike, names: Iterable[str], inputs: Iterable[object] = ()) -> Path:
    """The folder, made if need be, once it is certain that these files can be written into it."""
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise VoxshiftError(f"cannot make the folder {path}: {error.strerror}") from error
    given = list(inputs)
    for name in names:
        check_output(Path(path, name), given)
    return Path(path)


@contextmanager
def atomic(path: PathLike, *, durable: bool = True) -> Iterator[BinaryIO]:
    """A file that replaces `path` only once it is whole. A device or pipe, such as /dev/stdout, is written directly."""
    direct = Path(path).exists() and not Path(path).is_file()
    final = Path(path).resolve()
    partial = Path(path) if direct else final.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        with partial.open("wb") as file:
            if not direct and final.exists():
                partial.chmod(final.stat().st_mode)
            yield file
            file.flush()
            if durable and not direct:
                os.fsync(file.fileno())
        if not direct:
            partial.replace(final)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise VoxshiftError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if not direct:
            partial.unlink(missing_ok=True)
