"""DMM and DICN for a PLDA trained out of domain (Rahman, Himawan, Dean and Sridharan, 2017).

One system serves both genders, where the paper has one for each. The paper's "IDVC" rows are the step `idv`.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from voxshift.backend.pairs import realistic_pairs
from voxshift.backend.state import ADAPT, TRAIN
from voxshift.backend.step import Step
from voxshift.backend.steps.centre import Recentre
from voxshift.backend.steps.dicn import Dicn, Idv
from voxshift.backend.steps.dmm import Dmm
from voxshift.backend.steps.idvc import Idvc
from voxshift.backend.steps.lda import Lda
from voxshift.backend.steps.length_norm import NormaliseLength
from voxshift.backend.steps.plda import TrainPlda
from voxshift.backend.steps.score_norm import NormaliseScores
from voxshift.backend.steps.select_speakers import SelectSpeakers
from voxshift.compute.arrays import Floats
from voxshift.data import Comparison, Embeddings, Trials
from voxshift.errors import VoxshiftError
from voxshift.experiments.lab import Key, Lab, Protocol, Result, Start, plan_of, speaker_order, unlabelled
from voxshift.experiments.page import Part, compared, curves
from voxshift.metrics import COSTS
from voxshift.recipes.text import read_recipe

_METHODS: Mapping[str, tuple[Step, ...]] = {
    "IDV": (Idv(),),
    "DICN": (Dicn(),),
    "DMM": (Dmm(),),
    "DMM + DICN": (Dmm(), Dicn()),
}
_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)  # of the adaptation data, along the curves
_MOST_HELD_OUT = 1000  # recordings of a fold that are paired
_COHORT = "cohort"


@dataclass(frozen=True)
class _System:
    """Steps before and after LDA, the pools that train LDA and GPLDA, and the pool for S-norm."""

    before: tuple[Step, ...] = ()
    after: tuple[Step, ...] = ()
    data: tuple[str, ...] = (TRAIN,)
    cohort: str = _COHORT

    def steps(self, dimension: int) -> list[Step]:
        plda = TrainPlda(self.data, rank=max(dimension * 4 // 5, 1), rescale=False)
        lda = Lda(self.data, dimension)
        return [*self.before, lda, *self.after, NormaliseLength(), plda, NormaliseScores((self.cohort,))]


@dataclass(frozen=True, eq=False)
class _Domain:
    """The cohort stays whole while the adaptation data is cut down, so that the curves show adaptation alone."""

    lab: Lab
    train: Embeddings
    adapt: Embeddings
    trials: Comparison
    key: Key

    def scores(self, system: _System, adapt: Embeddings | None = None) -> Floats:
        pools = {TRAIN: self.train, ADAPT: self.adapt if adapt is None else adapt, _COHORT: self.adapt}
        if adapt is None and ADAPT not in system.data and SelectSpeakers() not in system.before:
            pools[ADAPT] = unlabelled(self.adapt)
        return self.lab.scores(Start(pools), system.steps(self.lab.sizes.lda), self.trials)

    def result(self, system: _System, adapt: Embeddings | None = None) -> Result:
        return self.lab.measured(self.scores(system, adapt), self.key, COSTS["sre08"])

    def halves(self) -> list["_Domain"]:
        """Each half of the adaptation speakers as the test set of the other half."""
        order, found = speaker_order(self.adapt), []
        for half in (order % 2 == 0, order % 2 == 1):
            held = self.adapt.take(np.flatnonzero(half)[:_MOST_HELD_OUT])
            chosen, target = realistic_pairs(held)
            first, second = np.nonzero(chosen)
            if not target[chosen].any():
                raise VoxshiftError(f"{held.source} needs speakers with several recordings")
            protocol = Protocol(held, self.lab.thinned(Trials.of(held.ids[first], held.ids[second], target[chosen])))
            found.append(_Domain(self.lab, self.train, self.adapt.take(~half), protocol.comparison(held), protocol.key))
        return found


def run(lab: Lab) -> Iterator[Part]:
    lists = {name: lab.domain(own) for name, own in lab.corpora.domain_mismatch.items()}
    plan = plan_of(
        features=read_recipe("dmm-dicn")["features"],
        ubm={"gaussians": lab.sizes.gaussians},
        extractor={"rank": lab.sizes.rank},
    )
    embed = lab.embedder(plan, {TRAIN: lab.train})
    domains = {
        name: _Domain(lab, embed(lab.train), embed(adapt), protocol.comparison(embed(test)), protocol.key)
        for name, (adapt, test, protocol) in lists.items()
    }

    def results(systems: Mapping[str, _System]) -> dict[str, dict[str, Result]]:
        return {name: {row: own.result(system) for row, system in systems.items()} for name, own in domains.items()}

    sources = {"out-of-domain": ((TRAIN,), TRAIN), "in-domain": ((ADAPT,), _COHORT)}
    baselines = {
        f"{trained} GPLDA, {normed} S-norm": _System(data=sources[trained][0], cohort=sources[normed][1])
        for trained, normed in product(sources, repeat=2)
    }
    yield compared("Table 1: the data of GPLDA and of S-norm", results(baselines))
    methods = {**_METHODS, "mean shift alone": (Recentre(),)}
    adapted = {"out-of-domain GPLDA": _System(), **{name: _System(own) for name, own in methods.items()}}
    pooled = {f"{name}, pooled": _System(own.before, data=(TRAIN, ADAPT)) for name, own in adapted.items()}
    yield compared("Table 2: adaptation without speaker labels", results(adapted))
    yield compared("Table 2: adaptation with speaker labels", results(pooled))
    for name, domain in domains.items():
        yield from _amounts(name, domain)
    halves = {name: own.halves() for name, own in domains.items()}
    for title, systems in _readings().items():
        yield compared(f"{title}, on the test trials", results(systems), cost=False)
        held = {name: {row: _joined(own, system) for row, system in systems.items()} for name, own in halves.items()}
        yield compared(f"{title}, on held-out adaptation speakers", held, cost=False)


def _amounts(name: str, domain: _Domain) -> Iterator[Part]:
    adapt, speakers = domain.adapt, speaker_order(domain.adapt)
    rows = np.random.default_rng(0).permutation(len(adapt))
    levels = {"out-of-domain": domain.result(_System()), "in-domain": domain.result(_System(data=(ADAPT,)))}
    sets = {count: unlabelled(adapt.take(np.sort(rows[:count]))) for count in _counts(len(adapt))}
    lines = {row: {n: domain.result(_System(own), data) for n, data in sets.items()} for row, own in _METHODS.items()}
    yield from curves(f"Figure 1, {name}: unlabelled data", "recordings", lines, levels)
    sets = {count: adapt.take(speakers < count) for count in _counts(int(speakers.max()) + 1)}
    lines = {
        row: {n: domain.result(_System(own, data=(TRAIN, ADAPT)), data) for n, data in sets.items()}
        for row, own in {"pooled": (), **_METHODS}.items()
    }
    yield from curves(f"Figure 2, {name}: labelled data, pooled", "speakers", lines, levels)


def _counts(total: int) -> list[int]:
    return sorted({max(round(share * total), 2) for share in _SHARES})


def _readings() -> dict[str, dict[str, _System]]:
    """What the paper leaves open. Each table starts from the unadapted system."""
    dmm = {"no adaptation": _System(), "mean shift alone": _System((Recentre(),)), "DMM, 1 round": _System((Dmm(),))}
    for rounds in (2, 20):
        dmm[f"DMM, {rounds} rounds, m_step paper"] = _System((Dmm(rounds=rounds, m_step="paper"),))
        dmm[f"DMM, {rounds} rounds, m_step full"] = _System((Dmm(rounds=rounds, m_step="full"),))
    dmm["select-speakers, DMM, 1 round"] = _System((SelectSpeakers(), Dmm()))
    dmm["IDVC, means"] = _System((Idvc(),))
    dmm["IDVC, means and 5 covariance directions"] = _System((Idvc(within_rank=5),))
    whitening = {"no adaptation": _System()}
    for kind in (Dicn, Idv):
        for step in (
            kind(apply="all", root="symmetric"),
            kind(apply="all", root="cholesky"),
            kind(apply="train", root="symmetric"),
            kind(apply="train", root="cholesky"),
        ):
            name = f"{step.name.upper()}, {step.apply}, {step.root}"
            whitening |= {f"{name}, before LDA": _System((step,)), f"{name}, after LDA": _System(after=(step,))}
    return {"Readings of DMM, and IDVC": dmm, "Readings of DICN and IDV": whitening}


def _joined(halves: Sequence[_Domain], system: _System) -> Result:
    """The halves' trials as one list."""
    first, second = (own.key for own in halves)
    speakers = np.concatenate([first.speakers, second.speakers + first.speakers.max() + 1])
    key = Key(np.concatenate([first.target, second.target]), speakers)
    return halves[0].lab.measured(np.concatenate([own.scores(system) for own in halves]), key, COSTS["sre08"])
