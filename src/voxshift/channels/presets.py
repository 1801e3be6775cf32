"""Random channels of the usual kinds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from voxshift.channels.channel import Channel
from voxshift.channels.effects import CODECS
from voxshift.errors import VoxshiftError, listing

KINDS = ("telephone", "room", "noise", *CODECS)

_HERTZ = np.array([0, 100, 200, 300, 500, 800, 1200, 1800, 2600, 3400, 3700, 4000, 8000], dtype=float)
# The 300-3400 Hz band, with the gentle rise toward its top that handsets have.
_TELEPHONE_DB = np.array([-60, -40, -18, -7, -3, -1, 0, 1.5, 3, 0, -20, -60, -80])


def random_channel(
    kinds: Sequence[str],
    rng: np.random.Generator,
    noise_db: tuple[float, float] = (10, 30),
    decay: tuple[float, float] = (0.2, 0.9),
) -> Channel:
    """`telephone` is a handset, the band, line noise and a codec. A codec's name chooses that one."""
    if strange := set(kinds) - set(KINDS):
        raise VoxshiftError(f"there is no channel '{min(strange)}'. The kinds are {listing(KINDS)}")
    channel, colour = Channel(int(rng.integers(2**63)), hertz=tuple(_HERTZ.tolist())), np.zeros(len(_HERTZ))
    if "room" in kinds:
        channel = replace(channel, decay=rng.uniform(*decay), direct_db=rng.uniform(-6, 8))
    if "telephone" in kinds:
        colour = _TELEPHONE_DB + rng.normal(0, 2.5, len(_HERTZ))
        channel = replace(channel, gains=tuple(colour.tolist()), codec=str(rng.choice(list(CODECS))))
    if "telephone" in kinds or "noise" in kinds:
        slope = -rng.uniform(0, 6) * np.log2(np.maximum(_HERTZ, 100))  # from white to brown
        level = rng.uniform(*noise_db) if "noise" in kinds else rng.uniform(20, 40)
        channel = replace(channel, noise_db=level, noise_gains=tuple((colour + slope - slope[0]).tolist()))
    if codecs := [kind for kind in kinds if kind in CODECS]:
        channel = replace(channel, codec=str(rng.choice(codecs)))
    return channel
