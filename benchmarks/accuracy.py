"""The errors of a recipe on the seven tasks, through the command line, judged by the benchmark's own scorer.

usage: accuracy.py DATA [--embeddings NAME] [--labelled] [--train LISTS] [--tasks T,T] [options for `train`]
"""

import argparse
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import SHARED, TASKS, voxshift


def run_task(data, task, work, *, embeddings=None, labelled=False, train=("clean",), options=()):
    """The figures of score.py, and the seconds that training and scoring took."""
    own, model, scores = data / task, work / f"{task}.vox", work / f"{task}.scores"
    vectors = ["--embeddings", data / f"{embeddings}.npz"] if embeddings else []
    enrol = ["--enrol", own / "enrol"] if (own / "enrol").exists() else []
    adapt = own / ("adapt-labelled.tsv" if labelled else "adapt.tsv")
    start = time.perf_counter()
    voxshift(
        "train", *(data / f"train/{name}.tsv" for name in train), "--adapt", adapt, *vectors, *options, "-o", model
    )
    voxshift("score", model, own / "eval.tsv", "--trials", own / "trials", *enrol, *vectors, "-o", scores)
    seconds = time.perf_counter() - start
    words = subprocess.check_output(
        [sys.executable, SHARED / "bench/score.py", own / "trials", scores], text=True
    ).split()
    return dict(zip(words[::2], map(float, words[1::2]), strict=True)) | {"seconds": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="from the benchmark's prepare.py")
    parser.add_argument("--embeddings", help="ge2e or ivector; without it, the audio is used")
    parser.add_argument("--labelled", action="store_true", help="adapt on adapt-labelled.tsv")
    parser.add_argument("--train", default="clean", help="lists of train/, separated by commas; empty for none")
    parser.add_argument("--tasks", default=",".join(TASKS))
    parser.add_argument("--keep", type=Path, help="a folder for the models and scores")
    given, options = parser.parse_known_args()
    tasks, train = given.tasks.split(","), [name for name in given.train.split(",") if name]
    with tempfile.TemporaryDirectory() as folder:
        work = given.keep or Path(folder)
        work.mkdir(exist_ok=True)
        settings = {"embeddings": given.embeddings, "labelled": given.labelled, "train": train, "options": options}
        results = [run_task(given.data, task, work, **settings) for task in tasks]
    eers, gaps = [own["eer"] for own in results], [own["cllr"] - own["min_cllr"] for own in results]
    rows = {
        "EER %": [*eers, math.prod(eers) ** (1 / len(eers))],
        "Cllr": [own["cllr"] for own in results],
        "Cllr - minCllr": [*gaps, sum(gaps) / len(gaps)],
        "seconds": [own["seconds"] for own in results],
    }
    print("|", " | ".join(["", *tasks, "mean"]), "|")
    for name, values in rows.items():
        print("|", " | ".join([name, *(f"{value:.{3 if 'Cllr' in name else 2}f}" for value in values)]), "|")


if __name__ == "__main__":
    main()
