"""The rows of speed.py from audio to i-vectors."""

import json
import shutil
import struct
from functools import cache

import common
import numpy as np
import soundfile
from common import SHARED, Row, seconds

from voxshift.compute.em import run_em, total_of
from voxshift.compute.parallel import each
from voxshift.data import Features
from voxshift.features import FeatureSettings
from voxshift.gmm.diagonal import DiagonalGmm
from voxshift.gmm.factors import FactorModel
from voxshift.gmm.full import Borrowed, FullGmm
from voxshift.io.data import read_data
from voxshift.system.corpus import Corpus
from voxshift.system.work import Work

UTTERANCE = 300  # frames: three seconds


def end_to_end(bench):
    data, task, model, scores = bench.data, bench.data / "phone", bench.folder / "m.vox", bench.folder / "scores"
    theirs, _ = bench.kaldi(f"{SHARED}/bench/kaldi.sh {data} kaldi phone")
    runs = [
        common.voxshift(
            "train", data / "train/clean.tsv", "--adapt", task / "adapt.tsv", "--recipe", "ivector-small", "-o", model
        ),
        common.voxshift("score", model, task / "eval.tsv", "--trials", task / "trials", "-o", scores),
    ]
    ours, peer = (
        json.loads(common.voxshift("eval", own, "--trials", task / "trials", "--json")[2])["eer_percent"]
        for own in (scores, bench.folder / "kaldi/phone.adapted")
    )
    name = f"Audio to scores, `phone`: EER {ours:.1f}% against {peer:.1f}%, {max(run[1] for run in runs):.2f} GB"
    yield Row(name, sum(run[0] for run in runs), "Kaldi", theirs, 10)


def features(bench):
    out = bench.folder / "out"

    def clear():
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()

    sources = read_data(bench.data / "train/clean.tsv").paths
    (bench.folder / "long").mkdir()
    for index, paths in enumerate(np.array_split(sources, 70)):
        soundfile.write(
            bench.folder / f"long/{index}.wav", np.concatenate([soundfile.read(own)[0] for own in paths]), 8000
        )
    for name, source in (
        ("5-minute", bench.folder / "long"),
        ("6-second", bench.data / "train/clean.tsv"),
        ("1-second", bench.data / "keyword/adapt.tsv"),
    ):
        listed = read_data(source)
        for job in (0, 1):
            (bench.folder / f"wav.{job}").write_text(
                "".join(f"{row:06} {path}\n" for row, path in enumerate(listed.paths[job::2]))
            )
        commands = [
            f"compute-mfcc-feats --dither=0 --sample-frequency=8000 --high-freq=3700 --num-ceps=20 "
            f"scp:wav.{job} ark:out/mfcc.{job};"
            f"compute-vad --vad-energy-threshold=5.5 ark:out/mfcc.{job} ark:out/vad.{job};"
            f"add-deltas --delta-window=3 ark:out/mfcc.{job} ark:- |"
            "apply-cmvn-sliding --center=true --cmn-window=300 ark:- ark:- |"
            f"select-voiced-frames ark:- ark,s,cs:out/vad.{job} ark:out/feats.{job}"
            for job in (0, 1)
        ]

        def ours(listed=listed):
            Corpus.of(listed, Work.at(out)).prepare(FeatureSettings())

        frames = 100 * Corpus.of(listed, Work()).audio.seconds.sum()
        theirs = seconds(lambda commands=commands: bench.kaldi(*commands), before=clear)
        yield Row(
            f"Features, file to file, {name} files",
            seconds(ours, before=clear),
            "Kaldi",
            theirs,
            2,
            frames * 2 * (2 * 100 + 23) * 118,
        )


@cache
def speech(data, size):
    """Frames of real speech with `size` dimensions."""
    corpus, settings = (
        Corpus.of(read_data(data / "train/clean.tsv").take(slice(800)), Work()),
        FeatureSettings(cepstra=size // 3),
    )
    return Features.join([corpus.features(rows, settings) for rows in corpus.shards()]).frames[:360_000]


def mixture(bench, gaussians, size):
    """A roughly trained UBM, which is also written for Kaldi, and its frames."""
    frames = speech(bench.data, size)
    start = DiagonalGmm(
        np.full(gaussians, 1 / gaussians),
        frames[::170][:gaussians].astype(float),
        np.tile(frames.var(axis=0), (gaussians, 1)),
    )
    model, _ = run_em(start, np.array_split(frames[::2], 12), 3)

    def text(array):
        return "[\n" + "\n".join(" ".join(map(str, row)) for row in np.atleast_2d(array)) + " ]"

    (bench.folder / "ubm.txt").write_text(
        f"<DiagGMM> <WEIGHTS> [ {' '.join(map(str, model.weights))} ] "
        f"<MEANS_INVVARS> {text(model.means / model.variances)} <INV_VARS> {text(1 / model.variances)} </DiagGMM>\n"
    )
    bench.kaldi("gmm-global-copy ubm.txt ubm")
    return model, frames


def archive(bench, name, frames):
    with (bench.folder / name).open("wb") as file:
        for index, own in enumerate(frames.reshape(-1, UTTERANCE, frames.shape[1])):
            file.write(
                f"{index:06} ".encode()
                + b"\0BFM "
                + struct.pack("<bibi", 4, UTTERANCE, 4, own.shape[1])
                + own.tobytes()
            )


def ubm(bench):
    for gaussians in (512, 2048):
        model, frames = mixture(bench, gaussians, 60)
        half = frames[: len(frames) // 2]
        np.savez(bench.folder / "ubm.npz", weights=model.weights, means=model.means, variances=model.variances)
        np.save(bench.folder / "frames.npy", half)
        archive(bench, "feats", half)
        ours = seconds(lambda model=model, frames=frames: run_em(model, np.array_split(frames, 22), 1)) / len(frames)
        hyperion = bench.python("hyperion", "hyperion_ubm", "ubm.npz", "frames.npy", processes=2)
        kaldi, _ = bench.kaldi(*(f"gmm-global-acc-stats ubm ark:feats acc.{job}" for job in (0, 1)))
        for peer, theirs, target in (("Hyperion", hyperion, 3), ("Kaldi", kaldi, 10)):
            yield Row(f"UBM EM, {gaussians}x60, a frame", ours, peer, theirs / len(frames), target, 2 * 121 * gaussians)


def full_posteriors(bench):
    for gaussians, size in ((512, 39), (2048, 60)):
        model, frames = mixture(bench, gaussians, size)
        full, shards = (
            FullGmm.of_diagonal(model),
            [Features(own, np.array([len(own)])) for own in np.array_split(frames, 10)],
        )
        archive(bench, "feats", frames[: len(frames) // 2])

        def align(shard, full=full):
            return sum(1 for _ in full.aligned(shard))

        ours = seconds(lambda align=align, shards=shards: list(each(align, shards)), 2)
        theirs, _ = bench.kaldi(*(f"gmm-gselect --n=20 ubm ark:feats ark:best.{job}" for job in (0, 1)))
        operations = 2 * gaussians * (2 * size + 1) + 40 * size**2
        name = f"Full-covariance posteriors, {gaussians}x{size}, a frame"
        yield Row(name, ours / len(frames), "Kaldi's preselection alone", theirs / len(frames), 2, operations)


def extractor(bench, gaussians, size, rank, theirs_count):
    """Kaldi's time for an utterance is the difference between a run on some and a run on one, in each of two jobs.

    Its accumulators leave out the variances and the objective, and go to /dev/null, all of which is in its favour.
    Ours is the whole time of 2,048 utterances, the making of the accumulators included.
    """
    model, frames = mixture(bench, gaussians, size)
    archive(bench, "many", frames[: theirs_count * UTTERANCE])
    archive(bench, "one", frames[:UTTERANCE])
    bench.kaldi(
        "gmm-global-get-post --n=20 --min-post=0.025 ubm ark:many ark:post;"
        f"ivector-extractor-init --ivector-dim={rank} --use-weights=false 'gmm-global-to-fgmm ubm -|' extractor"
    )

    def each_utterance(command):
        _, (one, _), (many, memory) = (
            bench.kaldi(command.format(own, 0), command.format(own, 1)) for own in ("one", "one", "many")
        )
        return (many - one) / (2 * theirs_count - 2), memory

    extraction, _ = each_utterance(
        "ivector-extract --compute-objf-change=false extractor ark:{} ark,s,cs:post ark:iv.{}"
    )
    accumulate = "ivector-extractor-acc-stats --compute-auxf=false --update-variances=false extractor"
    expectation, memory = each_utterance(accumulate + " ark:{} ark,s,cs:post /dev/null")
    bench.kaldi(f"{accumulate} ark:many ark,s,cs:post acc.0")
    maximisation, _ = bench.kaldi(
        "ivector-extractor-est --num-threads=2 --gaussian-min-count=0.01 extractor acc.0 extractor"
    )

    best = model.best(frames[: 256 * UTTERANCE], 3)
    shard = Features(frames[: len(best)], np.full(256, UTTERANCE), None, best, np.full(best.shape, 1 / 3, np.float32))
    aligner, shards = Borrowed(None, FullGmm.of_diagonal(model)), [shard] * 8
    factors = FactorModel(np.random.default_rng(0).standard_normal((gaussians, size, rank), np.float32) / 30)
    count = 256 * len(shards)
    name, products = f"{gaussians}x{size}x{rank}", gaussians * rank * (rank + 2 * size)
    ours = seconds(lambda: list(each(lambda own: factors.factors(aligner.collect(own)), shards)), 2) / count
    yield Row(
        f"i-vector from posteriors, {name}",
        ours,
        "Kaldi",
        extraction,
        10 if rank == 500 else 20,
        products + rank**3 / 3,
    )
    totals = []

    def accumulated():
        totals.clear()
        totals.append(total_of(lambda own: factors.statistics(aligner.collect(own)), shards))

    ours = seconds(accumulated, 2) / count
    yield Row(
        f"Extractor E-step, an utterance, {name} (Kaldi: {memory:.1f} GB a job)",
        ours,
        "Kaldi",
        expectation,
        8,
        2 * products + rank**3,
    )
    ours = seconds(lambda: factors.update(totals[0]), 1)
    yield Row(f"Extractor M-step, {name}", ours, "Kaldi", maximisation, 10, gaussians * rank**2 * (rank / 3 + 4 * size))


ROWS = {
    "end-to-end": end_to_end,
    "features": features,
    "ubm": ubm,
    "full": full_posteriors,
    "extractor": lambda bench: extractor(bench, 512, 39, 500, 300),
    "large-extractor": lambda bench: extractor(bench, 2048, 60, 600, 150),
}
