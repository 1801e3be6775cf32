"""Trials made from a labelled pool, for choosing settings on speakers that a fit has not seen."""

import numpy as np

from voxshift.compute.arrays import Integers, Mask
from voxshift.data import Embeddings
from voxshift.data.labels import encode

PERSON = "person who speaks"  # a label for the real speaker, where `speaker` stands for a speaker and a phrase

_FEWEST_PAIRS = 50
_MOST_PER_SPEAKER = 16


def realistic_pairs(data: Embeddings) -> tuple[Mask, Mask]:
    """Which of all (N, N) pairs to use as trials, and which are targets.

    Easy trials mislead, so targets come from different sessions, and both sides share gender, language and phrase,
    as far as the labels tell and enough trials of both kinds remain.
    """

    def same_and_known(label: str) -> tuple[Mask, Mask]:
        codes = encode(data.label(label))[0]
        return codes[:, None] == codes, (codes >= 0)[:, None] & (codes >= 0)

    target, labelled = same_and_known("speaker")
    chosen = np.triu(labelled, 1)
    for label in ("session", "phrase", "gender", "language"):
        if label in data.labels:
            same, known = same_and_known(label)
            narrower = chosen & ~(known & (same & target if label == "session" else ~same))
            targets = np.count_nonzero(narrower & target)
            if min(targets, np.count_nonzero(narrower) - targets) >= _FEWEST_PAIRS:
                chosen = narrower
    if PERSON in data.labels:  # the right speaker with the wrong phrase
        chosen |= np.triu(np.logical_and(*same_and_known(PERSON)) & labelled & ~target, 1)
    return chosen, target


def balanced_rows(speakers: Integers, limit: int, rng: np.random.Generator) -> Integers:
    """Up to `limit` labelled rows: whole speakers in random order, with a cap on each so that none dominates."""
    rows = rng.permutation(np.flatnonzero(speakers >= 0))
    rows = rows[np.argsort(rng.permutation(speakers.max() + 1)[speakers[rows]], kind="stable")]
    _, firsts, owner = np.unique(speakers[rows], return_index=True, return_inverse=True)
    return rows[np.arange(len(rows)) - firsts[owner] < _MOST_PER_SPEAKER][:limit]


def by_speaker(speakers: Integers, rng: np.random.Generator) -> Integers:
    """All rows, with whole speakers in random order. The unlabelled rows count as one more."""
    return np.argsort(rng.permutation(speakers.max() + 2)[speakers], kind="stable")


def speaker_folds(speakers: Integers, folds: int, rng: np.random.Generator) -> Integers:
    """A fold for each labelled row, and -1 for the others. Speakers are dealt out by size, so folds are alike."""
    counts = np.bincount(speakers[speakers >= 0])
    rank = np.argsort(np.lexsort((rng.random(len(counts)), -counts)))
    return np.where(speakers >= 0, (rank % folds)[speakers], -1)
