"""How far data is from a model's training domain, in which respects, and whether more of it would help."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from voxshift.backend.auto.blend import NOVEL_RATIO
from voxshift.backend.auto.shift import CERTAIN, CHANCE, Shift, novel_directions
from voxshift.backend.fitted import Backend
from voxshift.compute.arrays import Floats, Integers, group_sums
from voxshift.compute.linalg import power
from voxshift.data import Comparison, Embeddings, Strings
from voxshift.data.labels import encode
from voxshift.data.scatter import Moments
from voxshift.errors import VoxshiftError
from voxshift.scoring.clustering import View, cluster

_FEWEST = 12
_MOST_ROWS = 6000
_PROBES = 400
_SETTLED = 0.02  # the share of the scores' variance that may depend on which recordings were adapted on
_NOT_CONDITIONS = ("speaker", "session", "seconds")


@dataclass(frozen=True)
class Diagnosis:
    recordings: int
    voices: int  # labelled speakers, or else clusters
    distance: float  # of the mean, in standard deviations of the training set, averaged over the dimensions
    times_chance: float  # the shift in mean or spread, over what a draw of these many speakers would give
    spread: float  # total variance over the training set's
    new_directions: int  # with at least NOVEL_RATIO times the training variance
    strongest_ratio: float
    two_groups: bool  # the data falls into two along the strongest new direction
    explained_by: str  # the label that best explains that direction, if any does
    false_accepts: float  # among strangers here, at the unadapted threshold that accepts 1% in the training domain
    unsettled: float | None  # the share of the adapted scores' variance that another sample this large would change
    recordings_wanted: int | None
    coordinates: Floats = field(repr=False, compare=False)  # (N, 2): along the shift, and the strongest new direction
    ratios: Floats = field(repr=False, compare=False)  # of variance here to training variance, largest first

    def __str__(self) -> str:
        if self.times_chance < CHANCE:
            verdict = "no more than other speakers would give. This looks like the training domain"
        elif self.times_chance < CERTAIN:
            verdict = "somewhat more than chance. The domain may differ"
        else:
            verdict = "much more than chance. This is another domain: adapt to it"
        lines = [
            f"{self.recordings:,} recordings of about {self.voices:,} voices.",
            f"The difference from the training set is {verdict}.",
            f"Their mean lies {self.distance:.2f} standard deviations from the training mean.",
            f"They vary {self.spread:.2f} times as much as the training set. In {self.new_directions} directions they "
            f"vary at least {NOVEL_RATIO:g} times as much, and in the strongest {self.strongest_ratio:.0f} times.",
        ]
        if self.two_groups or self.explained_by:
            cause = f"follows the label `{self.explained_by}`" if self.explained_by else "may be two channels or places"
            lines.append(f"The strongest direction {'divides them in two, and ' * self.two_groups}{cause}.")
        lines.append(
            "Without adaptation, a threshold that accepts 1% of strangers in the training domain accepts about "
            f"{self.false_accepts:.0%} here."
        )
        if self.unsettled is None or self.recordings_wanted is None:
            lines.append("Whether more data would help cannot be judged from this model and this many recordings.")
        elif self.recordings_wanted <= 1.5 * self.recordings:
            lines.append("This is enough to adapt on: another sample would give nearly the same scores.")
        else:
            lines.append(
                f"After adaptation, {self.unsettled:.0%} of the scores' variance still depends on the sample. About "
                f"{self.recordings_wanted:,} recordings, with more speakers in proportion, would bring that to "
                f"{_SETTLED:.0%}."
            )
        return "\n".join(lines)


def diagnose(
    data: Embeddings, base: Backend, reference: Moments, refit: Callable[[Strings], Backend] | None
) -> Diagnosis:
    """`reference` is the training set as `base` sees it. `refit` adapts on the given ids of the data."""
    if len(data) < _FEWEST:
        raise VoxshiftError(f"a diagnosis needs at least {_FEWEST} recordings, and {data.source} gives {len(data)}")
    rng, total = np.random.default_rng(0), len(data)
    data = data.take(np.sort(rng.permutation(total)[:_MOST_ROWS]))
    vectors = base.chain(data.vectors.astype(np.float64))
    inside, speakers = Moments.of(vectors), encode(data.label("speaker"))[0]
    if (speakers < 0).any():
        speakers = cluster([View(base.scorer, vectors - inside.mean + reference.mean)], [1.0], rng)[0]
    shift, (ratios, axes) = Shift.of(reference, vectors, speakers), novel_directions(reference, inside)
    whitened = np.linalg.solve(axes, (vectors - reference.mean).T).T
    toward = whitened.mean(axis=0)
    coordinates = np.column_stack([whitened @ toward / max(float(np.linalg.norm(toward)), 1e-12), whitened[:, 0]])
    strongest = whitened[:, 0] - toward[0]

    probes = rng.permutation(len(data))[:_PROBES]
    drawn = reference.mean + rng.standard_normal((_PROBES, len(reference.mean))) @ power(reference.covariance, 0.5)
    usual = np.quantile(base.scorer.all_pairs(drawn)[np.triu_indices(_PROBES, 1)], 0.99)
    strangers = base.scorer.all_pairs(vectors[probes])[speakers[probes, None] != speakers[probes]]
    unsettled = refit and _unsettled(data, speakers, refit, rng)
    unsettled = unsettled and unsettled * len(data) / total
    return Diagnosis(
        recordings=total,
        voices=int(speakers.max()) + 1,
        distance=shift.distance,
        times_chance=shift.ratio,
        spread=float(np.trace(inside.covariance) / np.trace(reference.covariance)),
        new_directions=int(np.count_nonzero(ratios >= NOVEL_RATIO)),
        strongest_ratio=float(ratios[0]),
        two_groups=_explained(strongest, (strongest > 0).astype(int)) > 0.8,  # one Gaussian gives 0.64
        explained_by=_best_label(strongest, data),
        false_accepts=float(np.mean(strangers >= usual)) if len(strangers) else 1.0,
        unsettled=unsettled,
        recordings_wanted=None if unsettled is None else int(float(f"{total * unsettled / _SETTLED:.2g}")),
        coordinates=coordinates,
        ratios=ratios,
    )


def _explained(centred: Floats, groups: Integers) -> float:
    """The share of the variance that lies between the groups."""
    counts = np.bincount(groups)
    return float(np.sum(group_sums(centred, groups, len(counts)) ** 2 / np.maximum(counts, 1)) / (centred @ centred))


def _best_label(centred: Floats, data: Embeddings) -> str:
    codes = {name: encode(values)[0] + 1 for name, values in data.labels.items() if name not in _NOT_CONDITIONS}
    shares = {name: _explained(centred, own) for name, own in codes.items() if own.max() < len(data) / 10}
    return max((name for name in shares if shares[name] > 0.3), key=shares.__getitem__, default="")


def _unsettled(
    data: Embeddings, speakers: Integers, refit: Callable[[Strings], Backend], rng: np.random.Generator
) -> float | None:
    """Adapt on two thirds of the voices separately, and see how far the two disagree about the last third.

    The disagreement is taken to fall in proportion to the amount of data.
    """
    thirds = rng.permutation(int(speakers.max()) + 1)[speakers] % 3
    if np.bincount(thirds, minlength=3).min() < _FEWEST:
        return None
    probes = data.take(rng.permutation(np.flatnonzero(thirds == 2))[:_PROBES])
    trials = Comparison.within(probes, *np.triu_indices(len(probes), 1))
    first, second = (refit(data.ids[thirds == third]).score(trials) for third in (0, 1))
    return float(1 - np.corrcoef(first, second)[0, 1]) / 3
