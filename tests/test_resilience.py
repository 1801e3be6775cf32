"""Killed runs, and clusters."""

import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from helpers import TINY

import voxshift
from voxshift import VoxshiftError
from voxshift.system.work import Work


def scores_of(model, voices):
    return voxshift.score(model, voices / "eval.tsv", voices / "trials").values


def test_a_run_that_is_killed_again_and_again_ends_with_the_same_model(voices, model, tmp_path, rng):
    command = [sys.executable, "-m", "voxshift", "train", voices / "train.tsv", "--adapt", voices / "adapt.tsv"]
    command += [
        "--recipe",
        "ivector-small",
        *(f"--set={key}={value}" for key, value in TINY.items()),
        "-o",
        tmp_path / "m",
    ]
    work, kills = tmp_path / "m.work", 0
    while not (tmp_path / "m").exists():
        goal = len(list(work.glob("*.voxwork"))) + rng.integers(1, 4)
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and len(list(work.glob("*.voxwork"))) < goal:
                time.sleep(0.001)
            kills += process.poll() is None
            process.kill()
        assert process.returncode in (0, -9)
    assert kills >= 3
    np.testing.assert_array_equal(scores_of(tmp_path / "m", voices), scores_of(model, voices))


def test_a_stored_result_is_reused_unless_it_was_cut_short(tmp_path):
    work, value = Work.at(tmp_path), (np.arange(12.0).reshape(3, 4).T, np.empty((0, 5), "f4"), np.array([True, False]))
    work.cached("key", lambda: value)
    for found, expected in zip(work.cached("key", pytest.fail), value, strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    assert work.cached("key", lambda: "made again") == "made again"


def test_a_cluster_gives_the_local_scores_and_survives_a_lost_worker(voices, model, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        victim, lost = next(iter(client.run(lambda: __import__("os").getpid()).values())), threading.Event()

        def kill_once_busy():
            while not list((tmp_path / "work").glob("*.voxwork")):
                time.sleep(0.005)
            subprocess.run(["kill", "-9", str(victim)], check=True)
            lost.set()

        threading.Thread(target=kill_once_busy, daemon=True).start()
        with distributed.get_task_stream(client) as stream:
            system = voxshift.train(
                voices / "train.tsv",
                adapt=voices / "adapt.tsv",
                recipe="ivector-small",
                settings=TINY,
                work=tmp_path / "work",
                scheduler=cluster.scheduler_address,
            )
    assert lost.is_set() and len(stream.data) > 20
    np.testing.assert_allclose(scores_of(system, voices), scores_of(model, voices), atol=0.02)


def test_an_absent_gpu_is_a_clear_error(model, voices):
    with pytest.raises(VoxshiftError, match=r"there is no GPU cuda:99|needs torch"):
        voxshift.embed(model, voices / "eval.tsv", device="cuda:99")
