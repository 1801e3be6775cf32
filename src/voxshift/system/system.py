"""A trained system."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from voxshift.calibration.thresholds import Threshold
from voxshift.compute.arrays import Floats, Mask
from voxshift.data import Comparison, Embeddings, Enrolment, Scores, Segments, Trials
from voxshift.data.labels import positions
from voxshift.errors import VoxshiftError
from voxshift.io.files import PathLike
from voxshift.metrics import Cost
from voxshift.system import store
from voxshift.system.parts import Branch, FrontEnd
from voxshift.system.work import Work
from voxshift.transforms.classifier import Classifier


@dataclass(frozen=True, eq=False)
class System:
    """Everything needed to embed, score and adapt. It holds no audio path and no id."""

    recipe: Mapping[str, Any]  # with every default filled in
    fronts: tuple[FrontEnd, ...]  # none if it was trained on embeddings
    branches: tuple[Branch, ...]
    router: Classifier | None  # picks the branch for a model, if there are several
    dimension: int
    fingerprint: str  # of the extractor behind its vectors; empty if that was not ours

    def save(self, path: PathLike) -> None:
        store.write_model(vars(self), path)

    @classmethod
    def load(cls, path: PathLike) -> "System":
        return store.read_model(path, cls)

    @property
    def notes(self) -> list[str]:
        """What training and adaptation chose, and why."""
        return [f"{branch.name}: {note}" if branch.name else note for branch in self.branches for note in branch.notes]

    def embed(self, segments: Segments, work: Work | None = None) -> Embeddings:
        """The vectors of audio, before the back end."""
        if not self.fronts:
            raise VoxshiftError("this model was trained on embeddings and cannot read audio: give --embeddings")
        from voxshift.system.corpus import Corpus

        return replace(Corpus.of(segments, work or Work()).embed(self.fronts), fingerprint=self.fingerprint)

    def embed_waves(self, waves: Sequence[ArrayLike], rate: int) -> Embeddings:
        """The vectors of mono waveforms in memory, as floats with full scale 1 or as integers. Ids are row numbers."""
        if not self.fronts:
            raise VoxshiftError("this model was trained on embeddings and cannot read audio")
        from voxshift.system.corpus import Corpus

        return replace(Corpus.of_waves(waves, rate).embed(self.fronts), fingerprint=self.fingerprint)

    def accept(self, embeddings: Embeddings) -> Embeddings:
        """The embeddings, once it is certain that this system's back end was made for them."""
        if embeddings.dimension != self.dimension:
            raise VoxshiftError(
                f"{embeddings.source} has {embeddings.dimension} dimensions, but the model takes {self.dimension}"
            )
        if embeddings.fingerprint and embeddings.fingerprint != self.fingerprint:
            raise VoxshiftError(f"{embeddings.source} comes from another extractor than the model's")
        if self.fingerprint and not embeddings.fingerprint:
            raise VoxshiftError(
                f"nothing shows that {embeddings.source} comes from the model's own extractor: "
                "make it with `embed -o FILE.npz` or, if you are sure, give --same-extractor"
            )
        return embeddings.checked()

    def score(self, embeddings: Embeddings, trials: Trials, enrol: Enrolment | None = None) -> Scores:
        """A score for each trial. A trial's first id is a model of `enrol`, or else a recording."""
        return Scores(trials, self.compare(self.comparison(embeddings, trials, enrol)))

    def comparison(self, embeddings: Embeddings, trials: Trials, enrol: Enrolment | None) -> Comparison:
        recordings, owners = trials.enrolled(enrol)
        absent = f"{trials.source} needs ids that are not in {embeddings.source}"
        enrolment, tests = (
            self.accept(embeddings.take(positions(ids, embeddings.ids, absent)))
            for ids in (recordings, trials.test.names)
        )
        return Comparison(enrolment, owners, tests, trials.enrol.codes, trials.test.codes)

    def compare(self, trials: Comparison) -> Floats:
        if self.router is None:
            return self.branches[0].backend.score(trials)
        scores = np.empty(len(trials.enrol_rows))
        for branch, rows, own in self.routed(trials):
            scores[rows] = branch.backend.score(own)
        return scores

    def routed(self, trials: Comparison) -> Iterator[tuple[Branch, Mask, Comparison]]:
        """Each branch, which of the trials it scores, and those trials as it sees them."""
        models = self.router.classify(trials.enrolment, trials.owners) if self.router else 0 * trials.owners
        for index, branch in enumerate(self.branches):
            rows = (models == index)[trials.enrol_rows]
            own = replace(trials, enrol_rows=trials.enrol_rows[rows], test_rows=trials.test_rows[rows])
            yield branch, rows, own.columns(*branch.columns)

    def shares(self, data: Embeddings) -> Iterator[tuple[Branch, Embeddings]]:
        """Each branch, with its rows and columns of the data."""
        for index, branch in enumerate(self.branches):
            yield branch, share_of(data, self.router, index, branch.columns)

    @property
    def calibrated(self) -> bool:
        """Whether its scores are log-likelihood ratios fitted to in-domain data."""
        return all(branch.backend.calibration for branch in self.branches)

    def threshold(self, cost: Cost = Cost(), false_accept_rate: float | None = None) -> Threshold:
        found = []
        for calibration in (branch.backend.calibration for branch in self.branches):
            if not calibration or not (evidence := calibration.reliability):
                raise VoxshiftError("this model is not calibrated, so no threshold can be trusted: run `calibrate`")
            own = (
                evidence.for_cost(cost) if false_accept_rate is None else evidence.for_false_accepts(false_accept_rate)
            )
            found.append(replace(own, basis=f"{own.basis}; calibrated on {calibration.basis}"))
        return max(found, key=lambda own: own.llr.value)


def share_of(data: Embeddings, router: Classifier | None, index: int, columns: tuple[int, int]) -> Embeddings:
    return (data.take(router.classify(data) == index) if router else data).columns(*columns)
