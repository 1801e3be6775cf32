"""Quality terms: facts about a trial, besides its score, that bear on what the score means."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from voxshift.compute.arrays import Floats, Integers
from voxshift.data import Comparison, Embeddings
from voxshift.errors import VoxshiftError, listing

Term: TypeAlias = Literal["count", "duration", "cohort", "conditions"]
TERMS: tuple[Term, ...] = ("count", "duration", "cohort", "conditions")
_FROM_MODEL: dict[Term, str] = {"cohort": "a model with score normalisation", "conditions": "a model with a PLDA"}


def as_terms(names: Sequence[str]) -> tuple[Term, ...]:
    names = [names] if isinstance(names, str) else names
    if strange := set(names) - {*TERMS, "none"}:
        raise VoxshiftError(f"there is no quality term '{min(strange)}'. The terms are {listing(TERMS)}")
    return tuple(term for term in TERMS if term in names)


@dataclass(frozen=True, eq=False)
class Qualities:
    """A value for each model and each test, for every term in use."""

    enrol: dict[Term, Floats]
    test: dict[Term, Floats]

    @classmethod
    def of(cls, terms: Sequence[Term], trials: Comparison, found: Mapping[Term, tuple[Floats, Floats]]) -> "Qualities":
        """`count` is 1 - 1/recordings, and `duration` log seconds. A back end has `found` the others for both sides.

        `cohort` is a side's mean score against the cohort. `conditions` is a unit vector: where the side lies along
        the axes on which one speaker's recordings differ most.
        """
        enrol: dict[Term, Floats] = {}
        test: dict[Term, Floats] = {}
        counts = np.bincount(trials.owners)
        if "count" in terms:
            enrol["count"] = 1 - 1 / counts
        if "duration" in terms:
            enrol["duration"] = np.log(np.bincount(trials.owners, _seconds(trials.enrolment)) / counts)
            test["duration"] = np.log(_seconds(trials.tests))
        for term, needs in _FROM_MODEL.items():
            if term in terms:
                if term not in found:
                    raise VoxshiftError(f"the quality term `{term}` needs {needs}")
                enrol[term], test[term] = found[term]
        return cls(enrol, test)

    def columns(self, enrol_rows: Integers, test_rows: Integers) -> Floats:
        """(trials, K). A number that both sides have gives the lower and the higher. Last, `conditions`: a cosine."""
        columns: list[Floats] = []
        for term, values in self.enrol.items():
            own = values[enrol_rows]
            other = self.test[term][test_rows] if term in self.test else None
            if other is None:
                columns.append(own)
            elif term == "conditions":
                columns.append(np.einsum("nk,nk->n", own, other))
            else:
                columns += [np.minimum(own, other), np.maximum(own, other)]
        return np.column_stack(columns) if columns else np.empty((len(enrol_rows), 0))


def _seconds(data: Embeddings) -> Floats:
    def value(text: str) -> float:
        try:
            return float(text.replace(",", "."))
        except ValueError:
            return np.nan

    seconds = np.array([value(text) for text in data.label("seconds")])
    if len(wrong := data.ids[~(np.isfinite(seconds) & (seconds > 0))]):
        raise VoxshiftError(f"the quality term `duration` needs a positive `seconds` label for {listing(wrong)}")
    return seconds
