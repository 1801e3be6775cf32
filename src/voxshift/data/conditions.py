"""What the labels of recordings say about trials."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxshift.compute.arrays import Integers
from voxshift.data.embeddings import Embeddings
from voxshift.data.labels import Strings, encode, positions, strings
from voxshift.data.segments import Segments
from voxshift.data.trials import Coded, Enrolment, Trials
from voxshift.errors import VoxshiftError, listing


@dataclass(frozen=True, eq=False)
class Conditions:
    trials: Trials
    data: Segments | Embeddings | None = None
    enrol: Enrolment | None = None

    def sides(self, label: str) -> tuple[Strings, Strings]:
        """The label of each model, which is that of its first recording, and of each test recording.

        A model that is neither enrolled nor a recording takes the label of a test that it is the target of.
        """
        assert self.data is not None
        trials, values = self.trials, self.data.label(label)
        tests = values[positions(trials.test.names, self.data.ids, f"{self.data.source} lacks ids of {trials.source}")]
        models = np.full(len(trials.enrol.names), "", dtype=object)
        if trials.target is not None:
            models[trials.enrol.codes[trials.target]] = tests[trials.test.codes[trials.target]]
        known = dict(zip(self.data.ids, values, strict=True))
        firsts = [(self.enrol or {}).get(name, [name])[0] for name in trials.enrol.names]
        return strings(known.get(name, guess) for name, guess in zip(firsts, models, strict=True)), tests

    def column(self, name: str) -> Coded:
        """A column of the trial list; `enrolments`, a model's number of recordings; or a label of both sides."""
        trials = self.trials
        if name in trials.conditions:
            return trials.conditions[name]
        if name == "enrolments":
            counts = Coded.of(np.bincount(trials.enrolled(self.enrol)[1]))
            return Coded(counts.names, counts.codes[trials.enrol.codes])
        labels = list(self.data.labels) if self.data else []
        if name not in labels:
            known = listing([*trials.conditions, *labels, "enrolments"])
            raise VoxshiftError(
                f"'{name}' is neither a column of {trials.source} nor a label of --data. Known: {known}"
            )
        models, tests = (Coded.of(own or "unknown" for own in side) for side in self.sides(name))
        pairs, codes = np.unique(
            models.codes[trials.enrol.codes] * len(tests.names) + tests.codes[trials.test.codes], return_inverse=True
        )
        named = zip(models.names[pairs // len(tests.names)], tests.names[pairs % len(tests.names)], strict=True)
        return Coded(strings(first if first == second else f"{first} / {second}" for first, second in named), codes)

    def cells(self, names: Sequence[str]) -> Integers:
        """A code for each trial's combination of these conditions."""
        cells: Integers = np.zeros(len(self.trials), np.int64)
        for column in map(self.column, names):
            cells = np.unique(cells * len(column.names) + column.codes, return_inverse=True)[1]
        return cells

    def speakers(self) -> Integers:
        """(trials, 2) codes of the two sides' speakers. Without labels, ids that target trials link are one speaker."""
        trials = self.trials
        if self.data and self.data.label("speaker").any():
            names = np.concatenate(self.sides("speaker"))
            codes = encode(names)[0]
            codes = np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
        else:
            from scipy.sparse import coo_array
            from scipy.sparse.csgraph import connected_components

            nodes, ids = encode(np.concatenate([trials.enrol.names, trials.test.names]))
            ends = (
                nodes[trials.enrol.codes[trials.target]],
                nodes[len(trials.enrol.names) :][trials.test.codes[trials.target]],
            )
            links = coo_array((np.ones(len(ends[0])), ends), shape=(len(ids), len(ids)))
            codes = connected_components(links, directed=False)[1][nodes]
        codes = codes.astype(np.int32)
        return np.column_stack([codes[trials.enrol.codes], codes[len(trials.enrol.names) :][trials.test.codes]])
