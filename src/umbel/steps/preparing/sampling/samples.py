"""Draws a sample."""

from dataclasses import dataclass
from typing import Literal

from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.lazy.plans.operations import Cell, Compute, Draw, Filter
from umbel.lazy.plans.plan import Operation, Stage
from umbel.lazy.table import LazyTable
from umbel.steps.preparing.reshaping.rows import refuse_weights
from umbel.steps.preparing.sampling.likeness import TITLE, likeness
from umbel.steps.preparing.sampling.lottery import Lottery, apportioned, lottery, title_of

MOST_DRAWS = 1_000_000_000


@dataclass(frozen=True)
class Sampling:
    rows: int | None
    share: float | None
    replace: bool
    by: list[str] | None
    balance: Literal["rows", "weights"] | None
    seed: int


def sample(table: LazyTable, how: Sampling) -> LazyTable:
    if how.replace or how.balance:
        refuse_weights(table, "this kind of sample")
    draw = lottery(table, how.by, None, how.seed)
    counts, operations, notes = _counts(draw, how), list[Operation](), list[str]()
    if how.replace:
        operations.append(Draw(stratum=draw.stratum, draws=counts, seed=how.seed))
    elif counts != draw.sizes:
        operations.append(Filter(where=draw.below([counts])[0]))
    if how.balance == "weights":
        name = table.free_name("weight")
        weights = [sum(counts) / sum(map(bool, counts)) / (count or 1) for count in counts]
        operations.append(Compute(columns={name: draw.for_each(weights)}, aside={name: "the weight"}, weight=name))
        notes.append(f"The column '{name}' gives each class the same total weight.")
    if missed := [title_of(one) for one, count in zip(draw.strata, counts, strict=True) if not count]:
        notes.append(f"Too small to have a row in the sample: {listing(missed, 6)}.")
    checks, remarks = likeness(table, table.preview(operations), how.by if how.balance else None)
    facts = {TITLE: checks}
    if how.by:
        strata: list[dict[str, Cell]] = [
            {"stratum": title_of(one), "rows": size, "sampled": count}
            for one, size, count in zip(draw.strata, draw.sizes, counts, strict=True)
        ]
        facts = {"Strata": strata, **facts}
    manner = f", {'balanced' if how.balance else 'stratified'} by {listing(how.by)}" if how.by else ""
    account = (
        f"Sampled {sum(counts):,} of {counted(sum(draw.sizes), 'row')}{' with replacement' * how.replace}{manner}."
    )
    return table.then(
        Stage(step="sample", account=account, operations=operations, draws=True, notes=notes + remarks, facts=facts)
    )


def _counts(draw: Lottery, how: Sampling) -> list[int]:
    whole, classes = sum(draw.sizes), len(draw.sizes)
    total = how.rows or (None if how.share is None else round(how.share * whole))
    if total == 0:
        raise UmbelError(f"A share of {how.share:g} of {counted(whole, 'row')} is no row at all.", "share")
    if (total or 0) > (MOST_DRAWS if how.replace else whole):
        limit = (
            f"the limit is {MOST_DRAWS:,}" if how.replace else f"there are {whole:,}. Ask for fewer, or give --replace"
        )
        raise UmbelError(f"Cannot draw {total:,} rows: {limit}.", "rows" if how.rows else "share")
    if how.balance != "rows":
        return apportioned(total or whole, draw.sizes)
    counts = apportioned(total or classes * (max if how.replace else min)(draw.sizes), [1] * classes)
    for stratum, size, count in zip(draw.strata, draw.sizes, counts, strict=True):
        if count > size and not how.replace:
            raise UmbelError(
                f"Each class needs {counted(count, 'row')}, and {shorten(title_of(stratum))} has {size:,}. "
                "Ask for fewer, or give --replace.",
                "rows" if how.rows else "share",
            )
    return counts
