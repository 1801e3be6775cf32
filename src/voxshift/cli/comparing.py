"""The command that ranks recipes."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from voxshift.cli import app as options
from voxshift.cli.app import app, named_pools, words
from voxshift.cli.evaluation import print_study
from voxshift.cli.terminal import print_json


@app.command(sort_key=15)
def compare(
    *data: options.Train,
    test: Annotated[Path, Parameter(help="The data that the trials refer to.")],
    trials: Annotated[Path, Parameter(help="The key: lines of `enrol test target|nontarget`.")],
    recipe: Annotated[
        list[str] | None, Parameter(help="A built-in recipe or a TOML file. Repeatable. Default: all built-in ones.")
    ] = None,
    adapt: options.Adapt = None,
    settings: options.Settings = None,
    pool: options.Pools = None,
    enrol: options.Enrol = None,
    embeddings: options.Embeddings = None,
    speaker_folders: options.SpeakerFolders = False,
    labels: options.Labels = None,
    measures: options.Measures = options.Measures(),
    as_json: options.Json = False,
    work: options.Work = None,
    jobs: options.Jobs = None,
) -> None:
    """Train several recipes on one task, and rank them by EER."""
    from voxshift.api import comparing
    from voxshift.recipes.text import parse_settings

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
        work=work,
        jobs=jobs,
        **measures.arguments(),
    )
    print_json(found.table()) if as_json else print_study(found)
