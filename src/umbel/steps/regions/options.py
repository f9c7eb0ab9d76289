"""What the user asked of a hierarchy."""

from dataclasses import dataclass, field

from umbel.core.errors import UmbelError


@dataclass(frozen=True)
class TreeSettings:
    linkage: str
    metric: str
    scale: str
    column_weights: dict[str, float]
    blanks: str
    columns_named: bool
    k: int | None
    height: float | None
    cut: str
    seed: int
    refine: bool = False
    min_size: int | None = None
    floors: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if (self.k is not None) + (self.height is not None) + (self.cut != "silhouette") > 1:
            raise UmbelError("Give only one of -k, --height and --cut.")
