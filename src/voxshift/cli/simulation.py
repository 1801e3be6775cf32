"""The command that puts audio through simulated channels."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import voxshift
from voxshift.cli import app as options
from voxshift.cli.app import app, words
from voxshift.cli.terminal import printable


@app.command(sort_key=15)
def simulate(
    data: options.Data,
    /,
    *,
    output: Annotated[Path, Parameter(name=("--output", "-o"), help="A new folder, for the audio and data.tsv.")],
    channel: Annotated[
        list[str] | None, Parameter(help="telephone, room, noise, mu-law, a-law, gsm, g726, opus.")
    ] = None,
    like: Annotated[Path | None, Parameter(help="Imitate the channels of this audio instead.")] = None,
    rooms: Annotated[Path | None, Parameter(help="Your own impulse responses, in place of generated rooms.")] = None,
    noises: Annotated[Path | None, Parameter(help="Your own noises, in place of generated ones.")] = None,
    noise_db: Annotated[tuple[float, float], Parameter(help="Range of speech over noise. Default: 10 30.")] = (10, 30),
    decay: Annotated[tuple[float, float], Parameter(help="Range of rooms' RT60 in seconds. Default: 0.2 0.9.")] = (
        0.2,
        0.9,
    ),
    rate: Annotated[int | None, Parameter(help="The sample rate to write. By default, each recording's own.")] = None,
    seed: Annotated[int, Parameter(help="The same seed gives the same audio.")] = 0,
    jobs: options.Jobs = None,
) -> None:
    """Put audio through telephone lines, codecs, rooms and noise."""
    copies = voxshift.simulate(
        data,
        output,
        channel=words(channel),
        like=like,
        rooms=rooms,
        noises=noises,
        noise_db=noise_db,
        decay=decay,
        rate=rate,
        seed=seed,
        jobs=jobs,
    )
    print(printable(f"{len(copies):,} recordings in {copies.source}"))
