"""Speaker verification that survives a change of domain.

model = voxshift.train("train.tsv", adapt="calls.tsv")
scores = voxshift.score(model, "eval.tsv", "trials")
print(voxshift.evaluate(scores).eer_percent)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from voxshift.api.calibrating import calibrate as calibrate
    from voxshift.api.calibrating import threshold as threshold
    from voxshift.api.comparing import compare as compare
    from voxshift.api.diagnosing import diagnose as diagnose
    from voxshift.api.evaluation import evaluate as evaluate
    from voxshift.api.evaluation import evaluate_by as evaluate_by
    from voxshift.api.fusing import fuse as fuse
    from voxshift.api.inspection import channel_subspaces as channel_subspaces
    from voxshift.api.inspection import inspect as inspect
    from voxshift.api.kaldi import export_kaldi as export_kaldi
    from voxshift.api.kaldi import import_kaldi as import_kaldi
    from voxshift.api.reporting import assess as assess
    from voxshift.api.scoring import embed as embed
    from voxshift.api.scoring import score as score
    from voxshift.api.simulating import simulate as simulate
    from voxshift.api.splitting import make_trials as make_trials
    from voxshift.api.training import adapt as adapt
    from voxshift.api.training import train as train
    from voxshift.api.verification import Decision as Decision
    from voxshift.api.verification import enrol as enrol
    from voxshift.api.verification import forget as forget
    from voxshift.api.verification import identify as identify
    from voxshift.api.verification import people as people
    from voxshift.api.verification import verify as verify
    from voxshift.data import Embeddings as Embeddings
    from voxshift.data import Scores as Scores
    from voxshift.data import Segments as Segments
    from voxshift.data import Trials as Trials
    from voxshift.demonstration import demo as demo
    from voxshift.errors import VoxshiftError as VoxshiftError
    from voxshift.experiments.reproduction import reproduce as reproduce
    from voxshift.metrics import Cost as Cost
    from voxshift.metrics import Metrics as Metrics
    from voxshift.metrics.study import Study as Study
    from voxshift.system.system import System as System

# Each name loads its module on first use, so that `--help` and short commands start fast.
_MODULES = {
    "api.calibrating": ("calibrate", "threshold"),
    "api.comparing": ("compare",),
    "api.diagnosing": ("diagnose",),
    "api.evaluation": ("evaluate", "evaluate_by"),
    "api.fusing": ("fuse",),
    "api.inspection": ("channel_subspaces", "inspect"),
    "api.kaldi": ("export_kaldi", "import_kaldi"),
    "api.simulating": ("simulate",),
    "api.splitting": ("make_trials",),
    "api.reporting": ("assess",),
    "api.scoring": ("embed", "score"),
    "api.training": ("adapt", "train"),
    "api.verification": ("Decision", "enrol", "forget", "identify", "people", "verify"),
    "data": ("Embeddings", "Scores", "Segments", "Trials"),
    "demonstration": ("demo",),
    "errors": ("VoxshiftError",),
    "experiments.reproduction": ("reproduce",),
    "metrics": ("Cost", "Metrics"),
    "metrics.study": ("Study",),
    "system.system": ("System",),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'voxshift' has no attribute '{name}'")
        return getattr(import_module(f"voxshift.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
