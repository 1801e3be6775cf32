"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

SHARED = Path(os.environ.get("VOXSHIFT_SHARED", Path(__file__).resolve().parents[2] / "shared"))
TASKS = ("matched", "phone", "room", "room-phone", "language", "passphrase", "keyword")

# Set on some machines for old libraries, these slow a current BLAS. It reads them as it loads, so start again without.
if [os.environ.pop(name) for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE") if name in os.environ]:
    os.execv(sys.executable, sys.orig_argv)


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


def seconds(work, repeats=3, before=lambda: None):
    """The shortest of a few runs. `before` prepares each, and is not timed."""
    times = []
    for _ in range(repeats):
        before()
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def product_rate():
    """Floating-point operations a second, of a large float32 matrix product on all cores."""
    import numpy as np

    matrix = np.ones((3000, 3000), np.float32)
    other = matrix.copy()
    return 2 * 3000**3 / seconds(lambda: matrix @ other)


@dataclass(frozen=True)
class Row:
    work: str
    ours: float  # seconds
    peer: str
    theirs: float
    target: float
    operations: float = 0

    def line(self, rate):
        share = f"{self.operations / self.ours / rate:.0%}" if self.operations else ""
        cells = [self.work, _time(self.ours), f"{self.peer} {_time(self.theirs)}", f"{self.theirs / self.ours:.1f}x"]
        return "| " + " | ".join([*cells, f"{self.target:g}x", share]) + " |"


def _time(value):
    unit, scale = ("s", 1) if value >= 0.1 else ("ms", 1e3) if value >= 1e-4 else ("µs", 1e6)
    return f"{value * scale:.3g} {unit}"


@dataclass(frozen=True)
class Bench:
    data: Path
    peers: Path
    folder: Path

    def kaldi(self, *commands):
        """The seconds of shell commands that run side by side, and the peak memory of the largest, in GB."""
        script = (
            "".join(f"({command}) & jobs+=($!)\n" for command in commands)
            + 'for job in "${jobs[@]}"; do wait $job; done'
        )
        path = f"{self.peers}/kaldi/bin:{os.environ['PATH']}"
        environment = os.environ | {"PATH": path, "OPENBLAS_NUM_THREADS": "1", "LC_ALL": "C"}
        return timed("bash", "-e", "-o", "pipefail", "-c", script, cwd=self.folder, env=environment)[:2]

    def python(self, peer, *arguments, processes=1):
        """The seconds that a Python peer reports; with several processes, those of the slowest."""
        environment = os.environ | {"OPENBLAS_NUM_THREADS": str(2 // processes)}
        if "avx512f" in Path("/proc/cpuinfo").read_text():
            environment["OPENBLAS_CORETYPE"] = "SkylakeX"  # their old OpenBLAS does not know newer processors
        command = [self.peers / peer / "bin/python", Path(__file__).with_name("python_peers.py"), *arguments]
        with ThreadPoolExecutor(processes) as pool:
            outputs = pool.map(lambda _: timed(*command, cwd=self.folder, env=environment)[2], range(processes))
            return max(float(output.split()[-1]) for output in outputs)


def sampled(count, size, prefix="u", shift=0.0):
    """Embeddings of speakers with ten recordings each. `shift` moves them and adds noise in five directions."""
    import numpy as np

    from voxshift import Embeddings

    rng, speakers = np.random.default_rng([count, *prefix.encode()]), np.arange(count) // 10
    voices = rng.standard_normal((speakers[-1] + 1, size), np.float32) * np.geomspace(1.2, 0.2, size, dtype=np.float32)
    vectors = rng.standard_normal((count, size), np.float32)
    vectors += voices[speakers] + np.float32(shift)
    vectors[:, -5:] *= 1 + 6 * shift
    labels = {"speaker": [f"{prefix}s{own}" for own in speakers], "gender": ["mf"[own % 2] for own in speakers]}
    return Embeddings.of(vectors, [f"{prefix}{row:07}" for row in range(count)], labels)


def write_trials(path, data, models, tests):
    """Each of the first `models` recordings against each of the first `tests`."""
    import polars as pl

    table = pl.DataFrame({"id": data.ids.tolist(), "speaker": data.label("speaker").tolist()})
    label = pl.when(pl.col("speaker") == pl.col("speaker_right")).then(pl.lit("target")).otherwise(pl.lit("nontarget"))
    with Path(path).open("wb") as file:
        for start in range(0, models, 100):
            pairs = (
                table.head(models).slice(start, 100).join(table.head(tests), how="cross", maintain_order="left_right")
            )
            pairs.select("id", "id_right", label).write_csv(file, include_header=False, separator=" ")
