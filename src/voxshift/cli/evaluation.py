"""Commands that work on scores."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import voxshift
from voxshift.cli import app as options
from voxshift.cli.app import app
from voxshift.cli.terminal import print_json, print_table
from voxshift.errors import VoxshiftError

if TYPE_CHECKING:
    from voxshift.metrics import Cost

Prior = Annotated[float | None, Parameter(help="The prior probability of a target trial. Default: 0.01.")]
MissCost = Annotated[float | None, Parameter(help="The cost of a miss. Default: 1.")]
FalseAcceptCost = Annotated[float | None, Parameter(help="The cost of a false accept. Default: 1.")]


def cost_of(prior: float | None, miss: float | None, false_accept: float | None) -> "Cost":
    given = {"prior": prior, "miss": miss, "false_accept": false_accept}
    return voxshift.Cost(**{name: value for name, value in given.items() if value is not None})


@app.command(name="eval", sort_key=5)
def evaluate(
    scores: Annotated[Path, Parameter(help="Lines of `enrol test score`.")],
    /,
    *,
    trials: Annotated[Path | None, Parameter(help="The key: lines of `enrol test target|nontarget`.")] = None,
    preset: Annotated[str | None, Parameter(help="NIST's prior and costs: sre08, sre10, sre16 or sre21.")] = None,
    prior: Prior = None,
    miss_cost: MissCost = None,
    false_accept_cost: FalseAcceptCost = None,
    as_json: options.Json = False,
) -> None:
    """Measure error rates, detection costs and calibration."""
    if preset and (prior, miss_cost, false_accept_cost) != (None, None, None):
        raise VoxshiftError("give either --preset, or a prior and costs")
    metrics = voxshift.evaluate(scores, trials, cost=preset or cost_of(prior, miss_cost, false_accept_cost))
    if as_json:
        print_json(asdict(metrics))
        return
    print_table(
        [
            ["targets / non-targets", f"{metrics.targets:,}", f"{metrics.nontargets:,}"],
            ["EER % / on the convex hull", f"{metrics.eer_percent:.2f}", f"{metrics.rocch_eer_percent:.2f}"],
            ["DCF, minimum / actual", f"{metrics.min_dcf:.4f}", f"{metrics.act_dcf:.4f}"],
            ["  not normalised", f"{metrics.min_dcf_unnormalised:.5f}", f"{metrics.act_dcf_unnormalised:.5f}"],
            ["Cllr, minimum / actual", f"{metrics.min_cllr:.3f}", f"{metrics.cllr:.3f}"],
        ]
    )
