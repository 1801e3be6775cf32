"""Time and memory of large jobs, and of every feature at two sizes.

usage: scale.py DATA [PART...]     DATA from `prepare.py DATA --audio`
"""

import argparse
import logging
import tempfile
from pathlib import Path

import numpy as np
from common import sampled, seconds, voxshift, write_trials

import voxshift as api
from voxshift.backend.state import State
from voxshift.backend.steps import STEPS
from voxshift.compute.em import total_of
from voxshift.compute.parallel import each
from voxshift.data import Features, Stats
from voxshift.features import FeatureSettings
from voxshift.gmm.factors import FactorModel
from voxshift.gmm.training import UbmSettings, train_ubm
from voxshift.io.audio import read_wave
from voxshift.io.data import read_data
from voxshift.io.embeddings import read_embeddings, write_embeddings
from voxshift.io.pairs import read_scores, read_trials
from voxshift.system.corpus import GROUP_RECORDINGS, Corpus
from voxshift.system.work import Work


def show(name, run):
    print(f"| {name} | {run[0]:.1f} s | {run[1]:.2f} GB |", flush=True)


def written(folder, name, data):
    """The table and the vectors of sampled embeddings."""
    write_embeddings(data, folder / f"{name}.npz")
    rows = zip(data.ids, data.label("speaker") if name == "train" else [""] * len(data), strict=True)
    (folder / f"{name}.tsv").write_text("id\tspeaker\n" + "".join(f"{own}\t{speaker}\n" for own, speaker in rows))
    return folder / f"{name}.tsv", ("--embeddings", folder / f"{name}.npz")


def recordings(data, folder):
    """The same recordings under ten sets of ids, each starting a millisecond later so that no work is shared."""
    source = read_data(data / "train/clean.tsv")
    for copies in (1, 10):
        lines = [
            f"{name}-{copy}\t{path}\t{speaker}-{copy}\t{copy / 1000}\n"
            for copy in range(copies)
            for name, path, speaker in zip(source.ids, source.paths, source.label("speaker"), strict=True)
        ]
        (folder / "t.tsv").write_text("id\tpath\tspeaker\tstart\n" + "".join(lines))
        run = voxshift("train", folder / "t.tsv", "--recipe", "ivector-small", "--memory", "2GB", "-o", folder / "m")
        show(f"`ivector-small` on {len(lines):,} recordings, `--memory 2GB`", run)


def extractor(data, folder):
    sizes = "ubm.gaussians=2048", "ubm.frames_per_gaussian=200", "extractor.rank=600", "extractor.iterations=2"
    options = [word for size in sizes for word in ("--set", size)]
    run = voxshift(
        "train",
        data / "train/clean.tsv",
        "--recipe",
        "ivector-small",
        *options,
        "--memory",
        "4.6GB",
        "-o",
        folder / "m",
    )
    show("An extractor of 2048x60x600, two iterations on 3,414 recordings, `--memory 4.6GB`", run)


def trials(data, folder):
    test = sampled(10_000, 200, "t", 0.3)
    write_trials(folder / "trials", test, 10_000, 10_000)
    write_embeddings(test, folder / "test.npz")
    api.train(sampled(20_000, 200), adapt=sampled(3000, 200, "a", 0.3), recipe="ivector-small", output=folder / "m")
    show(
        "`score`, 100 million trials, adaptive S-norm",
        voxshift("score", folder / "m", folder / "test.npz", "--trials", folder / "trials", "-o", folder / "s"),
    )
    show("`eval` of them", voxshift("eval", folder / "s", "--trials", folder / "trials"))


def auto(data, folder):
    train, first = written(folder, "train", sampled(500_000, 256))
    adapt, second = written(folder, "adapt", sampled(100_000, 256, "a", 0.3))
    run = voxshift("train", train, "--adapt", adapt, *first, *second, "-o", folder / "m")
    show("`auto` on 500,000 training and 100,000 adaptation vectors of 256", run)


def costs(data, folder):
    """What each stage of a 2048x60x600 system costs, for recordings of several minutes."""
    listed, settings = read_data(data / "train/clean.tsv"), FeatureSettings()
    corpus = Corpus.of(listed, Work.at(folder / "work"))
    hours = corpus.audio.seconds.sum() / 3600
    print(f"| Features, an hour | {seconds(lambda: corpus.prepare(settings), 1) / hours:.2f} s | |")
    shards = [corpus.features(rows, settings) for rows in corpus.shards()]
    ubm = train_ubm(shards, UbmSettings(gaussians=2048, frames_per_gaussian=200), np.random.default_rng(0))
    whole = [Features(own.frames, np.array([len(own.frames)])) for own in shards]
    print(f"| Statistics, an hour | {seconds(lambda: list(each(ubm.collect, whole)), 1) / hours:.2f} s | |")
    stats = Stats.join([ubm.collect(own) for own in whole[:8]] * (GROUP_RECORDINGS // 8))
    model = FactorModel(np.random.default_rng(0).standard_normal((2048, 60, 600), np.float32) / 30)
    print(f"| Preparing the extractor | {seconds(lambda: model.factors(stats.take(slice(1))), 1):.1f} s | |")
    totals, count = [], 4 * len(stats)
    extraction = seconds(lambda: list(each(model.factors, [stats] * 4)), 1)
    expectation = seconds(lambda: totals.append(total_of(model.statistics, [stats] * 4)), 1)
    print(f"| An i-vector | {1000 * extraction / count:.1f} ms | |")
    print(f"| E-step, a recording | {1000 * expectation / count:.1f} ms | |")
    size = totals[0].weighted.value.nbytes + totals[0].cross.value.nbytes
    print(f"| M-step, and its sums | {seconds(lambda: model.update(totals[0]), 1):.1f} s | {size / 1e9:.2f} GB |")


def verification(data, folder):
    task, model, store = data / "phone", folder / "m", folder / "people"
    api.train(data / "train/clean.tsv", adapt=task / "adapt.tsv", recipe="ivector-small", output=model)
    system, listed = api.calibrate(model, task / "adapt-labelled.tsv", output=model), read_data(task / "eval.tsv")
    paths = listed.paths[listed.label("seconds") == "8.00"]
    api.enrol(system, store, *paths[:3], person="someone")
    wave = read_wave(paths[0], 8000, end=5)
    times = [seconds(lambda: api.verify(system, store, "someone", wave, rate=8000), 1) for _ in range(50)]
    print(f"| `verify` of 5 s in Python, median of 50 | {1000 * np.median(times):.1f} ms | |")
    show(
        "`verify` from the shell",
        min(voxshift("verify", model, store, "someone", paths[0], "--false-accept-rate", 0.5) for _ in range(3)),
    )
    print(f"| `--help` | {seconds(lambda: voxshift('--help')):.2f} s | |")


def features(data, folder):
    """Seconds at 3,000 training and 1,000 adaptation vectors and 200,000 trials, and at ten times as many of each."""
    found = {}
    for scale in (1, 10):
        train, adapt = sampled(3000 * scale, 200), sampled(1000 * scale, 200, "a", 0.3)
        bare = api.Embeddings.of(adapt.vectors, adapt.ids)
        for name, work in {**_steps(train, adapt, bare), **_commands(folder, train, adapt, bare, scale)}.items():
            found.setdefault(name, []).append(seconds(work, 1))
    for name, (small, large) in found.items():
        print(f"| {name} | {small:.2f} s | {large:.2f} s |")


def _steps(train, adapt, bare):
    def work(name):
        own = bare if name in ("cluster", "cluster-languages", "classify-gender", "auto-adapt") else adapt
        own = own.labelled({"language": own.label("gender")}) if name in ("ilvc", "gl-norm") else own
        return lambda: STEPS[name]().fit(State.of({"train": train, "adapt": own}).scored_by(scorer))

    scorer = STEPS["plda"]().fit(State.of({"train": train})).backend.scorer
    return {f"step `{name}`": work(name) for name, step in STEPS.items() if step.reads != "statistics"}


def _commands(folder, train, adapt, bare, scale):
    key, scores, model, test = folder / "key", folder / "scores", folder / "m", folder / "test.npz"
    (table, vectors), (unlabelled, more) = written(folder, "train", train), written(folder, "adapt", bare)
    others = sampled(1000 * scale, 200, "t", 0.3)
    write_trials(key, others, 200, len(others))
    write_embeddings(others, test)
    write_embeddings(train, folder / "train.ark")
    np.savetxt(folder / "train.csv", np.column_stack([train.ids, train.vectors.round(4)]), "%s", ",")
    calls = {
        "train": (
            lambda: api.train(train, adapt=bare, output=model),
            ["train", table, "--adapt", unlabelled, *vectors, *more, "-o", model],
        ),
        "adapt": (lambda: api.adapt(model, bare), ["adapt", model, unlabelled, *more, "-o", model]),
        "score": (
            lambda: api.score(model, test, key, output=scores),
            ["score", model, test, "--trials", key, "-o", scores],
        ),
        "eval": (lambda: api.evaluate(scores, key), ["eval", scores, "--trials", key]),
        "eval --report": (
            lambda: api.assess([scores], key, report=folder / "r.html"),
            ["eval", scores, "--trials", key, "--report", folder / "r.html"],
        ),
        "calibrate": (
            lambda: api.calibrate(model, test, trials=key),
            ["calibrate", model, test, "--trials", key, "-o", folder / "m2"],
        ),
        "fuse": (
            lambda: api.fuse(scores, scores, trials=key),
            ["fuse", scores, scores, "--trials", key, "-o", folder / "fused"],
        ),
        "diagnose": (lambda: api.diagnose(model, test), ["diagnose", model, test]),
    }
    works = {}
    for name, (function, words) in calls.items():
        works |= {f"`{name}`, API": function, f"`{name}`, CLI": lambda words=words: voxshift(*words)}
    readers = {table: read_data, key: read_trials, scores: read_scores}
    readers |= {folder / f"train.{suffix}": read_embeddings for suffix in ("npz", "ark", "csv")}
    return works | {f"reading {path.name}": lambda path=path, read=read: read(path) for path, read in readers.items()}


PARTS = {work.__name__: work for work in (recordings, extractor, trials, auto, costs, verification, features)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    for part in given.parts or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](given.data.resolve(), Path(scratch))
