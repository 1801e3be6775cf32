"""Trains `ivector-small` for `phone` unbroken, killed at ten random moments, and on a cluster that loses a worker.

usage: resilience.py DATA     DATA from `prepare.py DATA --audio`
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np
from common import voxshift

import voxshift as api


def main(data, folder):
    import distributed

    task, rng = data / "phone", np.random.default_rng(0)
    train = ["train", data / "train/clean.tsv", "--adapt", task / "adapt.tsv", "--recipe", "ivector-small", "-o"]

    def scores(name):
        return api.score(folder / name, task / "eval.tsv", task / "trials")

    def report(name, remark):
        found = scores(name)
        gap = np.abs(found.values - expected).max()
        print(f"| {remark} | {api.evaluate(found).eer_percent:.2f} | {gap:.1g} |", flush=True)

    print("| run | EER % | largest change of a score |\n|---|---|---|")
    whole = voxshift(*train, folder / "whole")[0]
    expected = scores("whole").values
    report("whole", f"Unbroken, {whole:.0f} s")

    kills = 0
    while kills < 10:  # a run that finishes before its moment does not count
        command = [sys.executable, "-m", "voxshift", *train, folder / "killed"]
        try:
            subprocess.run(command, timeout=rng.uniform(0.05, 0.2) * whole, stderr=subprocess.DEVNULL, check=True)
        except subprocess.TimeoutExpired:
            kills += 1
    report("killed", f"Killed ten times, then finished in {voxshift(*train, folder / 'killed')[0]:.0f} s")

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        address = "--scheduler", cluster.scheduler_address
        report("cluster", f"Two Dask workers, {voxshift(*train, folder / 'cluster', *address)[0]:.0f} s")
        victim = min(client.run(os.getpid).values())
        threading.Timer(0.7 * whole, os.kill, (victim, signal.SIGKILL)).start()
        run = voxshift(*train, folder / "lost", *address)[0]
        assert victim not in client.run(os.getpid).values()
        report("lost", f"The same with one killed after {0.7 * whole:.0f} s, {run:.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().data.resolve(), Path(scratch))
