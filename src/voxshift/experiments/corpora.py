"""Which list plays which role in the experiments, and how large their systems are."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from voxshift.data.settings import Positive, Scale
from voxshift.errors import VoxshiftError, refuse
from voxshift.io.files import PathLike, open_text
from voxshift.network.training import NetworkSettings


@dataclass(frozen=True)
class Sizes:
    """The defaults suit a few hours of training audio."""

    gaussians: Positive = 128  # for `domain-mismatch` and `sre16`
    few_gaussians: Positive = 64  # for `passphrase` and `channels`
    rank: Positive = 100  # of i-vectors, and of eigenvoices
    lda: Positive = 60
    channel_rank: Positive = 5  # stands for 50 of the paper's eigenchannels
    minutes: Scale = 8.0  # of audio for the phonetic network
    teacher: str = NetworkSettings.targets
    nontargets: Positive = 100_000  # a longer list of trials is sampled; all its targets are kept
    draws: Positive = 200  # of speakers, for an interval


@dataclass(frozen=True)
class Domain:
    """Paths of labelled adaptation and test lists. Each experiment hides the labels that it must not use."""

    adapt: str
    test: str
    trials: str
    enrol: str | None = None


@dataclass(frozen=True)
class Channels:
    """Three labelled sets for eigenchannels, and one test list with a key for each condition."""

    telephone: str
    microphone: str
    interview: str  # six of its speakers are used
    test: str
    trials: Mapping[str, str]
    reverse: Mapping[str, str] = field(default_factory=dict)  # a new condition, and the one whose sides it swaps


@dataclass(frozen=True)
class Corpora:
    """Paths are relative to `folder`."""

    folder: Path
    train: str | None = None  # labelled and out of domain; `channels` does without
    domain_mismatch: Mapping[str, Domain] = field(default_factory=dict)
    sre16: Domain | None = None
    passphrase: Domain | None = None
    channels: Channels | None = None
    sizes: Sizes = field(default_factory=Sizes)


def read_corpora(path: PathLike, sizes: Mapping[str, Any]) -> Corpora:
    """From a TOML file, or from the benchmark's folder. `sizes` overrule the file's."""
    if Path(path).is_dir():
        folder, table = Path(path), _benchmark()
        if not (folder / table["train"]).is_file():
            raise VoxshiftError(f"{path} is not the benchmark: it has no {table['train']}. Give a TOML file of lists")
    else:
        with open_text(path) as file:
            try:
                folder, table = Path(path).parent, tomllib.loads(file.read())
            except tomllib.TOMLDecodeError as error:
                raise VoxshiftError(f"{path} is not TOML: {error}") from error
    values = {name.replace("-", "_"): own for name, own in table.items()} | {"folder": folder}
    if isinstance(given := values.get("sizes", {}), Mapping):
        values["sizes"] = {**given, **sizes}
    try:
        corpora = TypeAdapter(tuple[Corpora], config=ConfigDict(extra="forbid")).validate_python((values,))[0]
    except ValidationError as error:
        refuse(
            f"{path}: {'.'.join(map(str, fault['loc'][1:]))}: "
            + ("no such setting" if fault["type"] == "unexpected_keyword_argument" else fault["msg"].lower())
            for fault in error.errors()
        )
    if not corpora.train and (corpora.domain_mismatch or corpora.sre16 or corpora.passphrase):
        raise VoxshiftError(f"{path}: `train` must name the out-of-domain training list")
    if own := corpora.channels:
        refuse(
            f"{path}: channels.trials has no '{name}' to reverse"
            for name in own.reverse.values()
            if name not in own.trials
        )
        if not own.trials:
            raise VoxshiftError(f"{path}: channels.trials names no condition")
    return corpora


def _benchmark() -> dict[str, Any]:
    def task(name: str) -> dict[str, str]:
        return {"adapt": f"{name}/adapt-labelled.tsv", "test": f"{name}/eval-labelled.tsv", "trials": f"{name}/trials"}

    return {
        "train": "train/clean.tsv",
        "domain-mismatch": {name: task(name) for name in ("phone", "room")},
        "sre16": task("language"),
        "passphrase": {**task("passphrase"), "enrol": "passphrase/enrol"},
        "channels": {
            "telephone": "train/phone.tsv",
            "microphone": "train/room.tsv",
            "interview": "room/adapt-labelled.tsv",
            "test": "room-phone/eval-labelled.tsv",
            "trials": {"room-room": "room/trials", "room-phone": "room-phone/trials", "phone-phone": "phone/trials"},
            "reverse": {"phone-room": "room-phone"},
        },
    }
