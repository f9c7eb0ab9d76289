"""A query as a chain of SELECTs, written straight in a dialect. Translating one of this size would take too long."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from umbel.lazy import sql
from umbel.lazy.dialects.dialect import Dialect

_NAME = re.compile(r"\bumbel_\w+")
_TURN = re.compile(r"turns\((\w+)\)")  # the column that `each_of` makes
_NEGLIGIBLE = 1e-30


@dataclass
class QueryChain:
    """Each stage names some expressions. It passes on only the columns that a later one uses."""

    dialect: Dialect
    rows: str  # a SELECT whose columns have bare names that start with umbel_
    _stages: list[tuple[dict[str, str], str]] = field(default_factory=list)

    def copy(self) -> "QueryChain":
        return QueryChain(self.dialect, self.rows, list(self._stages))

    def add(self, terms: Iterable[str], ending: str = "") -> list[str]:
        """A name for each. `ending` follows the stage's FROM."""
        terms, prefix = list(terms), f"umbel_s{len(self._stages)}_"
        names = [term if _NAME.fullmatch(term) else f"{prefix}{index}" for index, term in enumerate(terms)]
        self._stages.append(({name: term for name, term in zip(names, terms, strict=True) if name != term}, ending))
        return names

    def add_rows(self, rows: Sequence[Sequence[str]]) -> list[list[str]]:
        names = iter(self.add(term for row in rows for term in row))
        return [[next(names) for _ in row] for row in rows]

    def select(self, terms: Sequence[str], ending: str = "") -> str:
        needed, parts = self._names_in([*terms, ending]), list[tuple[str, str]]()
        for defined, end in reversed(self._stages):
            if end or not needed.isdisjoint(defined):
                columns = [f"{defined[name]} AS {name}" if name in defined else name for name in sorted(needed)]
                parts.append((", ".join(columns) or "1 AS umbel_one", end))
                needed = self._names_in([*(defined.get(name, name) for name in needed), end]) - set(_TURN.findall(end))
        chain = [f"umbel_step_0 AS ({self.rows}{self.dialect.fence})"]
        for index, (columns_of_part, end) in enumerate(reversed(parts)):
            body = f"SELECT {columns_of_part} FROM umbel_step_{index} {end}".rstrip()
            chain.append(f"umbel_step_{index + 1} AS ({body}{self.dialect.fence})")
        last = f"SELECT {', '.join(terms)} FROM umbel_step_{len(parts)} {ending}".rstrip()
        return "WITH " + ",\n".join(chain) + "\n" + last

    def each_of(self, count: int) -> str:
        """Repeats every row so many times, and returns the column that numbers its copies from 0."""
        name = f"umbel_turn_{len(self._stages)}"
        self.add([], f"CROSS JOIN {self.dialect.series.format(count, 'turns', name)}")
        return name

    def number(self, value: float) -> str:
        return self.dialect.number(float(value))

    def linear(self, weights: Iterable[float], terms: Iterable[str], constant: float = 0.0) -> str:
        """PostgreSQL takes an underflow for an error, so weights that do not matter are left out."""
        pairs = [(float(weight), term) for weight, term in zip(weights, terms, strict=True)]
        floor = _NEGLIGIBLE * max((abs(weight) for weight, _ in pairs), default=0.0)
        parts = [f"{self.number(weight)} * {term}" for weight, term in pairs if abs(weight) > max(floor, 1e-120)]
        return total([*parts, self.number(constant)] if constant or not parts else parts)

    def by_code(self, code: str, values: Sequence[float]) -> str:
        """The value at the index that the row gives."""
        whens = " ".join(f"WHEN {index} THEN {self.number(value)}" for index, value in enumerate(values))
        return f"CASE {code} {whens} ELSE {self.number(0)} END"

    def _names_in(self, texts: Iterable[str]) -> set[str]:
        return {name for text in texts for name in _NAME.findall(re.sub(r"'[^']*'| AS \S+$|\.[\"`].*", "", text))}


def total(terms: Sequence[str]) -> str:
    return terms[0] if len(terms) == 1 else sql.chained("+", terms or ["0"])


def lower_products(left: Sequence[str], right: Sequence[str]) -> list[str]:
    """The lower triangle of the outer product, row by row."""
    return [f"{first} * {second}" for index, first in enumerate(left) for second in right[: index + 1]]


def level_tests(codes: Sequence[str], levels: Sequence[int]) -> list[str]:
    return [f"{code} = {level}" for code, count in zip(codes, levels, strict=True) for level in range(count)]


def extreme(function: str, terms: Sequence[str]) -> str:
    """GREATEST or LEAST, which Spark refuses for one term."""
    return terms[0] if len(terms) == 1 else f"{function}({', '.join(terms)})"
