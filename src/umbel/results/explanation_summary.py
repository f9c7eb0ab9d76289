"""Rule sets and contributions, in plain numbers and words."""

from umbel.report.summary import summary_data


@summary_data
class ListedRule:
    rule: str  # "otherwise" for the last
    gives: str
    rows: int  # that it is the first to take
    precision: float


@summary_data
class RuleSet:
    rules: list[ListedRule]
    fidelity: float  # cross-validated
    baseline: float  # the share of the commonest class


@summary_data
class MeanContribution:
    """A column's mean contributions for a group's rows."""

    column: str
    towards: float
    against: float
    typical: str  # its median or commonest value among them


@summary_data
class Contribution:
    column: str
    value: str
    contribution: float
    error: float


@summary_data
class RowExplanation:
    name: str
    group: str
    probability: float
    contributions: list[Contribution]


@summary_data
class Explanation:
    method: str
    unit: str
    of_a_forest: bool  # and not of the model itself
    rule_set: RuleSet
    groups: dict[str, list[MeanContribution]]
    row: RowExplanation | None
