"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from pathlib import Path

SHARED = Path(os.environ.get("VOXSHIFT_SHARED", Path(__file__).resolve().parents[2] / "shared"))
TASKS = ("matched", "phone", "room", "room-phone", "language", "passphrase", "keyword")

for slowing in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(slowing, None)


def timed(*command, **options):
    """Run a command. Returns its seconds, the peak memory of its largest process in GB, and its output."""
    start = time.perf_counter()
    with subprocess.Popen(
        [str(word) for word in command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{output[-3000:]}")
    return time.perf_counter() - start, usage.ru_maxrss / 1e6, output


def voxshift(*arguments):
    return timed(sys.executable, "-m", "voxshift", *arguments)
