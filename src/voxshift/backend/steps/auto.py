"""The two steps of the default back end."""

from dataclasses import dataclass, replace

import numpy as np

from voxshift.backend.auto import blend as weights
from voxshift.backend.auto.blend import Blend
from voxshift.backend.auto.shift import CERTAIN, CHANCE, Shift
from voxshift.backend.pairs import balanced_rows, realistic_pairs, speaker_folds
from voxshift.backend.shrinkage import intensities
from voxshift.backend.state import ADAPT, State
from voxshift.backend.step import Phase, Step
from voxshift.backend.steps.centre import Centre, Recentre
from voxshift.compute.arrays import Integers
from voxshift.data import Embeddings
from voxshift.data.labels import encode
from voxshift.data.settings import Share
from voxshift.metrics import Roc
from voxshift.scoring.clustering import View, cluster
from voxshift.scoring.normalisation import ScoreNorm
from voxshift.scoring.plda import Plda
from voxshift.scoring.plda_training import train_plda
from voxshift.transforms.chain import LengthNorm

LEVELS = (0.5, 1.0, 1.5)  # where clustering stops; the blend averages over all three
VOICES = tuple(f"voice at level {level}" for level in LEVELS)  # labels with clusters that others have found
ROUNDS = 2
STRENGTHS = (1.0, 0.5, 1.5, 0.2, 0.0)  # in order of preference
TOLERANCE = 1.02
FEWEST_SPEAKERS = 9  # with two or more recordings, for cross-validation
_FOLDS = 3
_MOST_ROWS = 12_000  # in cross-validation


def _round_model(size: int) -> Plda:
    """With covariances that are multiples of the identity, PLDA ranks unit-length vectors as the cosine does."""
    return Plda.of(np.zeros(size), np.eye(size) / 2, np.eye(size) / 2, rescale=True)


@dataclass(frozen=True)
class AutoScorer(Step):
    """Centring, length normalisation, and a PLDA that is shrunk toward the cosine as far as held-out speakers ask.

    Without speakers of two or more recordings, it is the cosine. With no training set at all, it is left out.
    """

    name = "auto-scorer"
    phase = Phase.SCORER
    optional = True

    def fit(self, state: State) -> State:
        state = Centre(self.data).fit(state).extended(LengthNorm())
        pool = state.pool(self.data)
        if not pool.scatter.freedom or pool.scatter.speakers < 2:
            note = "scorer: the cosine, since the training set has no two speakers with several recordings"
            return state.scored_by(_round_model(len(pool.moments.mean))).noting(note)
        chosen = intensities(pool, between=weights.BETWEEN_SHRINKAGE)
        model = train_plda(pool.scatter, 1 - 0.9 * (1 - chosen.within), chosen.between, iterations=5)
        note = (
            f"scorer: {1 - chosen.within:.0%} PLDA and {chosen.within:.0%} cosine "
            f"({chosen.basis}, of {pool.scatter.speakers:,.0f} in training)"
        )
        model = replace(model, mean=0 * model.mean, rescale=True)
        return replace(state, trust=1 - chosen.within).scored_by(model).noting(note)


@dataclass(frozen=True)
class AutoAdaptation(Step):
    """Recentres, clusters the unlabelled rows, and adapts the scorer as far as the evidence supports.

    The changes are in `backend.auto.blend`. Their strength is chosen by cross-validation over speakers where there are
    labels. Otherwise it grows from none to full as the shift from the training set becomes too large for chance,
    because adapting to a few speakers of an unchanged domain only learns their accidents.
    """

    name = "auto-adapt"
    phase = Phase.REFINE
    follows = ("auto-scorer",)

    data: tuple[str] = (ADAPT,)
    strength: Share | None = None  # chosen from the data unless set

    def fit(self, state: State) -> State:
        unadapted = state
        if state.train:
            state = Recentre(self.data).fit(state)
        else:
            state = Centre(self.data).fit(state).extended(LengthNorm()).scored_by(_round_model(len(state.origin)))
        data = state.pool(self.data).embeddings
        given = encode(data.label("speaker"))[0]
        groupings: Integers = np.empty((0, len(data)), np.int64)
        for _ in range(ROUNDS if (given < 0).any() and VOICES[0] not in data.labels else 1):
            scorer = Blend.of(state.plda, state.train, state.trust, data.vectors, groupings).at(1)
            groupings = _speakers(scorer, data, given, state.rng())
        speakers = groupings[len(groupings) // 2]
        notes = [f"centred on {len(data):,} in-domain recordings"]
        if (given < 0).any():
            count = len(np.unique(speakers[given < 0]))
            notes.append(f"{np.count_nonzero(given < 0):,} unlabelled recordings make about {count:,} voice clusters")

        if self.strength is not None:
            strength, reason = self.strength, "as set"
        elif np.count_nonzero(np.bincount(given[given >= 0]) > 1) >= FEWEST_SPEAKERS:
            strength, reason = _cross_validated(state, data, given, groupings)
        elif unadapted.train:
            shift = Shift.of(unadapted.train.moments, unadapted.pool(self.data).embeddings.vectors, groupings[0])
            strength = float(np.clip((shift.ratio - CHANCE) / (CERTAIN - CHANCE), 0, 1))
            reason = f"the shift from the training set is {shift.ratio:.1f} times what a draw of speakers would give"
        else:
            strength, reason = 0.5, "with no training set, the shift cannot be measured"
        blend = Blend.of(state.plda, state.train, state.trust, data.vectors, groupings)
        state = state.scored_by(blend.at(strength))
        return state.noting(*notes, f"adaptation at {strength:.0%} strength: {reason}")


def _speakers(scorer: Plda, data: Embeddings, given: Integers, rng: np.random.Generator) -> Integers:
    """Speaker codes (G, N): the given ones, and clusters of the other rows at each level."""
    if (given >= 0).all():
        return given[None]
    groupings = np.tile(given, (len(LEVELS), 1))
    if VOICES[0] in data.labels:
        found = np.array([encode(data.label(name)[given < 0])[0] for name in VOICES])
    else:
        found = cluster([View(scorer, data.vectors[given < 0])], LEVELS, rng)
    groupings[:, given < 0] = given.max() + 1 + found
    return groupings


def _cross_validated(state: State, data: Embeddings, given: Integers, groupings: Integers) -> tuple[float, str]:
    rng, errors = state.rng(), np.zeros(len(STRENGTHS))
    folds, used = speaker_folds(given, _FOLDS, rng), 0
    for fold in range(_FOLDS):
        held = data.take(balanced_rows(np.where(folds == fold, given, -1), 800, rng))
        chosen, target = realistic_pairs(held)
        if not 0 < np.count_nonzero(target[chosen]) < np.count_nonzero(chosen):
            continue
        rest = np.flatnonzero(folds != fold)
        rest = rest[np.argsort(groupings[0, rest], kind="stable")[:_MOST_ROWS]]
        blend = Blend.of(state.plda, state.train, state.trust, data.vectors[rest], groupings[:, rest])
        norm, (rows, columns) = ScoreNorm("s", data.vectors[rng.permutation(rest)[:600]]), np.nonzero(chosen)
        for index, strength in enumerate(STRENGTHS):
            model = blend.at(strength)
            enrolled, tests = model.enrol(held.vectors), model.test(held.vectors)
            scores = norm.statistics(model, enrolled, tests).apply(model.matrix(enrolled, tests)[chosen], rows, columns)
            errors[index] += Roc.of(scores, target[chosen]).eer
        used += 1
    best, errors = int(np.argmax(errors <= TOLERANCE * errors.min())), 100 * errors / max(used, 1)
    return STRENGTHS[best], f"EER on held-out in-domain speakers is {errors[best]:.1f}%, and {errors[-1]:.1f}% at none"
