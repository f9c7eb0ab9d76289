"""The page of a hierarchy, with its map if it has one."""

from collections.abc import Callable, Mapping
from typing import Any

from umbel.core.arrays import Ints
from umbel.results.explorer.layout import PageLayout
from umbel.results.levels import USUAL_LEVELS
from umbel.steps.regions.plots import tree_plots
from umbel.steps.regions.summary import Explorer, TreeSummary


def tree_layout(explorer_of: Callable[[Mapping[int, Ints]], Explorer], is_a_map: bool) -> PageLayout:
    """`explorer_of` takes the labels of the levels that the page holds."""

    def details(summary: TreeSummary, levels: Mapping[int, Ints]) -> dict[str, Any]:
        explorer = explorer_of(levels)
        return {
            "explorer": explorer,
            "data": explorer,
            "has_map": explorer.drawn,
            "plots": tree_plots(summary, explorer),
        }

    noun, more_levels = ("Region", ()) if is_a_map else ("Cluster", USUAL_LEVELS)
    return PageLayout("steps/regions/templates/tree.html", noun, details, more_levels=more_levels)
