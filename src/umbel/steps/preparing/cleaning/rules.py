"""Reads the rules and treatments of `clean`, and checks that they agree. No row is needed."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from umbel.core.errors import UmbelError, shorten
from umbel.core.hints import Hint, flag
from umbel.core.outline import Outline
from umbel.steps.preparing.cleaning.choices import (
    EVERY,
    LITERAL,
    TREATMENTS,
    ColumnActions,
    named_by,
    read_choices,
    unquoted,
)

TAGS = ("empty", "missing", "invalid", "outlier")
"""A cell gets the first that fits it, and is otherwise valid."""

NO_BOUNDS = "clip takes its bounds from rules such as 'outside 0 to 120', '< 0', '> 120', 'iqr 1.5' and 'z 3'."

_NO_CHANGE = ("missing", "blank")
_USUAL_SIZES = {"iqr": 1.5, "z": 3.0, "tails": 1.0}
_STARTS_WITH_OPERATOR = re.compile(r"(?i)[<>=]|!=|is\s|(?:not\s+)?(?:in\s*[(\[]|(?:between|like|ilike)\s)")
_LOW, _HIGH = f"(?P<low>{LITERAL})", f"(?P<high>{LITERAL})"
_RANGES = (rf"outside\s+{_LOW}\s+to\s+{_HIGH}", rf"<\s*{_LOW}\s+or\s*>\s*{_HIGH}", rf"<\s*{_LOW}", rf">\s*{_HIGH}")


@dataclass(frozen=True)
class SqlCondition:
    text: str

    def about(self, name: str) -> str:
        """A condition that starts with an operator is about the column that it was given for."""
        quoted = '"' + name.replace('"', '""') + '"'
        return f"{quoted} {self.text}" if _STARTS_WITH_OPERATOR.match(self.text) else self.text


@dataclass(frozen=True)
class Equal:
    word: str


@dataclass(frozen=True)
class Outside:
    low: str | None
    high: str | None


@dataclass(frozen=True)
class Fence:
    """Bounds that are learned."""

    kind: str
    size: float


@dataclass(frozen=True)
class Stray:
    """Text that is not a number."""


Rule: TypeAlias = SqlCondition | Equal | Outside | Fence | Stray
USUAL_FENCE = Fence("iqr", _USUAL_SIZES["iqr"])


@dataclass(frozen=True)
class CleanOptions:
    rules: dict[str, dict[str, list[Rule]]]  # by tag, for the columns that are named
    general_rules: dict[str, list[Rule]]  # by tag, for the other measurements
    treatments: dict[str, ColumnActions]
    columns: list[str] | None
    has_own_rules: bool

    @property
    def named(self) -> list[str]:
        ruled = (name for by_column in self.rules.values() for name in by_column)
        treated = (name for choices in self.treatments.values() for name in choices.by_column)
        return list(dict.fromkeys([*(self.columns or []), *ruled, *treated]))

    @property
    def covers_all(self) -> bool:
        return self.columns is None and not self.has_own_rules

    @property
    def covers_measurements(self) -> bool:
        return self.columns is None and any(self.general_rules.values())


def read_clean_options(
    outline: Outline,
    rules: Mapping[str, Mapping[str, Sequence[str]] | None],
    treatments: Mapping[str, Mapping[str, str] | None],
    columns: Sequence[str] | None,
) -> CleanOptions:
    """`rules` and `treatments` have each tag's option as it was given."""
    by_tag, general = {}, {}
    for tag in TAGS:
        try:
            by_tag[tag], general[tag] = _rules_for(tag, outline, rules[tag] or {})
        except UmbelError as error:
            raise error.restated(option=f"{tag}_if") from None
    if not (has_own_rules := any([*by_tag.values(), *general.values()])):
        general["outlier"] = [USUAL_FENCE]
    chosen = {tag: read_choices(outline, treatments[tag], TREATMENTS, f"on_{tag}") for tag in TAGS}
    names = None if columns is None else outline.pick_all(columns)
    options = CleanOptions(by_tag, general, chosen, names, has_own_rules)
    for tag in TAGS:
        _check_treatments(options, tag)
    return options


def _rules_for(
    tag: str, outline: Outline, option: Mapping[str, Sequence[str]]
) -> tuple[dict[str, list[Rule]], list[Rule]]:
    by_column, general = dict[str, list[Rule]](), list[Rule]()
    for key, texts in option.items():
        rules = [_rule(text.strip(), tag) for text in texts]
        names = [] if key == EVERY else named_by(outline, key)
        for rule in rules:
            if isinstance(rule, SqlCondition):
                _check_condition(rule, outline, names[0] if names else EVERY)
        general += [] if names else rules
        for name in names:
            by_column.setdefault(name, []).extend(rules)
    return by_column, general


def _rule(text: str, tag: str) -> Rule:
    if re.fullmatch(LITERAL, text, re.IGNORECASE):
        return Equal(unquoted(text))
    if re.fullmatch(r"(?i)not\s+a\s+number", text):
        return Stray()
    for pattern in _RANGES:
        if match := re.fullmatch(pattern, text, re.IGNORECASE):
            low, high = (match.groupdict().get(end) for end in ("low", "high"))
            return Outside(low and unquoted(low), high and unquoted(high))
    if re.match(r"(?i)outside\s+[-+'.\d]", text):
        raise UmbelError(f"'{shorten(text)}' is not a range.", remedy="Write it as 'outside 0 to 120'.")
    if match := re.fullmatch(r"(?i)(iqr|z|tails)(?:\s+(-?(?:\d+\.?\d*|\.\d+))%?)?", text):
        kind = match[1].lower()
        fence = Fence(kind, float(match[2] or _USUAL_SIZES[kind]))
        if tag != "outlier":
            raise UmbelError(f"'{text}' finds outliers.", remedy=Hint("Give it to {outlier_if}."))
        if not 0 < fence.size < (50 if kind == "tails" else 1e6):
            raise UmbelError(
                f"{kind} takes {'a percentage between 0 and 50' if kind == 'tails' else 'a size above 0'}."
            )
        return fence
    return SqlCondition(text)


def _check_condition(rule: SqlCondition, outline: Outline, name: str) -> None:
    from umbel.lazy.expressions import from_user

    try:
        from_user(rule.about(name), outline.adding([name]).pick)
    except UmbelError as error:
        hint = " Text goes in single quotes." if re.fullmatch(r"[^'\"<>=()]+", rule.text) else ""
        raise UmbelError(Hint("In the rule for '{}': {}{}", shorten(name), error.message, hint)) from None


def _check_treatments(options: CleanOptions, tag: str) -> None:
    """Blanks are missing and strays are invalid with no rule, so those two tags are settled only with the rows."""
    choices, ruled, general = options.treatments[tag], options.rules[tag], options.general_rules[tag]
    for name, choice in ((None, choices.general), *choices.by_column.items()):
        if not choice or choice.action == "keep":
            continue
        reached = [ruled.get(name, general)] if name else [general, *ruled.values()]
        needs_rule = tag in ("empty", "outlier") or choice.action == "clip" or (tag, choice.action) == _NO_CHANGE
        if needs_rule and not any(reached):
            cells = f"no cell of '{shorten(name)}'" if name else "no cell"
            template = "{} would do nothing, since {} is tagged by a rule in {}."
            raise UmbelError(Hint(template, flag(f"on_{tag}", choice.action), cells, flag(f"{tag}_if")), f"on_{tag}")
        if choice.action == "clip" and tag in ("empty", "missing"):
            raise UmbelError("Only invalid cells and outliers can be clipped.", f"on_{tag}")
        if choice.action == "clip" and not any(have_bounds(rules) for rules in reached):
            raise UmbelError(NO_BOUNDS, f"on_{tag}")


def have_bounds(rules: Sequence[Rule]) -> bool:
    """A stray is no number, so clipping blanks it."""
    others = [rule for rule in rules if not isinstance(rule, Stray)]
    return bool(others) and all(isinstance(rule, Outside | Fence) for rule in others)
