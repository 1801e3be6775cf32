"""Language mismatch: five subsystems, ILVC, GL-norm, AEDA, fusion and calibration (Shon and Ko, 2017).

The steps are those of the built-in recipe `sre16-fusion`. Adaptation sees no label unless a row says so.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from voxshift.backend.fusion import Fused
from voxshift.backend.joint import Member, fit_together
from voxshift.backend.state import ADAPT, TRAIN
from voxshift.backend.step import Step
from voxshift.backend.steps.calibrate import Calibrate
from voxshift.backend.steps.centre import Centre
from voxshift.backend.steps.ilvc import Ilvc
from voxshift.backend.steps.length_norm import NormaliseLength
from voxshift.backend.steps.plda import TrainPlda
from voxshift.backend.steps.score_norm import NormaliseScores
from voxshift.compute.arrays import Floats, Mask
from voxshift.data import Embeddings
from voxshift.experiments.lab import Key, Lab, Protocol, Result, Start, unlabelled
from voxshift.experiments.page import Part, Table, change, figure
from voxshift.metrics import COSTS
from voxshift.recipes.recipe import Recipe
from voxshift.recipes.text import changed, read_recipe
from voxshift.system.fronts import side_by_side

_FIGURES = ("EER %", "min C_primary", "actual C_primary")
_FUSION = "fusion"
_LANGUAGES = 4  # that get a row of their own
_FEWEST_SPEAKERS = 3  # with target trials, behind a figure of the breakdown


@dataclass(frozen=True, eq=False)
class _Subsystem:
    start: Start  # after IDVC or AEDA
    steps: Sequence[Step]  # the rest, ending in GL-norm
    test: Embeddings

    def varied(self, *, ilvc: bool = True, norm: Step | None = None) -> "_Subsystem":
        steps = [step for step in self.steps[:-1] if ilvc or not isinstance(step, Ilvc)]
        return replace(self, steps=[*steps, norm or self.steps[-1]])

    def adapted_on(self, adapt: Embeddings) -> "_Subsystem":
        return replace(self, start=Start({**self.start.pools, ADAPT: adapt}, self.start.steps))


def run(lab: Lab) -> Iterator[Part]:
    assert lab.corpora.sre16
    (adapt, test, protocol), sizes = lab.domain(lab.corpora.sre16), lab.sizes
    settings = {
        "ubm.gaussians": sizes.gaussians,
        "extractor.rank": sizes.rank,
        "network.minutes": sizes.minutes,
        "network.targets": sizes.teacher,
    }
    systems, labelled = {}, {}
    for name, plan in Recipe.of(changed(read_recipe("sre16-fusion"), settings), "the experiment").subsystems.items():
        embed = lab.embedder(plan, {TRAIN: lab.train, ADAPT: adapt})
        labelled[name] = embed(adapt)
        start = Start({TRAIN: embed(lab.train), ADAPT: unlabelled(labelled[name])}, plan.backend[:1])
        systems[name] = _Subsystem(start, plan.backend[1:], embed(test))

    def measured(scores: Floats) -> Result:
        return lab.measured(scores, protocol.key, COSTS["sre16"])

    def alone(start: Start, steps: Sequence[Step], vectors: Embeddings) -> Result:
        return measured(lab.scores(start, steps, protocol.comparison(vectors)))

    found: dict[tuple[str, bool, str], Result] = {}
    norms = {"S-norm": NormaliseScores(), "GL-norm": None}
    for ilvc, norm in product((False, True), norms):
        varied = {name: own.varied(ilvc=ilvc, norm=norms[norm]) for name, own in systems.items()}
        for name, own in varied.items():
            found[name, ilvc, norm] = alone(own.start, [*own.steps, Calibrate()], own.test)
        found[_FUSION, ilvc, norm] = measured(_fused(lab, list(varied.values()), protocol, Calibrate()))
    yield _subsystems(found, [*systems, _FUSION], list(norms))

    rows = []
    for name, own in systems.items():
        raw = alone(Start(own.start.pools), [Centre(), NormaliseLength(), TrainPlda()], own.test)
        full = found[name, True, "GL-norm"]
        rows.append([name, *_cells(raw)[:2], *_cells(full)[:2], change(full, raw)])
    header = [f"{kind} {own}" for kind in ("plain", "adapted") for own in _FIGURES[:2]]
    yield Table("Plain PLDA against the whole back end", ["subsystem", *header, "change of EER"], rows)

    best, wide = found[_FUSION, True, "GL-norm"], NormaliseScores((TRAIN, ADAPT))
    told = [own.adapted_on(unlabelled(labelled[name], ("gender", "language"))) for name, own in systems.items()]
    contrasts = {
        "averaged, not calibrated": (list(systems.values()), None),
        "S-norm on the training and adaptation sets": (
            [own.varied(norm=wide) for own in systems.values()],
            Calibrate(),
        ),
        "true gender and language of the adaptation set": (told, Calibrate()),
    }
    fusions = {"calibrated on clusters": best.scores}
    fusions |= {name: _fused(lab, own, protocol, step) for name, (own, step) in contrasts.items()}
    key = _equalised(protocol)
    results = [lab.measured(scores, key, COSTS["sre16"]) for scores in fusions.values()]
    rows = [
        [name, *_cells(own), figure(own, "cllr"), change(own, results[0])]
        for name, own in zip(fusions, results, strict=True)
    ]
    yield Table("Fusion and calibration, equalised", ["fusion", *_FIGURES, "Cllr", "change of EER"], rows)
    yield _breakdown(lab, protocol, best.scores)


def _equalised(protocol: Protocol) -> Key:
    """Each language and gender weighs the same. Those with few speakers share a cell, or they would outweigh many."""
    key, labels = protocol.key, [name for name in ("language", "gender") if name in protocol.data.labels]
    cells = protocol.conditions.cells(labels)
    voiced = np.unique(np.column_stack([cells, key.speakers[:, 0]])[key.target], axis=0)[:, 0]
    large = np.bincount(voiced, minlength=cells.max() + 1) >= _FEWEST_SPEAKERS
    return replace(key, cells=np.where(large[cells], cells + 1, 0))


def _fused(lab: Lab, systems: Sequence[_Subsystem], protocol: Protocol, calibrate: Calibrate | None) -> Floats:
    trials = protocol.comparison(side_by_side([own.test for own in systems], ""))

    def make() -> Floats:
        rank = systems[0].test.dimension
        members = [Member((n * rank, (n + 1) * rank), own.start.state, own.steps) for n, own in enumerate(systems)]
        adapt = side_by_side([own.start.pools[ADAPT] for own in systems], "")
        states, calibration = fit_together(members, adapt, calibrate, np.random.default_rng(0))
        parts = tuple((member.columns, state.backend) for member, state in zip(members, states, strict=True))
        return Fused(parts, calibration).score(trials)

    return lab.scored(([(own.start.name, repr(own.steps)) for own in systems], repr(calibrate)), trials, make)


def _cells(result: Result) -> list[str]:
    return [figure(result), figure(result, "min_dcf"), figure(result, "act_dcf")]


def _subsystems(found: Mapping[tuple[str, bool, str], Result], names: Sequence[str], norms: Sequence[str]) -> Table:
    rows = []
    for name, ilvc, norm in product(names, (False, True), norms):
        own, first = found[name, ilvc, norm], found[name, False, norms[0]]
        rows.append([name, "yes" if ilvc else "no", norm, *_cells(own), change(own, first)])
    return Table("Subsystems, ILVC and GL-norm", ["subsystem", "ILVC", "norm", *_FIGURES, "change of EER"], rows)


def _breakdown(lab: Lab, protocol: Protocol, scores: Floats) -> Table:
    key = protocol.key

    def groups(label: str, count: int) -> dict[str, Mask]:
        """The trials whose two sides share a value, for the values that have the most targets."""
        models, tests = protocol.conditions.sides(label)
        models, tests = models[protocol.trials.enrol.codes], tests[protocol.trials.test.codes]
        values, counts = np.unique(tests[key.target & (tests != "")], return_counts=True)
        commonest = values[np.argsort(-counts, kind="stable")[:count]]
        return {"all": np.ones(len(tests), bool), **{own: (models == own) & (tests == own) for own in commonest}}

    rows = []
    for (language, spoken), (gender, own) in product(
        groups("language", _LANGUAGES).items(), groups("gender", 2).items()
    ):
        part = key.take(spoken & own)
        speakers = len(np.unique(part.speakers[part.target]))
        if speakers >= _FEWEST_SPEAKERS and not part.target.all():
            result = lab.measured(scores[spoken & own], part, COSTS["sre16"])
            rows.append([language, gender, str(speakers), *_cells(result)])
    return Table("The fusion by language and gender", ["language", "gender", "speakers", *_FIGURES], rows)
