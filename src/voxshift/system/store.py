"""The model file: safetensors, with a versioned JSON header and a checksum."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import safetensors
import safetensors.numpy

from voxshift.errors import VoxshiftError
from voxshift.io.files import PathLike, atomic, reading
from voxshift.system.codec import checksum, flatten, restore

FORMAT = 1

_Model = TypeVar("_Model")


def write_model(fields: Mapping[str, Any], path: PathLike) -> None:
    tree, arrays = flatten(fields)
    header = {"format": FORMAT, "checksum": checksum(tree, arrays), "model": tree}
    with atomic(path) as file:
        file.write(safetensors.numpy.save(arrays, {"voxshift": json.dumps(header)}))


def read_model(path: PathLike, build: Callable[..., _Model]) -> _Model:
    with reading(path), Path(path).open("rb"):
        pass  # the system's own message for a missing or forbidden file is the clearest
    try:
        with safetensors.safe_open(Path(path), "numpy") as file:
            header = json.loads((file.metadata() or {})["voxshift"])
            if header["format"] > FORMAT:
                raise VoxshiftError(
                    f"{path} has model format {header['format']}, and this voxshift reads up to {FORMAT}: upgrade it"
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if checksum(header["model"], arrays) != header["checksum"]:
            raise VoxshiftError(f"{path} is damaged: its checksum does not match")
        return build(**restore(header["model"], arrays))
    except VoxshiftError:
        raise
    except (safetensors.SafetensorError, OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise VoxshiftError(f"{path} is damaged, or is not a voxshift model") from error
