"""Sums up transactions as each customer's recency, frequency and value."""

import datetime

from umbel.columns.kinds import words_of
from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import Hint, flag
from umbel.core.kinds import Kind
from umbel.lazy import sql
from umbel.lazy.exact_keys import with_exact_keys
from umbel.lazy.fields import Field
from umbel.lazy.plans.grouping import Aggregate, Function
from umbel.lazy.plans.operations import Compute, Filter, Select, Window
from umbel.lazy.plans.plan import Operation
from umbel.lazy.statistics import count_where
from umbel.lazy.table import LazyTable
from umbel.steps.preparing.opening import name_taken
from umbel.steps.preparing.reshaping.rows import refuse_weights

_DATE_WORDS = {"date", "day"}
_AMOUNT_WORDS = {"amount", "amt", "total", "value", "revenue", "sales", "spend", "spent", "paid"}


def rfm(
    table: LazyTable,
    by: list[str],
    date: str | None,
    amount: str | None,
    order: str | None,
    as_of: datetime.date | None,
) -> LazyTable:
    refuse_weights(table, "rfm")
    table = with_exact_keys(table, [*by, *filter(None, [order])], "rfm")
    keys = [field.name for field in table.fields(by)]
    if taken := [key for key in keys if key.casefold() in ("recency", "frequency", "value")]:
        raise name_taken(taken[0], "by", "Rename it with select.")
    dates = [name for name, own in table.query.fields.items() if own.type == "date" or table.kinds[name] == Kind.DATE]
    when = _chosen(table, keys, date, "date", dates or _named_by(table.columns, _DATE_WORDS))
    numbers = [name for name, field in table.query.fields.items() if field.is_number]
    paid = _chosen(table, keys, amount, "amount", _named_by(numbers, _AMOUNT_WORDS))
    if not paid.is_number:
        raise UmbelError(f"'{shorten(paid.name)}' does not hold amounts.", "amount", paid.remark or paid.doubt)
    day, is_known = _day_of(table, when), sql.chained("AND", [f"{sql.column(key)} IS NOT NULL" for key in keys])
    where = f"{is_known} AND COALESCE({day} <= {_literal(as_of)}, TRUE)" if as_of else is_known
    if not (kept := count_where(table.query, where)):
        raise UmbelError(
            "No transaction has a customer" + (f" and a date up to {as_of}." if as_of else "."),
            "as_of" if as_of else "by",
        )
    last, latest, own, end = map(table.free_name, ("last", "latest", "own_day", "end_day"))
    last_day = table.query.totals([f"CAST(MAX({day}) AS DATE)"])[0]
    frequency: tuple[Function, str] = ("distinct", table.field(order).sql) if order else ("count", sql.ROW)
    totals: dict[str, tuple[Function, str]] = {last: ("max", day), "frequency": frequency, "value": ("sum", paid.sql)}
    cut_off: list[Operation] = []
    if as_of:  # A model repeats this on later tables, which must count to their own last day.
        is_later = f"{sql.column(latest)} > {_literal(max(as_of, last_day or as_of))}"
        cut_off = [
            Compute(columns={own: day}),
            Window(greatest={latest: own}),
            Compute(columns={end: sql.cases([(is_later, sql.column(latest))], _literal(as_of))}),
            Filter(where=f"{is_known} AND COALESCE({sql.column(own)} <= {sql.column(end)}, TRUE)"),
        ]
    operations: list[Operation] = [
        *(cut_off if as_of else [Filter(where=is_known)]),
        Aggregate(by=keys, columns=totals | ({end: ("max", sql.column(end))} if as_of else {})),
        *([] if as_of else [Window(greatest={end: last})]),
        Compute(columns={"recency": f"DATE_DIFF('DAY', {sql.column(last)}, {sql.column(end)})"}),
        Select(columns={name: name for name in (*keys, "recency", "frequency", "value")}),
    ]
    notes = [f"Recency is the days from a customer's last {shorten(when.name)} to {as_of or last_day}."]
    if left := len(table) - kept:
        notes.append(f"Left out {counted(left, 'transaction')} with no customer{' or a later date' if as_of else ''}.")
    account = f"Took the recency, the frequency and the sum of {shorten(paid.name)} for each {listing(keys)}."
    return table.with_stage("rfm", account, *operations, notes=notes)


def _literal(day: datetime.date) -> str:
    return f"CAST('{day.isoformat()}' AS DATE)"


def _named_by(names: list[str], words: set[str]) -> list[str]:
    return [name for name in names if words & set(words_of(name))]


def _chosen(table: LazyTable, keys: list[str], name: str | None, option: str, likely: list[str]) -> Field:
    if name:
        return table.field(name)
    found = [own for own in likely if own not in keys]
    doubts = [own.doubt for own in table.query.fields.values() if own.doubt]
    if len(found) != 1:
        cause = (
            f"The {option} could be {listing(found)}."
            if found
            else doubts[0]
            if doubts
            else f"No column seems to hold the {option}."
        )
        raise UmbelError(cause, option, Hint("Name it with {}.", flag(option)))
    return table.field(found[0])


def _day_of(table: LazyTable, field: Field) -> str:
    """Dates may be written as the numbers YYYYMMDD or YYMMDD. A two-digit year is never in the future."""
    if field.type == "date":
        return f"CAST({field.sql} AS DATE)"
    digits = f"TRY_CAST({field.sql} AS BIGINT)"
    next_year = (datetime.date.today().year + 1) % 100 * 10_000
    short = [(f"{digits} < {next_year}", f"{digits} + 20000000"), (f"{digits} < 1000000", f"{digits} + 19000000")]
    text = f"CAST({sql.cases(short, digits)} AS TEXT)"
    day = (
        f"TRY_CAST(SUBSTRING({text}, 1, 4) || '-' || SUBSTRING({text}, 5, 2) || '-' || SUBSTRING({text}, 7, 2) AS DATE)"
    )
    is_odd = f"{field.sql} IS NOT NULL AND ({day} IS NULL OR LENGTH({text}) <> 8)"
    written = f"CAST({field.sql} AS TEXT)"
    worst = f"{is_odd} AND TRY_CAST({written} AS DATE) IS NULL"  # One bad date makes text of all the good ones.
    odds = table.query.totals([f"MIN(CASE WHEN {test} THEN {written} END)" for test in (worst, is_odd)])
    if (odd := odds[0] or odds[1]) is not None:
        raise UmbelError(f"'{shorten(field.name)}' has '{shorten(odd, 30)}', which is no date.", "date", field.remark)
    return day
