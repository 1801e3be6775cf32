"""Training, scoring and measuring through the work folder, so that experiments share stages and a rerun resumes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from voxshift.api.inputs import as_list, as_trials
from voxshift.backend.fitting import fit_steps
from voxshift.backend.state import State
from voxshift.backend.step import Step
from voxshift.compute.arrays import Floats, Integers, Mask
from voxshift.data import Comparison, Embeddings, Enrolment, Segments, Trials
from voxshift.data.conditions import Conditions
from voxshift.data.labels import positions, strings
from voxshift.errors import VoxshiftError
from voxshift.experiments.corpora import Corpora, Domain, Sizes
from voxshift.io.enrolment import as_enrolment
from voxshift.metrics import Cost, measure
from voxshift.metrics.uncertainty import FIGURES, resampled
from voxshift.recipes.front import FrontTrainer
from voxshift.recipes.recipe import Recipe, Subsystem
from voxshift.system.codec import fingerprint
from voxshift.system.corpus import Corpus
from voxshift.system.work import Work

_ORIGIN = "made from"  # a label that changes with a vector's audio and with the frames taken from it
_IDENTITY = ("speaker", "session", "gender", "language")


@dataclass(frozen=True, eq=False)
class Key:
    """The truth of some trials."""

    target: Mask
    speakers: Integers  # (trials, 2)
    cells: Integers | None = None  # that weigh equally

    def take(self, rows: Mask) -> "Key":
        return Key(self.target[rows], self.speakers[rows], None if self.cells is None else self.cells[rows])


@dataclass(frozen=True, eq=False)
class Protocol:
    """Trials, with the recordings that they refer to."""

    data: Segments | Embeddings
    trials: Trials
    enrol: Enrolment | None = None

    @cached_property
    def conditions(self) -> Conditions:
        return Conditions(self.trials, self.data, self.enrol)

    @cached_property
    def key(self) -> Key:
        assert self.trials.target is not None
        return Key(self.trials.target, self.conditions.speakers())

    def comparison(self, vectors: Embeddings) -> Comparison:
        trials, absent = self.trials, f"{self.trials.source} needs ids that are not in {vectors.source}"
        recordings, owners = trials.enrolled(self.enrol)
        models, tests = (vectors.take(positions(ids, vectors.ids, absent)) for ids in (recordings, trials.test.names))
        return Comparison(models, owners, tests, trials.enrol.codes, trials.test.codes)


@dataclass(frozen=True, eq=False)
class Start:
    """Pools, and the first steps that several back ends have in common. Those are fitted once, and only if needed."""

    pools: Mapping[str, Embeddings]
    steps: Sequence[Step] = ()
    gaussians: int = 0

    @cached_property
    def state(self) -> State:
        return fit_steps(State.of(self.pools, gaussians=self.gaussians), self.steps)

    @cached_property
    def name(self) -> str:
        return fingerprint({name: _name_of(pool) for name, pool in self.pools.items()}, repr(self.steps))


@dataclass(frozen=True, eq=False)
class Result:
    """A system's scores, its figures, and the figures under draws of speakers. All systems of a key share the draws."""

    scores: Floats
    figures: Mapping[str, float]
    draws: Mapping[str, Floats]


@dataclass(frozen=True, eq=False)
class Lab:
    corpora: Corpora
    work: Work

    @property
    def sizes(self) -> Sizes:
        return self.corpora.sizes

    @cached_property
    def train(self) -> Segments:
        assert self.corpora.train
        return self.labelled(self.corpora.train)

    def labelled(self, path: str) -> Segments:
        data = as_list(self.corpora.folder / path, speaker_folders=True)
        if not isinstance(data, Segments):
            raise VoxshiftError(f"{data.source} holds embeddings, but the experiments start from audio")
        if not data.label("speaker").all():
            raise VoxshiftError(f"{data.source} needs a `speaker` for every recording")
        return data

    def trials(self, path: str) -> Trials:
        trials = as_trials(self.corpora.folder / path)
        if trials.target is None:
            raise VoxshiftError(f"{trials.source} does not say which trials are targets")
        return self.thinned(trials)

    def thinned(self, trials: Trials) -> Trials:
        assert trials.target is not None
        kept = trials.target.copy()
        kept[np.random.default_rng(0).permutation(np.flatnonzero(~kept))[: self.sizes.nontargets]] = True
        return Trials(trials.enrol.take(kept), trials.test.take(kept), trials.target[kept], source=trials.source)

    def domain(self, domain: Domain) -> tuple[Segments, Segments, Protocol]:
        """Its adaptation list, test list and trials."""
        adapt, test = self.labelled(domain.adapt), self.labelled(domain.test)
        enrol = as_enrolment(self.corpora.folder / domain.enrol if domain.enrol else None)
        return adapt, test, Protocol(test, self.trials(domain.trials), enrol)

    def embedder(self, plan: Subsystem, pools: Mapping[str, Segments]) -> Callable[[Segments], Embeddings]:
        """Trains a front end on the pools. Frames are selected from the lists that the plan selects them from."""
        trainer = FrontTrainer(plan, {name: Corpus.of(own, self.work) for name, own in pools.items()}, self.work)
        front = trainer.front()
        made_by = fingerprint(front)

        def embed(data: Segments) -> Embeddings:
            pool = next((name for name, own in pools.items() if own is data), None)
            corpus = trainer.corpus(pool) if pool else Corpus.of(data, self.work)

            def make() -> tuple[Floats, Floats]:
                corpus.prepare(plan.features)
                found = corpus.vectors(front)
                return found.vectors, found.label("speech_seconds").astype(float)

            name = fingerprint(made_by, corpus.key(), repr(corpus.selection))
            origins = strings(f"{name} {row}" for row in range(len(data)))
            return corpus.embeddings(*self.work.cached(name, make)).labelled({_ORIGIN: origins})

        return embed

    def scores(self, start: Start, steps: Sequence[Step], trials: Comparison) -> Floats:
        return self.scored(
            (start.name, repr(steps)), trials, lambda: fit_steps(start.state, steps).backend.score(trials)
        )

    def scored(self, system: object, trials: Comparison, make: Callable[[], Floats]) -> Floats:
        """`system` is everything but the trials that the scores depend on."""
        sides = _name_of(trials.enrolment), _name_of(trials.tests)
        name = fingerprint(system, sides, trials.owners, trials.enrol_rows, trials.test_rows)
        return self.work.cached(name, lambda: make().astype(np.float32))

    def measured(self, scores: Floats, key: Key, costs: Sequence[Cost] = (Cost(),)) -> Result:
        def make() -> tuple[dict[str, float], dict[str, Floats]]:
            values = scores.astype(float)
            figures = measure(values, key.target, costs, key.cells)
            [draws] = resampled([values], key.target, key.speakers, costs, key.cells, replicates=self.sizes.draws)
            return {name: getattr(figures, name) for name in FIGURES}, draws

        name = fingerprint(scores, key.target, key.speakers, key.cells, repr(costs), self.sizes.draws)
        return Result(scores, *self.work.cached(name, make))


def plan_of(**tables: Any) -> Recipe:
    return Recipe.of(tables, "the experiment")


def unlabelled(data: Embeddings, but: Sequence[str] = ()) -> Embeddings:
    hidden = set(_IDENTITY) - set(but)
    return replace(data, labels={name: own for name, own in data.labels.items() if name not in hidden})


def speaker_order(data: Segments | Embeddings) -> Integers:
    """Each row's speaker as a place in one random order, so that `< n` draws n speakers."""
    names, codes = np.unique(data.label("speaker"), return_inverse=True)
    return np.random.default_rng(0).permutation(len(names))[codes]


def _name_of(data: Embeddings) -> str:
    return fingerprint({name: "\n".join(values) for name, values in data.labels.items()}, data.dimension)
