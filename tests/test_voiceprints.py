import json
import math
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from helpers import recipe, two_domains

import voxshift
from voxshift import Cost, Embeddings, System, Trials, VoxshiftError
from voxshift.api.verification import enrol, forget, identify, people, verify
from voxshift.channels.voices import RATE
from voxshift.system.voiceprints import Voiceprints

TIME = np.arange(3 * RATE) / RATE
NOISE = np.random.default_rng(0).normal(0, 0.1, len(TIME))
NOT_SPEECH = {
    "silence": 0 * TIME,
    "tone": 0.3 * np.sin(2 * np.pi * 440 * TIME),
    "high tone": 0.3 * np.sin(2 * np.pi * 3610 * TIME),
    "hum": 0.3 * (TIME * 50 % 1),
    "beeps": 0.3 * np.sin(2 * np.pi * 425 * TIME) * (TIME % 1 < 0.5),
    "noise": NOISE,
    "bursts": NOISE * (TIME % 1 < 0.5),
    "rumble": np.cumsum(NOISE) / 100,
}
WRITER = """
import sys, numpy as np
from voxshift import Embeddings
from voxshift.system.voiceprints import Voiceprints
def add(name, count):
    vectors = np.random.default_rng().normal(size=(count, 256))
    Voiceprints(sys.argv[1]).add(Embeddings.of(vectors, labels={"speaker": [name] * count}))
"""


@pytest.fixture(scope="module")
def calibrated(model, voices, tmp_path_factory):
    path = tmp_path_factory.mktemp("calibrated") / "model.vox"
    voxshift.calibrate(model, voices / "adapt-labelled.tsv", quality=("count", "duration"), output=path)
    return path


@pytest.fixture
def store(calibrated, voices, tmp_path):
    for speaker in range(3):
        takes = [voices / f"wav/eval{speaker}_{take}.wav" for take in range(4)]
        enrol(calibrated, tmp_path / "people.db", *takes, person=f"eval{speaker}")
    return tmp_path / "people.db"


@pytest.fixture(scope="module")
def domains():
    train, adapt, test = two_domains(np.random.default_rng(0))
    return voxshift.calibrate(voxshift.train(train, recipe=recipe("centre", "plda")), adapt), train, test


def test_verify_gives_the_score_of_the_same_trial_even_after_adaptation(calibrated, store, voices):
    adapted = voxshift.calibrate(voxshift.adapt(calibrated, voices / "eval.tsv"), voices / "adapt-labelled.tsv")
    members, found = {"eval0": [f"eval0_{take}" for take in range(4)]}, []
    wave, rate = soundfile.read(voices / "wav/eval0_5.wav", dtype="int16")
    for system in (calibrated, adapted):
        [score] = voxshift.score(system, voices / "eval.tsv", Trials.of(["eval0"], ["eval0_5"]), enrol=members).values
        assert verify(system, store, "eval0", voices / "wav/eval0_5.wav").llr == pytest.approx(score, abs=1e-3)
        assert verify(system, store, "eval0", wave, rate=rate).llr == pytest.approx(score, abs=1e-3)
        found.append(score)
    assert found[0] != pytest.approx(found[1], abs=1e-2)


def test_commands_and_exit_statuses(cli, calibrated, store, voices):
    own = voices / "wav/eval0_0.wav"
    printed = json.loads(cli("verify", calibrated, store, "eval0", own, "--prior", 0.5, "--json").out)
    assert printed["accepted"] and printed["llr"] > printed["threshold"] == 0
    assert cli("verify", calibrated, store, "eval1", own, status=1).out.startswith("reject eval1")
    assert "'ann' is not enrolled" in cli("verify", calibrated, store, "ann", own, status=2).err
    assert "cannot read" in cli("verify", calibrated, store, "eval0", "absent.wav", status=2).err
    assert "about one recording" in cli("verify", calibrated, store, "eval0", voices / "eval.tsv", status=2).err
    assert cli("identify", calibrated, store, own, "--prior", 0.5).out.startswith("eval0")
    cli("forget", store, "eval0")
    assert cli("identify", calibrated, store, own, status=1).out.startswith("nobody")
    assert json.loads(cli("people", store, "--json").out) == {"eval1": 4, "eval2": 4}


def test_enrolling_a_table_twice_counts_once_and_replace_starts_again(cli, calibrated, store, voices):
    for _ in range(2):
        cli("enrol", calibrated, store.with_name("all.db"), voices / "eval-labelled.tsv")
    assert people(store.with_name("all.db")) == {f"eval{speaker}": 6 for speaker in range(10)}
    assert enrol(calibrated, store, voices / "wav/eval0_5.wav", person="eval0", replace=True) == {"eval0": 1}
    assert "no `speaker`" in cli("enrol", calibrated, store, voices / "eval.tsv", status=2).err
    with pytest.raises(VoxshiftError, match="several speakers"):
        enrol(calibrated, store, voices / "eval-labelled.tsv", person="ann")


@pytest.mark.parametrize("sound", NOT_SPEECH)
def test_steady_sound_is_never_accepted_or_enrolled(sound, calibrated, store, tmp_path):
    soundfile.write(tmp_path / "x.wav", NOT_SPEECH[sound], RATE)
    for given in (tmp_path / "x.wav", NOT_SPEECH[sound]):
        options = {"rate": RATE, "cost": Cost(1 - 1e-12)}
        for found in (
            verify(calibrated, store, "eval0", given, **options),
            identify(calibrated, store, given, **options),
        ):
            assert not found and found.llr is None and "no speech" in found.reason
        with pytest.raises(VoxshiftError, match="no speech"):
            enrol(calibrated, store, given, person="ann", rate=RATE)


def test_too_little_speech_and_uncalibrated_models(calibrated, store, voices):
    own, system = voices / "wav/eval0_0.wav", System.load(calibrated)
    assert "less than the minimum of 10 s" in verify(system, store, "eval0", own, min_speech=10).reason
    assert identify(system, store, own, min_speech=10).person is None
    with pytest.raises(VoxshiftError, match=r"eval0_0\.wav: .* less than the minimum"):
        enrol(system, store, own, person="ann", min_speech=10)
    assert "ann" not in people(store)
    branches = tuple(replace(own, backend=replace(own.backend, calibration=None)) for own in system.branches)
    with pytest.raises(VoxshiftError, match="not calibrated"):
        verify(replace(system, branches=branches), store, "eval0", own)
    with pytest.raises(VoxshiftError, match="not calibrated"):
        identify(replace(system, branches=branches), store, own)


def test_identify_allows_for_the_number_enrolled(domains, tmp_path):
    (system, _, test), store = domains, tmp_path / "people.db"
    enrol(system, store, test.take(slice(4)))
    alone = identify(system, store, "test-4", embeddings=test)
    assert alone.threshold == pytest.approx(verify(system, store, "test0", test.take([4])).threshold)
    enrol(system, store, test.take(slice(5, 25)))
    found = identify(system, store, test.take([4]), cost=Cost(0.5, miss=10))
    rivals = sum(math.exp(llr) for _, llr in found.candidates[1:])
    assert found.person == "test0" and found.threshold == pytest.approx(math.log((5 + rivals) / 10))
    by_rate = identify(system, store, test.take([4]), false_accept_rate=0.05)
    assert by_rate.threshold == pytest.approx(system.threshold(false_accept_rate=0.01).llr.value)
    strangers = [identify(system, store, test.take([row]), false_accept_rate=0.05) for row in range(25, 300)]
    assert np.mean([own.accepted for own in strangers]) < 0.12
    forget(store, *people(store))
    assert "nobody is enrolled" in identify(system, store, test.take([4])).reason


def test_a_forgotten_person_leaves_no_bytes(rng, tmp_path):
    store, names = tmp_path / "people.db", [f"person-{own:03}" for own in rng.integers(40, size=600)]
    data = Embeddings.of(rng.normal(size=(600, 40)).astype("<f4"), labels={"speaker": names})
    for start in range(0, 600, 60):
        Voiceprints(store).add(data.take(slice(start, start + 60)))
    with pytest.raises(VoxshiftError, match=r"ann\. Nobody was deleted"):
        forget(store, names[0], "ann")
    for name in sorted(set(names))[:10]:
        traces = [name.encode(), *(row[:4].tobytes() for row in data.vectors[data.label("speaker") == name])]
        assert all(trace in store.read_bytes() for trace in traces)
        forget(store, name)
        assert not any(trace in file.read_bytes() for file in tmp_path.iterdir() for trace in traces)
    assert len(people(store)) == 30


def test_concurrent_writers_lose_nothing(tmp_path):
    script = WRITER + "print(flush=True); input()\nfor n in range(10): add(sys.argv[2] + str(n), 3)"
    command, pipes = [sys.executable, "-c", script, tmp_path / "p.db"], dict.fromkeys(("stdin", "stdout"), -1)
    writers = [subprocess.Popen([*command, name], **pipes) for name in "abc"]
    assert all(own.stdout.readline() for own in writers)
    for own in writers:
        own.stdin.write(b"\n")
        own.stdin.flush()
    assert [(own.communicate(timeout=90), own.returncode)[1] for own in writers] == [0, 0, 0]
    assert people(tmp_path / "p.db") == {f"{name}{n}": 3 for name in "abc" for n in range(10)}


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX modes")
def test_a_crash_in_mid_write_is_rolled_back_and_files_are_private(tmp_path):
    script = WRITER + (
        "import itertools, json, os\n"
        "add('ann', 2)\n"
        "calls, dumps = itertools.count(), json.dumps\n"
        "json.dumps = lambda labels: os._exit(9) if next(calls) == 4000 else dumps(labels)\n"
        "for_many = {'speaker': range(5000)}\n"
        "Voiceprints(sys.argv[1]).add(Embeddings.of(np.ones((5000, 256)), labels=for_many))"
    )
    store = tmp_path / "p.db"
    assert subprocess.run([sys.executable, "-c", script, store], timeout=90, check=False).returncode == 9
    assert store.stat().st_size > 1e6  # half of the write has reached the file
    assert [file.stat().st_mode & 0o777 for file in tmp_path.iterdir()] == [0o600, 0o600]
    assert people(store) == {"ann": 2}
    assert list(tmp_path.iterdir()) == [store] and store.stat().st_size < 1e5


def test_wrong_stores_are_refused_and_left_alone(calibrated, store, domains, voices, tmp_path):
    system, _, test = domains
    with pytest.raises(VoxshiftError, match=r"another extractor .*30 dimensions, not 16"):
        enrol(system, store, test)
    with pytest.raises(VoxshiftError, match="another extractor"):
        identify(replace(System.load(calibrated), fingerprint="other"), store, voices / "wav/eval0_0.wav")
    (tmp_path / "text").write_text("not a database, " * 20)
    for path, statement in ((store, "PRAGMA user_version = 2"), (tmp_path / "other", "CREATE TABLE mine (x)")):
        with closing(sqlite3.connect(path)) as database:
            database.execute(statement)
    for path, message in (
        (store, "format 2"),
        (tmp_path / "other", "not a voiceprint"),
        (tmp_path / "text", "damaged"),
    ):
        before = path.read_bytes()
        with pytest.raises(VoxshiftError, match=message):
            enrol(system, path, test)
        assert path.read_bytes() == before
    with pytest.raises(VoxshiftError, match="there is no voiceprint store"):
        people(tmp_path / "absent")


def test_verify_imports_no_heavy_library(calibrated, store, voices):
    script = "import sys; from voxshift.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    arguments = ["verify", calibrated, store, "eval0", voices / "wav/eval0_0.wav", "--prior", "0.5"]
    printed = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    assert not {"polars", "pydantic", "matplotlib", "sklearn"} & set(printed.stdout.split())
