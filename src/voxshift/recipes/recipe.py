"""A recipe, and its checks."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from difflib import get_close_matches
from functools import cache
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError

from voxshift.backend.state import TRAIN
from voxshift.backend.step import Phase, Step
from voxshift.backend.steps import STEPS
from voxshift.data.labels import Selection
from voxshift.data.settings import Count
from voxshift.errors import VoxshiftError, listing, refuse
from voxshift.extract.ivector import IvectorSettings
from voxshift.features import FeatureSettings
from voxshift.gmm.training import UbmSettings

_Settings = TypeVar("_Settings")

_ORDER = "transforms, then one scorer, its adaptations, one score normalisation and one calibration"


@dataclass(frozen=True)
class Recipe:
    description: str = ""
    seed: Count = 0
    split: str = ""  # a label, such as gender: each of its values gets a system of its own
    features: FeatureSettings = field(default_factory=FeatureSettings)
    ubm: UbmSettings = field(default_factory=UbmSettings)
    extractor: IvectorSettings = field(default_factory=IvectorSettings)
    backend: tuple[Any, ...] = ()  # of steps

    @classmethod
    def of(cls, table: Mapping[str, Any], source: str) -> "Recipe":
        """The recipe that a TOML table describes. Everything that can be checked without data is."""
        entries = table.get("backend", ())
        if not isinstance(entries, list | tuple) or not all(isinstance(entry, Mapping) for entry in entries):
            raise VoxshiftError(f"{source}: each step of the back end is a table headed [[backend]]")
        steps = tuple(_step(entry, source) for entry in entries)
        _check_order(steps, source)
        recipe = _validated(cls, {**table, "backend": steps}, source)
        if recipe.extractor.rank > recipe.ubm.gaussians * recipe.features.dimension:
            raise VoxshiftError(f"{source}: extractor.rank is above the size of a supervector")
        return recipe

    def table(self) -> dict[str, Any]:
        """The inverse of `of`, with every default filled in."""
        return {**asdict(self), "backend": [{"step": step.name, **asdict(step)} for step in self.backend]}

    @property
    def first_adaptation(self) -> int:
        """The index of the first step that looks beyond the training pool."""
        beyond = [any(Selection.parse(name).pool != TRAIN for name in step.data) for step in self.backend]
        return [*beyond, True].index(True)


def _step(entry: Mapping[str, Any], source: str) -> Step:
    settings = dict(entry)
    name = str(settings.pop("step", ""))
    if name not in STEPS:
        raise VoxshiftError(f"{source}: there is no step '{name}'. The steps are {', '.join(STEPS)}")
    return _validated(STEPS[name], settings, source, name)


def _check_order(steps: tuple[Step, ...], source: str) -> None:
    latest: Step | None = None
    for step in (step for step in steps if step.phase != Phase.ANY):
        repeatable = step.phase in (Phase.VECTORS, Phase.ADAPT_PLDA)
        if latest and (step.phase < latest.phase or (step.phase == latest.phase and not repeatable)):
            raise VoxshiftError(f"{source}: {step.name} cannot follow {latest.name}. The order is {_ORDER}")
        if step.phase == Phase.ADAPT_PLDA and not any(own.name in step.follows for own in steps[: steps.index(step)]):
            raise VoxshiftError(f"{source}: {step.name} adapts a PLDA, so a {step.follows[0]} step must come before it")
        latest = step


def _validated(kind: type[_Settings], values: Mapping[str, Any], source: str, *prefix: str) -> _Settings:
    values = _pools_as_lists(values)
    try:
        result: _Settings = _adapter(kind).validate_python((values,))[0]  # type: ignore[arg-type]
    except ValidationError as error:
        problems: dict[str, list[str]] = {}
        for fault in error.errors():
            owner: Any = kind
            path = []
            for part in map(str, fault["loc"][1:]):
                known = {own.name: own.type for own in fields(owner)} if hasattr(owner, "__dataclass_fields__") else {}
                if known:
                    path.append(part)
                    owner, siblings = known.get(part), list(known)
            message = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
            if fault["type"] == "unexpected_keyword_argument":
                message = f"no such setting; try {listing(get_close_matches(path[-1], siblings) or siblings)}"
            problems.setdefault(".".join([*prefix, *path]), []).append(message)
        refuse(f"{source}: {name}: {', or '.join(messages)}" for name, messages in problems.items())
    return result


def _pools_as_lists(values: Mapping[str, Any]) -> dict[str, Any]:
    """`data = "adapt"` stands for `data = ["adapt"]`, and so for the other lists."""
    return {
        key: _pools_as_lists(value)
        if isinstance(value, Mapping)
        else [value]
        if key in ("data", "by", "quality") and isinstance(value, str)
        else value
        for key, value in values.items()
    }


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    """A plain dataclass takes its configuration from the type that encloses it."""
    return TypeAdapter(tuple[kind], config=ConfigDict(extra="forbid", allow_inf_nan=False))  # type: ignore[valid-type]
