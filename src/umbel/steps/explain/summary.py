"""What `explain` found, in plain numbers and words."""

from rich.console import Group, RenderableType

from umbel.core.errors import shorten
from umbel.core.wording import percent
from umbel.report.summary import Summary, summary_data
from umbel.report.terminal import plain_table, text
from umbel.results.explanation_summary import Explanation

_MOST_RULES, _MOST_COLUMNS = 30, 4


@summary_data
class ExplanationSummary(Summary):
    rows: int
    noun: str  # cluster or class
    explanation: Explanation

    def __rich__(self) -> RenderableType:
        found, noun = self.explanation, self.noun
        rules = plain_table(
            "the first rule that holds", noun, "rows", "precision", left=("the first rule that holds", noun)
        )
        for one in found.rule_set.rules[:_MOST_RULES]:
            rules.add_row(text(one.rule), text(shorten(one.gives, 30)), f"{one.rows:,}", f"{one.precision:.2f}")
        rests_on = f"rests on ({found.method}, in {found.unit})"
        groups = plain_table(noun, rests_on, left=(noun, rests_on))
        for name, pulls in found.groups.items():
            words = (f"{shorten(one.column, 30)} {one.towards + one.against:+.2f}" for one in pulls[:_MOST_COLUMNS])
            groups.add_row(text(shorten(name, 30)), text(", ".join(words)))
        title = f"Rules give the {noun} of {percent(found.rule_set.fidelity)} of unseen rows."
        parts: list[RenderableType] = [text(title, "bold"), "", rules, "", groups]
        if row := found.row:
            words = (f"{one.column} = {one.value} {one.contribution:+.2f}" for one in row.contributions[:_MOST_COLUMNS])
            parts += ["", text(f"{shorten(row.name)} is in {noun} {shorten(row.group)}: {', '.join(words)}")]
        return Group(*parts)
