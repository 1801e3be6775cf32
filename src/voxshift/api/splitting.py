"""Speaker-disjoint splits and trial lists from labelled data."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from voxshift.api.inputs import Data, as_list
from voxshift.compute.arrays import Integers, Mask
from voxshift.data import Segments, Trials
from voxshift.data.labels import encode
from voxshift.data.trials import Coded
from voxshift.errors import VoxshiftError
from voxshift.io.files import PathLike, output_folder
from voxshift.io.pairs import write_trials
from voxshift.io.tables import write_table

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Split:
    """Parts that share no speaker, and trials among the recordings of `eval`."""

    parts: dict[str, Segments]  # `eval`, and `train` and `adapt` if they were asked for
    trials: Trials


def make_trials(
    data: Data,
    *,
    train: float = 0.0,
    adapt: float = 0.0,
    max_trials: int = 1_000_000,
    same_gender: bool = False,
    seed: int = 0,
    output: PathLike | None = None,
) -> Split:
    """Set aside shares of the speakers for training and adaptation, and make trials among the others.

    A target trial joins two sessions of a speaker. A recording without a `session` label shares its session with the
    other segments of its file. Over `max_trials`, pairs are drawn evenly, and targets get up to half of the places.
    `output` is a folder, for `trials` and a table of each part.
    """
    if not (train >= 0 and adapt >= 0 and train + adapt < 1) or max_trials < 2 or seed < 0:
        raise VoxshiftError("give shares that add up to less than 1, two or more trials, and a seed of 0 or more")
    listed, rng = as_list(data, speaker_folders=True), np.random.default_rng(seed)
    if not isinstance(listed, Segments):
        listed = Segments.of_files(listed.ids, np.full(len(listed), "", dtype=object), listed.labels, listed.source)
    for label in ("speaker", *["gender"] * same_gender):
        if not any(listed.label(label)):
            raise VoxshiftError(f"trials are made from `{label}` labels, which {listed.source} lacks")
    if unknown := np.count_nonzero(listed.label("speaker") == ""):
        _log.warning("%d recordings of %s have no speaker, and are left out", unknown, listed.source)
    parts = _parts(listed, {"train": train, "adapt": adapt}, rng)
    split = Split(parts, _trials(parts["eval"], max_trials, same_gender, rng))
    if output:
        folder = output_folder(output, ["trials", *(f"{name}.tsv" for name in parts)], [data])
        if stale := [name for name in ("train", "adapt") if name not in parts and Path(folder, f"{name}.tsv").exists()]:
            raise VoxshiftError(f"{folder / stale[0]}.tsv is from another split, and may share speakers: remove it")
        for name, part in parts.items():
            write_table(part, folder / f"{name}.tsv")
        write_trials(split.trials, folder / "trials")
    for name, part in parts.items():
        _log.info("%s: %d recordings of %d speakers", name, len(part), len(set(part.label("speaker"))))
    assert split.trials.target is not None
    _log.info("%d trials, %d of them targets", len(split.trials), np.sum(split.trials.target))
    return split


def _parts(data: Segments, shares: dict[str, float], rng: np.random.Generator) -> dict[str, Segments]:
    speakers, names = encode(data.label("speaker"))
    places = np.empty(len(names), int)
    places[np.argsort(names)] = rng.permutation(len(names))  # whatever the order of the rows
    place = np.where(speakers < 0, -1, places[speakers])
    sizes = {name: max(round(share * len(names)), 1) for name, share in shares.items() if share}
    sizes["eval"] = len(names) - sum(sizes.values())
    if sizes["eval"] < 2:
        raise VoxshiftError(f"{data.source} has {len(names)} speakers, which leaves fewer than two for the trials")
    ends = dict(zip(sizes, np.cumsum(list(sizes.values())), strict=True))
    return {name: data.take((ends[name] - size <= place) & (place < ends[name])) for name, size in sizes.items()}


def _trials(data: Segments, most: int, same_gender: bool, rng: np.random.Generator) -> Trials:
    """Sorted by gender, speaker and session, a row's later partners of each kind are a run, so no pair is listed."""
    speakers = encode(data.label("speaker"))[0]
    named = zip(data.label("session"), data.paths, data.ids, strict=True)
    sessions = encode((session, "" if session else path or name) for session, path, name in named)[0]
    genders = np.full(speakers.max() + 1, -1)
    if same_gender:
        np.maximum.at(genders, speakers, encode(data.label("gender"))[0])
    keys = np.stack([genders[speakers], speakers, sessions])
    order = np.lexsort(keys[::-1])
    changes = np.logical_or.accumulate(np.diff(keys[:, order], axis=1) != 0)
    gender_end, speaker_end, session_end = (_run_ends(own) for own in changes)
    targets, others = int(np.sum(speaker_end - session_end)), int(np.sum(gender_end - speaker_end))
    if not targets or not others:
        lack = "two speakers of one gender" if targets else "a speaker with two sessions"
        raise VoxshiftError(f"the evaluation part of {data.source} lacks {lack}, so it makes no trials")
    targets = min(targets, max(most // 2, most - others))
    drawn = [_pairs(session_end, speaker_end, targets, rng), _pairs(speaker_end, gender_end, most - targets, rng)]
    pairs = np.concatenate(drawn, axis=1)
    swapped = rng.random(pairs.shape[1]) < 0.5  # or the first speakers would only enrol, and the last only be tested
    pairs = order[np.where(swapped, pairs[::-1], pairs)]
    enrol, test = pairs[:, np.lexsort(pairs[::-1])]
    sides = [np.unique(rows, return_inverse=True) for rows in (enrol, test)]
    models, tests = (Coded(data.ids[rows], codes) for rows, codes in sides)
    return Trials(models, tests, speakers[enrol] == speakers[test])


def _run_ends(changes: Mask) -> Integers:
    """For each row, the first row of the next run. `changes` marks the rows after which a run ends."""
    ends = np.append(np.flatnonzero(changes) + 1, len(changes) + 1)
    return np.repeat(ends, np.diff(ends, prepend=0))


def _pairs(starts: Integers, stops: Integers, most: int, rng: np.random.Generator) -> Integers:
    """(2, N) distinct pairs, drawn evenly from those of each row i with the rows starts[i] to stops[i]."""
    ends = np.cumsum(stops - starts)
    drawn = rng.choice(int(ends[-1]), min(most, int(ends[-1])), replace=False, shuffle=False)
    rows = np.searchsorted(ends, drawn, side="right")
    return np.stack([rows, stops[rows] - (ends[rows] - drawn)])
