"""What the user asked of a hierarchy."""

from dataclasses import dataclass, field

from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.results.distance_input import DistanceOptions

_FOR_TERRITORIES = 0.1  # With no weight on compactness, regions send out long thin arms.


@dataclass(frozen=True)
class CutOptions:
    k: int | str | None  # or max
    height: float | None
    criterion: str  # auto, silhouette or gap
    refine: bool = False
    min_size: int | None = None
    floors: dict[str, float] = field(default_factory=dict)
    ceilings: dict[str, float] = field(default_factory=dict)
    balanced: list[str] = field(default_factory=list)
    compactness: float | None = None

    def __post_init__(self) -> None:
        if (self.k is not None) + (self.height is not None) + (self.criterion == "gap") > 1:
            raise UmbelError(Hint("Give only one of {k}, {height} and {cut}."))

    @property
    def are_territories(self) -> bool:
        return self.k == "max" or bool(self.ceilings or self.balanced)

    @property
    def is_plain(self) -> bool:
        """Whether every level is just a cut of the tree."""
        return not (self.is_searched or self.floors or self.min_size)

    @property
    def is_searched(self) -> bool:
        """Whether the tree's cut is only where a search for better borders starts."""
        return self.refine or self.are_territories or bool(self.compactness)

    @property
    def weight_of_compactness(self) -> float:
        return _FOR_TERRITORIES * self.are_territories if self.compactness is None else self.compactness

    @property
    def summed(self) -> list[str]:
        return list(dict.fromkeys([*self.floors, *self.ceilings, *self.balanced]))


@dataclass(frozen=True)
class HierarchyOptions:
    linkage: str
    distance: DistanceOptions
    cut: CutOptions
    seed: int
