"""The reachability plot of OPTICS."""

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.report.colours import colour
from umbel.report.plot_data import Axis, Plot

_MOST_BARS = 2000


def reachability(order: Ints, reach: Floats, labels: Ints, cut: float | None) -> Plot:
    """Of many rows, the highest of each few."""
    reach = np.minimum(reach, 1.05 * reach[1:].max())
    blocks = np.array_split(np.arange(len(order)), min(len(order), _MOST_BARS))
    peaks = np.array([block[reach[block].argmax()] for block in blocks])
    plot = Plot(Axis("rows, in OPTICS' order"), Axis("reachability", start=0), 300, "xpan,box_zoom,reset")
    step, colours = len(order) / len(peaks), list(map(colour, labels[order[peaks]].tolist()))
    places = [step * (bar + 0.5) for bar in range(len(peaks))]
    plot.draw("vbar", x=places, width=step, top=reach[peaks].round(5).tolist(), color=colours)
    if cut:
        plot.draw_level(cut)
    return plot
