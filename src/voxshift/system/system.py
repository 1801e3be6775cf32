"""A trained system."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from voxshift.backend.fitted import Backend
from voxshift.backend.fusion import Fused
from voxshift.calibration.model import Calibration, calibration_note
from voxshift.calibration.thresholds import Threshold
from voxshift.compute.arrays import Floats, Mask
from voxshift.data import Comparison, Embeddings, Enrolment, Scores, Segments, Trials
from voxshift.data.labels import positions
from voxshift.errors import VoxshiftError
from voxshift.io.files import PathLike
from voxshift.metrics import Cost
from voxshift.system import store
from voxshift.system.parts import Branch, Front, Given
from voxshift.system.work import Work
from voxshift.transforms.classifier import Classifier

if TYPE_CHECKING:
    from voxshift.system.corpus import Corpus


@dataclass(frozen=True, eq=False)
class System:
    """Everything needed to embed, score and adapt. It holds no audio path and no id.

    Several branches either share out the trials, if there is a router, or are fused.
    """

    recipe: Mapping[str, Any]  # with every default filled in
    fronts: tuple[Front, ...]  # none if it was trained on embeddings
    branches: tuple[Branch, ...]
    router: Classifier | None  # picks the branch for a model
    dimension: int
    fingerprint: str  # of the extractor behind its vectors; empty if that was not ours
    fusion: Calibration | None = None
    remarks: tuple[str, ...] = ()  # on the front ends

    def save(self, path: PathLike) -> None:
        store.write_model({field.name: getattr(self, field.name) for field in fields(self)}, path)

    @classmethod
    def load(cls, path: PathLike) -> "System":
        return store.read_model(path, cls)

    @property
    def notes(self) -> list[str]:
        """What training and adaptation chose, and why."""
        own = [f"{branch.name}: {note}" if branch.name else note for branch in self.branches for note in branch.notes]
        if self.fusion:
            weights = (
                f"{abs(weight):.2f} {branch.name}"
                for weight, branch in zip(self.fusion.weights, self.branches, strict=False)
            )
            own += [f"fused as {' + '.join(weights)}", calibration_note(self.fusion)]
        return [*self.remarks, *own]

    @property
    def units(self) -> list[Backend | Fused]:
        """What scores a trial: one thing for each class of the router, or else one in all."""
        if self.router or len(self.branches) == 1:
            return [branch.backend for branch in self.branches]
        votes = tuple(plan.get("vote", 1.0) for plan in self.recipe["subsystems"].values())
        return [Fused(tuple((branch.columns, branch.backend) for branch in self.branches), self.fusion, votes)]

    def embed(self, segments: Segments, work: Work | None = None, table: Embeddings | None = None) -> Embeddings:
        """The vectors of audio, before the back end. `table` has the network's part, for a system that is given one."""
        from voxshift.system.corpus import Corpus

        self._require_fronts()
        return self._embedded(Corpus.of(segments, Work() if work is None else work), table)

    def embed_waves(self, waves: Sequence[ArrayLike], rate: int) -> Embeddings:
        """The vectors of mono waveforms in memory, as floats with full scale 1 or as integers. Ids are row numbers."""
        from voxshift.system.corpus import Corpus

        self._require_fronts()
        return self._embedded(Corpus.of_waves(waves, rate), None)

    def _require_fronts(self) -> None:
        if not self.fronts:
            raise VoxshiftError("this model was trained on embeddings and cannot read audio: give --embeddings")

    def _embedded(self, corpus: "Corpus", table: Embeddings | None) -> Embeddings:
        from voxshift.system.fronts import side_by_side, vectors_of

        return side_by_side([vectors_of(corpus, front, table) for front in self.fronts], self.fingerprint)

    def is_part(self, table: Embeddings) -> bool:
        """Whether these embeddings are to go beside the audio's vectors, not in their place."""
        return table.dimension != self.dimension and any(isinstance(front, Given) for front in self.fronts)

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
            return self.units[0].score(trials)
        scores = np.empty(len(trials.enrol_rows))
        for unit, rows, own in self.routed(trials):
            scores[rows] = unit.score(own)
        return scores

    def routed(self, trials: Comparison) -> Iterator[tuple[Backend | Fused, Mask | slice, Comparison]]:
        """Each unit, which of the trials it scores, and those trials as it sees them."""
        if self.router is None:
            yield self.units[0], slice(None), trials
            return
        models = self.router.classify(trials.enrolment, trials.owners)
        for index, branch in enumerate(self.branches):
            rows = (models == index)[trials.enrol_rows]
            own = replace(trials, enrol_rows=trials.enrol_rows[rows], test_rows=trials.test_rows[rows])
            yield branch.backend, rows, own.columns(*branch.columns)

    def shares(self, data: Embeddings) -> Iterator[tuple[Branch, Embeddings]]:
        """Each branch, with its rows and columns of the data."""
        for index, branch in enumerate(self.branches):
            yield branch, share_of(data, self.router, index, branch.columns)

    @property
    def calibrated(self) -> bool:
        """Whether its scores are log-likelihood ratios fitted to in-domain data."""
        return all(unit.calibration for unit in self.units)

    def with_calibrations(self, calibrations: Sequence[Calibration | None]) -> "System":
        """One for each unit."""
        if isinstance(self.units[0], Fused):
            return replace(self, fusion=calibrations[0])
        branches = []
        for branch, own in zip(self.branches, calibrations, strict=True):
            notes = [note for note in branch.notes if not note.startswith(("calibrated", "not calibrated"))]
            backend = replace(branch.backend, calibration=own)
            branches.append(replace(branch, backend=backend, notes=(*notes, calibration_note(own))))
        return replace(self, branches=tuple(branches))

    def threshold(self, cost: Cost = Cost(), false_accept_rate: float | None = None) -> Threshold:
        found = []
        for calibration in (unit.calibration for unit in self.units):
            if not calibration or not (evidence := calibration.reliability):
                raise VoxshiftError("this model is not calibrated, so no threshold can be trusted: run `calibrate`")
            rate = false_accept_rate
            own = evidence.for_cost(cost) if rate is None else evidence.for_false_accepts(rate)
            found.append(replace(own, basis=f"{own.basis}; calibrated on {calibration.basis}"))
        return max(found, key=lambda own: own.llr.value)


def share_of(data: Embeddings, router: Classifier | None, index: int, columns: tuple[int, int]) -> Embeddings:
    return (data.take(router.classify(data) == index) if router else data).columns(*columns)
