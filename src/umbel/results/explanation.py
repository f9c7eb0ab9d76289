"""Rules and contributions for any labels, in the user's columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from umbel.core import wording
from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.explain import contributions
from umbel.methods.explain.contributions import Contributions, Predictor
from umbel.methods.explain.ripper import RuleList, fidelity, ripper
from umbel.methods.training_set import TrainingSet
from umbel.results.description import Feature, rule_text
from umbel.results.explanation_summary import (
    Contribution,
    Explanation,
    ListedRule,
    MeanContribution,
    RowExplanation,
    RuleSet,
)

_UNITS = {"odds": "bits of odds", "information": "bits", "difference": "probability"}
_ROWS_OF_A_GROUP, _SAMPLES_OF_A_GROUP, _MOST_GROUPS, _MOST_SHOWN, _FOLDS = 16, 24, 30, 20, 3


@dataclass(frozen=True)
class ExplainOptions:
    method: str = "ime"
    measure: str = "odds"
    seed: int = 0


def including(sample: Ints, row: int) -> tuple[Ints, int]:
    """The sample with the row in it, and its index there. The others keep theirs, on which the rules depend."""
    rows = sample if row in sample else np.append(sample, row)
    return rows, int(np.argmax(rows == row))


def values_of(features: Sequence[Feature], rows: Ints) -> Floats:
    columns = []
    for feature in features:
        cells = feature.cells[rows]
        columns.append(np.where(cells < 0, np.nan, cells) if feature.input.type == "category" else cells)
    return np.column_stack(columns).astype(float)


def are_categories(features: Sequence[Feature]) -> Bools:
    return np.array([feature.input.type == "category" for feature in features])


def examples_of(features: Sequence[Feature], rows: Ints, classes: Ints) -> TrainingSet:
    return TrainingSet(values_of(features, rows), are_categories(features), classes, np.ones(len(rows)))


def cell_text(feature: Feature, cell: float) -> str:
    if np.isnan(cell):
        return "blank"
    if feature.input.type == "category":
        return feature.input.levels[int(cell)]
    return wording.amount(cell, feature.input.type == "date", abs(cell))


def listed_rules(
    rules: RuleList, examples: TrainingSet, features: Sequence[Feature], names: Sequence[str]
) -> list[ListedRule]:
    first_rules, listed = rules.first_met(examples.values), []
    for index, (rule, label) in enumerate([*rules.rules, ((), rules.default)]):
        is_right = examples.classes[first_rules == index] == label
        text = rule_text(rule, features) if rule else "otherwise"
        listed.append(ListedRule(text, names[label], len(is_right), float(is_right.sum() / max(len(is_right), 1))))
    return listed


def explanation_of(
    examples: TrainingSet,
    features: Sequence[Feature],
    names: Sequence[str],
    predict: Predictor | None,
    row: tuple[int, str] | None,
    options: ExplainOptions,
) -> Explanation:
    """The examples are in a random order. `row` is the index and the name of one. With no model, a forest stands in."""
    seed, classes = options.seed, examples.classes
    rules = listed_rules(ripper(examples, seed), examples, features, names)
    rule_set = RuleSet(rules, fidelity(examples, _FOLDS, seed), float(np.bincount(classes).max() / len(classes)))
    predict_proba = predict or contributions.forest_of(examples, seed)

    def contributions_of(rows: Ints, samples: int) -> Contributions:
        if options.method == "ime":
            return contributions.ime(predict_proba, examples, rows, classes[rows], seed, most=samples)
        return contributions.explain(predict_proba, examples, rows, classes[rows], options.measure)

    labels = np.unique(classes)[:_MOST_GROUPS].tolist()
    rows = np.concatenate([np.flatnonzero(classes == label)[:_ROWS_OF_A_GROUP] for label in labels])
    values = contributions_of(rows, _SAMPLES_OF_A_GROUP).values
    groups = {
        names[label]: _mean_contributions(values[classes[rows] == label], examples.values[classes == label], features)
        for label in labels
    }
    chosen = None
    if row:
        index, of_row = row[0], contributions_of(np.array(row[:1]), contributions.MOST_SAMPLES)
        parts = examples.values[index].tolist(), of_row.values[0].tolist(), of_row.errors[0].tolist()
        each = [
            Contribution(feature.input.name, cell_text(feature, cell), value, error)
            for feature, cell, value, error in zip(features, *parts, strict=True)
        ]
        probability = float(predict_proba(np.full((1, examples.width), index))[0, classes[index]])
        each.sort(key=lambda part: -abs(part.contribution))
        chosen = RowExplanation(row[1], names[classes[index]], probability, each)
    unit = "probability" if options.method == "ime" else _UNITS[options.measure]
    return Explanation(options.method.upper(), unit, predict is None, rule_set, groups, chosen)


def _mean_contributions(values: Floats, members: Floats, features: Sequence[Feature]) -> list[MeanContribution]:
    means = []
    for feature, of_column, cells in zip(features, values.T, members.T, strict=True):
        known = np.sort(cells[~np.isnan(cells)])
        if 2 * len(known) < len(cells):
            typical = np.nan
        elif feature.input.type == "category":
            typical = float(np.bincount(known.astype(int)).argmax())
        else:
            typical = known[len(known) // 2]
        towards, against = float(np.maximum(of_column, 0).mean()), float(np.minimum(of_column, 0).mean())
        means.append(MeanContribution(feature.input.name, towards, against, cell_text(feature, float(typical))))
    return sorted(means, key=lambda mean: mean.against - mean.towards)[:_MOST_SHOWN]
