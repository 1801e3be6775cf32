"""A trained system."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from voxshift.backend.fitted import Comparison
from voxshift.compute.arrays import Floats
from voxshift.data import Embeddings, Enrolment, Scores, Segments, Trials
from voxshift.data.labels import Strings, positions, strings
from voxshift.errors import VoxshiftError
from voxshift.io.files import PathLike
from voxshift.system import store
from voxshift.system.parts import Branch, FrontEnd, columns_of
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

        return Corpus.of(segments, work or Work()).embed(self.fronts)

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
        recordings, owners = enrolled_recordings(trials, enrol)
        absent = f"{trials.source} needs ids that are not in {embeddings.source}"
        enrolment, tests = (
            self.accept(embeddings.take(positions(ids, embeddings.ids, absent)))
            for ids in (recordings, trials.test.names)
        )
        return Scores(trials, self.compare(Comparison(enrolment, owners, tests, trials.enrol.codes, trials.test.codes)))

    def compare(self, trials: Comparison) -> Floats:
        def of_branch(branch: Branch, rows: Any) -> Floats:
            enrolment, tests = (columns_of(side, branch.columns) for side in (trials.enrolment, trials.tests))
            own = Comparison(enrolment, trials.owners, tests, trials.enrol_rows[rows], trials.test_rows[rows])
            return branch.backend.score(own)

        if self.router is None:
            return of_branch(self.branches[0], slice(None))
        routes = self.router.classify(trials.enrolment, trials.owners)[trials.enrol_rows]
        scores = np.empty(len(routes))
        for index, branch in enumerate(self.branches):
            scores[routes == index] = of_branch(branch, routes == index)
        return scores


def enrolled_recordings(trials: Trials, enrol: Enrolment | None) -> tuple[Strings, Any]:
    """The recordings that enrol the trials' models, and the model that each belongs to."""
    members = [(enrol or {}).get(name, [name]) for name in trials.enrol.names]
    if empty := [
        name for name, own in zip(trials.enrol.names, members, strict=True) if not own or isinstance(own, str)
    ]:
        raise VoxshiftError(f"the model {empty[0]} needs a list of recordings")
    owners = np.repeat(np.arange(len(members)), [len(own) for own in members])
    return strings(name for own in members for name in own), owners
