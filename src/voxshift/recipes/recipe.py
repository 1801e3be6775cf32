"""A recipe, and its checks."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar

from annotated_types import Interval
from pydantic import ConfigDict, TypeAdapter, ValidationError

from voxshift.backend.state import TRAIN
from voxshift.backend.step import Phase, Step
from voxshift.backend.steps import STEPS
from voxshift.backend.steps.calibrate import Calibrate
from voxshift.channels.channel import SimulationSettings
from voxshift.data.labels import Selection
from voxshift.data.settings import Count
from voxshift.errors import VoxshiftError, listing, refuse
from voxshift.extract.ivector import ExtractorSettings
from voxshift.features import FeatureSettings
from voxshift.gmm.selection import FrameSelection
from voxshift.gmm.training import UbmSettings
from voxshift.network.training import NetworkSettings

_Settings = TypeVar("_Settings")

_ORDER = "transforms, then one scorer, its refinements, one score normalisation and one calibration"


TABLES = ("features", "ubm", "network", "selection", "extractor")


@dataclass(frozen=True)
class Subsystem:
    """A front end and a back end."""

    features: FeatureSettings = field(default_factory=FeatureSettings)
    ubm: UbmSettings = field(default_factory=UbmSettings)
    network: NetworkSettings = field(default_factory=NetworkSettings)
    selection: FrameSelection = field(default_factory=FrameSelection)
    extractor: ExtractorSettings = field(default_factory=ExtractorSettings)
    backend: tuple[Any, ...] = ()  # of steps
    vote: Annotated[float, Interval(gt=0)] = 1.0  # its weight among subsystems, where no labels say better

    @property
    def first_adaptation(self) -> int:
        """The index of the first step that looks beyond the training pool."""
        beyond = [any(Selection.parse(name).pool != TRAIN for name in step.data) for step in self.backend]
        return [*beyond, True].index(True)

    @property
    def audio_stages(self) -> list[tuple[str, Sequence[str]]]:
        """The front end's trained stages, with their data."""
        used = {"ubm": True, "network": self.ubm.needs_network, "extractor": self.extractor.kind == "ivector"}
        return [(name, getattr(self, name).data) for name in used if used[name] and self.extractor.kind != "pretrained"]

    def table(self) -> dict[str, Any]:
        """The inverse of `Recipe.of`, with every default filled in."""
        tables = {name: asdict(getattr(self, name)) for name in TABLES}
        if Path(self.network.targets).exists():  # a model keeps no path
            tables["network"]["targets"] = "a local model"
        return {"vote": self.vote, **tables, "backend": [{"step": step.name, **asdict(step)} for step in self.backend]}


@dataclass(frozen=True)
class Recipe(Subsystem):
    """With subsystems, its own tables and back end are their defaults, and its `calibrate` step fuses them."""

    description: str = ""
    seed: Count = 0
    split: str = ""  # a label, such as gender: each of its values gets a system of its own
    simulation: SimulationSettings = field(default_factory=SimulationSettings)
    subsystems: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Mapping[str, Any], source: str) -> "Recipe":
        """The recipe that a TOML table describes. Everything that can be checked without data is."""
        parts = table.get("subsystems", {})
        if not isinstance(parts, Mapping) or not all(isinstance(own, Mapping) for own in parts.values()):
            raise VoxshiftError(f"{source}: each subsystem is a table headed [subsystems.NAME]")
        recipe = _plan(cls, {**table, "subsystems": {}}, source)
        plans = {}
        for name, own in parts.items():
            merged = {key: {**table.get(key, {}), **own[key]} for key in TABLES if isinstance(own.get(key), Mapping)}
            inherited = {key: table[key] for key in (*TABLES, "backend", "vote") if key in table}
            plan = _plan(Subsystem, {**inherited, **own, **merged}, f"{source}, subsystem {name}")
            plans[name] = replace(plan, backend=tuple(step for step in plan.backend if step.phase != Phase.CALIBRATE))
        if plans and recipe.split:
            raise VoxshiftError(f"{source}: a recipe cannot have both subsystems and a split")
        if len(plans) == 1:
            (only,) = plans.values()
            return replace(recipe, **{**vars(only), "backend": (*only.backend, *filter(None, [recipe.calibration]))})
        return replace(recipe, subsystems=plans)

    def table(self) -> dict[str, Any]:
        own = {
            "description": self.description,
            "seed": self.seed,
            "split": self.split,
            "simulation": asdict(self.simulation),
        }
        return {**own, **super().table(), "subsystems": {name: plan.table() for name, plan in self.subsystems.items()}}

    @property
    def plans(self) -> list[Subsystem]:
        return list(self.subsystems.values()) or [self]

    @property
    def calibration(self) -> Calibrate | None:
        return next((step for step in self.backend if isinstance(step, Calibrate)), None)

    @property
    def fuses_pretrained(self) -> bool:
        return any(plan.extractor.kind == "pretrained" for plan in self.subsystems.values())


_Plan = TypeVar("_Plan", bound=Subsystem)


def _plan(kind: type[_Plan], table: Mapping[str, Any], source: str) -> _Plan:
    entries = table.get("backend", ())
    if not isinstance(entries, list | tuple) or not all(isinstance(entry, Mapping) for entry in entries):
        raise VoxshiftError(f"{source}: each step of the back end is a table headed [[backend]]")
    steps = tuple(_step(entry, source) for entry in entries)
    _check_order(steps, source)
    plan = _validated(kind, {**table, "backend": steps}, source)
    if plan.extractor.kind == "ivector" and plan.extractor.rank > plan.ubm.gaussians * plan.features.dimension:
        raise VoxshiftError(f"{source}: extractor.rank is above the size of a supervector")
    given = "statistics" if plan.extractor.kind == "statistics" else "vectors"
    for step in steps:
        if step.reads not in (given, "either"):
            raise VoxshiftError(f"{source}: {step.name} works on {step.reads}, but extractor.kind gives {given}")
    if given == "statistics" and not any(step.phase == Phase.SCORER for step in steps):
        raise VoxshiftError(f"{source}: statistics need a scorer: map, jfa or gmm-kernel")
    return plan


def _step(entry: Mapping[str, Any], source: str) -> Step:
    settings = dict(entry)
    name = str(settings.pop("step", ""))
    if name not in STEPS:
        raise VoxshiftError(f"{source}: there is no step '{name}'. The steps are {', '.join(STEPS)}")
    return _validated(STEPS[name], settings, source, name)


def _check_order(steps: tuple[Step, ...], source: str) -> None:
    latest: Step | None = None
    for step in (step for step in steps if step.phase != Phase.ANY):
        repeatable = step.phase in (Phase.VECTORS, Phase.REFINE)
        if latest and (step.phase < latest.phase or (step.phase == latest.phase and not repeatable)):
            raise VoxshiftError(f"{source}: {step.name} cannot follow {latest.name}. The order is {_ORDER}")
        if step.phase == Phase.REFINE and not any(own.name in step.follows for own in steps[: steps.index(step)]):
            raise VoxshiftError(
                f"{source}: {step.name} refines a scorer, so a {step.follows[0]} step must come before it"
            )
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
