"""Clusterings side by side, in plain numbers."""

from rich.console import Group, RenderableType

from umbel.core.errors import counted, listing, shorten
from umbel.core.wording import percent
from umbel.report.summary import Summary, summary_data
from umbel.report.terminal import plain_table, text

# Each index's name, and whether more of it is better.
INDICES = {
    "silhouette": ("Silhouette", True),
    "dunn": ("Dunn", True),
    "ratio_of_averages": ("Ratio of averages", True),
    "calinski_harabasz": ("Calinski-Harabasz", True),
    "davies_bouldin": ("Davies-Bouldin", False),
    "adjusted_rand": ("Adjusted Rand", True),
    "nmi": ("NMI", True),
    "pair_precision": ("Pair precision", True),
    "pair_recall": ("Pair recall", True),
    "pair_f": ("Pair F", True),
    "rand": ("Rand", True),
    "fowlkes_mallows": ("Fowlkes-Mallows", True),
    "jaccard": ("Jaccard", True),
    "variation_of_information": ("Variation of information", False),
}


@summary_data
class CrossTabulation:
    one: str
    other: str
    indices: dict[str, float]
    down: list[str]
    across: list[str]
    counts: list[list[int]]


@summary_data
class ClusteringScores:
    name: str
    k: int
    noise: float
    indices: dict[str, float | None]
    truth: CrossTabulation | None

    @property
    def all_indices(self) -> dict[str, float | None]:
        return {**self.indices, **(self.truth.indices if self.truth else {})}


@summary_data
class Migration:
    id: str
    old: str
    new: str
    stayed: int
    moved: int
    arrived: int
    left: int
    down: list[str]  # the old clusters, and then any rows with none and any new ones
    across: list[str]  # the new clusters, and then any rows with none and any that left
    counts: list[list[int]]
    colours_down: list[int]
    colours_across: list[int]

    @property
    def answer(self) -> str:
        shared = self.stayed + self.moved
        kept = f"Of {counted(shared, 'row')} in both, {percent(self.stayed / shared)} kept their cluster"
        arrived = f"{self.arrived:,} {'is' if self.arrived == 1 else 'are'} new"
        return f"{kept} and {self.moved:,} moved. {arrived}, and {self.left:,} left."

    def __rich__(self) -> RenderableType:
        table = plain_table("", left=("",))
        for heading in self.across:
            table.add_column(text(shorten(heading, 40)), justify="right")
        for heading, counts in zip(self.down, self.counts, strict=True):
            table.add_row(text(shorten(heading, 40)), *(f"{count:,}" if count else "" for count in counts))
        return Group(text(f"From {shorten(self.old)}, down, to {shorten(self.new)}, across:"), table, "")


@summary_data
class ComparisonSummary(Summary):
    rows: int
    columns: list[str]
    scale: str
    truth: str | None
    clusterings: list[ClusteringScores]
    pairs: list[CrossTabulation]
    migration: Migration | None

    def line(self, index: str) -> list[tuple[str, bool]]:
        """Each clustering's value as it is shown, and whether it is the best."""
        values = [clustering.all_indices.get(index) for clustering in self.clusterings]
        best = (max if INDICES[index][1] else min)((value for value in values if value is not None), default=None)
        texts = [
            "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3f}" for value in (*values, best)
        ]
        return [(text, text == texts[-1] != "" and len(set(texts)) > 1) for text in texts[:-1]]

    @property
    def answer(self) -> str:
        if self.migration:
            return self.migration.answer
        index = "adjusted_rand" if self.truth else "silhouette"
        what = f"agrees best with {self.truth}" if self.truth else "has the best silhouette"
        best = [self.clusterings[place].name for place, (_, is_best) in enumerate(self.line(index)) if is_best]
        if len(best) == 1:
            return f"Of {len(self.clusterings)} clusterings, {best[0]} {what}."
        return f"The indices of {self.rows:,} rows."

    def __rich__(self) -> RenderableType:
        table, each = plain_table("", "better", left=("", "better")), self.clusterings
        for clustering in each:
            table.add_column(text(shorten(clustering.name, 16)), justify="right")
        table.add_row("Clusters", "", *(str(clustering.k) for clustering in each))
        table.add_row("Noise", "", *(percent(clustering.noise) for clustering in each))
        for index, (name, is_more) in INDICES.items():
            line = self.line(index)
            if any(value for value, _ in line):
                cells = (text(f"* {value}", "bold") if is_best else text(value, "") for value, is_best in line)
                table.add_row(name, "higher" if is_more else "lower", *cells)
        pairs = [f"{pair.one} and {pair.other} {pair.indices['adjusted_rand']:.2f}" for pair in self.pairs]
        lines = [f"Distances are in {listing(self.columns, 6)}, without the noise."] if self.columns else []
        if pairs:
            lines.append(f"Adjusted Rand between them: {listing(pairs, 10)}.")
        return Group(text(self.answer, "bold"), "", *filter(None, [self.migration]), table, "", *map(text, lines))
