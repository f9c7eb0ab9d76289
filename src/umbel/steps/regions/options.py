"""What the user asked of a hierarchy."""

from dataclasses import dataclass, field

from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.results.distance_input import DistanceOptions


@dataclass(frozen=True)
class CutOptions:
    k: int | None
    height: float | None
    criterion: str  # silhouette or gap
    refine: bool = False
    min_size: int | None = None
    floors: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if (self.k is not None) + (self.height is not None) + (self.criterion != "silhouette") > 1:
            raise UmbelError(Hint("Give only one of {k}, {height} and {cut}."))


@dataclass(frozen=True)
class HierarchyOptions:
    linkage: str
    distance: DistanceOptions
    cut: CutOptions
    seed: int
