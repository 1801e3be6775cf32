"""Commands that measure scores."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import voxshift
from voxshift.cli import app as options
from voxshift.cli.app import app, cost_of, words
from voxshift.cli.terminal import print_json, print_table

_COLUMNS = {
    "targets": ("targets", ",d"),
    "non-targets": ("nontargets", ",d"),
    "EER %": ("eer_percent", ".2f"),
    "ROCCH EER %": ("rocch_eer_percent", ".2f"),
    "minDCF": ("min_dcf", ".4f"),
    "actDCF": ("act_dcf", ".4f"),
    "minCllr": ("min_cllr", ".3f"),
    "Cllr": ("cllr", ".3f"),
}


@app.command(name="eval", sort_key=5)
def evaluate(
    scores: Annotated[Path, Parameter(help="Lines of `enrol test score`.")],
    /,
    *,
    trials: Annotated[Path | None, Parameter(help="The key: lines of `enrol test target|nontarget`.")] = None,
    data: options.Labels = None,
    enrol: options.Enrol = None,
    by: Annotated[list[str] | None, Parameter(help="Also give results for each value of this condition.")] = None,
    equalise: Annotated[list[str] | None, Parameter(help="Weigh these conditions' combinations equally.")] = None,
    preset: Annotated[str | None, Parameter(help="NIST's prior and costs: sre08, sre10, sre16 or sre21.")] = None,
    prior: options.Prior = None,
    miss_cost: options.MissCost = None,
    false_accept_cost: options.FalseAcceptCost = None,
    unnormalised: Annotated[bool, Parameter(help="Show costs as they are, not relative to a blind guess.")] = False,
    as_json: options.Json = False,
) -> None:
    """Measure error rates, detection costs and calibration."""
    from voxshift.api.evaluation import with_key

    given = cost_of(prior, miss_cost, false_accept_cost, instead_of=preset)
    keyed, cost = with_key(scores, trials), preset or given
    whole = voxshift.evaluate(keyed, cost=cost, equalise=words(equalise), data=data, enrol=enrol)
    parts = {name: voxshift.evaluate_by(keyed, by=name, cost=cost, data=data, enrol=enrol) for name in words(by)}
    if as_json:
        broken_down = {name: {value: asdict(own) for value, own in part.items()} for name, part in parts.items()}
        print_json({**asdict(whole), **({"by": broken_down} if parts else {})})
    else:
        rows = {f"{name} {value}": own for name, part in parts.items() for value, own in part.items()}
        print_metrics({"all": whole, **rows}, unnormalised=unnormalised)


def print_metrics(rows: "dict[str, voxshift.Metrics]", *, unnormalised: bool = False) -> None:
    fields = [(name + "_unnormalised" * (unnormalised and "dcf" in name), form) for name, form in _COLUMNS.values()]
    body = [[name, *(format(getattr(own, field), form) for field, form in fields)] for name, own in rows.items()]
    print_table([["", *_COLUMNS], *body])
