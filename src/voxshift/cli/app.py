"""The program, and the options that several commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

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
Data = Annotated[Path, Parameter(help="A table of recordings, a folder of audio, or a file of embeddings.")]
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
Json = Annotated[bool, Parameter(name="--json", help="Print JSON.")]


def named_pools(assignments: list[str] | None) -> dict[str, str]:
    pairs = [assignment.partition("=")[::2] for assignment in assignments or ()]
    if not all(name and path for name, path in pairs) or len(dict(pairs)) < len(pairs):
        raise VoxshiftError("each --pool should be NAME=DATA, with a name of its own")
    return dict(pairs)
