"""Eigenchannels of JFA from several sets: their ranks, stacking against retraining, and their overlap.

As in the paper, the UBM, the eigenvoices and the cohort come from the telephone set, and every rank is a fixed
multiple of one unit, so none is chosen on the trials. One system serves both genders.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from voxshift.backend.fitting import fit_steps
from voxshift.backend.state import TRAIN
from voxshift.backend.step import Step
from voxshift.backend.steps.gmm_map import ScoreByMap
from voxshift.backend.steps.jfa import Eigenchannels, TrainJfa
from voxshift.backend.steps.score_norm import NormaliseScores
from voxshift.compute.arrays import Floats
from voxshift.data import Segments, Trials
from voxshift.experiments.lab import Lab, Protocol, Result, Start, plan_of, speaker_order
from voxshift.experiments.page import Part, Plot, Table, compared
from voxshift.metrics import COSTS
from voxshift.report import plots
from voxshift.scoring.jfa import Jfa
from voxshift.system.codec import fingerprint

_SETS = TELEPHONE, MICROPHONE, INTERVIEW = "telephone", "microphone", "interview"
_SWEEPS = {TELEPHONE: (1, 2, 4, 6, 10), MICROPHONE: (1, 2, 4, 6, 10), INTERVIEW: (1, 1.5, 2, 2.5)}  # in units
_STACKED = {TELEPHONE: 2, MICROPHONE: 4, INTERVIEW: 1}
_PLOTTED = 4
_FEW_SPEAKERS = 6


def run(lab: Lab) -> Iterator[Part]:
    roles, sizes = lab.corpora.channels, lab.sizes
    assert roles
    lists = {TELEPHONE: lab.labelled(roles.telephone), MICROPHONE: lab.labelled(roles.microphone)}
    lists[INTERVIEW] = _few_speakers(lab.labelled(roles.interview))
    keys = {name: lab.trials(path) for name, path in roles.trials.items()}
    keys |= {name: replace(keys[of], enrol=keys[of].test, test=keys[of].enrol) for name, of in roles.reverse.items()}
    test = lab.labelled(roles.test)
    protocol = Protocol(test, _joined(list(keys.values())))
    condition = np.repeat(np.arange(len(keys)), [len(own) for own in keys.values()])

    plan = plan_of(ubm={"gaussians": sizes.few_gaussians}, extractor={"kind": "statistics"}, backend=[{"step": "map"}])
    embed = lab.embedder(plan, {TRAIN: lists[TELEPHONE]})
    pools, trials = {name: embed(own) for name, own in lists.items()}, protocol.comparison(embed(test))
    plain = Start(pools, gaussians=sizes.few_gaussians)
    voices = Start(pools, [TrainJfa((TELEPHONE,), sizes.rank)], sizes.few_gaussians)

    def results(steps: Sequence[Step], start: Start = voices, cohort: str = TELEPHONE) -> list[Result]:
        scores = lab.scores(start, [*steps, NormaliseScores((cohort,), kind="zt", size=500)], trials)
        masks = (condition == index for index in range(len(keys)))
        return [lab.measured(scores[own], protocol.key.take(own), COSTS["sre08"]) for own in masks]

    def table(title: str, rows: Mapping[str, list[Result]]) -> Table:
        return compared(title, {name: {row: own[n] for row, own in rows.items()} for n, name in enumerate(keys)})

    def trained(units: float, *sets: str) -> Eigenchannels:
        return Eigenchannels(sets, condition="", rank=round(units * sizes.channel_rank))

    def stacked(units: Mapping[str, float]) -> list[Eigenchannels]:
        return [trained(own, name) for name, own in units.items()]

    baseline = {"MAP": results([ScoreByMap()], plain)}
    yield table("Table 1: no channel compensation", {**baseline, "JFA without eigenchannels": results([])})
    for number, (name, sweep) in enumerate(_SWEEPS.items(), start=2):
        steps = [trained(units, name) for units in sweep]
        rows = {f"rank {step.rank}": results([step]) for step in steps}
        yield table(f"Table {number}: eigenchannels from the {name} set", baseline | rows)

    two = {name: _STACKED[name] for name in _SETS[:2]}
    singles = {f"{name} alone": results([trained(units, name)]) for name, units in _STACKED.items()}
    stacks = {f"stacked: {', '.join(own)}": results(stacked(own)) for own in (two, _STACKED)}
    yield table("Table 5: stacking", singles | stacks)
    pooled = {f"retrained: {', '.join(own)}": results([trained(sum(own.values()), *own)]) for own in (two, _STACKED)}
    yield table("Table 6: retraining, against stacking", dict([*stacks.items()][-1:]) | pooled)

    *first, last = stacked(_STACKED)
    low = {
        "stacked": results(stacked(dict.fromkeys(_SETS, 1))),
        "retrained": results([trained(len(_SETS), *_SETS)]),
        "stacked as in Table 5, then SVD": results([*first, replace(last, reduce=len(_SETS) * sizes.channel_rank)]),
    }
    yield table(f"Table 7: a total rank of {len(_SETS) * sizes.channel_rank}", low)

    systems = {f"{name} alone": [trained(units, name)] for name, units in _STACKED.items()}
    systems |= {"stacked": stacked(_STACKED), "retrained": [trained(sum(_STACKED.values()), *_SETS)]}
    rows = {"MAP": results([ScoreByMap()], plain, MICROPHONE)}
    rows |= {name: results(own, cohort=MICROPHONE) for name, own in systems.items()}
    yield table("With the microphone set as the cohort", rows)
    yield from _subspaces(lab, voices, stacked(dict.fromkeys(_SETS, _PLOTTED)))


def _subspaces(lab: Lab, start: Start, steps: Sequence[Step]) -> Iterator[Part]:
    def make() -> dict[str, tuple[Floats, Floats]]:
        model = fit_steps(start.state, steps).backend.scorer
        assert isinstance(model, Jfa)
        return model.subspaces()

    found, rows = lab.work.cached(fingerprint(start.name, repr(steps), "subspaces"), make), []
    for first, second in combinations(found, 2):
        cosines = found[first][1].T @ found[second][1]
        yield Plot(f"Figure 1: cosines of the {first} and {second} directions", plots.cosines(cosines, first, second))
        rows.append([f"{first}, {second}", f"{np.sum(cosines**2) / min(cosines.shape):.2f}"])
    yield Table("Overlap of the subspaces", ["sets", "mean squared cosine of the principal angles"], rows)
    values = {name: own for name, (own, _) in found.items()}
    yield Plot("Figure 2: singular values", plots.singular_values(values))
    rows = [[name, f"{own[0]:.2f}", f"{np.sum(own**2):.1f}"] for name, own in values.items()]
    yield Table("Strength of the subspaces", ["set", "largest singular value", "sum of squares"], rows)


def _few_speakers(data: Segments) -> Segments:
    """Six speakers, with each gender taking its turn."""
    order, genders = speaker_order(data), data.label("gender")
    turns = np.zeros(len(data), int)
    for gender in set(genders):
        turns[genders == gender] = np.unique(order[genders == gender], return_inverse=True)[1]
    chosen = list(dict.fromkeys(order[np.lexsort((order, turns))].tolist()))[:_FEW_SPEAKERS]
    return data.take(np.isin(order, chosen))


def _joined(keys: Sequence[Trials]) -> Trials:
    """One list, so that a system prepares each recording once."""
    enrol, test = np.concatenate([own.enrol[:] for own in keys]), np.concatenate([own.test[:] for own in keys])
    joined = Trials.of(enrol, test, np.concatenate([np.asarray(own.target) for own in keys]))
    return replace(joined, source=" or ".join(dict.fromkeys(own.source for own in keys)))
