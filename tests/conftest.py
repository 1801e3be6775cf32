import os
import subprocess
import sys
from pathlib import Path

import hypothesis
import numpy as np
import pytest
import soundfile
from helpers import TINY

import voxshift
from voxshift.channels.presets import random_channel
from voxshift.channels.voices import RATE, Voice
from voxshift.cli import main

hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis.settings.load_profile("quick")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("VOXSHIFT_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "bench").is_dir():
        pytest.skip("the benchmark is absent: set VOXSHIFT_SHARED")
    return folder


@pytest.fixture(scope="session")
def bench(shared, tmp_path_factory):
    """The benchmark's lists and embeddings."""
    folder = tmp_path_factory.mktemp("bench")
    subprocess.run([sys.executable, shared / "bench/prepare.py", folder], check=True, capture_output=True)
    return folder


@pytest.fixture(scope="session")
def voices(tmp_path_factory):
    """Synthetic audio: train.tsv is clean; adapt.tsv and eval.tsv are by telephone; `trials` pairs all of eval.tsv."""
    folder, rng = tmp_path_factory.mktemp("voices"), np.random.default_rng(0)
    (folder / "wav").mkdir()
    for part, count in (("train", 40), ("adapt", 40), ("eval", 10)):
        rows = []
        for speaker in range(count):
            voice = Voice.random(rng, high=bool(speaker % 2))
            for take in range(6):
                name, wave = f"{part}{speaker}_{take}", voice.speak(2.5, rng)
                soundfile.write(
                    folder / f"wav/{name}.wav",
                    wave
                    if part == "train"
                    else random_channel(["telephone", "noise", "mu-law"], rng, (15, 30))(wave, RATE),
                    RATE,
                )
                rows.append([name, f"wav/{name}.wav", f"{part}{speaker}", "mf"[speaker % 2]])
        header = ["id", "path", "speaker", "gender"]
        for suffix, width in (("", 4 if part == "train" else 2), ("-labelled", 4)):
            (folder / f"{part}{suffix}.tsv").write_text("".join("\t".join(r[:width]) + "\n" for r in [header, *rows]))
    pairs = [(a, b) for index, a in enumerate(rows) for b in rows[:index]]
    (folder / "trials").write_text("".join(f"{a[0]} {b[0]} {'non' * (a[2] != b[2])}target\n" for a, b in pairs))
    return folder


@pytest.fixture(scope="session")
def model(voices):
    """The path of a small adapted model of the synthetic voices."""
    path = voices / "model.vox"
    voxshift.train(voices / "train.tsv", adapt=voices / "adapt.tsv", recipe="ivector-small", settings=TINY, output=path)
    return path


@pytest.fixture
def cli(capsys):
    """Runs the command line, checks its exit status, and returns what it printed."""

    def run(*arguments, status=0):
        try:
            main([str(argument) for argument in arguments])
            code = 0
        except SystemExit as stop:
            code = stop.code
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed

    return run
