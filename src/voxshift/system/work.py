"""The work folder, which holds intermediate results so that memory stays small and a rerun can resume."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from math import prod
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from voxshift.compute.em import Checkpoint
from voxshift.data import Features, Stats
from voxshift.errors import VoxshiftError
from voxshift.io.files import PathLike, atomic
from voxshift.system.codec import fingerprint, flatten, restore

_Value = TypeVar("_Value")
_SUFFIX = ".voxwork"
_EDITION = 3  # raise it when the code makes something else under the same key, so that no older result is reused


class Work:
    """Results by key, in a folder or else in memory. A key is a fingerprint of everything behind its result."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self._memory: dict[str, Any] = {}

    @classmethod
    def at(cls, folder: PathLike | None) -> "Work":
        if folder is None:
            return cls()
        try:
            Path(folder).mkdir(mode=0o700, parents=True, exist_ok=True)  # features are biometric
        except OSError as error:
            raise VoxshiftError(f"cannot make the work folder {folder}: {error.strerror}") from error
        return cls(Path(folder).absolute())  # a cluster's workers start elsewhere

    def __bool__(self) -> bool:
        """Whether it can hold anything. If not, no key need be worked out."""
        return self.folder is not None or bool(self._memory)

    def cached(self, key: str | Callable[[], str], make: Callable[[], _Value], *, keep: bool = True) -> _Value:
        """The stored result, or else a new one, which is stored if `keep`."""
        if not self and not keep:
            return make()
        name = key if isinstance(key, str) else key()
        value: _Value | None = self._load(name)
        if value is None:
            value = make()
            if keep:
                self._save(name, value)
        return value

    def steps(self, key: str) -> Checkpoint:
        """Checkpoints within the making of one result, so that a killed run loses only the iteration that it was in."""
        return lambda name, make: self.cached(fingerprint(key, name), make, keep=self.folder is not None)

    def release_frames(self) -> None:
        """Free the features and statistics that are held in memory. They can be made again."""
        self._memory = {key: own for key, own in self._memory.items() if not isinstance(own, Features | Stats)}

    def _load(self, key: str) -> Any:
        if self.folder is None:
            return self._memory.get(key)
        try:
            with _file(self.folder, key).open("rb") as file:
                tree, layout = json.loads(file.readline())
                arrays = {name: np.fromfile(file, kind, prod(shape)).reshape(shape) for name, kind, shape in layout}
                return restore(tree, arrays)
        except (FileNotFoundError, ValueError):  # a power cut can leave a short file
            return None

    def _save(self, key: str, value: Any) -> None:
        if self.folder is None:
            self._memory[key] = value
            return
        tree, arrays = flatten(value)
        # Not .npy: its headers are read by `ast`, which can fail on Python 3.11 when several threads use it.
        layout = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
        with atomic(_file(self.folder, key), durable=False) as file:
            file.write(json.dumps([tree, layout]).encode() + b"\n")
            for array in arrays.values():
                array.tofile(file)


def _file(folder: Path, key: str) -> Path:
    return folder / f"{key}-{_EDITION}{_SUFFIX}"


@contextmanager
def work_for(output: PathLike | None, folder: PathLike | None) -> Iterator[Work]:
    """`folder`, which is kept; or else OUTPUT.work, which success removes; or, with neither, memory."""
    if folder is not None or output is None:
        yield Work.at(folder)
        return
    path = Path(f"{output}.work")
    try:
        yield Work.at(path)
        for file in [*path.glob("*" + _SUFFIX), *path.glob(".*.partial")]:
            file.unlink()
    finally:
        with suppress(OSError):
            path.rmdir()
