"""Running several recipes on one task."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from voxshift.api.evaluation import as_costs, conditions_of
from voxshift.api.inputs import Data, Vectors, as_embeddings, as_list, as_trials, looked_up, needed_for
from voxshift.api.reporting import by_name, studied
from voxshift.api.scoring import score
from voxshift.api.training import train
from voxshift.data import Enrolment, Scores, Trials
from voxshift.errors import VoxshiftError, listing, refuse
from voxshift.io.enrolment import as_enrolment
from voxshift.io.files import PathLike, check_output
from voxshift.metrics import Cost, measure
from voxshift.metrics.study import Study
from voxshift.recipes.text import builtin_recipes

_log = logging.getLogger(__name__)


def compare(
    *data: Data,
    test: Data,
    trials: PathLike | Trials,
    recipes: Sequence[PathLike] | Mapping[str, PathLike | Mapping[str, Any]] = (),
    adapt: Data | None = None,
    settings: Mapping[str, Any] | None = None,
    pools: Mapping[str, Data] | None = None,
    enrol: PathLike | Enrolment | None = None,
    embeddings: Vectors | None = None,
    speaker_folders: bool = False,
    labels: Data | None = None,
    cost: Cost | str = Cost(),
    by: Sequence[str] = (),
    equalise: Sequence[str] = (),
    report: PathLike | None = None,
    work: PathLike | None = None,
    jobs: int | None = None,
) -> Study:
    """Train each recipe as `train` would, score the `trials` of `test`, and rank the results by EER, best first.

    `recipes` are by default all that are built in, and `settings` changes each. Stages that recipes have in common run
    once. One that cannot run is in the result's `failures`. `labels`, or else `test`, gives speakers and conditions.
    """
    named = by_name(recipes or list(builtin_recipes()))
    if report:
        inputs = [data, test, trials, adapt, enrol, embeddings, labels, [*named.values(), *(pools or {}).values()]]
        check_output(report, inputs)
    key, models, table, listed = as_trials(trials), as_enrolment(enrol), as_embeddings(embeddings), as_list(test)
    if (target := key.target) is None or target.all() or not target.any():
        raise VoxshiftError(f"{key.source} must label both target and non-target trials to rank recipes on")
    needed, costs = looked_up(needed_for(key, models, listed), table), as_costs(cost)
    known = conditions_of(key, listed if labels is None else labels, models)
    known.cells([*by, *equalise])  # these two refuse unknown conditions and ids before the long work
    known.speakers()
    heard = {
        name
        for own in (*data, *filter(None, [adapt]))
        for name in as_list(own, speaker_folders=own is not adapt).label("speaker")
    }
    if known.data and (both := sorted(heard & set(known.data.label("speaker")) - {""})):
        raise VoxshiftError(
            f"these test speakers are also in the training or adaptation data, which hides errors: {listing(both)}"
        )
    scored: dict[str, Scores] = {}
    failures: dict[str, str] = {}
    with nullcontext(work) if work else TemporaryDirectory(prefix="voxshift-") as folder:
        for name, recipe in named.items():
            _log.info("recipe %s", name)
            try:
                system = train(
                    *data,
                    adapt=adapt,
                    recipe=recipe,
                    settings=settings,
                    pools=pools,
                    embeddings=table,
                    speaker_folders=speaker_folders,
                    work=folder,
                    jobs=jobs,
                )
                scored[name] = score(system, needed, key, enrol=models, work=folder, jobs=jobs)
            except (VoxshiftError, np.linalg.LinAlgError) as error:
                failures[name] = str(error)
    if not scored:
        reasons = set(failures.values())
        refuse(reasons if len(reasons) == 1 else (f"{name}: {reason}" for name, reason in failures.items()))
    cells = known.cells(equalise) if equalise else None
    ranked = sorted(scored.items(), key=lambda item: measure(item[1].values, target, costs, cells).eer_percent)
    return studied(dict(ranked), known, cost, by=by, equalise=equalise, report=report, failures=failures)
