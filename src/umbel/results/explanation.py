"""Rules and contributions for any labels, in the user's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from umbel.core import wording
from umbel.core.arrays import Floats, Ints
from umbel.methods.examples import Examples
from umbel.methods.explain import contributions
from umbel.methods.explain.contributions import Contributions, Predictor
from umbel.methods.explain.ripper import RuleList, fidelity, ripper
from umbel.results.description import Feature, rule_text
from umbel.results.explanation_summary import Contribution, Explanation, ListedRule, Pull, RowExplanation, RuleSet

_UNITS = {"odds": "bits of odds", "information": "bits", "difference": "probability"}
_ROWS_OF_A_GROUP, _SAMPLES_OF_A_GROUP, _MOST_GROUPS, _MOST_SHOWN, _FOLDS = 16, 24, 30, 20, 3


@dataclass(frozen=True)
class Asked:
    method: str = "ime"
    measure: str = "odds"
    seed: int = 0


def including(sample: Ints, row: int) -> tuple[Ints, int]:
    """The sample with the row in it, and its place there. The others keep their places, on which the rules depend."""
    rows = sample if row in sample else np.append(sample, row)
    return rows, int(np.argmax(rows == row))


def values_of(features: Sequence[Feature], rows: Ints) -> Floats:
    columns = [
        np.where((cells := one.cells[rows]) < 0, np.nan, cells) if one.input.type == "category" else one.cells[rows]
        for one in features
    ]
    return np.column_stack(columns).astype(float)


def examples_of(features: Sequence[Feature], rows: Ints, classes: Ints) -> Examples:
    is_category = np.array([one.input.type == "category" for one in features])
    return Examples(values_of(features, rows), is_category, classes, np.ones(len(rows)))


def cell_text(feature: Feature, cell: float) -> str:
    if np.isnan(cell):
        return "blank"
    return (
        feature.input.levels[int(cell)]
        if feature.input.type == "category"
        else wording.amount(cell, feature.input.type == "date", abs(cell))
    )


def listed_rules(
    rules: RuleList, examples: Examples, features: Sequence[Feature], names: Sequence[str]
) -> list[ListedRule]:
    places, listed = rules.first_met(examples.values), []
    for place, (rule, label) in enumerate([*rules.rules, ((), rules.default)]):
        is_right = examples.classes[places == place] == label
        text = rule_text(rule, features) if rule else "otherwise"
        listed.append(ListedRule(text, names[label], len(is_right), float(is_right.sum() / max(len(is_right), 1))))
    return listed


def explanation_of(
    examples: Examples,
    features: Sequence[Feature],
    names: Sequence[str],
    predict: Predictor | None,
    row: tuple[int, str] | None,
    asked: Asked,
) -> Explanation:
    """The examples are in a random order. `row` is the place and the name of one. With no model, a forest stands in."""
    seed, classes = asked.seed, examples.classes
    rules = listed_rules(ripper(examples, seed), examples, features, names)
    rule_set = RuleSet(rules, fidelity(examples, _FOLDS, seed), float(np.bincount(classes).max() / len(classes)))
    believe = predict or contributions.forest_of(examples, seed)

    def of(rows: Ints, most: int) -> Contributions:
        if asked.method == "ime":
            return contributions.ime(believe, examples, rows, classes[rows], seed, most=most)
        return contributions.explain(believe, examples, rows, classes[rows], asked.measure)

    labels = np.unique(classes)[:_MOST_GROUPS].tolist()
    rows = np.concatenate([np.flatnonzero(classes == label)[:_ROWS_OF_A_GROUP] for label in labels])
    values = of(rows, _SAMPLES_OF_A_GROUP).values
    groups = {
        names[one]: _pulls(values[classes[rows] == one], examples.values[classes == one], features) for one in labels
    }
    chosen = None
    if row:
        place, found = row[0], of(np.array(row[:1]), contributions.MOST_SAMPLES)
        cells = zip(
            features, examples.values[place].tolist(), found.values[0].tolist(), found.errors[0].tolist(), strict=True
        )
        each = [Contribution(one.input.name, cell_text(one, cell), value, error) for one, cell, value, error in cells]
        belief = float(believe(np.full((1, examples.width), place))[0, classes[place]])
        chosen = RowExplanation(
            row[1], names[classes[place]], belief, sorted(each, key=lambda one: -abs(one.contribution))
        )
    unit = "probability" if asked.method == "ime" else _UNITS[asked.measure]
    return Explanation(asked.method.upper(), unit, predict is None, rule_set, groups, chosen)


def _pulls(values: Floats, members: Floats, features: Sequence[Feature]) -> list[Pull]:
    pulls = []
    for feature, own, cells in zip(features, values.T, members.T, strict=True):
        known = np.sort(cells[~np.isnan(cells)])
        if 2 * len(known) < len(cells):
            typical: Any = np.nan
        else:
            typical = (
                np.bincount(known.astype(int)).argmax() if feature.input.type == "category" else known[len(known) // 2]
            )
        towards, against = float(np.maximum(own, 0).mean()), float(np.minimum(own, 0).mean())
        pulls.append(Pull(feature.input.name, towards, against, cell_text(feature, float(typical))))
    return sorted(pulls, key=lambda one: one.against - one.towards)[:_MOST_SHOWN]
