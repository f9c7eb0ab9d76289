"""Says what each cluster is, in the user's columns and units."""

import keyword
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from umbel.columns.encoding import Input
from umbel.columns.roles import ColumnUsage
from umbel.core import wording
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import shorten
from umbel.core.kinds import MIN_GROUP_SIZE, Kind, Role
from umbel.core.threads import map_in_threads
from umbel.methods.explain.contrasts import Contrast
from umbel.methods.explain.rules import Condition
from umbel.results.naming import distinct_names
from umbel.results.summary import Cluster, Profile, Trait

MOST_RULES = 200
_MOST_PROFILES = 40
_MOST_COLUMNS_FOR_RULES = 200
_MOST_TRAITS = 4
_LEAST_EFFECT = 0.2
_MOST_LEVELS, _MOST_ORDERED_LEVELS, _LONGEST_WORD = 6, 12, 24


@dataclass(frozen=True)
class Feature:
    """A column that is used or describes."""

    usage: ColumnUsage
    input: Input

    @property
    def cells(self) -> Floats | Ints:
        """A category's are places among the input's levels, of which a sample may have only some."""
        return self.input.cells(self.usage.column)


class Rule(NamedTuple):
    text: str
    precision: float
    recall: float


class ClusterStatistics(Protocol):
    """What is known of all the clustered rows, each list or table by cluster."""

    sizes: list[int]
    masses: list[float]

    def contrast(self, feature: Feature) -> Contrast:
        """An ordered category's is that of its ranks."""

    def quantiles(self, feature: Feature) -> list[list[float] | None]:
        """With those of all the rows last."""

    def level_counts(self, feature: Feature) -> Floats: ...

    def rules(self, used: Sequence[Feature]) -> list[Rule]:
        """For the first `MOST_RULES` clusters."""


def features_of(usages: Iterable[ColumnUsage]) -> list[Feature]:
    return [_in_own_units(usage, usage.input) for usage in usages if usage.input and usage.kind != Kind.VECTOR]


def _in_own_units(usage: ColumnUsage, input: Input) -> Feature:
    """A column that a step has scaled is described as it was before."""
    if (unscaled := usage.column.unscaled) is None:
        return Feature(usage, input)
    blanks = np.unique(unscaled.numbers[np.isin(usage.column.numbers, input.placeholders)])
    levels = tuple(unscaled.categories[1]) if input.type == "category" else ()
    return Feature(
        replace(usage, column=unscaled),
        Input(input.name, input.type, levels, tuple(blanks.tolist()), is_ordered=input.is_ordered),
    )


def for_rules(features: Sequence[Feature]) -> list[Feature]:
    """The columns used. A vector's elements mean nothing to a reader, so then the columns that describe."""
    return [feature for feature in features if feature.usage.role == Role.USED] or list(features)


class Description:
    def __init__(self, features: Sequence[Feature], statistics: ClusterStatistics) -> None:
        self._statistics, features = statistics, sorted(features, key=lambda feature: feature.input.name)
        self._contrasts = {feature.input.name: statistics.contrast(feature) for feature in features}
        self.features = sorted(features, key=lambda feature: -round(self._strength(feature), 9))
        self.ranked = [feature.input.name for feature in self.features]
        shown = [feature for feature in self.features if feature.usage.role == Role.USED][: _MOST_PROFILES * 3 // 4]
        shown += [feature for feature in self.features if feature.usage.role != Role.USED][
            : _MOST_PROFILES - len(shown)
        ]
        self.profiles = map_in_threads(self._profile, shown)
        self._quantiles = {profile.name: profile.quantiles for profile in self.profiles if profile.quantiles}

    def clusters(self, stability: Sequence[float | None] = ()) -> list[Cluster]:
        rules = self._statistics.rules(for_rules(self.features)[:_MOST_COLUMNS_FOR_RULES])
        total = sum(self._statistics.masses)
        clusters = []
        for label, (size, mass) in enumerate(zip(self._statistics.sizes, self._statistics.masses, strict=True)):
            rule, traits = (rules[label], self.traits(label)) if label < len(rules) else (Rule("", 0.0, 0.0), [])
            score = stability[label] if stability and label < len(rules) else None
            clusters.append(Cluster(label + 1, size, mass / total, *rule, score, traits))
        names = distinct_names([self._phrases(cluster) for cluster in clusters])
        return [replace(cluster, name=name) for cluster, name in zip(clusters, names, strict=True)]

    def _phrases(self, cluster: Cluster) -> list[str]:
        """For its name, which a model keeps, so none tells of only a few rows."""
        phrases, inputs = [], {feature.input.name: feature for feature in self.features}
        for trait in cluster.traits if cluster.size >= MIN_GROUP_SIZE else ():
            feature, column = inputs[trait.column], shorten(trait.column, _LONGEST_WORD)
            if feature.input.ranked().type != "category":
                phrases.append(trait.headline.replace(shorten(trait.column), column))
                continue
            level = self._contrasts[trait.column].levels[cluster.cluster - 1]
            if self._level_shares(feature)[cluster.cluster - 1, level] * cluster.size > MIN_GROUP_SIZE - 0.5:
                phrases.append(f"{column} {shorten(feature.input.levels[level], _LONGEST_WORD)}")
        return phrases

    def _strength(self, feature: Feature) -> float:
        return float(np.abs(self._contrasts[feature.input.name].effects) @ np.sqrt(self._statistics.sizes))

    def _profile(self, feature: Feature) -> Profile:
        if _is_zero_or_one(feature):  # A distance takes it for a number, but its median would say nothing.
            feature = replace(feature, input=Input(feature.input.name, "category", ("0", "1")))
        name, role, kind = feature.input.name, feature.usage.role.value, feature.input.type
        if kind != "category":
            wraps = (cycle.first + cycle.period, cycle.period) if (cycle := feature.input.cycle) else None
            return Profile(name, role, kind, self._statistics.quantiles(feature), [], [], wraps)
        table = self._level_shares(feature)
        common = np.sort(
            np.argsort(-table.max(axis=0), kind="stable")[
                : _MOST_ORDERED_LEVELS if feature.input.is_ordered else _MOST_LEVELS
            ]
        )
        levels = [feature.input.levels[level] for level in common]
        return Profile(name, role, kind, [], levels, table[:, common].tolist())

    def _level_shares(self, feature: Feature) -> Floats:
        """In each cluster, and last in all of them."""
        table = self._statistics.level_counts(feature)
        table = np.vstack([table, table.sum(axis=0)])
        return np.asarray(table / np.maximum(table.sum(axis=1, keepdims=True), 1e-300))

    def traits(self, label: int) -> list[Trait]:
        effects = [(float(self._contrasts[feature.input.name].effects[label]), feature) for feature in self.features]
        effects.sort(key=lambda pair: -round(abs(pair[0]), 9))
        traits = (self._trait(label, *pair) for pair in effects[:_MOST_TRAITS] if abs(pair[0]) >= _LEAST_EFFECT)
        return [trait for trait in traits if trait]

    def _trait_of_answers(self, label: int, effect: float, feature: Feature, ranks: tuple[str, ...]) -> Trait:
        """By the end of the scale in which the cluster differs most."""
        step, name = -1 if effect > 0 else 1, feature.input.name
        shares = self._level_shares(feature)[[label, -1]][:, [feature.input.levels.index(own) for own in ranks[::step]]]
        inside, overall = shares.cumsum(axis=1)
        place = int((inside - overall).argmax())
        answers = shorten(ranks[::step][place], 30) + (f" or {'higher' if effect > 0 else 'lower'}" if place else "")
        detail = f"{answers} {wording.percent(inside[place])}, against {wording.percent(overall[place])} overall"
        return Trait(name, effect, f"{'high' if effect > 0 else 'low'} {shorten(name)}", detail)

    def _trait(self, label: int, effect: float, feature: Feature) -> Trait | None:
        name = feature.input.name
        if ranks := feature.input.ranked().ranks:
            return self._trait_of_answers(label, effect, feature, ranks)
        if feature.input.type == "category":
            level = self._contrasts[name].levels[label]
            inside, overall = (wording.percent(share) for share in self._level_shares(feature)[[label, -1], level])
            headline = f"{shorten(name)} {shorten(feature.input.levels[level], 30)}"
            return Trait(name, effect, headline, f"{inside}, against {overall} overall")
        if name not in self._quantiles:
            self._quantiles[name] = self._statistics.quantiles(feature)
        in_cluster, every = self._quantiles[name][label], self._quantiles[name][-1]
        if not in_cluster or not every:
            return None
        is_date = feature.input.type == "date"
        direction = ("early", "late") if is_date else ("low", "high")
        # Where most rows share one value the medians agree, and the difference shows further out.
        outwards = (2, 3, 4) if effect > 0 else (2, 1, 0)
        index = next((index for index in outwards if in_cluster[index] != every[index]), 2)
        measure = ("5th percentile", "lower quartile", "median", "upper quartile", "95th percentile")[index]
        inside, overall = (
            wording.amount(_as_written(row[index], feature.input), is_date, every[4] - every[0])
            for row in (in_cluster, every)
        )
        headline = (
            f"{shorten(name)} around {inside}" if feature.input.cycle else f"{direction[effect > 0]} {shorten(name)}"
        )
        return Trait(name, effect, headline, f"{measure} {inside}, against {overall} overall")


def _is_zero_or_one(feature: Feature) -> bool:
    if feature.input.type != "number" or feature.input.ranks or not np.isin(feature.cells[:1], (0, 1)).all():
        return False
    return bool(np.isin((cells := feature.cells)[~np.isnan(cells)], (0, 1)).all())


def _as_written(value: float, input: Input) -> float:
    cycle = input.cycle
    return value - cycle.period if cycle and value >= cycle.first + cycle.period else value


def rule_text(conditions: Sequence[Condition], used: Sequence[Feature]) -> str:
    return " and ".join(_condition_text(condition, used[condition.column]) for condition in conditions) or "all rows"


def _condition_text(condition: Condition, feature: Feature) -> str:
    """As pandas' `query` takes it."""
    name = feature.input.name
    name = name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name.replace('`', '``')}`"
    if condition.test != "in":
        if feature.input.type == "date":
            return f"{name} {condition.test} '{wording.date(condition.threshold, with_time=True)}'"
        if cycle := feature.input.cycle:
            is_past = (limit := _as_written(condition.threshold, feature.input)) != condition.threshold
            end = f"{name} < {cycle.start:g}" if condition.test == ">" else f"{name} >= {cycle.start:g}"
            own = f"{name} {condition.test} {limit:.12g}"
            first, second = (own, end) if condition.test == ">" else (end, own)
            return f"{first} and {second}" if is_past == (condition.test == ">") else f"({first} or {second})"
        return f"{name} {condition.test} {repr(condition.threshold).removesuffix('.0')}"
    column, levels = feature.usage.column, feature.input.levels
    others = [level for level in range(len(levels)) if level not in condition.levels]
    negated = not feature.input.is_ordered and 0 < len(others) < len(condition.levels) and not column.values.null_count
    chosen = [levels[level] for level in (others if negated else condition.levels)]
    is_boolean = {level.lower() for level in levels} <= {"true", "false"}
    texts = [level.capitalize() if is_boolean else level if column.is_number else repr(level) for level in chosen]
    if len(texts) == 1:
        return f"{name} {'!=' if negated else '=='} {texts[0]}"
    return f"{name} {'not in' if negated else 'in'} [{', '.join(texts)}]"
