"""What `baskets` found, in plain numbers and words."""

from typing import Any

from rich.console import Group, RenderableType

from umbel.core.errors import counted
from umbel.core.wording import number
from umbel.report.summary import Summary, summary_data
from umbel.report.terminal import plain_table, text

_MOST_RULES = 15


@summary_data
class BasketLevel:
    name: str  # empty with no hierarchy
    min_support: float
    min_confidence: float
    itemsets: int
    rules: int
    commonest_items: list[dict[str, Any]]
    commonest_itemsets: list[dict[str, Any]]
    best_rules: list[dict[str, Any]]

    @property
    def account(self) -> str:
        return (
            f"{counted(self.itemsets, 'itemset')} at a support of {number(100 * self.min_support, 3)}% or more, "
            f"and {counted(self.rules, 'rule')} at a confidence of {number(100 * self.min_confidence, 3)}% or more."
        ) + ("" if self.rules else " Lower either to get some.")


@summary_data
class BasketsSummary(Summary):
    baskets: int
    items: int
    mean_size: float
    layout: str
    itemsets: int
    rules: int
    levels: list[BasketLevel]

    @property
    def answer(self) -> str:
        rules, itemsets = counted(self.rules, "rule"), counted(self.itemsets, "frequent itemset")
        return f"{rules} and {itemsets} in {counted(self.baskets, 'basket')}."

    @property
    def account(self) -> str:
        items = counted(self.items, "item")
        return f"Read as {self.layout}: {items}, {number(self.mean_size, 2)} in a basket on average."

    def __rich__(self) -> RenderableType:
        parts: list[RenderableType] = [text(self.answer, "bold"), text(self.account)]
        for level in self.levels:
            table = plain_table("if", "then", "support", "confidence", "lift", left=("if", "then"))
            for rule in level.best_rules[: max(_MOST_RULES // len(self.levels), 3)]:
                figures = f"{number(100 * rule['support'], 3)}%", f"{rule['confidence']:.0%}", f"{rule['lift']:.2f}"
                table.add_row(text(rule["antecedent"]), text(rule["consequent"]), *figures)
            parts += ["", text(f"{level.name}: {level.account}" if level.name else level.account)]
            parts += ["", table] if level.rules else []
        return Group(*parts)
