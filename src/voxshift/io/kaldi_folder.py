"""A Kaldi data folder as data."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from voxshift.data import Segments
from voxshift.data.labels import strings
from voxshift.errors import VoxshiftError, refuse
from voxshift.io import cells
from voxshift.io.files import PathLike
from voxshift.io.kaldi_lists import locator, read_keyed
from voxshift.io.pipes import Source, understood
from voxshift.io.tables import tidy_label

_LABELS = {"utt2lang": "language", "utt2dur": "seconds", "utt2gender": "gender"}


def is_kaldi_folder(path: PathLike) -> bool:
    return Path(path, "wav.scp").is_file() or Path(path, "utt2spk").is_file()


def read_kaldi_folder(path: PathLike) -> Segments:
    """The utterances of `segments`, or else of `wav.scp`, or else of `utt2spk`, which then have no audio."""
    folder = Path(path)
    speakers = _values(folder / "utt2spk")
    if (folder / "wav.scp").is_file():
        locate = locator(folder / "wav.scp")
        sources = _sources(folder / "wav.scp", understood)
        sources = {name: replace(own, path=locate(own.path)) for name, own in sources.items()}
        if (folder / "segments").is_file():
            whole = sources
            sources = _sources(folder / "segments", lambda text: _segment(text, whole))
        refuse(f"{folder / 'utt2spk'}: {name} has no audio in {folder}" for name in speakers if name not in sources)
    else:
        sources = dict.fromkeys(speakers, Source())
    if not sources:
        raise VoxshiftError(f"{path} lists no recordings")
    recordings = {name: text.split()[0] for name, text in _values(folder / "segments").items()}
    genders = _values(folder / "spk2gender")
    columns = {
        "speaker": {name: speaker for name, speaker in speakers.items() if speaker != name},
        "session": recordings,
        **{label: _values(folder / name) for name, label in _LABELS.items()},
    }
    for label, file in (("posteriors", folder / "post.scp"), ("alignment", folder / "ali.scp")):
        places = {name: text.rpartition(":") for name, text in _values(file).items()}
        columns[label] = {name: f"{locator(file)(ark)}:{offset}" for name, (ark, _, offset) in places.items()}
    columns["gender"] |= {name: genders[speaker] for name, speaker in speakers.items() if speaker in genders}
    labels = {
        label: tidy_label(label, strings(values.get(name) for name in sources))
        for label, values in columns.items()
        if values
    }
    paths, starts, ends, sides = zip(
        *((own.path, own.start, own.end, own.side) for own in sources.values()), strict=True
    )
    return Segments(
        strings(sources), strings(paths), np.array(starts), np.array(ends), np.array(sides), labels, str(path)
    )


def _values(path: Path) -> dict[str, str]:
    return {key: text for key, (_, text) in read_keyed(path).items()} if path.is_file() else {}


def _sources(path: Path, parse: Callable[[str], Source]) -> dict[str, Source]:
    found, problems = {}, []
    for key, (line, text) in read_keyed(path).items():
        try:
            found[key] = parse(text)
        except VoxshiftError as error:
            problems.append(f"{path}, line {line} ({key}): {error}")
    refuse(problems)
    return found


def _segment(text: str, recordings: dict[str, Source]) -> Source:
    """`recording start end [channel]`, where an end of -1 is the recording's, and channels count from 0."""
    name, *words = text.split()
    numbers = [value for value in map(cells.number, words) if value is not None]
    if len(words) not in (2, 3) or len(numbers) < len(words) or not all(own in range(64) for own in numbers[2:]):
        raise VoxshiftError("expected a recording, its start and end in seconds, and perhaps a channel")
    if name not in recordings:
        raise VoxshiftError(f"the recording {name} is not in wav.scp")
    if not all(map(math.isfinite, numbers)):
        raise VoxshiftError("a time is NaN or infinite")
    source = recordings[name].cut(numbers[0], math.inf if numbers[1] == -1 else numbers[1])
    return source.channel(int(numbers[2])) if numbers[2:] else source
