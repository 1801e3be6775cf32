"""DATA, in whichever form it is given."""

from pathlib import Path

from voxshift.data import Embeddings, Segments
from voxshift.data.labels import strings
from voxshift.io.embeddings import SUFFIXES, read_embeddings
from voxshift.io.files import PathLike
from voxshift.io.folders import AUDIO_SUFFIXES, read_folder
from voxshift.io.tables import read_table


def read_data(path: PathLike, *, speaker_folders: bool = False) -> Segments | Embeddings:
    """A table, a folder of audio, one audio file, or a file of embeddings."""
    suffix = Path(path).suffix.lower()
    if Path(path).is_dir():
        return read_folder(path, speakers=speaker_folders)
    if suffix in AUDIO_SUFFIXES:
        return Segments.of_files(strings([Path(path).name]), strings([path]), {}, str(path))
    return read_embeddings(path) if suffix in SUFFIXES else read_table(path)
