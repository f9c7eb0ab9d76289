"""The criteria and searches of feature selection, and which go together."""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from umbel.core.errors import UmbelError, unused_option
from umbel.core.hints import Hint, flag

Criterion: TypeAlias = Literal[
    "accuracy", "chi2", "entropy", "dependence", "information", "correlation", "relief", "separability", "likelihood"
]
SearchName: TypeAlias = Literal[
    "rank", "forward", "backward", "stepwise", "floating", "floating-backward", "adaptive", "random"
]
Classifier: TypeAlias = Literal["bayes", "tree", "neighbours", "logistic"]

UNSUPERVISED = ("separability", "likelihood")
TITLES = {
    "accuracy": "cross-validated accuracy",
    "chi2": "chi-square",
    "entropy": "entropy of the class",
    "dependence": "information dependence",
    "information": "mutual information",
    "correlation": "correlation",
    "relief": "ReliefF weight",
    "separability": "scatter separability",
    "likelihood": "gain in log-likelihood",
}


@dataclass(frozen=True)
class SelectionOptions:
    criterion: str | None = None
    search: str | None = None
    keep: int | None = None
    model: Any = "bayes"
    folds: int = 5
    add: int = 2
    drop: int = 1
    trials: int = 1000
    neighbours: int = 10
    k: int | None = None
    seed: int = 0
    balance: str = "auto"

    def with_defaults(self, has_target: bool) -> "SelectionOptions":
        """With the criterion and the search that the rest imply. Raises for options that do not go together."""
        criterion = self.criterion or ("accuracy" if has_target else "separability")
        is_unsupervised = criterion in UNSUPERVISED
        search = self.search or ("floating" if criterion == "accuracy" else "forward" if is_unsupervised else "rank")
        if not has_target and not is_unsupervised:
            cause = f"The criterion {criterion} needs a class."
            raise UmbelError(cause, "target", Hint("Name its column with {target}."))
        if search != "rank" and (criterion == "relief" or (is_unsupervised and search != "forward")):
            can = "rank columns" if criterion == "relief" else "rank columns or search forward"
            remedy = None if has_target else Hint("To select for a class, name it with {target}.")
            raise UmbelError(f"The criterion {criterion} can only {can}.", "search", remedy)
        if self.add == self.drop:
            raise UmbelError(Hint("{add} and {drop} must differ, or the search would stand still."), "drop")
        return replace(self, criterion=criterion, search=search)

    def refuse_unused(self) -> None:
        needs = {
            flag("criterion", "accuracy"): (self.criterion == "accuracy", ["model", "balance", "folds"]),
            flag("search", "stepwise"): (self.search == "stepwise", ["add", "drop"]),
            flag("search", "random"): (self.search == "random", ["trials"]),
            flag("criterion", "relief"): (self.criterion == "relief", ["neighbours"]),
            "a criterion for clustering": (self.criterion in UNSUPERVISED, ["k"]),
        }
        for what, (applies, options) in needs.items():
            for option in options:
                if not applies and getattr(self, option) != getattr(SelectionOptions, option):
                    raise unused_option(option, what)
