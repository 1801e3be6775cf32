"""Trials with their vectors, as a back end receives them."""

from dataclasses import dataclass, replace

import numpy as np

from voxshift.compute.arrays import Integers
from voxshift.data.embeddings import Embeddings


@dataclass(frozen=True, eq=False)
class Comparison:
    """Trials by row number: models, each enrolled from some recordings, against test recordings."""

    enrolment: Embeddings
    owners: Integers  # the model of each enrolment recording
    tests: Embeddings
    enrol_rows: Integers  # the model of each trial
    test_rows: Integers

    @classmethod
    def within(cls, data: Embeddings, enrol_rows: Integers, test_rows: Integers) -> "Comparison":
        """Pairs of single recordings from one set."""
        return cls(data, np.arange(len(data)), data, enrol_rows, test_rows)

    def columns(self, start: int, stop: int) -> "Comparison":
        return replace(self, enrolment=self.enrolment.columns(start, stop), tests=self.tests.columns(start, stop))
