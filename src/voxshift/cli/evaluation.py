"""Commands that measure scores."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from voxshift.cli import app as options
from voxshift.cli.app import app
from voxshift.cli.terminal import print_json, print_table, printable

if TYPE_CHECKING:
    from voxshift.metrics.study import Result, Study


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
    *scores: Annotated[Path, Parameter(name="SCORES", help="Lines of `enrol test score`: a file for each system.")],
    trials: Annotated[Path | None, Parameter(help="The key: lines of `enrol test target|nontarget`.")] = None,
    data: options.Labels = None,
    enrol: options.Enrol = None,
    measures: options.Measures = options.Measures(),
    unnormalised: Annotated[bool, Parameter(help="Show costs as they are, not relative to a blind guess.")] = False,
    intervals: Annotated[bool, Parameter(help="Give 95% intervals, as several files and a report always do.")] = False,
    as_json: options.Json = False,
) -> None:
    """Measure error rates, detection costs and calibration, and compare further files with the first."""
    from voxshift.api.reporting import assess

    found = assess(scores, trials, data=data, enrol=enrol, intervals=intervals, **measures.arguments())
    first, *others = found.systems.values()
    if as_json:
        print_json(found.table() if others else first.table())
    else:
        print_study(found, named=bool(others), unnormalised=unnormalised)


def print_study(found: "Study", *, named: bool = True, unnormalised: bool = False) -> None:
    fields = [(name + "_unnormalised" * (unnormalised and "dcf" in name), form) for name, form in _COLUMNS.values()]

    def row(name: str, own: "Result") -> list[str]:
        return [name, *(format(getattr(own.metrics, field), form) for field, form in fields)]

    rows = [["", *_COLUMNS]]
    for name, own in found.systems.items():
        rows.append(row(name if named else "all", own))
        if own.intervals:
            bounds = [(own.intervals.get(field), form) for field, form in fields]
            rows.append(["  95% interval", *(f"{at.low:{form}}-{at.high:{form}}" if at else "" for at, form in bounds)])
        for label, parts in own.by.items():
            rows += [row(f"{'  ' * named}{label} {value}", part) for value, part in parts.items()]
    print_table(rows)
    if found.differences:
        print()
        _print_differences(found)
    for name, reason in found.failures.items():
        print(printable(f"\n{name} did not run: {reason}"))


def _print_differences(found: "Study") -> None:
    rows = [
        [f"minus {found.differences[0].baseline}", "EER %", "p", "minDCF", "p", "Cllr", "p", "own errors", "sign p"]
    ]
    for own in found.differences:
        cells, signs = [own.system], own.sign_test
        for field, form in (("eer_percent", "+.2f"), ("min_dcf", "+.4f"), ("cllr", "+.3f")):
            cells += [format(own.changes[field].value, form), f"{own.changes[field].p:.3f}"]
        chance = "<0.0001" if signs.p < 1e-4 else f"{signs.p:.4f}"
        rows.append([*cells, f"{signs.only_system:,} : {signs.only_baseline:,}", chance])
    print_table(rows)
    print(f"p is from a paired bootstrap over {found.speakers:,} speakers.")
    print("The sign test overstates significance, since trials share speakers.")
