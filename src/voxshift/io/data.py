"""DATA, in whichever form it is given."""

from pathlib import Path

from voxshift.data import Embeddings, Segments
from voxshift.data.labels import strings
from voxshift.io.embeddings import SUFFIXES, read_embeddings
from voxshift.io.files import PathLike
from voxshift.io.folders import AUDIO_SUFFIXES, files_below, read_folder
from voxshift.io.kaldi_folder import is_kaldi_folder, read_kaldi_folder
from voxshift.io.numpy_files import read_npy_folder
from voxshift.io.tables import read_table


def read_data(path: PathLike, *, speaker_folders: bool = False) -> Segments | Embeddings:
    """A table, a Kaldi data folder, a folder of audio, one audio file, or embeddings. Text is always a table."""
    suffix = Path(path).suffix.lower()
    if Path(path).is_dir():
        if is_kaldi_folder(path):
            return read_kaldi_folder(path)
        if not any(files_below(path, AUDIO_SUFFIXES)) and any(files_below(path, {".npy"})):
            return read_npy_folder(path, speakers=speaker_folders)
        return read_folder(path, speakers=speaker_folders)
    if Path(path).name == "wav.scp" and Path(path).is_file():
        return read_kaldi_folder(Path(path).parent)
    if suffix in AUDIO_SUFFIXES:
        return Segments.of_files(strings([Path(path).name]), strings([path]), {}, str(path))
    return read_embeddings(path) if suffix in SUFFIXES else read_table(path)
