"""Rule sets and contributions, in plain numbers and words."""

from dataclasses import dataclass

from umbel.report.summary import Source


@dataclass(frozen=True)
class ListedRule:
    rule: str  # "otherwise" for the last
    gives: str
    rows: int  # that it is the first to take
    precision: float


@dataclass(frozen=True)
class RuleSet:
    rules: list[ListedRule]
    fidelity: float  # cross-validated
    baseline: float  # the share of the commonest class


@dataclass(frozen=True)
class Pull:
    """A column's mean contributions for a group's rows."""

    column: str
    towards: float
    against: float
    typical: str  # its median or commonest value among them


@dataclass(frozen=True)
class Contribution:
    column: str
    value: str
    contribution: float
    error: float


@dataclass(frozen=True)
class RowExplanation:
    name: str
    group: str
    probability: float
    contributions: list[Contribution]


@dataclass(frozen=True)
class Explanation:
    method: str
    unit: str
    of_a_forest: bool  # and not of the model itself
    rule_set: RuleSet
    groups: dict[str, list[Pull]]
    row: RowExplanation | None


@dataclass(frozen=True)
class ExplanationSummary:
    rows: int
    noun: str  # cluster or class
    explanation: Explanation
    notes: list[str]
    source: Source
