"""The program, and the options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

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
Settings = Annotated[
    list[str] | None,
    Parameter(name="--set", help="Change the recipe: ubm.gaussians=512, plda.rank=100, score-norm=off. Repeatable."),
]
Pools = Annotated[list[str] | None, Parameter(help="NAME=DATA: a further pool that the recipe names. Repeatable.")]
SpeakerFolders = Annotated[bool, Parameter(help="Subfolders of in-domain data name its speakers.")]
Work = Annotated[Path | None, Parameter(help="Keep intermediate results in this folder, and reuse those in it.")]
Jobs = Annotated[int | None, Parameter(help="Threads to use. By default, every core.")]
Device = Annotated[str, Parameter(help="cpu, or cuda for a GPU through PyTorch. Default: cpu.")]
Json = Annotated[bool, Parameter(name="--json", help="Print JSON.")]
Enrol = Annotated[Path | None, Parameter(help="Lines of `model id id ...`, for models of several recordings.")]
Labels = Annotated[Path | None, Parameter(name="--data", help="A table with the labels of the trials' recordings.")]
Report = Annotated[Path | None, Parameter(help="Also write an HTML page with plots to this file.")]
Train = Annotated[Path, Parameter(name="TRAIN", help="Data with speaker labels. Several lists make one pool.")]
Adapt = Annotated[Path | None, Parameter(help="In-domain data, with or without speaker labels.")]


_flattened = Parameter(name="*")  # each field is an option of its own


@_flattened
@dataclass(frozen=True, kw_only=True)
class Vectors:
    embeddings: Embeddings = None
    same_extractor: Annotated[
        bool, Parameter(help="Take embeddings that carry no fingerprint as coming from the model's own extractor.")
    ] = False


@_flattened
@dataclass(frozen=True, kw_only=True)
class Run:
    extractor: Annotated[str | None, Parameter(help="A pretrained ONNX network: a file, or hf:OWNER/REPO[/FILE].")] = (
        None
    )
    skip_bad: Annotated[bool, Parameter(help="Go on without unusable recordings, and list each of them.")] = False
    work: Work = None
    jobs: Jobs = None
    device: Device = "cpu"
    scheduler: Annotated[
        str | None, Parameter(help="The address of a Dask scheduler, whose workers see the same files.")
    ] = None


@_flattened
@dataclass(frozen=True, kw_only=True)
class Costs:
    prior: Annotated[float | None, Parameter(help="The prior probability of a target trial. Default: 0.01.")] = None
    miss_cost: Annotated[float | None, Parameter(help="The cost of a miss. Default: 1.")] = None
    false_accept_cost: Annotated[float | None, Parameter(help="The cost of a false accept. Default: 1.")] = None

    def chosen(self, instead_of: object) -> "voxshift.Cost":
        named = {"prior": self.prior, "miss": self.miss_cost, "false_accept": self.false_accept_cost}
        given = {name: value for name, value in named.items() if value is not None}
        if given and instead_of is not None:
            raise VoxshiftError(f"give either a prior and costs, or {instead_of}, but not both")
        return voxshift.Cost(**given)


@dataclass(frozen=True, kw_only=True)
class OperatingPoint(Costs):
    false_accept_rate: Annotated[
        float | None, Parameter(help="In place of a prior and costs: such as 0.01 for 1%.")
    ] = None

    def arguments(self) -> dict[str, Any]:
        return {"cost": self.chosen(self.false_accept_rate), "false_accept_rate": self.false_accept_rate}


@dataclass(frozen=True, kw_only=True)
class Measures(Costs):
    preset: Annotated[str | None, Parameter(help="NIST's prior and costs: sre08, sre10, sre16 or sre21.")] = None
    by: Annotated[list[str] | None, Parameter(help="Also give results for each value of this condition.")] = None
    equalise: Annotated[list[str] | None, Parameter(help="Weigh these conditions' combinations equally.")] = None
    report: Report = None

    def arguments(self) -> dict[str, Any]:
        cost = self.chosen(self.preset)
        return {
            "cost": self.preset or cost,
            "by": words(self.by),
            "equalise": words(self.equalise),
            "report": self.report,
        }


def words(values: list[str] | None) -> list[str]:
    """The values of an option that may be repeated, or separated by commas."""
    return [word.strip() for value in values or () for word in value.split(",")]


def named_pools(assignments: list[str] | None) -> dict[str, str]:
    pairs = [assignment.partition("=")[::2] for assignment in assignments or ()]
    if not all(name and path for name, path in pairs) or len(dict(pairs)) < len(pairs):
        raise VoxshiftError("each --pool should be NAME=DATA, with a name of its own")
    return dict(pairs)
