"""A comparison in a terminal."""

from rich.console import Group, RenderableType

from umbel.core.errors import listing, shorten
from umbel.core.wording import percent
from umbel.report.terminal import plain_table, text
from umbel.steps.compare.summary import INDICES, ComparisonSummary


def comparison_text(summary: ComparisonSummary) -> RenderableType:
    table, each = plain_table("", "better", left=("", "better")), summary.clusterings
    for one in each:
        table.add_column(text(shorten(one.name, 16)), justify="right")
    table.add_row("Clusters", "", *(str(one.k) for one in each))
    table.add_row("Noise", "", *(percent(one.noise) for one in each))
    for index, (name, is_more) in INDICES.items():
        line = summary.line(index)
        if any(value for value, _ in line):
            cells = (text(f"{'* ' * is_best}{value}", "bold" * is_best) for value, is_best in line)
            table.add_row(name, "higher" if is_more else "lower", *cells)
    pairs = [f"{one.one} and {one.other} {one.indices['adjusted_rand']:.2f}" for one in summary.pairs]
    lines = [f"Distances are in {listing(summary.columns, 6)}, without the noise."] * bool(summary.columns)
    lines += [f"Adjusted Rand between them: {listing(pairs, 10)}."] * bool(pairs)
    return Group(text(summary.answer, "bold"), "", table, "", *map(text, lines))
