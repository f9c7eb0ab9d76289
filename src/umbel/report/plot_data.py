"""What a plot shows, in plain numbers."""

from dataclasses import dataclass, field
from typing import Any, Literal

INK = "#4a5560"


@dataclass(frozen=True)
class Axis:
    label: str
    ticks: dict[float, str] | None = None  # None for plain numbers
    scale: Literal["linear", "log", "datetime"] = "linear"
    is_whole: bool = False  # it counts something
    start: float | None = None
    margin: float | None = None  # as a share of the values' range


@dataclass
class Plot:
    """The page draws it with BokehJS, whose names its tools, options and styles have.

    Bokeh's Python side is not used, because loading it takes longer than most analyses.
    """

    x_axis: Axis
    y_axis: Axis
    height: int
    tools: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    hover: dict[str, Any] | None = None  # over the glyphs that are pointed at
    legend: dict[str, Any] | None = None
    twin: "Plot | None" = None  # stands beside it with the same ranges, hidden until the page shows it
    glyphs: list[dict[str, Any]] = field(default_factory=list)

    def draw(
        self, kind: str, data: dict[str, Any] | None = None, name: str = "", is_pointed_at: bool = False, **style: Any
    ) -> None:
        """A style is a value, a list of them, or a column of `data`. The page's script finds `data` by its `name`."""
        glyph = {"kind": kind, "data": data or {}, "name": name or None, "is_pointed_at": is_pointed_at}
        self.glyphs.append(glyph | {"style": style})

    def draw_level(self, level: float) -> None:
        self.draw("hspan", {"y": [level]}, line_color=INK, line_dash="dashed")


def empty_columns(names: str) -> dict[str, list[Any]]:
    return {name: [] for name in names.split()}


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
