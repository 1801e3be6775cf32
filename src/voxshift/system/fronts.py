"""Running all of a system's front ends."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from voxshift.compute.arrays import Floats
from voxshift.compute.parallel import in_series
from voxshift.data import Embeddings
from voxshift.errors import VoxshiftError
from voxshift.system.corpus import Corpus
from voxshift.system.parts import Front, FrontEnd, Given

Callback: TypeAlias = Callable[[Floats, int], ArrayLike]  # from a waveform and its rate to a vector
CALLBACK_RATE = 16000


def vectors_of(corpus: Corpus, front: Front, table: Embeddings | None) -> Embeddings:
    if isinstance(front, FrontEnd):
        return corpus.vectors(front)
    if not isinstance(front, Given):
        return corpus.network_vectors(front.embed, front.rate).checked()
    if table is None:
        raise VoxshiftError("this model fuses the audio with a network's embeddings: give --embeddings as well")
    if table.dimension != front.dimension or table.fingerprint not in ("", front.fingerprint):
        raise VoxshiftError(
            f"{table.source} is not from the network that the model was trained with, of {front.dimension} dimensions"
        )
    return replace(table.look_up(corpus.segments).checked(), fingerprint="")


def side_by_side(parts: Sequence[Embeddings], fingerprint: str) -> Embeddings:
    labels = {name: values for part in reversed(parts) for name, values in part.labels.items()}
    vectors = np.hstack([part.vectors for part in parts]) if len(parts) > 1 else parts[0].vectors
    return replace(parts[0], vectors=vectors, labels=labels, fingerprint=fingerprint)


def called_back(corpus: Corpus, function: Callback) -> Embeddings:
    """The vectors of a user's function. It is called from one thread, since it may not be safe in more."""

    def embed(waves: Sequence[Floats]) -> Floats:
        return np.array([np.ravel(function(wave, CALLBACK_RATE)) for wave in waves])

    with in_series():
        return corpus.network_vectors(embed, CALLBACK_RATE).checked()
