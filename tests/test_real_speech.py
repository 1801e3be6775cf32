"""On the benchmark's embeddings of real speech."""

import json
import subprocess
import sys

import pytest

import voxshift


@pytest.mark.parametrize(("embeddings", "limit"), [("ivector.npz", 22.5), ("ge2e.npz", 22.3)])
def test_adapted_plda_on_the_telephone_task(cli, shared, bench, tmp_path, embeddings, limit):
    vectors, task, scores = bench / embeddings, bench / "phone", tmp_path / "scores"
    model = voxshift.train(
        bench / "train/clean.tsv", adapt=task / "adapt.tsv", recipe="ivector-small", embeddings=vectors
    )
    voxshift.score(model, task / "eval.tsv", task / "trials", embeddings=vectors, output=scores)
    ours = json.loads(cli("eval", scores, "--trials", task / "trials", "--json").out)
    words = subprocess.check_output(
        [sys.executable, shared / "bench/score.py", task / "trials", scores], text=True
    ).split()
    theirs = dict(zip(words[::2], map(float, words[1::2]), strict=True))
    assert ours["eer_percent"] < limit
    for name in ("eer", "min_dcf", "cllr", "min_cllr"):
        assert ours[name.replace("eer", "eer_percent")] == pytest.approx(theirs[name], abs=6e-4)


@pytest.mark.parametrize(("embeddings", "cosine"), [("ge2e.npz", (5.14, 22.29)), ("ivector.npz", (14.90, 24.52))])
def test_the_default_beats_centred_cosine_and_is_calibrated(bench, embeddings, cosine):
    base = voxshift.train(bench / "train/clean.tsv", embeddings=bench / embeddings)
    for task, limit in zip(("matched", "phone"), cosine, strict=True):
        model = voxshift.adapt(base, bench / task / "adapt.tsv", embeddings=bench / embeddings)
        scores = voxshift.score(
            model, bench / task / "eval.tsv", bench / task / "trials", embeddings=bench / embeddings
        )
        metrics = voxshift.evaluate(scores)
        assert metrics.eer_percent < limit
        assert metrics.cllr - metrics.min_cllr < 0.15
