"""Inter-language variability compensation."""

from dataclasses import dataclass

from voxshift.backend.state import ADAPT
from voxshift.backend.steps.idvc import Idvc
from voxshift.data.settings import Pools


@dataclass(frozen=True)
class Ilvc(Idvc):
    """IDVC over the categories of gender and language, true or estimated, of the in-domain data (Shon and Ko, 2017)."""

    name = "ilvc"
    needs_labels = ("language",)

    data: Pools = (ADAPT,)
    by: tuple[str, ...] = ("gender", "language")
