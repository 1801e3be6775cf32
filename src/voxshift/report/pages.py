"""The pages of `eval`, `compare` and `diagnose`."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from voxshift.backend.auto.blend import NOVEL_RATIO
from voxshift.backend.diagnosis import Diagnosis
from voxshift.compute.arrays import Floats, Mask
from voxshift.metrics import Cost
from voxshift.metrics.study import Study
from voxshift.report import plots

_FIGURES = {
    "eer_percent": ("EER %", ".2f"),
    "min_dcf": ("minDCF", ".3f"),
    "act_dcf": ("actDCF", ".3f"),
    "min_cllr": ("minCllr", ".3f"),
    "cllr": ("Cllr", ".3f"),
}


def evaluation_page(
    found: Study,
    systems: Mapping[str, Floats],
    target: Mask,
    weights: Floats | None,
    *,
    costs: Sequence[Cost],
    key: str,
    equalised: Sequence[str],
) -> str:
    scored = {name: plots.Scored.of(scores, target, weights) for name, scores in systems.items()}
    colours, together = dict(zip(systems, cycle(plots.COLOURS))), list(scored.values())
    return _page(
        "evaluation.html",
        study=found,
        first=next(iter(found.systems.values())),
        figures=_FIGURES,
        colours=colours,
        costs=costs,
        key=key,
        equalised=equalised,
        det=plots.det(together),
        tippett=plots.tippett(together),
        bayes_error=plots.bayes_error(together),
        distributions={name: plots.distribution(own, colours[name], costs) for name, own in scored.items()},
    )


def diagnosis_page(found: Diagnosis, source: str) -> str:
    return _page(
        "diagnosis.html",
        found=found,
        source=source,
        novel=NOVEL_RATIO,
        shift=plots.shift(found.coordinates),
        ratios=plots.ratios(found.ratios, NOVEL_RATIO),
    )


def subspaces_page(
    singular: Mapping[str, Floats], cosines: Mapping[tuple[str, str], Floats], overlaps: Mapping[tuple[str, str], float]
) -> str:
    correlations = [(pair, overlaps[pair], plots.cosines(matrix, *pair)) for pair, matrix in cosines.items()]
    return _page("subspaces.html", singular=plots.singular_values(singular), correlations=correlations)


def _number(value: float, form: str) -> str:
    return "n/a" if math.isnan(value) else format(value, form).replace("inf", "∞").replace("-", "\N{MINUS SIGN}")


def _page(template: str, **values: Any) -> str:
    pages = Environment(
        loader=PackageLoader("voxshift.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    pages.filters["number"] = _number
    return pages.get_template(template).render(values)
