"""MAP, JFA and NAP: against naive formulas, and on statistics sampled with planted subspaces."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import block_diag, subspace_angles

from voxshift import Embeddings
from voxshift.backend.state import State
from voxshift.backend.steps import STEPS
from voxshift.backend.steps.jfa import Diagonal
from voxshift.compute.em import run_em
from voxshift.data import Features, Stats
from voxshift.data.labels import strings
from voxshift.gmm.factors import FactorModel
from voxshift.gmm.time import TimeSlices
from voxshift.metrics import Roc
from voxshift.scoring.jfa import Jfa
from voxshift.scoring.supervectors import GmmMap, GmmNap

C, F = 10, 6


def observed(shifts, rng, frames=10):
    counts = rng.gamma(4, frames / 4, (len(shifts), C, 1))
    offsets = counts * shifts.reshape(-1, C, F) + np.sqrt(counts) * rng.normal(size=(len(shifts), C, F))
    return Stats(counts[:, :, 0].astype(np.float32), offsets.astype(np.float32))


def recorded(voices, channels, speakers, rng, sessions=8):
    """Each speaker's sessions go through the channel subspaces in turn."""
    owners, which = np.repeat(np.arange(speakers), sessions), np.arange(speakers * sessions) % len(channels)
    shifts = (rng.normal(size=(speakers, voices.shape[1])) @ voices.T)[owners]
    shifts += [channels[own] @ rng.normal(size=channels[own].shape[1]) for own in which]
    return Embeddings.of(observed(shifts, rng).vectors, labels={"speaker": owners, "channel": which})


def fitted(data, *steps):
    state = data if isinstance(data, State) else State.of({"train": data}, gaussians=C)
    for name, settings in steps:
        state = STEPS[name](**settings).fit(state)
    return state


def eer(scorer, data):
    pairs, speakers = np.triu_indices(len(data), 1), data.label("speaker")
    return Roc.of(scorer.all_pairs(data.vectors)[pairs], speakers[pairs[0]] == speakers[pairs[1]]).eer


@pytest.fixture
def planted(rng):
    return rng.normal(0, 0.15, (C * F, 4)), [rng.normal(0, 0.25, (C * F, 2)) for _ in range(2)]


def test_map_is_the_likelihood_ratio_under_a_fixed_alignment(rng):
    frames, alignment, enrolment = (
        rng.normal(size=(50, F)),
        rng.integers(C, size=50),
        observed(rng.normal(size=(2, C * F)), rng),
    )
    test = Stats(
        np.bincount(alignment, minlength=C)[None], np.array([[frames[alignment == c].sum(axis=0) for c in range(C)]])
    )
    means = enrolment.offsets.sum(axis=0) / (enrolment.counts.sum(axis=0)[:, None] + 16)
    expected = np.mean(np.sum(frames**2 - (frames - means[alignment]) ** 2, axis=1) / 2)
    model = GmmMap(C, 16)
    score = model.matrix(model.enrol(enrolment.vectors, np.zeros(2, int)), model.test(test.vectors))
    assert score[0, 0] == pytest.approx(expected, rel=1e-4)


def test_the_kernel_matches_its_equation_with_a_square_projection(rng):
    stats, nuisance = observed(rng.normal(size=(2, C * F)), rng), np.linalg.qr(rng.normal(size=(C * F, 3)))[0]
    roots = [np.kron(np.diag(np.sqrt(own / own.sum())), np.eye(F)) for own in stats.counts]
    means = (stats.offsets / (stats.counts[:, :, None] + 4)).reshape(2, -1)
    expected = means[0] @ roots[0] @ (np.eye(C * F) - nuisance @ nuisance.T) @ roots[1] @ means[1]
    assert GmmNap(C, 4, False, nuisance.astype(np.float32)).all_pairs(stats.vectors)[0, 1] == pytest.approx(
        expected, rel=1e-3
    )


def test_jfa_enrolment_and_scoring_match_the_full_posterior(rng):
    voices, channels = (rng.normal(0, 0.2, (C * F, rank)) for rank in (3, 2))
    residual, stats = rng.uniform(0.1, 0.3, C * F), observed(rng.normal(0, 0.4, (3, C * F)), rng)
    model = Jfa(*(FactorModel(voices.reshape(C, F, 3).astype(np.float32)), residual.reshape(C, F).astype(np.float32)))
    model = replace(model, channels=FactorModel(channels.reshape(C, F, 2).astype(np.float32)))

    def posterior(loadings, own):
        counts = np.repeat(own.counts.ravel(), F)
        return np.linalg.solve(
            np.eye(loadings.shape[1]) + loadings.T * counts @ loadings, loadings.T @ own.offsets.ravel()
        )

    speaker = np.hstack([voices, np.diag(residual)])
    both = np.hstack([np.vstack([speaker] * 2), block_diag(channels, channels)])
    expected = speaker @ posterior(both, stats.take(slice(2)))[: speaker.shape[1]]
    for sweeps in (0, 400):
        enrolled = replace(model, sweeps=sweeps).enrol(stats.vectors[:2], np.zeros(2, int))
        np.testing.assert_allclose(enrolled[0], expected, atol=2e-4)
    test = stats.take(slice(2, 3))
    clean = test.offsets.ravel() - np.repeat(test.counts, F) * (
        channels @ posterior(np.hstack([channels, voices]), test)[:2]
    )
    assert model.matrix(enrolled, model.test(test.vectors))[0, 0] == pytest.approx(
        expected @ clean / test.counts.sum(), abs=1e-4
    )


@pytest.mark.parametrize("settings", [{}, {"combine": "pooled"}, {"rank": 4, "reduce": 4}])
def test_jfa_recovers_planted_subspaces(settings, planted, rng):
    voices, channels = planted
    train, test = recorded(voices, channels, 300, rng, 40), recorded(voices, channels, 30, rng)
    model = fitted(
        train, ("jfa", {"rank": 4}), ("eigenchannels", {"rank": 2, **settings}), ("jfa-residual", {})
    ).backend.scorer
    assert subspace_angles(model.voices.loadings.reshape(C * F, -1), voices).max() < 0.15
    assert subspace_angles(model.channels.loadings.reshape(C * F, -1), np.hstack(channels)).max() < 0.2
    assert eer(model, test) < 0.75 * eer(GmmMap(C, 16), test)
    if not settings:
        for (_, basis), truth in zip(model.subspaces().values(), channels, strict=True):
            assert subspace_angles(basis, truth).max() < 0.25


def test_a_new_channel_is_stacked_without_the_old_data(planted, rng):
    voices, (old, new) = planted
    stored = fitted(recorded(voices, [old], 200, rng), ("jfa", {"rank": 4}), ("eigenchannels", {"rank": 2})).stored()
    assert stored.train is None
    adapted = fitted(
        stored.with_pool("adapt", recorded(voices, [new], 60, rng)), ("eigenchannels", {"data": ("adapt",), "rank": 2})
    )
    test = recorded(voices, [old, new], 30, rng)
    assert [rank for _, rank in adapted.backend.scorer.stacked] == [2, 2]
    assert eer(adapted.backend.scorer, test) < eer(stored.backend.scorer, test)


def test_the_diagonal_matrix_is_recovered(rng):
    truth = rng.uniform(0.2, 0.8, C * F)
    model, objectives = run_em(Diagonal(np.ones((C, F))), [observed(truth * rng.normal(size=(4000, C * F)), rng)], 15)
    np.testing.assert_allclose(model.loadings.ravel(), truth, atol=0.04)
    assert np.diff(objectives).min() > -1e-3


def test_nap_recovers_each_kind_of_subspace(planted, rng):
    voices, channels = planted
    voices = voices * [4, 1, 1, 1]
    train, test = recorded(voices, channels, 400, rng), recorded(voices, channels, 30, rng)

    def removed(**ranks):
        return fitted(train, ("gmm-kernel", {}), ("nap", {"within": 0, **ranks})).backend.scorer

    assert subspace_angles(removed(within=5).nuisance, np.hstack(channels)).max() < 0.15
    assert subspace_angles(removed(between=1).nuisance, voices[:, :1]).max() < 0.15
    assert subspace_angles(removed(total=1).nuisance, voices[:, :1]).max() < 0.15
    assert eer(removed(within=4), test) < 0.9 * eer(removed(), test)


def test_nap_forms_no_square_matrix(rng):
    data = Embeddings(
        strings(range(40)), rng.random((40, 512 * 61), np.float32), {"speaker": strings(np.arange(40) // 4)}
    )
    tracemalloc.start()
    fitted(State.of({"train": data}, gaussians=512), ("gmm-kernel", {}), ("nap", {"between": 2, "total": 2})).stored()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * (512 * 60) ** 2 / 20


def test_the_phrase_check_hears_the_order_of_the_sounds(rng):
    sounds, phrases, lengths = rng.normal(size=(5, F)), np.arange(100) % 2, rng.integers(10, 30, 100)
    frames = np.concatenate(
        [np.repeat(sounds[:: 1 - 2 * own], size, axis=0) for own, size in zip(phrases, lengths, strict=True)]
    )
    stats = TimeSlices(C, F).collect(Features((frames + rng.normal(size=frames.shape)).astype(np.float32), 5 * lengths))
    data = Embeddings.of(stats.vectors, labels={"phrase": phrases})
    scores = fitted(data, ("phrase-check", {"data": ("train",)})).backend.scorer.all_pairs(data.vectors)
    same = phrases[:, None] == phrases
    assert np.mean(scores[same] == 0) == pytest.approx(0.5, abs=0.01)
    assert scores[~same].max() < scores[same].min()
