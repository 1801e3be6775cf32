"""Putting audio through simulated channels."""

import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile

from voxshift.api.inputs import Data, as_list
from voxshift.channels.channel import Channel
from voxshift.channels.presets import random_channel
from voxshift.compute.parallel import each, using_jobs
from voxshift.data import Segments
from voxshift.data.labels import strings
from voxshift.errors import VoxshiftError
from voxshift.io.files import PathLike, atomic
from voxshift.io.tables import write_table
from voxshift.recipes.simulation import matched_channels
from voxshift.system.corpus import Corpus
from voxshift.system.work import Work


def simulate(
    data: Data,
    output: PathLike,
    *,
    channel: Sequence[str] = (),
    like: Data | None = None,
    rooms: Data | None = None,
    noises: Data | None = None,
    noise_db: tuple[float, float] = (10, 30),
    decay: tuple[float, float] = (0.2, 0.9),
    rate: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> Segments:
    """Write a copy of each recording into the new folder `output`, with the table `output/data.tsv`.

    `channel` names what to apply: telephone, room, noise, or a codec (mu-law, a-law, gsm, g726, opus). With `like`, the
    channels are estimated from that audio instead. `rooms` and `noises` are your own impulse responses and noises.
    A copy depends only on the seed and its id. It keeps its labels, and its id gets the channel's name.
    """
    kinds = [*([channel] if isinstance(channel, str) else channel), *["room"] * bool(rooms), *["noise"] * bool(noises)]
    if bool(kinds) == (like is not None):
        raise VoxshiftError("give either --channel, --rooms and --noises, or --like")
    if not (
        noise_db[0] <= noise_db[1] and 0 < decay[0] <= decay[1] <= 10 and seed >= 0 and 2000 <= (rate or 8000) <= 192000
    ):
        raise VoxshiftError("ranges run from low to high, decay up to 10 s, the rate from 2000 Hz, and the seed from 0")
    folder, name = Path(output), "+".join(dict.fromkeys(kinds)) or "simulated"
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise VoxshiftError(f"{output} exists already: give a new or empty folder")
    random_channel(kinds, np.random.default_rng(0))  # refuses an unknown kind before any audio is read
    corpus = _corpus(data, speaker_folders=True)
    own_rooms, own_noises = (own and _corpus(own) for own in (rooms, noises))
    with using_jobs(jobs):
        common = rate or int(corpus.audio.rates.min())
        matcher = like and matched_channels(corpus, _corpus(like), common, np.random.default_rng(seed))
        if like and not matcher:
            raise VoxshiftError("there is too little audio to measure a channel: both sides need five recordings")

        def write(row: int) -> str:
            rng = np.random.default_rng([seed, zlib.crc32(corpus.segments.ids[row].encode())])
            drawn: Channel = matcher.draw(rng) if matcher else random_channel(kinds, rng, noise_db, decay)
            own_rate = common if matcher else rate or int(corpus.audio.rates[row])
            room, noise = (
                own.wave(int(rng.integers(len(own.segments))), own_rate) if own else None
                for own in (own_rooms, own_noises)
            )
            wave, path = drawn(corpus.wave(row, own_rate), own_rate, room, noise), f"{row // 1000}/{row}.wav"
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with atomic(folder / path, durable=False) as file:
                soundfile.write(file, wave.clip(-1, 1), own_rate, "PCM_16", format="WAV")
            return str(folder / path)

        paths = strings(each(write, range(len(corpus.segments)), "Simulating"))
    labels = {**corpus.segments.labels, "channel": strings([name] * len(paths))}
    copies = Segments.of_files(corpus.segments.ids + f"-{name}", paths, labels, str(folder / "data.tsv"))
    write_table(copies, folder / "data.tsv")
    return copies


def _corpus(data: Data, *, speaker_folders: bool = False) -> Corpus:
    listed = as_list(data, speaker_folders=speaker_folders)
    if not isinstance(listed, Segments):
        raise VoxshiftError(f"{listed.source} holds embeddings, and simulation needs audio")
    return Corpus.of(listed, Work())
