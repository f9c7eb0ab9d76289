"""The reachability plot of OPTICS."""

from typing import Any

import numpy as np
from bokeh.embed import json_item

from umbel.core.arrays import Floats, Ints
from umbel.report.colours import colour
from umbel.report.plot_data import Axis
from umbel.report.plots import INK, styled_figure

_MOST_BARS = 2000


def reachability(order: Ints, reach: Floats, labels: Ints, cut: float | None) -> Any:
    """Of many rows, the highest of each few."""
    reach = np.minimum(reach, 1.05 * reach[1:].max())
    blocks = np.array_split(np.arange(len(order)), min(len(order), _MOST_BARS))
    peaks = np.array([block[reach[block].argmax()] for block in blocks])
    plot = styled_figure(Axis("rows, in OPTICS' order"), Axis("reachability"), height=300, tools="xpan,box_zoom,reset")
    step, colours = len(order) / len(peaks), list(map(colour, labels[order[peaks]].tolist()))
    places = [step * (bar + 0.5) for bar in range(len(peaks))]
    plot.vbar(places, step, top=reach[peaks].round(5).tolist(), color=colours)
    plot.y_range.start = 0
    if cut:
        plot.hspan([cut], line_color=INK, line_dash="dashed")
    return json_item(plot)
