"""What a method tells the explorer about its page."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from umbel.core.arrays import Ints
from umbel.report.plot_data import Scatter
from umbel.results.row_listing import PageRows


@dataclass(frozen=True)
class PageLayout:
    """Its functions are called only if the report is wanted, and only for the level that is shown first."""

    template: str
    noun: str = "Cluster"
    details: Callable[[Any, Mapping[int, Ints]], dict[str, Any]] | None = None
    """From the summary, and each level's labels, the template's own values. Bokeh's plots go under `plots`."""
    scatters: Callable[[PageRows, Ints], list[Scatter]] | None = None
    """The method's own pictures of these rows, the plainest last."""
    points: Callable[[Ints], Any] | None = None
    """These rows as the method compares them, if that is not by the columns used."""
    further_cells: Callable[[Ints], dict[str, list[str]]] | None = None
    """What else there is to read and search in these rows. It is no part of a download."""
    names: Callable[[Ints], list[str]] | None = None  # of these rows, if not their ids
    more_levels: Sequence[int] = ()  # to offer, beside those in the summary
    rows: PageRows | None = None  # None if they stayed where they are
    most_rows_for_levels: int = 100_000  # With more, describing the other levels would take longer than the job.
