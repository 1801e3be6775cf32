"""Commands that make lists."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from voxshift.cli.app import app


@app.command(sort_key=19)
def trials(
    data: Annotated[Path, Parameter(help="Data with speaker labels, or a folder with a subfolder for each speaker.")],
    /,
    *,
    output: Annotated[Path, Parameter(name=("--output", "-o"), help="The folder for the tables and `trials`.")],
    train: Annotated[float, Parameter(help="The share of the speakers to set aside in train.tsv, such as 0.6.")] = 0.0,
    adapt: Annotated[float, Parameter(help="The share of the speakers to set aside in adapt.tsv.")] = 0.0,
    max_trials: Annotated[int, Parameter(help="Draw at most this many trials. Default: 1000000.")] = 1_000_000,
    same_gender: Annotated[bool, Parameter(help="Pair only speakers of one gender.")] = False,
    seed: Annotated[int, Parameter(help="Of the random choices. Default: 0.")] = 0,
) -> None:
    """Split data by speaker, and make cross-session trials."""
    from voxshift.api.splitting import make_trials

    make_trials(
        data, train=train, adapt=adapt, max_trials=max_trials, same_gender=same_gender, seed=seed, output=output
    )
