"""How well a classifier predicts, in plain numbers and words."""

from dataclasses import dataclass

from umbel.core.errors import shorten
from umbel.report.summary import Source
from umbel.results.explanation_summary import ListedRule

TITLES = {
    "bayes": "Naive Bayes",
    "tree": "A decision tree",
    "network": "A neural network",
    "genetic": "A list of bred rules",
    "ripper": "A list of RIPPER rules",
    "mixture": "A mixture for each class",
    "vote": "A vote",
}


@dataclass(frozen=True)
class ClassScore:
    name: str
    rows: int
    precision: float | None  # None if it was never predicted
    recall: float
    auc: float | None


@dataclass(frozen=True)
class Curve:
    name: str
    number: int
    false_rates: list[float]
    true_rates: list[float]


@dataclass(frozen=True)
class Scores:
    rows: int
    accuracy: float
    standard_error: float | None
    balanced_accuracy: float
    baseline: float  # of always naming the commonest class
    mean_cost: float
    confusion: list[list[int]]  # a row for each true class
    classes: list[ClassScore]
    roc: list[Curve]


@dataclass(frozen=True)
class Branch:
    depth: int
    condition: str
    counts: list[int]
    label: int
    is_leaf: bool


@dataclass(frozen=True)
class ClassifierSummary:
    rows: int
    target: str
    classes: list[str]
    method: str
    accuracy: float
    baseline: float
    folds: int
    group: str | None  # the column whose values stay in one fold
    cross_validated: Scores
    held_out: Scores
    has_test_rows: bool
    tried: dict[str, float]
    columns: dict[str, str]
    costs: list[list[float]] | None
    rules: list[ListedRule]
    tree: list[Branch]
    notes: list[str]
    source: Source

    @property
    def answer(self) -> str:
        return f"{TITLES[self.method]} predicts {shorten(self.target, 40)} for {self.accuracy:.1%} of unseen rows."

    @property
    def account(self) -> str:
        held = (
            f"the {self.held_out.rows:,} test rows" if self.has_test_rows else f"{self.held_out.rows:,} held-out rows"
        )
        grouped = f", with each {shorten(self.group, 40)} in one fold" if self.group else ""
        return (
            f"That is by {self.folds}-fold cross-validation{grouped}. "
            f"Always naming the commonest class gives {self.baseline:.1%}. "
            f"On {held} it gets {self.held_out.accuracy:.1%}."
        )
