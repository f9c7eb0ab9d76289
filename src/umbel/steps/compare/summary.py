"""Clusterings side by side, in plain numbers."""

from rich.console import Group, RenderableType

from umbel.core.errors import listing, shorten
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
class Pairing:
    one: str
    other: str
    indices: dict[str, float]
    down: list[str]
    across: list[str]
    counts: list[list[int]]


@summary_data
class Compared:
    name: str
    k: int
    noise: float
    indices: dict[str, float | None]
    truth: Pairing | None


@summary_data
class ComparisonSummary(Summary):
    rows: int
    columns: list[str]
    scale: str
    truth: str | None
    clusterings: list[Compared]
    pairs: list[Pairing]

    def line(self, index: str) -> list[tuple[str, bool]]:
        """Each clustering's value as it is shown, and whether it is the best."""
        values = [(one.indices | (one.truth.indices if one.truth else {})).get(index) for one in self.clusterings]
        best = (max if INDICES[index][1] else min)((one for one in values if one is not None), default=None)
        texts = ["" if one is None else f"{one:,.0f}" if one >= 100 else f"{one:.3f}" for one in (*values, best)]
        return [(text, text == texts[-1] != "" and len(set(texts)) > 1) for text in texts[:-1]]

    @property
    def answer(self) -> str:
        index, what = (
            ("adjusted_rand", f"agrees best with {self.truth}")
            if self.truth
            else ("silhouette", "has the best silhouette")
        )
        best = [one.name for one, (_, is_best) in zip(self.clusterings, self.line(index), strict=True) if is_best]
        return (
            f"Of {len(self.clusterings)} clusterings, {best[0]} {what}."
            if len(best) == 1
            else f"The indices of {self.rows:,} rows."
        )

    def __rich__(self) -> RenderableType:
        table, each = plain_table("", "better", left=("", "better")), self.clusterings
        for one in each:
            table.add_column(text(shorten(one.name, 16)), justify="right")
        table.add_row("Clusters", "", *(str(one.k) for one in each))
        table.add_row("Noise", "", *(percent(one.noise) for one in each))
        for index, (name, is_more) in INDICES.items():
            line = self.line(index)
            if any(value for value, _ in line):
                cells = (text(f"{'* ' * is_best}{value}", "bold" * is_best) for value, is_best in line)
                table.add_row(name, "higher" if is_more else "lower", *cells)
        pairs = [f"{one.one} and {one.other} {one.indices['adjusted_rand']:.2f}" for one in self.pairs]
        lines = [f"Distances are in {listing(self.columns, 6)}, without the noise."] * bool(self.columns)
        lines += [f"Adjusted Rand between them: {listing(pairs, 10)}."] * bool(pairs)
        return Group(text(self.answer, "bold"), "", table, "", *map(text, lines))
