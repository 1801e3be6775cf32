"""A pass-phrase system from little matched data and much unmatched speech (Aronowitz and Barkan, 2013).

The paper gets its large development set by swapping its two partitions. Nothing is trained on test speakers here: the
large set is the whole adaptation list, and the others are cut from it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from voxshift.backend.state import ADAPT, TRAIN
from voxshift.backend.step import Step
from voxshift.backend.steps.centre import Centre
from voxshift.backend.steps.lda import Lda
from voxshift.backend.steps.length_norm import NormaliseLength
from voxshift.backend.steps.nap import Nap, ScoreByKernel
from voxshift.backend.steps.phrases import SpeakerAndPhrase
from voxshift.backend.steps.score_norm import NormaliseScores
from voxshift.backend.steps.wccn import Wccn
from voxshift.compute.arrays import Integers
from voxshift.data import Segments
from voxshift.experiments.lab import Lab, Protocol, Result, Start, plan_of, speaker_order
from voxshift.experiments.page import Part, Plot, Table, change, compared, figure
from voxshift.metrics import COSTS
from voxshift.metrics.significance import SignTest, errors_at_eer
from voxshift.recipes.recipe import Subsystem
from voxshift.report import plots

_POOLS = {"out": TRAIN, "in": ADAPT}
_SOURCES = ("out / out / out", "out / out / in", "out / in / in", "in / out / out", "in / in / in")
_BASELINE, _MATCHED_UBM, _ALL_MATCHED = _SOURCES[0], _SOURCES[3], _SOURCES[4]
_QUARTER = "top 25% by likelihood"
_SELECTIONS: Mapping[str, Mapping[str, Any]] = {
    "top 5 frames a Gaussian": {"per_gaussian": 5},
    _QUARTER: {"share": 0.25, "ranking": "likelihood"},
    "top 25% by posterior": {"share": 0.25, "ranking": "posterior"},
}
_STAGES = "UBM / extractor / LDA and WCCN"


@dataclass(frozen=True, eq=False)
class _Partition:
    """A development set, which is also the cohort of ZT-norm."""

    lab: Lab
    data: Segments
    test: Segments
    protocol: Protocol

    def ivectors(self, sources: str, selection: Mapping[str, Any] | None = None) -> Result:
        """`sources` says whether each of the three stages is trained in or out of the domain."""
        (ubm, extractor, backend), sizes = (_POOLS[own] for own in sources.split(" / ")), self.lab.sizes
        plan = plan_of(
            ubm={"gaussians": sizes.few_gaussians, "data": ubm},
            extractor={"rank": min(sizes.rank, len(self.data) // 3) if extractor == ADAPT else sizes.rank}
            | {"data": extractor},
            selection=selection or {},
        )
        data = (backend,)
        return self._result(plan, [Centre(data), NormaliseLength(), Lda(data, sizes.lda), Wccn(data)])

    def supervectors(self, source: str, within: int = 0, between: int = 0, total: int = 0) -> Result:
        gaussians, pool = self.lab.sizes.few_gaussians, _POOLS[source]
        plan = plan_of(
            ubm={"gaussians": gaussians, "data": pool},
            extractor={"kind": "statistics"},
            backend=[{"step": "gmm-kernel"}],
        )
        return self._result(plan, [ScoreByKernel(), Nap((pool,), within, between, total)], gaussians)

    def _result(self, plan: Subsystem, steps: Sequence[Step], gaussians: int = 0) -> Result:
        lists = {TRAIN: self.lab.train, ADAPT: self.data}
        embed = self.lab.embedder(plan, lists)
        used = {ADAPT, *(name for step in steps if not isinstance(step, NormaliseLength) for name in step.data)}
        start = Start({name: embed(own) for name, own in lists.items() if name in used}, gaussians=gaussians)
        steps = [SpeakerAndPhrase(), *steps, NormaliseScores(kind="zt", size=500)]
        scores = self.lab.scores(start, steps, self.protocol.comparison(embed(self.test)))
        return self.lab.measured(scores, self.protocol.key, COSTS["sre08"])


def run(lab: Lab) -> Iterator[Part]:
    assert lab.corpora.passphrase
    adapt, test, protocol = lab.domain(lab.corpora.passphrase)
    speakers, sessions = speaker_order(adapt), _session_numbers(adapt)
    lists = {
        "large": adapt,
        "standard": adapt.take(3 * speakers < 2 * (speakers.max() + 1)),
        "two sessions": adapt.take(sessions < 2),
        "one session": adapt.take(sessions < 1),
    }
    sets = {name: _Partition(lab, own, test, protocol) for name, own in lists.items()}
    large, standard, _, smallest = sets.values()

    first = {sources: standard.ivectors(sources) for sources in _SOURCES}
    yield compared(f"Table 1: {_STAGES}, standard set", {"": first})
    yield compared(f"Table 2: {_STAGES}, large set", {"": {sources: large.ivectors(sources) for sources in _SOURCES}})

    rows = []
    for name, own in list(sets.items())[:3]:
        inside, outside = own.ivectors(_ALL_MATCHED), own.ivectors(_BASELINE)
        counts = len(set(own.data.label("speaker"))), len(own.data)
        rows.append([name, *map(str, counts), figure(inside), figure(outside), change(inside, outside)])
    header = ["set", "speakers", "recordings", "in-domain EER %", "out-of-domain EER %", "change"]
    yield Table("Table 3: every stage trained in the domain", header, rows)

    selected = {name: standard.ivectors(_MATCHED_UBM, own) for name, own in _SELECTIONS.items()}
    yield compared("Table 4: frame selection, standard set", {"": {"all frames": first[_MATCHED_UBM], **selected}})
    rows = []
    errors = errors_at_eer(first[_MATCHED_UBM].scores, protocol.key.target)
    for name, result in selected.items():
        signs = SignTest.of(errors, errors_at_eer(result.scores, protocol.key.target))
        rows.append([name, str(signs.only_baseline), str(signs.only_system), f"{signs.p:.2g}"])
    yield Table("The sign test", ["selection", "errors with all frames only", "errors with selection only", "p"], rows)

    drawn = [*(first[sources] for sources in (_BASELINE, _MATCHED_UBM, _ALL_MATCHED)), selected[_QUARTER]]
    yield Plot(
        f"Figure 1: all out of domain (blue), in-domain UBM (red), all in the domain (green), {_QUARTER} (pink)",
        plots.det([plots.Scored.of(own.scores, protocol.key.target, None) for own in drawn]),
    )

    fifth = {sources: smallest.ivectors(sources) for sources in (_BASELINE, _MATCHED_UBM)}
    fifth[f"{_MATCHED_UBM}, {_QUARTER}"] = smallest.ivectors(_MATCHED_UBM, _SELECTIONS[_QUARTER])
    fifth["GMM supervectors, no NAP"] = smallest.supervectors("in")
    fifth["GMM-NAP, common speaker subspace"] = smallest.supervectors("in", total=1)
    yield compared(f"Table 5: {_STAGES}, one session", {"": fifth})

    naps = {
        "no NAP": standard.supervectors("in"),
        "NAP": standard.supervectors("in", within=20),
        "two-wire NAP": standard.supervectors("in", within=20, between=1),
        "common speaker subspace": standard.supervectors("in", total=1),
        "two-wire NAP, UBM and NAP out of domain": standard.supervectors("out", within=20, between=1),
    }
    yield compared("GMM-NAP, standard set", {"": naps})


def _session_numbers(data: Segments) -> Integers:
    """Each row's session, counted from 0 for each speaker and phrase. Without a label, a recording is a session."""
    sessions = np.where(data.label("session") == "", data.ids, data.label("session"))
    seen: dict[tuple[str, str], dict[str, int]] = {}
    numbers = []
    for speaker, phrase, session in zip(data.label("speaker"), data.label("phrase"), sessions, strict=True):
        own = seen.setdefault((speaker, phrase), {})
        numbers.append(own.setdefault(session, len(own)))
    return np.array(numbers)
