"""The EER of each back-end method at its defaults, on the seven tasks: its geometric mean, and its worst ratio to the
centred PLDA.

usage: methods.py DATA [--tasks T,T]     DATA from the benchmark's prepare.py
"""

import argparse
from pathlib import Path

import numpy as np
from common import TASKS

import voxshift
from voxshift.io.embeddings import read_embeddings
from voxshift.io.pairs import read_trials

PLDA = ["centre", "length-norm", "plda", "recentre"]
UNLABELLED = {
    "Centred PLDA": PLDA,
    "Cosine": [],
    "Centred cosine": [{"step": "centre", "data": "adapt"}],
    "`ht-plda`": ["centre", "ht-plda", "recentre"],
    "`psda`": ["centre", "psda", "recentre"],
    "`kaldi-adapt`": [*PLDA, "kaldi-adapt"],
    "`coral+`": [*PLDA, "coral+"],
    **{f"`{name}`": [name, *PLDA] for name in ("coral", "coral++", "fda")},
    "`cluster`, `interpolate`": [*PLDA, "cluster", "interpolate"],
}
LABELLED = {
    "LIP": [*PLDA, "interpolate"],
    "LIP-reg": [*PLDA, {"step": "interpolate", "regularised": True}],
    "CIP": [*PLDA, {"step": "interpolate", "coral": True}],
    "CIP-reg": [*PLDA, {"step": "interpolate", "coral": True, "regularised": True}],
    **{f"`{name}`": [*PLDA, name] for name in ("approximate-map", "bayesian", "weighted-likelihood")},
}


def errors(data, vectors, steps, adapt, keys):
    """A model is trained once and adapted to each task, unless its first step needs the adaptation data."""
    recipe = {"backend": [{"step": own} if isinstance(own, str) else own for own in steps]}
    base = voxshift.train(data / "train/clean.tsv", recipe=recipe, embeddings=vectors)
    for task, key in keys.items():
        own = data / task
        if steps[:1] in (["coral"], ["coral++"], ["fda"]):
            model = voxshift.train(data / "train/clean.tsv", adapt=own / adapt, recipe=recipe, embeddings=vectors)
        else:
            model = voxshift.adapt(base, own / adapt, embeddings=vectors) if steps else base
        enrol = own / "enrol" if (own / "enrol").exists() else None
        yield voxshift.evaluate(voxshift.score(model, vectors, key, enrol=enrol)).eer_percent


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tasks", default=",".join(TASKS))
    given = parser.parse_args()
    keys = {task: read_trials(given.data / task / "trials") for task in given.tasks.split(",")}
    sets, baseline = [read_embeddings(given.data / f"{name}.npz") for name in ("ge2e", "ivector")], None
    print("| Method | Labels | ge2e | worst | i-vectors | worst |\n" + "|---" * 6 + "|")
    for methods, adapt, labels in ((UNLABELLED, "adapt.tsv", "no"), (LABELLED, "adapt-labelled.tsv", "yes")):
        for name, steps in methods.items():
            found = np.array([list(errors(given.data, vectors, steps, adapt, keys)) for vectors in sets])
            baseline = found if baseline is None else baseline
            cells = zip(np.exp(np.log(found).mean(axis=1)), (found / baseline).max(axis=1), strict=True)
            print(f"| {name} | {labels} |", *(f"{mean:.1f} | {worst:.2f} |" for mean, worst in cells), flush=True)
