"""What a clustering returns."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from umbel.columns.encoding import Input
from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, pick_name
from umbel.core.hints import Hint
from umbel.core.output import Writers
from umbel.core.provenance import provenance_of, set_provenance
from umbel.core.registry import registry
from umbel.core.shared_options import as_names
from umbel.report.pages import render
from umbel.report.plot_data import Scatter
from umbel.results import naming, profile_table
from umbel.results.assignment import Assignment
from umbel.results.explorer.layout import PageLayout
from umbel.results.explorer.page import PageLevel, explorer_page
from umbel.results.files import clustering_writers, row_formats
from umbel.results.labelled import Labelled
from umbel.results.model import Model
from umbel.results.profile_table import ProfileLine
from umbel.results.result import Result
from umbel.results.summary import ClusteringSummary
from umbel.results.workbook import Sheets
from umbel.tables.table import Table

if TYPE_CHECKING:
    from umbel.results.pictures import Picture

PLOTS = ("clusters", "profiles", "sizes")
_FUNCTIONS = ("other_level", "level_for_page", "scatters", "layout")  # which a stored result does without


class Clustering(Result[ClusteringSummary]):
    """The clusters of a table: their rows, their descriptions, and a model for new rows."""

    other_level: "Callable[[int], Clustering] | None" = None
    level_for_page: "Callable[[int], Clustering] | None" = None  # the same, if it is quicker without a model to store
    scatters: Callable[[], list[Scatter]] | None = None  # if the method has pictures of its own; the plainest last

    layout: PageLayout | None = None

    def __init__(
        self,
        rows: Labelled,
        summary: ClusteringSummary,
        layout: PageLayout,
        described: Sequence[Input],
        weight: str | None = None,
    ) -> None:
        """The `described` columns are in the user's units, the most telling first."""
        super().__init__(summary, "", rows.paths)
        self.layout, self._given_names = layout, dict[str, str]()
        self.rows, self.described, self._weight = rows, list(described)[: profile_table.MOST_COLUMNS], weight
        self.other_files: dict[str, str] = {}  # that `save` writes too, and the text of each
        self._picture_format: str | None = None

    @property
    def k(self) -> int:
        """The number of clusters; 1 means no clear clusters."""
        return self.rows.k

    @property
    def labels(self) -> Ints:
        """Each row's cluster, from 1 for the largest; 0 for a row that belongs nowhere."""
        return self.rows.labels

    @property
    def names(self) -> dict[int, str]:
        """Each cluster's, by its number."""
        return {cluster.cluster: cluster.name for cluster in self.findings.clusters}

    @property
    def probability(self) -> Floats | None:
        """How sure each row's cluster is, if the method says."""
        return self.rows.probability

    @property
    def probabilities(self) -> Floats:
        """A column for each cluster. A method that gives none has 1 for a row's own; a row with no cluster has 0s."""
        return self.rows.probabilities

    @property
    def bindings(self) -> Floats:
        """A column for each cluster of a mixture: 1 for a row at its centre, and 0 for one outside it."""
        return self.rows.bindings

    @property
    def note(self) -> np.ndarray:
        """Each row's note, or the empty string."""
        return self.rows.note

    @property
    def method(self) -> str:
        """Its name among others."""
        return self.findings.method_name

    @property
    def model(self) -> Model:
        return self.rows.model

    @property
    def table(self) -> Table:
        """The rows as they were clustered."""
        return self.rows.table

    def at(self, k: int) -> "Clustering":
        """The result with k clusters, as `k=` would give it. A level in the summary needs no new search."""
        if not isinstance(k, Integral) or isinstance(k, bool) or k < 1:
            raise UmbelError(f"The number of clusters must be a whole number, at least 1, not {k!r}.", "k")
        if self.other_level is None:
            raise UmbelError(
                "Only a fresh result of the default method or of a hierarchy has levels.",
                "k",
                Hint("Run it again with {k}."),
            )
        return self._like_this(self if k == self.k else self.other_level(int(k)))

    def _like_this(self, other: "Clustering") -> "Clustering":
        other = other.changed(other.model.with_options(self.model.options).with_bindings(self.model.shows_bindings))
        set_provenance(other, provenance_of(self))
        return other.presented(None, self.rows.shows_probabilities, self._picture_format)

    def named(self, names: Mapping[int, str] | Sequence[str] | str) -> Self:
        """The same result with these names, such as {1: "Premium"}. The other clusters keep theirs."""
        try:
            given = as_names(names)
        except ValueError as error:
            raise UmbelError(f"The names are not usable: {error}.", "names") from None
        every = naming.with_given(list(self.names.values()), given)
        clusters = [replace(cluster, name=name) for cluster, name in zip(self.findings.clusters, every, strict=True)]
        result = self.changed(replace(self.model, names=every), replace(self.findings, clusters=clusters))
        result._given_names = self._given_names | {number: every[int(number) - 1] for number in given}
        return result

    def presented(self, names: Mapping[str, str] | None, probabilities: bool, pictures: str | None) -> Self:
        """With the options that every clustering step has."""
        result = self.named(cast(Any, names)) if names else self.changed(self.model)
        result.rows, result._picture_format = result.rows.changed(result.model, probabilities), pictures
        return result

    def changed(self, model: Model, summary: ClusteringSummary | None = None) -> Self:
        """A copy. Its labels are the same."""
        vars(result := object.__new__(type(self))).update(vars(self))
        result.findings = replace(summary or self.findings, notes=list(self.notes))
        if self.layout:
            result._page = ""
        result.rows, result.written = self.rows.changed(model, self.rows.shows_probabilities), []
        set_provenance(result, provenance_of(self))
        return result

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name not in _FUNCTIONS}

    def report(self) -> str:
        if self.layout is None:
            return naming.in_page(super().report(), list(self.names.values()))
        if not self._page:
            self._page = explorer_page(self._page_level(), [other._page_level() for other in self._others()])
        return super().report()

    def _page_level(self) -> PageLevel:
        layout = self.layout
        assert layout is not None
        if layout.rows and isinstance(
            self.rows, Assignment
        ):  # These have the names and the columns that were asked for.
            layout = replace(layout, rows=replace(layout.rows, assignment=self.rows))
        return PageLevel(self.findings, layout, self.described, self._given_names)

    def _others(self) -> list["Clustering"]:
        """The levels that the page can switch to."""
        if not (self.other_level and self.layout and self.layout.rows):
            return []
        if self.findings.rows > self.layout.most_rows_for_levels:
            return []
        others = []
        progress.stage("Describing the other levels")
        for k in sorted({*(level.k for level in self.findings.levels), *self.layout.more_levels} - {self.k}):
            with suppress(UmbelError), progress.speaking(False):  # The rows may not allow so many.
                others.append(self._like_this((self.level_for_page or self.other_level)(k)))
        return others

    def profiles(self, measure: str = "mean") -> Any:
        """A data frame with a row for each measurement or level, and a column for each cluster and for all the rows.

        `measure` is the mean or share; the index against the total; the cluster's share of the column's sum; or the
        difference, which is 1 or -1 where a describing column is really higher or lower.
        """
        return profile_table.profile_frame(self._profile_lines, list(self.names.values()), measure)

    @cached_property
    def _profile_lines(self) -> list[ProfileLine]:
        roles = {role.name: role for role in self.findings.roles}
        return profile_table.profile_lines(self.described, roles, self.rows.sums(self.described, self._weight))

    def plot(self, what: str = "clusters") -> "Picture":
        """A Matplotlib figure of the clusters, their profiles or their sizes. Its `savefig` writes SVG, PNG or PDF.

        The clusters are drawn on their map, or as dots. Where they have no columns to draw by, the sizes stand in.
        """
        from umbel.results import pictures
        from umbel.results.scatter_plots import separated

        what, clusters = pick_name(what, PLOTS, "plot"), self.findings.clusters
        if what == "profiles" and self.described:
            return pictures.of_profiles(self._profile_lines, clusters)
        if what == "clusters" and isinstance(self.rows, Assignment) and self.table.geometry:
            return pictures.of_map(self.table.geometry, self.labels.tolist(), clusters)
        if what == "clusters":
            used = [column for column in self.described if self.findings.columns[column.name] == "used"]
            if scatters := self.scatters() if self.scatters else separated(self.table, used, self.labels):
                return pictures.of_rows(scatters[-1], clusters)
        return pictures.of_sizes(clusters)

    def assign(self, rows: Any, **options: Any) -> Assignment:
        """Label new rows, with the options of `umbel.assign`. They go through the same preparation as the old ones."""
        return cast(Assignment, registry().steps["assign"](self, rows, **options))

    def to_arrow(self) -> Any:
        """Every row with its own columns, and `cluster`, `cluster_name`, `probability` and `note`."""
        return self.rows.to_arrow()

    def to_pandas(self) -> Any:
        """As `to_arrow`, in a pandas data frame."""
        return self.rows.to_pandas()

    def as_table(self) -> Table:
        """The labelled rows, for further steps."""
        return self.rows.as_table()

    def row_formats(self, given: str | None) -> list[str]:
        return row_formats(self.table, given)

    def row_writers(self, folder: Path, file_format: str | None) -> Writers:
        def add_sheets(book: Any) -> None:
            Sheets(book, self.findings, self._profile_lines).add()

        def write_picture(what: str, ending: str, path: Path) -> None:
            self.plot(what).write(path, ending)

        writers = clustering_writers(folder, self.rows, self.row_formats(file_format), self.other_files, add_sheets)
        ending = self._picture_format
        return {
            **writers,
            **{f"{what}-plot.{ending}": partial(write_picture, what, ending) for what in PLOTS if ending},
        }

    def _repr_html_(self) -> str:
        """The short view for a notebook. It has no script, so it also shows where the notebook is only read."""
        return render("results/templates/card.html", summary=self.findings)
