"""What the papers' methods do to the error rate, on data sampled as each of them assumes."""

import numpy as np
import pytest
from helpers import all_trials, recipe, speakers_of, unlabelled

import voxshift
from voxshift import Embeddings
from voxshift.backend.state import State
from voxshift.backend.steps import STEPS
from voxshift.data import Features, Stats
from voxshift.extract.ivector import ExtractorSettings, train_ivectors
from voxshift.gmm.diagonal import DiagonalGmm
from voxshift.gmm.selection import FrameSelection
from voxshift.metrics import Roc
from voxshift.scoring.plda import Plda

SIZE = 12


def eer(train, adapt, test, *steps):
    system = voxshift.train(train, adapt=adapt, recipe=recipe(*steps))
    return voxshift.evaluate(system.score(test, all_trials(test))).eer_percent


def three_sets(rng, between=1.0, within=0.4):
    model = Plda.of(np.zeros(SIZE), between * np.eye(SIZE), within * np.eye(SIZE))
    return [speakers_of(model, [6] * count, rng, name) for name, count in (("a", 200), ("b", 100), ("c", 60))]


def plus(data, offsets, **labels):
    return Embeddings.of(data.vectors + offsets, data.ids, {**data.labels, **labels})


def test_converged_dmm_helps_when_training_vectors_carry_a_gaussian_mismatch(rng):
    train, adapt, test = three_sets(rng)
    train = plus(train, rng.normal(4, 3, (len(train), SIZE)) * (np.arange(SIZE) < 6))
    sets, plda = (train, unlabelled(adapt), test), {"step": "plda", "rescale": False}
    shifted = eer(*sets, "recentre", plda)
    assert eer(*sets, {"step": "dmm", "rounds": 20, "m_step": "full"}, plda) < 0.7 * shifted
    assert eer(*sets, {"step": "dmm", "rounds": 1}, plda) == pytest.approx(shifted, rel=0.1)


@pytest.mark.parametrize("step", ["dicn", "idv"])
def test_joint_whitening_helps_when_the_domains_differ_along_a_noisy_direction(step, rng):
    train, adapt, test = three_sets(rng)
    adapt, test = (plus(own, rng.normal(10, 4, (len(own), 1)) * np.eye(SIZE)[0]) for own in (adapt, test))
    sets = train, unlabelled(adapt), test
    assert eer(*sets, step, "cosine") < 0.5 * eer(*sets, "cosine")


def test_gl_norm_beats_s_norm_when_each_language_has_its_own_impostor_scores(rng):
    offsets = rng.normal(0, 1, (3, SIZE)) * [[0], [1], [3]]

    def spoken(data):
        languages = np.arange(len(data)) // 6 % 3
        return plus(data, offsets[languages], language=languages, gender=[""] * len(data))

    _, adapt, test = map(spoken, three_sets(rng))
    first, second = np.triu_indices(len(test), 1)
    first, second = (own[test.label("language")[first] == test.label("language")[second]] for own in (first, second))
    trials = voxshift.Trials.of(test.ids[first], test.ids[second], first // 6 == second // 6)
    found = {
        norm: voxshift.evaluate(voxshift.train(adapt=adapt, recipe=recipe(norm)).score(test, trials)).eer_percent
        for norm in ("score-norm", "gl-norm")
    }
    assert found["gl-norm"] < 0.8 * found["score-norm"]


def test_aeda_only_matches_a_mean_shift_when_in_domain_voices_lie_in_a_subspace(rng):
    pytest.importorskip("torch")
    inside = np.arange(SIZE) < 6
    train, adapt, test = three_sets(rng, np.where(inside, 1, 1e-4), np.where(inside, 0.2, 1e-4))
    sets = plus(train, rng.normal(0, 2, (len(train), SIZE)) * ~inside), unlabelled(adapt), test
    aeda = {"step": "aeda", "hidden": 64, "epochs": 40, "sparsity": 0.05}
    assert eer(*sets, aeda, "plda") == pytest.approx(eer(*sets, "recentre", "plda"), rel=0.15)


@pytest.mark.parametrize("selection", [{"share": 0.25}, {"per_gaussian": 5}, {"share": 0.25, "ranking": "posterior"}])
def test_frame_selection_helps_when_training_speech_is_mostly_other_sounds(selection, rng):
    classes, size, takes = 8, 8, 4
    ubm = DiagonalGmm(np.full(classes, 1 / classes), 4 * np.eye(classes), np.ones((classes, size)))
    voices = rng.normal(0, 0.2, (classes, size, 6))

    def speech(speakers, frames, other):
        """Other sounds lie between the Gaussians of the phrase, and change from one recording to the next."""
        found = []
        for voice in np.repeat(rng.normal(size=(speakers, 6)), takes, axis=0):
            sounds = np.concatenate([ubm.means + voices @ voice, rng.normal(0, 2, (6, size))])
            spoken = np.concatenate([rng.integers(classes, size=frames), classes + rng.integers(6, size=other)])
            found.append(sounds[spoken] + rng.normal(size=(len(spoken), size)))
        return Features(np.concatenate(found).astype(np.float32), np.full(len(found), frames + other))

    train, test = speech(100, 80, 240), ubm.collect(speech(60, 80, 0))

    def error(chosen):
        stats = chosen.collect(ubm, train)
        extractor = train_ivectors(ubm, [stats], ExtractorSettings(rank=10), np.random.default_rng(0))
        data = Embeddings.of(extractor.embed(stats), labels={"speaker": np.arange(len(stats)) // takes})
        backend = STEPS["lda"](dimension=6).fit(State.of({"train": data})).backend
        return pair_eer(backend.scorer.all_pairs(backend.chain(extractor.embed(test))), takes)

    assert error(FrameSelection(**selection)) < 0.8 * error(FrameSelection())


def pair_eer(scores, takes):
    first, second = np.triu_indices(len(scores), 1)
    return Roc.of(scores[first, second], first // takes == second // takes).eer


@pytest.mark.parametrize("ranks", [{"within": 2, "between": 1}, {"within": 0, "total": 3}])
def test_removing_speaker_directions_helps_when_one_of_them_drowns_the_rest(ranks, rng):
    voices, channels = rng.normal(0, 0.15, (60, 20)) * [8, *[1] * 19], rng.normal(0, 0.5, (60, 2))

    def recorded(speakers):
        owners, counts = np.arange(4 * speakers) // 4, np.full((4 * speakers, 10), 20.0)
        shifts = rng.normal(size=(speakers, 20))[owners] @ voices.T + rng.normal(size=(len(owners), 2)) @ channels.T
        offsets = 20 * shifts + np.sqrt(20) * rng.normal(size=shifts.shape)
        stats = Stats(counts.astype(np.float32), offsets.reshape(-1, 10, 6).astype(np.float32))
        return Embeddings.of(stats.vectors, labels={"speaker": owners})

    state, test = STEPS["gmm-kernel"]().fit(State.of({"train": recorded(200)}, gaussians=10)), recorded(60)

    def error(**own):
        return pair_eer(STEPS["nap"](**own).fit(state).backend.scorer.all_pairs(test.vectors), 4)

    assert error(**ranks) < 0.5 * error(within=2)


def test_a_ubm_of_the_phrase_helps_when_other_speech_has_other_sounds(rng):
    phrase, other, voices = rng.normal(0, 2, (8, 8)), rng.normal(0, 2, (8, 8)), rng.normal(0, 0.1, (8, 8, 6))
    sounds = np.repeat([phrase + voices @ voice for voice in rng.normal(size=(60, 6))], 4, axis=0)
    frames = np.concatenate([own[rng.integers(8, size=80)] + rng.normal(size=(80, 8)) for own in sounds])
    test = Features(frames.astype(np.float32), np.full(len(sounds), 80))

    def error(means):
        vectors = DiagonalGmm(np.full(8, 1 / 8), means, np.ones((8, 8))).collect(test).vectors
        state = STEPS["gmm-kernel"]().fit(State.of({"train": Embeddings.of(vectors)}, gaussians=8))
        return pair_eer(state.backend.scorer.all_pairs(vectors), 4)

    assert error(phrase) < 0.7 * error(other)
