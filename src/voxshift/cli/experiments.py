"""The command that reruns the papers' experiments."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from voxshift.cli import app as options
from voxshift.cli.app import app


@app.command(sort_key=16)
def reproduce(
    *papers: Annotated[
        str,
        Parameter(name="PAPER", help="domain-mismatch, sre16, passphrase or channels. Default: all that have lists."),
    ],
    corpora: Annotated[Path, Parameter(help="The benchmark's folder, or a TOML file that names the lists.")],
    output: Annotated[Path, Parameter(name=("--output", "-o"), help="The folder for the tables and plots.")],
    sizes: Annotated[
        list[str] | None, Parameter(name="--set", help="Change a size: gaussians=512, rank=400. Repeatable.")
    ] = None,
    work: Annotated[Path | None, Parameter(help="Keep and reuse stages in this folder. Default: OUTPUT/work.")] = None,
    jobs: options.Jobs = None,
    device: options.Device = "cpu",
) -> None:
    """Rerun the tables and figures of the four papers."""
    from voxshift.experiments import reproduction
    from voxshift.recipes.text import parse_settings

    pages = reproduction.reproduce(
        *papers, corpora=corpora, output=output, sizes=parse_settings(sizes or ()), work=work, jobs=jobs, device=device
    )
    print(*pages, sep="\n")
