"""The program, and the options that several commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

import voxshift
from voxshift.errors import VoxshiftError


def _version() -> str:
    from importlib.metadata import version

    return version("voxshift")


app = App(
    name="voxshift",
    help="Speaker verification that survives a change of domain.",
    help_format="plaintext",
    version=_version,
    default_parameter=Parameter(negative=(), show_default=False),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)

Model = Annotated[Path, Parameter(help="A model file.")]
Data = Annotated[
    Path, Parameter(help="A table of recordings, a Kaldi folder, a folder of audio, or a file of embeddings.")
]
Output = Annotated[Path, Parameter(name=("--output", "-o"), help="The file to write.")]
Embeddings = Annotated[
    list[Path] | None,
    Parameter(help="Look vectors up by id in this file, and read no audio. Repeat for parts of a set."),
]
SameExtractor = Annotated[
    bool, Parameter(help="Take embeddings that carry no fingerprint as coming from the model's own extractor.")
]
Settings = Annotated[
    list[str] | None,
    Parameter(name="--set", help="Change the recipe: ubm.gaussians=512, plda.rank=100, score-norm=off. Repeatable."),
]
Pools = Annotated[list[str] | None, Parameter(help="NAME=DATA: a further pool that the recipe names. Repeatable.")]
SpeakerFolders = Annotated[bool, Parameter(help="Subfolders of in-domain data name its speakers.")]
Work = Annotated[Path | None, Parameter(help="Keep intermediate results in this folder, and reuse those in it.")]
Jobs = Annotated[int | None, Parameter(help="Threads to use. By default, every core.")]
Device = Annotated[str, Parameter(help="cpu, or cuda for a GPU through PyTorch. Default: cpu.")]
Scheduler = Annotated[str | None, Parameter(help="The address of a Dask scheduler, whose workers see the same files.")]
Extractor = Annotated[str | None, Parameter(help="A pretrained ONNX network: a file, or hf:OWNER/REPO[/FILE].")]
SkipBad = Annotated[bool, Parameter(help="Go on without unusable recordings, and list each of them.")]
Json = Annotated[bool, Parameter(name="--json", help="Print JSON.")]
Enrol = Annotated[Path | None, Parameter(help="Lines of `model id id ...`, for models of several recordings.")]
Labels = Annotated[Path | None, Parameter(name="--data", help="A table with the labels of the trials' recordings.")]
Prior = Annotated[float | None, Parameter(help="The prior probability of a target trial. Default: 0.01.")]
MissCost = Annotated[float | None, Parameter(help="The cost of a miss. Default: 1.")]
FalseAcceptCost = Annotated[float | None, Parameter(help="The cost of a false accept. Default: 1.")]
FalseAcceptRate = Annotated[float | None, Parameter(help="In place of a prior and costs: such as 0.01 for 1%.")]


def cost_of(
    prior: float | None, miss: float | None, false_accept: float | None, instead_of: object = None
) -> "voxshift.Cost":
    named = {"prior": prior, "miss": miss, "false_accept": false_accept}
    given = {name: value for name, value in named.items() if value is not None}
    if given and instead_of is not None:
        raise VoxshiftError(f"give either a prior and costs, or {instead_of}, but not both")
    return voxshift.Cost(**given)


def words(values: list[str] | None) -> list[str]:
    """The values of an option that may be repeated, or separated by commas."""
    return [word.strip() for value in values or () for word in value.split(",")]


def named_pools(assignments: list[str] | None) -> dict[str, str]:
    pairs = [assignment.partition("=")[::2] for assignment in assignments or ()]
    if not all(name and path for name, path in pairs) or len(dict(pairs)) < len(pairs):
        raise VoxshiftError("each --pool should be NAME=DATA, with a name of its own")
    return dict(pairs)
