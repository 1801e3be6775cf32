"""The rows of speed.py from statistics and embeddings to metrics."""

import common
import numpy as np
from common import Row, seconds

import voxshift
from voxshift.backend.state import State
from voxshift.backend.steps import STEPS
from voxshift.data import Stats
from voxshift.data.labels import strings
from voxshift.data.scatter import SpeakerScatter
from voxshift.io.embeddings import write_embeddings
from voxshift.metrics import Cost, Roc
from voxshift.scoring.clustering import View, cluster
from voxshift.scoring.cosine import Cosine
from voxshift.scoring.plda_training import train_plda


def jfa(bench):
    """One iteration each of V, U and D, with our start of each matrix included."""
    rng, speakers = np.random.default_rng(0), np.arange(2400) // 4
    counts = rng.gamma(1, 2, (len(speakers), 512)).astype(np.float32)
    stats = Stats(counts, np.sqrt(counts)[:, :, None] * rng.standard_normal((*counts.shape, 39), np.float32))
    np.savez(bench.folder / "stats.npz", counts=counts[:200], offsets=stats.offsets[:200], speakers=speakers[:200])
    data = voxshift.Embeddings(strings(range(len(speakers))), stats.vectors, {"speaker": strings(speakers)})

    def ours():
        state = STEPS["jfa"](rank=300, iterations=1).fit(State.of({"train": data}, gaussians=512))
        STEPS["jfa-residual"](iterations=1).fit(STEPS["eigenchannels"](rank=100, iterations=1).fit(state))

    theirs = bench.python("bob", "bob_jfa", "stats.npz") / 200
    yield Row(
        "JFA iteration, 512x39, ranks 300 and 100, a recording",
        seconds(ours, 1) / len(speakers),
        "bob.learn.em",
        theirs,
        20,
    )


def plda(bench):
    for size in (150, 500):
        data = common.sampled(30_000, size)
        speakers = np.unique(
            np.arange(len(data)) // 10 + np.random.default_rng(0).integers(2, size=len(data)), return_inverse=True
        )[1]
        np.savez(bench.folder / "vectors.npz", vectors=data.vectors, speakers=speakers)
        ours = seconds(
            lambda data=data, speakers=speakers: train_plda(SpeakerScatter.of(data.vectors, speakers), 0.1, 0.1, 5)
        )
        theirs = min(
            bench.python("hyperion", "hyperion_plda", "vectors.npz", kind) for kind in ("two-covariance", "simplified")
        )
        yield Row(f"PLDA, 5 iterations, 30,000 vectors of {size}", ours, "Hyperion", theirs, 3)


def trials(bench):
    data, folder = common.sampled(3000, 150), bench.folder
    write_embeddings(data, folder / "vectors.npz")
    common.write_trials(folder / "trials", data, 1000, 2000)
    voxshift.train(data, recipe={"backend": [{"step": "plda"}]}, output=folder / "m.vox")
    arguments = folder / "m.vox", folder / "vectors.npz"
    theirs = bench.python("hyperion", "hyperion_trials", "vectors.npz", "trials", "theirs")
    ours = seconds(lambda: voxshift.score(*arguments, folder / "trials", output=folder / "ours"))
    yield Row("Two million trials, file to file", ours, "Hyperion", theirs, 5)
    ours = seconds(lambda: common.voxshift("score", *arguments, "--trials", folder / "trials", "-o", folder / "ours"))
    yield Row("The same from the shell, our start-up included", ours, "Hyperion", theirs, 5)


def metrics(bench):
    from llreval.pav_rocch import PAV, ROCCH
    from sklearn.metrics import roc_curve

    rng = np.random.default_rng(0)
    target = rng.random(20_000_000) < 0.01
    scores = rng.standard_normal(len(target)) + 3 * target

    def ours():
        roc = Roc.of(scores, target)
        return roc.eer, roc.hull.eer, roc.min_cost(Cost())

    times = {
        "scikit-learn": seconds(lambda: roc_curve(target, scores), 1),
        "llreval": seconds(lambda: ROCCH(PAV(scores, target.astype(int))).EER(), 1),
    }
    yield Row("EER and minDCF of 20 million scores", seconds(ours), *min(times.items(), key=lambda item: item[1]), 5)


def clustering(bench):
    from scipy.cluster.hierarchy import linkage

    vectors = common.sampled(10_000, 200).vectors
    ours = seconds(lambda: cluster([View(Cosine(), vectors)], [1.0], np.random.default_rng(0)))
    yield Row(
        "Clustering 10,000 vectors (ours in four blocks)",
        ours,
        "SciPy",
        seconds(lambda: linkage(vectors, "average", "cosine"), 1),
        1,
    )


ROWS = {"jfa": jfa, "plda": plda, "trials": trials, "metrics": metrics, "clustering": clustering}
