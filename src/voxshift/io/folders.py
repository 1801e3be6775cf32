"""A folder of audio as data."""

import os
from pathlib import Path

from voxshift.data import Segments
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
    root, visited = Path(path), set()
    files: list[Path] = []
    for folder, subfolders, names in os.walk(root, followlinks=True):
        subfolders[:] = sorted(name for name in subfolders if name[0] != "." and Path(folder).resolve() not in visited)
        if Path(folder).resolve() not in visited:
            files += [Path(folder, name) for name in sorted(names) if name[0] != "."]
        visited.add(Path(folder).resolve())
    files = [file.relative_to(root) for file in files if file.suffix.lower() in AUDIO_SUFFIXES]
    if not files:
        raise VoxshiftError(f"{path} holds no audio files ({listing(sorted(AUDIO_SUFFIXES))})")
    labels = {}
    if speakers:
        labels["speaker"] = strings(file.parts[0] if len(file.parts) > 1 else "" for file in files)
        labels["session"] = strings("/".join(file.parts[:2]) if len(file.parts) > 2 else "" for file in files)
    ids, paths = strings(file.as_posix() for file in files), strings(root / file for file in files)
    return Segments.of_files(ids, paths, labels, str(path))
