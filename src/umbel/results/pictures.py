"""A clustering as a Matplotlib figure, for notebooks, slides and papers."""

import io
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from umbel.core import wording
from umbel.core.errors import shorten
from umbel.report.colours import colour
from umbel.report.plot_data import Scatter
from umbel.results.profile_table import ProfileLine
from umbel.results.summary import Cluster
from umbel.tables.table import Geometry

_MOST_CLUSTERS, _MOST_LINES, _MOST_BARS = 12, 16, 30
# Users' text is never read as TeX.
_STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
}


class Picture(Figure):
    """It shows in a notebook whether or not pyplot has been set up."""

    def draw(self, renderer: Any) -> None:
        with rc_context(_STYLE):  # Ticks are made only now.
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        self.savefig(file := io.BytesIO(), format="png", dpi=110)
        return file.getvalue()

    def write(self, path: Path, ending: str) -> None:
        with rc_context({"svg.fonttype": "none", "svg.hashsalt": "umbel"}):
            self.savefig(path, format=ending, dpi=200, metadata={"Date": None} if ending == "svg" else None)


def _axes(width: float, height: float) -> tuple[Picture, Any]:
    picture = Picture(figsize=(width, height), layout="constrained")
    return picture, picture.add_subplot()


def _title(cluster: Cluster, length: int = 46) -> str:
    return f"{cluster.cluster}: {shorten(cluster.name, length)}"


def _add_legend(picture: Picture, clusters: Sequence[Cluster]) -> None:
    shown = clusters[:_MOST_CLUSTERS]
    patches = [Patch(color=colour(own.cluster), label=f"{_title(own)} ({wording.percent(own.share)})") for own in shown]
    picture.legend(handles=patches, loc="outside lower left", ncols=2, frameon=False)


def of_rows(scatter: Scatter, clusters: Sequence[Cluster]) -> Picture:
    with rc_context(_STYLE):
        picture, axes = _axes(8, 6)
        sizes = (
            200 * np.array(scatter.counts) / max(scatter.counts)
            if scatter.counts
            else 18
            if len(scatter.x) < 1000
            else 8
        )
        axes.scatter(scatter.x, scatter.y, sizes, list(map(colour, scatter.clusters)), alpha=0.65, linewidths=0)
        for cluster, x, y in scatter.ellipses:
            axes.plot(x, y, color=colour(cluster), linewidth=1)
        for drawn, axis in ((axes.xaxis, scatter.x_axis), (axes.yaxis, scatter.y_axis)):
            drawn.set_label_text(axis.label)
            if axis.ticks is not None:
                drawn.set_ticks(list(axis.ticks), list(axis.ticks.values()))
        axes.set_title(scatter.caption, loc="left", fontsize=10)
        _add_legend(picture, clusters)
    return picture


def of_map(geometry: Geometry, labels: Sequence[int], clusters: Sequence[Cluster]) -> Picture:
    import shapely
    from matplotlib.collections import PatchCollection
    from shapely.plotting import patch_from_polygon

    with rc_context(_STYLE):
        picture, axes = _axes(8, 6)
        colours, is_area = np.array(list(map(colour, labels))), shapely.area(geometry.shapes) > 0
        parts, rows = shapely.get_parts(geometry.shapes[is_area], return_index=True)
        is_polygon = shapely.get_type_id(parts) == shapely.GeometryType.POLYGON
        patches, fills = list(map(patch_from_polygon, parts[is_polygon])), colours[is_area][rows[is_polygon]]
        axes.add_collection(PatchCollection(patches, facecolors=fills, edgecolors="white", linewidths=0.3))
        points, rows = shapely.get_coordinates(shapely.centroid(geometry.shapes[~is_area]), return_index=True)
        axes.scatter(*points.T, 12, list(colours[~is_area][rows]), linewidths=0)
        axes.autoscale()
        axes.set_aspect(1 / np.cos(np.radians(np.mean(axes.get_ylim()))) if geometry.geographic else 1)
        axes.set_axis_off()
        _add_legend(picture, clusters)
    return picture


def of_sizes(clusters: Sequence[Cluster]) -> Picture:
    with rc_context(_STYLE):
        picture, axes = _axes(8, 1 + 0.35 * len(shown := clusters[:_MOST_BARS]))
        bars = axes.barh(
            list(map(_title, shown)), [own.size for own in shown], color=[colour(own.cluster) for own in shown]
        )
        axes.bar_label(bars, [wording.percent(own.share) for own in shown], padding=3)
        axes.set_xlabel("rows")
        axes.invert_yaxis()
    return picture


def of_profiles(lines: Sequence[ProfileLine], clusters: Sequence[Cluster]) -> Picture:
    """The most telling line of each column."""
    best: dict[str, ProfileLine] = {}
    for line in sorted(lines, key=lambda line: (line.level is None, np.nan_to_num(line.effects).max())):
        best[line.column.name] = line
    shown = [best[name] for name in dict.fromkeys(line.column.name for line in lines)][:_MOST_LINES]
    size = min(len(clusters), _MOST_CLUSTERS)
    with rc_context(_STYLE):
        picture, axes = _axes(4 + 1.1 * size, 1.8 + 0.3 * len(shown))
        effects = np.nan_to_num([line.effects[:size] for line in shown])
        image = axes.pcolormesh(effects, cmap="RdBu", vmin=-2.5, vmax=2.5, edgecolors="white", linewidth=1)
        for row, line in enumerate(shown):
            for place in np.flatnonzero(np.isfinite(line.means[:size])).tolist():
                mean, ink = float(line.means[place]), "white" if abs(effects[row, place]) > 1.5 else "black"
                words = wording.date(mean) if line.is_date else wording.number(mean, 3)
                words = words if line.level is None else wording.percent(mean)
                axes.text(place + 0.5, row + 0.5, words, ha="center", va="center", color=ink)
        axes.set_xticks(
            np.arange(size) + 0.5,
            [textwrap.fill(_title(own), 17, break_long_words=False) for own in clusters[:size]],
            fontsize=8,
        )
        axes.set_yticks(np.arange(len(shown)) + 0.5, [shorten(line.title, 36) for line in shown])
        axes.tick_params(length=0, labeltop=True, labelbottom=False)
        axes.set_frame_on(False)
        axes.invert_yaxis()
        picture.colorbar(image, shrink=0.7, label="deviations from the overall mean")
    return picture
