"""Commands for trustworthy scores: calibration, thresholds, fusion and diagnosis."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import voxshift
from voxshift.cli import app as options
from voxshift.cli.app import app, words
from voxshift.cli.terminal import print_json, printable

if TYPE_CHECKING:
    from voxshift.calibration.thresholds import Threshold

Quality = Annotated[list[str] | None, Parameter(help="Quality terms: count, duration, cohort, conditions; or none.")]
FitPrior = Annotated[float, Parameter(help="The target prior around which the fit is best. Default: 0.5.")]


@app.command(sort_key=6)
def calibrate(
    model: options.Model,
    data: options.Data,
    /,
    *,
    output: options.Output,
    trials: Annotated[
        Path | None, Parameter(help="A key. Without it, trials are made from labels or clusters.")
    ] = None,
    enrol: options.Enrol = None,
    quality: Quality = None,
    prior: FitPrior = 0.5,
    vectors: options.Vectors = options.Vectors(),
    speaker_folders: options.SpeakerFolders = False,
    work: options.Work = None,
    jobs: options.Jobs = None,
) -> None:
    """Make a model's scores log-likelihood ratios, using speakers that it has not heard."""
    system = voxshift.calibrate(
        model,
        data,
        trials=trials,
        enrol=enrol,
        quality=words(quality or ["count"]),
        prior=prior,
        speaker_folders=speaker_folders,
        output=output,
        work=work,
        jobs=jobs,
        **vars(vectors),
    )
    _print_threshold(voxshift.threshold(system))


@app.command(sort_key=7)
def threshold(
    model: options.Model,
    /,
    *,
    point: options.OperatingPoint = options.OperatingPoint(),
    as_json: options.Json = False,
) -> None:
    """Print the score from which to accept, with its uncertainty."""
    found = voxshift.threshold(model, **point.arguments())
    print_json(asdict(found)) if as_json else _print_threshold(found)


def _print_threshold(found: "Threshold") -> None:
    print(
        f"Accept from {found.llr.value:.2f} (95% interval {found.llr.low:.2f} to {found.llr.high:.2f}): {found.basis}."
    )
    for name, rate in (("Misses", found.miss_rate), ("False accepts", found.false_accept_rate)):
        print(f"{name} on the calibration trials: {rate.value:.2%} ({rate.low:.2%} to {rate.high:.2%}).")


@app.command(sort_key=8)
def fuse(
    *scores: Annotated[Path, Parameter(name="SCORES", help="A score file for each system.")],
    output: options.Output,
    trials: Annotated[Path | None, Parameter(help="The key to fit on. Without it, the scores are averaged.")] = None,
    apply: Annotated[
        list[Path] | None,
        Parameter(consume_multiple=True, help="The same systems' scores of other trials, to be fused."),
    ] = None,
    quality: Quality = None,
    prior: FitPrior = 0.5,
    data: options.Labels = None,
    enrol: options.Enrol = None,
) -> None:
    """Combine several systems' scores into one log-likelihood ratio, or calibrate one score file."""
    voxshift.fuse(
        *scores,
        trials=trials,
        apply=apply or (),
        quality=words(quality),
        prior=prior,
        data=data,
        enrol=enrol,
        output=output,
    )


@app.command(sort_key=9)
def diagnose(
    model: options.Model,
    data: options.Data,
    /,
    *,
    as_json: options.Json = False,
    report: options.Report = None,
    vectors: options.Vectors = options.Vectors(),
    speaker_folders: options.SpeakerFolders = False,
    work: options.Work = None,
    jobs: options.Jobs = None,
) -> None:
    """Say how your data differs from the model's training domain, and how much more would help."""
    found = voxshift.diagnose(
        model, data, speaker_folders=speaker_folders, report=report, work=work, jobs=jobs, **vars(vectors)
    )
    if as_json:
        print_json({name: value for name, value in vars(found).items() if not hasattr(value, "shape")})
    else:
        print(printable(str(found)))
