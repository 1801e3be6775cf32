"""The command that ranks recipes."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from voxshift.cli import app as options
from voxshift.cli.app import app, cost_of, named_pools, words
from voxshift.cli.evaluation import By, Equalise, Preset, Report, print_study
from voxshift.cli.terminal import print_json


@app.command(sort_key=15)
def compare(
    *data: Annotated[Path, Parameter(name="TRAIN", help="Data with speaker labels. Several lists make one pool.")],
    test: Annotated[Path, Parameter(help="The data that the trials refer to.")],
    trials: Annotated[Path, Parameter(help="The key: lines of `enrol test target|nontarget`.")],
    recipe: Annotated[
        list[str] | None, Parameter(help="A built-in recipe or a TOML file. Repeatable. Default: all built-in ones.")
    ] = None,
    adapt: Annotated[Path | None, Parameter(help="In-domain data, with or without speaker labels.")] = None,
    settings: options.Settings = None,
    pool: options.Pools = None,
    enrol: options.Enrol = None,
    embeddings: options.Embeddings = None,
    speaker_folders: options.SpeakerFolders = False,
    labels: options.Labels = None,
    by: By = None,
    equalise: Equalise = None,
    preset: Preset = None,
    prior: options.Prior = None,
    miss_cost: options.MissCost = None,
    false_accept_cost: options.FalseAcceptCost = None,
    report: Report = None,
    as_json: options.Json = False,
    work: options.Work = None,
    jobs: options.Jobs = None,
) -> None:
    """Train several recipes on one task, and rank them by EER."""
    from voxshift.api import comparing
    from voxshift.recipes.text import parse_settings

    given = cost_of(prior, miss_cost, false_accept_cost, instead_of=preset)
    found = comparing.compare(
        *data,
        test=test,
        trials=trials,
        recipes=words(recipe),
        adapt=adapt,
        settings=parse_settings(settings or ()),
        pools=named_pools(pool),
        enrol=enrol,
        embeddings=embeddings,
        speaker_folders=speaker_folders,
        labels=labels,
        cost=preset or given,
        by=words(by),
        equalise=words(equalise),
        report=report,
        work=work,
        jobs=jobs,
    )
    print_json(found.table()) if as_json else print_study(found)
