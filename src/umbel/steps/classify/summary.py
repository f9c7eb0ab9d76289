"""How well a classifier predicts, in plain numbers and words."""

from rich.console import Group, RenderableType

from umbel.core.errors import shorten
from umbel.report.summary import Summary, summary_data
from umbel.report.terminal import plain_table, text
from umbel.results.explanation_summary import ListedRule
from umbel.steps.supervised.wording import by_folds, tested_rows

TITLES = {
    "bayes": "Naive Bayes",
    "tree": "A decision tree",
    "boosted": "A model of boosted trees",
    "network": "A neural network",
    "genetic": "A list of bred rules",
    "ripper": "A list of RIPPER rules",
    "mixture": "A mixture for each class",
    "vote": "A vote",
}
_MOST_LINES, _MOST_CONFUSED = 31, 6


@summary_data
class ClassScore:
    name: str
    rows: int
    precision: float | None  # None if it was never predicted
    recall: float
    auc: float | None


@summary_data
class Curve:
    name: str
    number: int
    false_rates: list[float]
    true_rates: list[float]


@summary_data
class ClassifierScores:
    rows: int
    accuracy: float
    standard_error: float | None
    balanced_accuracy: float
    baseline: float  # of always naming the commonest class
    mean_cost: float
    confusion: list[list[int]]  # a row for each true class
    classes: list[ClassScore]
    roc: list[Curve]


@summary_data
class DecisionNode:
    depth: int
    condition: str
    counts: list[int]
    label: int
    is_leaf: bool


@summary_data
class ClassifierSummary(Summary):
    rows: int
    target: str
    classes: list[str]
    method: str
    accuracy: float
    baseline: float
    folds: int
    group: str | None  # the column whose values stay in one fold
    cross_validated: ClassifierScores
    held_out: ClassifierScores
    has_test_rows: bool
    tried: dict[str, float]
    columns: dict[str, str]
    costs: list[list[float]] | None
    rules: list[ListedRule]
    tree: list[DecisionNode]

    @property
    def answer(self) -> str:
        return (
            f"{TITLES[self.method]} predicts {shorten(self.target, 40)} for {self.accuracy:.1%} of unseen rows, "
            f"against {self.baseline:.1%} for always naming the commonest class."
        )

    @property
    def account(self) -> str:
        tested = tested_rows(self.held_out.rows, self.has_test_rows)
        return f"{by_folds(self.folds, self.group)} On {tested} it gets {self.held_out.accuracy:.1%}."

    def __rich__(self) -> RenderableType:
        scores, names = self.cross_validated, self.classes
        table = plain_table("class", "rows", "precision", "recall", "AUC", left=("class",))
        shows_confusion = len(names) <= _MOST_CONFUSED
        for name in names if shows_confusion else ():
            table.add_column(text(f"as {shorten(name, 10)}"), justify="right")
        for row in scores.classes:
            figures = ["" if figure is None else f"{figure:.2f}" for figure in (row.precision, row.recall, row.auc)]
            counts = scores.confusion[names.index(row.name)] if shows_confusion else []
            table.add_row(text(shorten(row.name, 30)), f"{row.rows:,}", *figures, *(f"{count:,}" for count in counts))
        lines = [f"{rule.rule} → {shorten(rule.gives, 30)}" for rule in self.rules]
        for node in self.tree[1:]:
            outcome = f" → {shorten(names[node.label], 30)}" if node.is_leaf else ""
            lines.append(f"{'  ' * (node.depth - 1)}{node.condition}{outcome}")
        lines = ["", *lines] if 0 < len(lines) <= _MOST_LINES else []
        lines += ["", f"Errors cost {scores.mean_cost:.3g} a row on average."] if self.costs else []
        tried = ", ".join(f"{name} {accuracy:.1%}" for name, accuracy in self.tried.items())
        lines += ["", f"Tried: {tried}."] if len(self.tried) > 1 else []
        return Group(text(self.answer, "bold"), text(self.account), "", table, *map(text, lines))
