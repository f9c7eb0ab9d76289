"""What a plot shows, in plain numbers."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Axis:
    label: str
    ticks: dict[float, str] | None = None  # None for plain numbers


@dataclass(frozen=True)
class Scatter:
    caption: str
    x_axis: Axis
    y_axis: Axis
    x: list[float]
    y: list[float]
    clusters: list[int]
    unlike: list[bool]
    places: list[str]
    ellipses: list[tuple[int, list[float], list[float]]]  # a cluster, and the outline
    counts: list[int] | None = None  # if a dot stands for many rows
    title: str = ""  # among others
    rows: list[int] = field(default_factory=list)  # of the table, one for each dot
