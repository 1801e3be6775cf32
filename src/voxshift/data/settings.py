"""Ranges for the settings of a recipe. Settings are plain frozen dataclasses, which `recipes` validates."""

from typing import Annotated, TypeAlias

from annotated_types import Ge, Gt, Interval, MinLen

Positive: TypeAlias = Annotated[int, Gt(0)]
Count: TypeAlias = Annotated[int, Ge(0)]
Share: TypeAlias = Annotated[float, Interval(ge=0, le=1)]
Scale: TypeAlias = Annotated[float, Ge(0)]
Relevance: TypeAlias = Annotated[float, Gt(0)]
Pools: TypeAlias = Annotated[tuple[str, ...], MinLen(1)]  # each is a `Selection`
