"""Says what each cluster is, in the user's columns and units."""

import keyword
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from umbel.core import wording
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import shorten
from umbel.core.kinds import Role
from umbel.core.threads import map_in_threads
from umbel.methods.explain.contrasts import Contrast, contrast, level_counts, quantiles
from umbel.methods.explain.rules import Condition, RuleFinder, covered
from umbel.prepare.recipe import Input
from umbel.prepare.roles import Part
from umbel.report.summary import Cluster, Profile, Trait

_ROWS_FOR_RULES = 10_000
_MOST_PROFILES = 40
_MOST_COLUMNS_FOR_RULES = 200
_MOST_RULES = 200
_MOST_TRAITS = 4
_LEAST_EFFECT = 0.2
_MOST_LEVELS = 6


@dataclass(frozen=True)
class Feature:
    """A column that is used or describes."""

    part: Part
    input: Input

    @property
    def cells(self) -> Floats | Ints:
        column = self.part.column
        return column.categories[0] if self.input.type == "category" else self.input.numbers(column)


def _in_own_units(part: Part, input: Input) -> Feature:
    """A column that a step has scaled is described as it was before."""
    if (unscaled := part.column.unscaled) is None:
        return Feature(part, input)
    blanks = np.unique(unscaled.numbers[np.isin(part.column.numbers, input.placeholders)])
    levels = tuple(unscaled.categories[1]) if input.type == "category" else ()
    return Feature(replace(part, column=unscaled), Input(input.name, input.type, levels, tuple(blanks.tolist())))


class Description:
    """Rules and effects are sought on a sample. Every figure that is shown comes from all clustered rows."""

    def __init__(self, parts: Sequence[Part], labels: Ints, weights: Floats | None, shuffled: Ints) -> None:
        self._labels, self._weights = labels, weights
        self._size = int(labels.max()) + 1
        self._members = np.split(np.argsort(labels, kind="stable"), np.bincount(labels + 1).cumsum()[:-1])[1:]
        self._clustered: Ints | slice = slice(None) if labels.min() >= 0 else np.flatnonzero(labels >= 0)
        self._sample = shuffled[labels[shuffled] >= 0][:_ROWS_FOR_RULES]
        self._sample_weights = np.ones(len(self._sample)) if weights is None else weights[self._sample]
        features = sorted(
            (_in_own_units(part, part.input) for part in parts if part.input), key=lambda one: one.input.name
        )
        self._contrasts = {feature.input.name: self._contrast(feature) for feature in features}
        self.features = sorted(features, key=lambda one: -round(self._strength(one), 9))
        self.ranked = [feature.input.name for feature in self.features]
        shown = [one for one in self.features if one.part.role == Role.USED][: _MOST_PROFILES * 3 // 4]
        shown += [one for one in self.features if one.part.role != Role.USED][: _MOST_PROFILES - len(shown)]
        self.profiles = map_in_threads(self._profile, shown)

    def clusters(self, stability: Sequence[float | None]) -> list[Cluster]:
        weights = (self._labels >= 0) * (1.0 if self._weights is None else self._weights)
        used = [one for one in self.features if one.part.role == Role.USED][:_MOST_COLUMNS_FOR_RULES]
        columns = [feature.cells for feature in used]
        finder = RuleFinder([cells[self._sample] for cells in columns], self._sample_weights)
        clusters, total = [], weights.sum()
        for label, rows in enumerate(self._members):
            if label >= _MOST_RULES:
                clusters.append(
                    Cluster(label + 1, len(rows), float(weights[rows].sum() / total), "", 0.0, 0.0, None, [])
                )
                continue
            members = self._labels == label
            conditions = (
                finder.rule_for(members[self._sample]) if self._size > 1 and members[self._sample].any() else []
            )
            conditions.sort(key=lambda condition: (condition.column, condition.test == "<="))
            matched = covered(conditions, columns) if conditions else self._labels >= 0
            right, weight = weights[matched & members].sum(), weights[rows].sum()
            text = " and ".join(_condition_text(one, used[one.column]) for one in conditions) or "all rows"
            scores = float(right / (weights[matched].sum() or 1.0)), float(right / (weight or 1.0))
            share = float(weight / total)
            clusters.append(Cluster(label + 1, len(rows), share, text, *scores, stability[label], self._traits(label)))
        return clusters

    def _contrast(self, feature: Feature) -> Contrast:
        return contrast(feature.cells[self._sample], self._labels[self._sample], self._sample_weights, self._size)

    def _strength(self, feature: Feature) -> float:
        return float(np.abs(self._contrasts[feature.input.name].effects) @ [len(rows) ** 0.5 for rows in self._members])

    def _profile(self, feature: Feature) -> Profile:
        name, role, kind, cells = feature.input.name, feature.part.role.value, feature.input.type, feature.cells
        if kind != "category":
            groups: list[Ints | slice] = [*self._members, self._clustered]
            return Profile(name, role, kind, [self._quantiles(cells, rows) for rows in groups], [], [])
        table = self._level_shares(feature)
        common = np.sort(np.argsort(-table.max(axis=0), kind="stable")[:_MOST_LEVELS])
        return Profile(
            name, role, kind, [], [feature.input.levels[level] for level in common], table[:, common].tolist()
        )

    def _quantiles(self, cells: Floats | Ints, rows: Ints | slice) -> list[float] | None:
        return quantiles(cells[rows].astype(float), None if self._weights is None else self._weights[rows])

    def _level_shares(self, feature: Feature) -> Floats:
        """In each cluster, and last in all of them."""
        codes = feature.part.column.categories[0]
        table = level_counts(codes, self._labels, self._weights, self._size, len(feature.input.levels))
        table = np.vstack([table, table.sum(axis=0)])
        return np.asarray(table / np.maximum(table.sum(axis=1, keepdims=True), 1e-300))

    def _traits(self, label: int) -> list[Trait]:
        effects = [(float(self._contrasts[one.input.name].effects[label]), one) for one in self.features]
        effects.sort(key=lambda pair: -round(abs(pair[0]), 9))
        traits = (self._trait(label, *pair) for pair in effects[:_MOST_TRAITS] if abs(pair[0]) >= _LEAST_EFFECT)
        return [trait for trait in traits if trait]

    def _trait(self, label: int, effect: float, feature: Feature) -> Trait | None:
        name = feature.input.name
        if feature.input.type == "category":
            level = self._contrasts[name].levels[label]
            inside, overall = (wording.percent(share) for share in self._level_shares(feature)[[label, -1], level])
            headline = f"{shorten(name)} {shorten(feature.input.levels[level], 30)}"
            return Trait(name, effect, headline, f"{inside}, against {overall} overall")
        profile = next((one for one in self.profiles if one.name == name), None)
        own = profile.quantiles[label] if profile else self._quantiles(feature.cells, self._members[label])
        every = profile.quantiles[-1] if profile else self._quantiles(feature.cells, self._clustered)
        if not own or not every:
            return None
        is_date = feature.input.type == "date"
        direction = ("early", "late") if is_date else ("low", "high")
        # Where most rows share one value the medians agree, and the difference shows further out.
        place = next((place for place in ((2, 3, 4) if effect > 0 else (2, 1, 0)) if own[place] != every[place]), 2)
        measure = ("5th percentile", "lower quartile", "median", "upper quartile", "95th percentile")[place]
        inside, overall = (wording.amount(one[place], is_date, every[4] - every[0]) for one in (own, every))
        return Trait(
            name, effect, f"{direction[effect > 0]} {shorten(name)}", f"{measure} {inside}, against {overall} overall"
        )


def _condition_text(condition: Condition, feature: Feature) -> str:
    """As pandas' `query` takes it."""
    name = feature.input.name
    name = name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name.replace('`', '``')}`"
    if condition.test != "in":
        if feature.input.type == "date":
            return f"{name} {condition.test} '{wording.date(condition.threshold, with_time=True)}'"
        return f"{name} {condition.test} {repr(condition.threshold).removesuffix('.0')}"
    column, levels = feature.part.column, feature.input.levels
    others = [level for level in range(len(levels)) if level not in condition.levels]
    negated = 0 < len(others) < len(condition.levels) and not column.values.null_count
    chosen = [levels[level] for level in (others if negated else condition.levels)]
    is_boolean = {level.lower() for level in levels} <= {"true", "false"}
    texts = [level.capitalize() if is_boolean else level if column.is_number else repr(level) for level in chosen]
    if len(texts) == 1:
        return f"{name} {'!=' if negated else '=='} {texts[0]}"
    return f"{name} {'not in' if negated else 'in'} [{', '.join(texts)}]"
