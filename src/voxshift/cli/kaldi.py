"""Commands that move models from Kaldi, and to it."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from voxshift.cli import app as options
from voxshift.cli.app import app
from voxshift.cli.terminal import printable


@app.command(name="import", sort_key=21)
def import_model(
    *,
    plda: Annotated[Path, Parameter(help="Kaldi's PLDA file.")],
    output: options.Output,
    mean: Annotated[Path | None, Parameter(help="The mean to subtract first: mean.vec.")] = None,
    transform: Annotated[Path | None, Parameter(help="The transform to apply next: transform.mat.")] = None,
    dimension: Annotated[int | None, Parameter(help="Of the embeddings, for a transform without a mean.")] = None,
    no_length_norm: Annotated[bool, Parameter(help="The PLDA was trained without ivector-normalize-length.")] = False,
    no_rescale: Annotated[bool, Parameter(help="Score as with --normalize-length=false.")] = False,
    ubm: Annotated[Path | None, Parameter(help="A diagonal or full UBM, to read audio as well.")] = None,
    extractor: Annotated[Path | None, Parameter(help="The i-vector extractor that goes with it.")] = None,
    settings: options.Settings = None,
    min_post: Annotated[
        float, Parameter(help="As given to the program that makes posteriors. Default: 0.025.")
    ] = 0.025,
) -> None:
    """Make a model from Kaldi's files, binary or text."""
    from voxshift.api.kaldi import import_kaldi
    from voxshift.recipes.text import parse_settings

    import_kaldi(
        plda,
        mean=mean,
        transform=transform,
        dimension=dimension,
        length_norm=not no_length_norm,
        rescale=not no_rescale,
        ubm=ubm,
        extractor=extractor,
        settings=parse_settings(settings or ()),
        min_post=min_post,
        output=output,
    )


@app.command(name="export", sort_key=22)
def export_model(
    model: options.Model,
    /,
    *,
    output: Annotated[Path, Parameter(name=("--output", "-o"), help="The folder to write into.")],
    text: Annotated[bool, Parameter(help="Write Kaldi's text form.")] = False,
) -> None:
    """Write a model's mean, transform and PLDA for Kaldi, and print the commands that score with them."""
    from voxshift.api.kaldi import export_kaldi

    print(printable(export_kaldi(model, output, text=text)), end="")
