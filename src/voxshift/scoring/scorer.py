"""What every scorer does, and how a list of trials is run through one."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from voxshift.compute.arrays import Array, Floats, Integers, blocks, get, group_sums, namespace, put
from voxshift.compute.parallel import each

_CHUNK = 1 << 18  # trials
_BLOCK_VALUES = 1 << 22  # scores of one dense block
_GATHER_VALUES = 1 << 18
_GATHER_COST = 40  # one gathered pair costs about as much as this many entries of a matrix product


class Scorer(ABC):
    """Each side is prepared once, as one row for each model or recording, and rows are then compared."""

    tells_speakers: ClassVar[bool] = True

    @abstractmethod
    def enrol(self, vectors: Floats, owners: Integers | None = None) -> Floats:
        """A row for each model. `owners` gives each vector's model, from 0; without it each vector is a model."""

    @abstractmethod
    def test(self, vectors: Floats) -> Floats:
        """A row for each test vector."""

    def compare(self, enrolled: Array, tests: Array) -> Array:
        """Scores (..., M, N) of prepared rows (..., M, K) and (..., N, K), on the device."""
        xp = namespace(enrolled)
        common = xp.result_type(enrolled, tests)
        return xp.astype(enrolled, common, copy=False) @ xp.astype(tests, common, copy=False).mT

    def matrix(self, enrolled: Floats, tests: Floats) -> Floats:
        """Every prepared model against every prepared test."""
        return get(self.compare(put(enrolled), put(tests)))

    def all_pairs(self, vectors: Floats) -> Floats:
        """Every vector against every vector."""
        return self.matrix(self.enrol(vectors), self.test(vectors))

    def trials(self, enrolled: Floats, tests: Floats, enrol_rows: Integers, test_rows: Integers) -> Floats:
        """The scores of listed pairs. Where the list is dense, they are picked out of a matrix product."""
        models, probes = put(enrolled), put(tests)

        def of_chunk(chunk: slice) -> Floats:
            (rows, at_row), (columns, at_column) = _compact(enrol_rows[chunk]), _compact(test_rows[chunk])
            if len(rows) * len(columns) <= min(_GATHER_COST * len(at_row), 2 * _BLOCK_VALUES):
                return get(self.compare(models[put(rows)], probes[put(columns)])[put(at_row), put(at_column)])
            left, right = put(rows[at_row]), put(columns[at_column])
            return np.concatenate(
                [
                    get(self.compare(models[left[some]][:, None], probes[right[some]][:, None]))[:, 0, 0]
                    for some in blocks(len(at_row), _GATHER_VALUES // tests.shape[1])
                ]
            )

        scores, chunks = np.empty(len(enrol_rows)), blocks(len(enrol_rows), _CHUNK)
        for chunk, values in zip(chunks, each(of_chunk, chunks, "Scoring"), strict=True):
            scores[chunk] = values
        return scores

    def row_blocks(self, count: int, against: int) -> list[slice]:
        """Blocks of `count` rows whose scores against `against` others fit comfortably in memory."""
        return blocks(count, _BLOCK_VALUES // 4 // against)


def pooled(rows: Floats, owners: Integers | None) -> tuple[Floats, Floats]:
    """Each model's sum of rows (M, K) and number of rows (M, 1)."""
    if owners is None:
        return rows, np.ones((len(rows), 1))
    counts = np.bincount(owners)
    return group_sums(rows, owners, len(counts)), counts[:, None].astype(float)


def _compact(codes: Integers) -> tuple[Integers, Integers]:
    """The distinct codes and each code's place among them, without sorting."""
    used = np.bincount(codes) > 0
    return np.flatnonzero(used), (np.cumsum(used) - 1)[codes]
