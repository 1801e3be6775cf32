"""The Python peers' side of speed.py. Each runs in its own environment, and prints the seconds of its work."""

import sys
import time

import numpy as np


def hyperion_ubm(model, frames):
    from hyperion.pdfs import GMMDiagCov

    arrays, frames = np.load(model), np.load(frames)
    count, size = arrays["means"].shape
    gmm = GMMDiagCov(
        num_comp=count, x_dim=size, pi=arrays["weights"], mu=arrays["means"], Lambda=1 / arrays["variances"]
    )
    gmm.initialize()
    return lambda: gmm.accum_suff_stats(frames, batch_size=2000)


def hyperion_plda(vectors, kind):
    from hyperion.pdfs import FRPLDA, SPLDA

    arrays = dict(np.load(vectors))
    model = FRPLDA() if kind == "two-covariance" else SPLDA(y_dim=arrays["vectors"].shape[1])
    return lambda: model.fit(arrays["vectors"], arrays["speakers"], epochs=5)


def hyperion_trials(vectors, trials, output):
    from hyperion.pdfs import SPLDA
    from hyperion.utils import TrialNdx, TrialScores

    rng = np.random.default_rng(0)
    size = np.load(vectors)["vectors"].shape[1]
    model = SPLDA(y_dim=size, mu=np.zeros(size), V=rng.normal(size=(size, size)), W=np.eye(size))

    def work():
        arrays, index = dict(np.load(vectors)), TrialNdx.load_txt(trials)
        rows = {name: row for row, name in enumerate(arrays["ids"])}
        enrol, test = (arrays["vectors"][[rows[name] for name in side]] for side in (index.model_set, index.seg_set))
        TrialScores(index.model_set, index.seg_set, model.llr_1vs1(enrol, test), index.trial_mask).save_txt(output)

    return work


def bob_jfa(statistics):
    from bob.learn.em import GMMMachine, GMMStats, JFAMachine

    arrays = dict(np.load(statistics))
    _, gaussians, size = arrays["offsets"].shape
    ubm = GMMMachine(gaussians)
    ubm.means, ubm.variances, sessions = np.zeros((gaussians, size)), np.ones((gaussians, size)), []
    for counts, offsets in zip(arrays["counts"], arrays["offsets"], strict=True):
        sessions.append(GMMStats(gaussians, size))
        sessions[-1].n, sessions[-1].sum_px, sessions[-1].t = counts.astype(float), offsets.astype(float), counts.sum()
    machine = JFAMachine(r_U=100, r_V=300, em_iterations=1, ubm=ubm)
    return lambda: machine.fit(sessions, arrays["speakers"])


if __name__ == "__main__":
    work = globals()[sys.argv[1]](*sys.argv[2:])
    start = time.perf_counter()
    work()
    print(time.perf_counter() - start)
