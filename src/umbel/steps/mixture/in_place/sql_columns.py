"""A model's columns as SQL over a lazy table, and what one scan can tell about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from umbel.columns.encoding import Input, plain_level
from umbel.core.arrays import Bools, Floats
from umbel.core.errors import UmbelError, counted, shorten
from umbel.lazy import sql
from umbel.lazy.cells import SECONDS_IN_A_DAY
from umbel.lazy.fields import Field
from umbel.lazy.query import Query
from umbel.methods.data import Data
from umbel.methods.screening.magnitudes import LARGEST
from umbel.methods.screening.scales import Scale
from umbel.steps.mixture.in_place.query_chain import QueryChain

MOST_PATTERNS = 64
_SPELLINGS = {"1": ("true", "yes"), "0": ("false", "no")}


@dataclass(frozen=True)
class ColumnStats:
    blank: Bools  # whether each measurement has any
    ranges: Floats  # its least and greatest value
    are_blank_together: bool = False  # as the elements of one list are

    @classmethod
    def unknown(cls, inputs: Sequence[Input]) -> "ColumnStats":
        names = [column.name for column in inputs if column.type != "category"]
        return cls(np.ones(len(names), bool), np.tile([-np.inf, np.inf], (len(names), 1)), len(set(names)) == 1)


@dataclass(frozen=True)
class SqlColumns:
    query: Query
    values: list[str]  # doubles
    codes: list[str]  # from 0; NULL for a blank or an unseen value
    levels: tuple[int, ...]
    remarks: dict[str, str]  # a note, and the condition that earns it
    weight: str | None = None

    @classmethod
    def of(cls, query: Query, inputs: Sequence[Input], weight: str | None = None) -> "SqlColumns":
        values, codes, remarks = [], [], {}
        query, lists = _with_lists(query, {column.name: column.length for column in inputs if column.length})
        for column in inputs:
            field = query.fields[column.name]
            if column.element is not None:
                values.append(f"UMBEL_ELEMENT({lists[column.name]}, {column.element + 1})")
                continue
            if column.type == "category":
                codes.append(code_of(field.sql, field.type, column.levels))
                remarks[f"unseen value of {column.name}"] = f"{field.sql} IS NOT NULL AND {codes[-1]} IS NULL"
                continue
            values.append(value_of(field, column, in_own_units=False))
            if column.ranks:
                remarks[f"{column.name} is off its scale"] = f"{field.sql} IS NOT NULL AND {values[-1]} IS NULL"
            remarks |= {f"{column.name} of {x:g} taken as blank": sql.equals(field.sql, x) for x in column.placeholders}
        query, values = _with_centring(
            query, values, [column.is_centred for column in inputs if column.type != "category"]
        )
        levels = tuple(len(column.levels) for column in inputs if column.type == "category")
        return cls(query, values, codes, levels, remarks, weight)

    @property
    def takes_part(self) -> str:
        """The condition for a row to take part in a fit."""
        known = sql.chained("OR", [f"{term} IS NOT NULL" for term in (*self.values, *self.codes)])
        return f"{known} AND {self.weight} > 0" if self.weight else known

    @property
    def terms(self) -> dict[str, str]:
        named = {f"umbel_x{index}": term for index, term in enumerate(self.values)}
        named |= {f"umbel_c{index}": term for index, term in enumerate(self.codes)}
        return named | ({"umbel_w": f"CAST({self.weight} AS DOUBLE)"} if self.weight else {})

    def selected(self, more: Mapping[str, str] | None = None, where: str = "") -> str:
        """The native SELECT of `terms`, and more."""
        named = self.terms | dict(more or {})
        terms = ", ".join(term if name == term else f"{term} AS {name}" for name, term in named.items())
        return self.query.native(f"SELECT {terms} FROM {self.query.table}" + (f" WHERE {where}" if where else ""))

    def chain(self, more: Mapping[str, str] | None = None, where: str = "") -> tuple[QueryChain, list[str], list[str]]:
        """And the names of the values and of the codes."""
        names, width = list(self.terms), len(self.values)
        chain = QueryChain(self.query.engine.dialect, self.selected(more, where))
        return chain, names[:width], names[width : width + len(self.codes)]

    def ask(self, native: str) -> Floats:
        """A query's answer as a matrix, with 0 for NULL."""
        answer = self.query.engine.arrow(native, self.query.relations)
        table: Floats = np.column_stack([column.to_numpy().astype(float) for column in answer.columns])
        return np.asarray(np.nan_to_num(table))

    def stats(self, names: Sequence[str]) -> ColumnStats:
        terms = [term for x in self.values for term in (f"COUNT(*) - COUNT({x})", f"MIN({x})", f"MAX({x})")]
        blanks, *ends = np.array(self.query.totals(terms), float).reshape(-1, 3).T
        ranges = np.nan_to_num(np.column_stack(ends), posinf=np.inf, neginf=-np.inf)
        if len(wild := np.flatnonzero(np.abs(ranges).max(axis=1, initial=0) > LARGEST)):
            name = shorten(names[wild[0]])
            remedy = "Correct it, or blank it with clean."
            raise UmbelError(f"Column '{name}' has an infinite or enormous value.", remedy=remedy)
        return ColumnStats(blanks > 0, ranges, len(set(names[: len(self.values)])) == 1)

    def patterns(self, blank: Bools) -> list[int]:
        """The commonest patterns of blanks, up to one more than the most. A bit stands for each column."""
        if not blank.any():
            return [0]
        pattern = f"{pattern_of(self.values, blank)} AS umbel_pattern"
        rows = f"(SELECT {pattern} FROM {self.query.table} WHERE {self.takes_part}) AS umbel_patterns"
        answer = self.query.ask(
            f"SELECT umbel_pattern FROM {rows} GROUP BY 1 ORDER BY COUNT(*) DESC, 1 LIMIT {MOST_PATTERNS + 1}"
        )
        return [int(mask) for (mask,) in answer]

    def log_jacobian(self, scales: Sequence[Scale]) -> float:
        """What the scales add to the log-likelihood."""
        parts = []
        for x, scale in zip(self.values, scales, strict=True):
            beyond = f"GREATEST(({x} - {sql.value(scale.anchor)}) * {sql.value(float(np.sign(scale.width)))}, 0)"
            bend = f" - LN({sql.value(abs(scale.width))} + {beyond})" if scale.width else ""
            parts.append(sql.cases([(f"{x} IS NOT NULL", sql.value(-float(np.log(scale.spread))) + bend)], "0"))
        return float(self.query.totals([f"FSUM({self.weight or 1} * {sql.chained('+', parts)})"])[0]) if parts else 0.0


def _with_lists(query: Query, lengths: Mapping[str, int]) -> tuple[Query, dict[str, str]]:
    """Each column of lists is parsed once, into a bare column. A list of another length is blank."""
    names = {name: f"umbel_list_{index}" for index, name in enumerate(lengths)}
    if not names:
        return query, names
    texts = (f"REGEXP_REPLACE(TRIM({query.fields[name].sql}, '[](){{}} '), '[,\\s]+', ',', 'g')" for name in names)
    parsed = ", ".join(f"UMBEL_LIST({text}) AS {bare}_any" for text, bare in zip(texts, names.values(), strict=True))
    whole = ", ".join(
        f"CASE WHEN ARRAY_LENGTH({bare}_any) = {lengths[name]} THEN {bare}_any END AS {bare}"
        for name, bare in names.items()
    )
    return replace(query, sql=f"SELECT *, {whole} FROM (SELECT *, {parsed} FROM {query.table}) AS umbel_lists"), names


def _with_centring(query: Query, values: list[str], are_centred: list[bool]) -> tuple[Query, list[str]]:
    if not (centred := list(compress(values, are_centred))):
        return query, values
    total = sql.chained("+", [f"COALESCE({x}, 0)" for x in centred])
    known = sql.chained("+", [sql.cases([(f"{x} IS NULL", "0")], "1") for x in centred])
    query = replace(query, sql=f"SELECT *, ({total}) / NULLIF({known}, 0) AS umbel_row_mean FROM {query.table}")
    return query, [f"({x} - umbel_row_mean)" if is_so else x for x, is_so in zip(values, are_centred, strict=True)]


def data_of(batch: Any, width: int, levels: tuple[int, ...]) -> tuple[Data, Floats | None]:
    """From a batch that starts with the `terms`; and the weights, if it has them."""
    values, codes = np.empty((len(batch), width)), np.empty((len(batch), len(levels)), np.int32)
    for index in range(width):
        values[:, index] = batch.column(index).to_numpy(zero_copy_only=False)
    for index in range(len(levels)):
        codes[:, index] = batch.column(width + index).cast("int32").fill_null(-1)
    return Data(values, codes, levels), np.asarray(batch["umbel_w"]) if "umbel_w" in batch.schema.names else None


def value_of(field: Field, input: Input, in_own_units: bool = True) -> str:
    """A category's code, or a measurement."""
    column = f"({field.unscaled})" if field.unscaled and in_own_units else field.sql
    if input.ranks:
        return f"CAST({code_of(column, field.type, input.ranks)} + 1 AS DOUBLE)"
    return code_of(column, field.type, input.levels) if input.type == "category" else _number_of(column, input)


def _number_of(column: str, input: Input) -> str:
    number = f"(EPOCH({column}) / {SECONDS_IN_A_DAY})" if input.type == "date" else f"CAST({column} AS DOUBLE)"
    if listed := ", ".join(map(sql.value, input.placeholders)):
        number = sql.cases([(f"{number} NOT IN ({listed})", number)])
    if cycle := input.cycle:
        number = sql.cases([(f"{number} < {sql.value(cycle.start)}", f"{number} + {sql.value(cycle.period)}")], number)
    return number


def code_of(column: str, kind: str, levels: Sequence[str]) -> str:
    """As `encode` matches them: exactly, or else in another letter case or another format's spelling."""

    def whens(pairs: Mapping[str, int]) -> str:
        return " ".join(f"WHEN {value} THEN {code}" for value, code in pairs.items())

    plain = {plain_level(level): code for code, level in enumerate(levels)}
    if kind in ("integer", "number", "boolean"):
        numbers = {sql.value(float(word)): code for word, code in plain.items() if _is_number(word)}
        number = sql.cases([(column, "1"), (f"NOT {column}", "0")]) if kind == "boolean" else column
        return f"CASE {number} {whens(numbers)} END" if numbers else "CAST(NULL AS BIGINT)"
    text = f"TRIM(CAST({column} AS TEXT))"
    others = {
        sql.value(spelling): code
        for word, code in plain.items()
        for spelling in (word, *([f"{word}.0"] if _is_number(word) else []), *_SPELLINGS.get(word, ()))
        if len(word) > 2 or _is_number(word) or plain_level(word.upper()) == word
    }
    exact = whens({sql.value(level): code for code, level in enumerate(levels)})
    return f"CASE {text} {exact} ELSE {f'CASE LOWER({text}) {whens(others)} END' if others else 'NULL'} END"


def _is_number(word: str) -> bool:
    try:
        return bool(np.isfinite(float(word)))
    except ValueError:
        return False


def pattern_of(values: Sequence[str], blank: Bools) -> str:
    bits = [sql.cases([(f"{values[index]} IS NULL", str(1 << index))], "0") for index in np.flatnonzero(blank).tolist()]
    return sql.chained("+", ["CAST(0 AS BIGINT)", *bits])


def checked_weight(query: Query, name: str) -> str:
    """Weights that are not counts have no natural unit, and get a mean of 1."""
    field = query.fields[name]
    if not field.is_number:
        raise UmbelError(f"Column '{shorten(name)}' must hold numbers.", "weight")
    sound, fraction = f"{field.sql} >= 0 AND {field.sql} < 1e150", f"{field.sql} <> FLOOR({field.sql})"
    counts = [f"COUNT(*) - COUNT(CASE WHEN {sound} THEN 1 END)", f"COUNT(CASE WHEN {fraction} THEN 1 END)"]
    bad, fractions, mean = query.totals([*counts, f"FAVG(NULLIF({field.sql}, 0))"])
    if bad or not mean:
        fault = f"blank, negative or infinite in {counted(bad, 'row')}" if bad else "0 in every row"
        raise UmbelError(f"The weight '{shorten(name)}' is {fault}. Weights must be 0 or more.", "weight")
    return f"({field.sql} / {sql.value(mean)})" if fractions else field.sql
