"""Commands that make and use models."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import voxshift
from voxshift.cli import app as options
from voxshift.cli.app import app, named_pools
from voxshift.cli.terminal import print_table, printable


@app.command(sort_key=0)
def demo(
    *,
    corpus: Annotated[Path | None, Parameter(help="Real audio, in one folder a speaker.")] = None,
    jobs: options.Jobs = None,
) -> None:
    """Train on clean voices, move them to a telephone, adapt, and print the errors."""
    rows = [["", "EER %", "minDCF", "Cllr"]]
    for name, own in voxshift.demo(corpus, jobs=jobs).items():
        rows.append([name, f"{own.eer_percent:.1f}", f"{own.min_dcf:.3f}", f"{own.cllr:.2f}"])
    print_table(rows)


@app.command(sort_key=1)
def train(
    *data: options.Train,
    output: options.Output,
    adapt: options.Adapt = None,
    recipe: Annotated[str, Parameter(help="A built-in recipe (see `inspect`) or a TOML file. Default: auto.")] = "auto",
    settings: options.Settings = None,
    pool: options.Pools = None,
    embeddings: options.Embeddings = None,
    speaker_folders: options.SpeakerFolders = False,
    memory: Annotated[str | None, Parameter(help="A budget for training from audio, such as 2GB.")] = None,
    run: options.Run = options.Run(),
) -> None:
    """Train a model, adapted to your domain."""
    from voxshift.recipes.text import parse_settings

    voxshift.train(
        *data,
        adapt=adapt,
        recipe=recipe,
        memory=memory,
        settings=parse_settings(settings or ()),
        pools=named_pools(pool),
        embeddings=embeddings,
        speaker_folders=speaker_folders,
        output=output,
        **vars(run),
    )


@app.command(sort_key=2)
def adapt(
    model: options.Model,
    data: options.Data,
    /,
    *,
    output: options.Output,
    settings: options.Settings = None,
    pool: options.Pools = None,
    vectors: options.Vectors = options.Vectors(),
    speaker_folders: options.SpeakerFolders = False,
    run: options.Run = options.Run(),
) -> None:
    """Adapt a model to a new domain, without its training data."""
    from voxshift.recipes.text import parse_settings

    voxshift.adapt(
        model,
        data,
        settings=parse_settings(settings or ()),
        pools=named_pools(pool),
        speaker_folders=speaker_folders,
        output=output,
        **vars(vectors),
        **vars(run),
    )


@app.command(sort_key=3)
def embed(
    model: options.Model,
    data: options.Data,
    /,
    *,
    output: options.Output,
    vectors: options.Vectors = options.Vectors(),
    run: options.Run = options.Run(),
) -> None:
    """Write a vector for each recording, as .npz or Kaldi .ark."""
    voxshift.embed(model, data, output=output, **vars(vectors), **vars(run))


@app.command(sort_key=4)
def score(
    model: options.Model,
    data: options.Data,
    /,
    *,
    trials: Annotated[Path, Parameter(help="Lines of `enrol test`, with or without labels.")],
    output: options.Output,
    enrol: options.Enrol = None,
    layout: Annotated[Literal["plain", "nist"], Parameter(help="Of the scores. Default: plain.")] = "plain",
    vectors: options.Vectors = options.Vectors(),
    run: options.Run = options.Run(),
) -> None:
    """Score trials, as lines of `enrol test score` in their order."""
    voxshift.score(model, data, trials, enrol=enrol, layout=layout, output=output, **vars(vectors), **vars(run))


@app.command(sort_key=20)
def inspect(
    subject: Annotated[str | None, Parameter(help="A model file, a recipe's name or a recipe file.")] = None,
    /,
    *,
    report: Annotated[Path | None, Parameter(help="Write an HTML page on a JFA model's channel subspaces.")] = None,
) -> None:
    """Print a model or a recipe as TOML, or list the built-in recipes."""
    if report:
        voxshift.channel_subspaces(subject or "", report=report)
    print(printable(voxshift.inspect(subject)), end="")
