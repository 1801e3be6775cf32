"""A folder of audio as data."""

import os
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

from voxshift.data import Labels, Segments
from voxshift.data.labels import strings
from voxshift.errors import VoxshiftError, listing
from voxshift.io.files import PathLike

AUDIO_SUFFIXES = frozenset(
    {".aif", ".aiff", ".au", ".caf", ".flac", ".m4a", ".mp3", ".nist", ".oga", ".ogg", ".opus", ".sph", ".w64", ".wav"}
)


def read_folder(path: PathLike, *, speakers: bool) -> Segments:
    """Every audio file below a folder, with its relative path as its id.

    With `speakers`, the first level of subfolders names speakers, and a second level, if any, their sessions.
    """
    if not (files := list(files_below(path, AUDIO_SUFFIXES))):
        raise VoxshiftError(f"{path} holds no audio files ({listing(sorted(AUDIO_SUFFIXES))})")
    ids, paths = strings(file.as_posix() for file in files), strings(Path(path, file) for file in files)
    return Segments.of_files(ids, paths, folder_labels(files) if speakers else {}, str(path))


def files_below(path: PathLike, suffixes: Container[str]) -> Iterator[Path]:
    """Relative paths in a fixed order, without hidden files. A folder that links lead to twice is visited once."""
    visited = set()
    for folder, subfolders, names in os.walk(path, followlinks=True):
        new = Path(folder).resolve() not in visited
        visited.add(Path(folder).resolve())
        subfolders[:] = sorted(name for name in subfolders if new and name[0] != ".")
        below = Path(folder).relative_to(path)
        yield from (
            below / own for own in sorted(names) if new and own[0] != "." and Path(own).suffix.lower() in suffixes
        )


def folder_labels(files: Sequence[Path]) -> Labels:
    return {
        "speaker": strings(file.parts[0] if len(file.parts) > 1 else "" for file in files),
        "session": strings("/".join(file.parts[:2]) if len(file.parts) > 2 else "" for file in files),
    }
