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
        explanation, noun = self.explanation, self.noun
        heading = "the first rule that holds"
        rules = plain_table(heading, noun, "rows", "precision", left=(heading, noun))
        for rule in explanation.rule_set.rules[:_MOST_RULES]:
            rules.add_row(text(rule.rule), text(shorten(rule.gives, 30)), f"{rule.rows:,}", f"{rule.precision:.2f}")
        rests_on = f"rests on ({explanation.method}, in {explanation.unit})"
        groups = plain_table(noun, rests_on, left=(noun, rests_on))
        for name, means in explanation.groups.items():
            words = (f"{shorten(mean.column, 30)} {mean.towards + mean.against:+.2f}" for mean in means[:_MOST_COLUMNS])
            groups.add_row(text(shorten(name, 30)), text(", ".join(words)))
        title = f"Rules give the {noun} of {percent(explanation.rule_set.fidelity)} of unseen rows."
        parts: list[RenderableType] = [text(title, "bold"), "", rules, "", groups]
        if row := explanation.row:
            largest = row.contributions[:_MOST_COLUMNS]
            words = (f"{part.column} = {part.value} {part.contribution:+.2f}" for part in largest)
            parts += ["", text(f"{shorten(row.name)} is in {noun} {shorten(row.group)}: {', '.join(words)}")]
        return Group(*parts)
