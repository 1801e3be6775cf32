"""What training from audio needs of memory. Features and statistics stream from disk, so it is mostly the model."""

import os
import re
from collections.abc import Mapping

from voxshift.compute.parallel import job_count
from voxshift.data import Segments
from voxshift.errors import VoxshiftError
from voxshift.recipes.recipe import Recipe, Subsystem
from voxshift.system.corpus import GROUP_RECORDINGS

_BASE = 350e6  # the interpreter, the libraries and a back end
_COPIES_AN_HOUR = 3600  # if each lasts only a second
_LIST_BYTES = 1500  # for each recording's id, path and labels


def jobs_within(memory: str | float | None, recipe: Recipe, pools: Mapping[str, Segments]) -> int:
    """The most threads that fit the budget: gigabytes, or text such as `2GB`. By default it is the machine's memory."""
    budget = _machine() if memory is None else _bytes(memory)
    copies = recipe.simulation.copies * len(pools.get("train", ()))
    count = sum(map(len, pools.values())) + min(copies, round(_COPIES_AN_HOUR * recipe.simulation.hours))
    kept = sum(12 * count * _dimension(plan) for plan in recipe.plans) + _LIST_BYTES * count
    model, job = (max(own) for own in zip(*map(_needs, recipe.plans), strict=True))
    if (least := _BASE + kept + model + job) > budget:
        raise VoxshiftError(
            f"this recipe needs about {least / 1e9:.1f} GB for {count:,} recordings, and has {budget / 1e9:.1f} GB: "
            "raise --memory, or lower ubm.gaussians or extractor.rank"
        )
    return int(min(job_count(), 1 + (budget - least) // job))


def _dimension(plan: Subsystem) -> int:
    statistics = plan.extractor.kind == "statistics"
    return plan.ubm.gaussians * (1 + plan.features.dimension) if statistics else plan.extractor.rank


def _needs(plan: Subsystem) -> tuple[float, float]:
    """Bytes for the model with its statistics, and for each thread's shard."""
    gaussians, rank = plan.ubm.gaussians, plan.extractor.rank * (plan.extractor.kind == "ivector")
    supervector, triangle = gaussians * plan.features.dimension, rank * (rank + 1) // 2
    model = max(4 * supervector * plan.ubm.frames_per_gaussian, 8 * gaussians * triangle + 8 * supervector * rank)
    return model, 100e6 + 4 * GROUP_RECORDINGS * (supervector + triangle)


def _bytes(memory: str | float) -> float:
    found = re.fullmatch(r"\s*(\d+\.?\d*)\s*(?:([MGT])(i?)B?)?\s*", str(memory), re.IGNORECASE)
    if not found:
        raise VoxshiftError(f"the memory budget is a size such as 2GB or 500MB, not '{memory}'")
    return float(float(found[1]) * (1024 if found[3] else 1000) ** (2 + "MGT".index((found[2] or "G").upper())))


def _machine() -> float:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else float("inf")
