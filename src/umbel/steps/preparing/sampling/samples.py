"""Draws a sample."""

from dataclasses import dataclass
from typing import Literal

from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import Hint
from umbel.lazy.cells import Facts
from umbel.lazy.plans.operations import Compute, Draw, Filter
from umbel.lazy.plans.plan import Operation
from umbel.lazy.table import LazyTable
from umbel.steps.preparing.reshaping.rows import refuse_weights
from umbel.steps.preparing.sampling.likeness import TITLE, likeness
from umbel.steps.preparing.sampling.stratified import StratifiedDraw, apportioned, stratified_draw, title_of

MOST_DRAWS = 1_000_000_000


@dataclass(frozen=True)
class SampleOptions:
    rows: int | None
    share: float | None
    replace: bool
    by: list[str] | None
    balance: Literal["rows", "weights"] | None
    seed: int


def sample(table: LazyTable, options: SampleOptions) -> LazyTable:
    if options.replace or options.balance:
        refuse_weights(table, "this kind of sample")
    draw = stratified_draw(table, options.by, None, options.seed)
    counts, operations, notes = _counts(draw, options), list[Operation](), list[str]()
    if options.replace:
        operations.append(Draw(stratum=draw.stratum, draws=counts, seed=options.seed))
    elif counts != draw.sizes:
        operations.append(Filter(where=draw.below([counts])[0]))
    if options.balance == "weights":
        name = table.free_name("weight")
        weights = [sum(counts) / sum(map(bool, counts)) / (count or 1) for count in counts]
        operations.append(Compute(columns={name: draw.for_each(weights)}, aside={name: "the weight"}, weight=name))
        notes.append(f"The column '{name}' gives each class the same total weight.")
    if missed := [title_of(stratum) for stratum, count in zip(draw.strata, counts, strict=True) if not count]:
        notes.append(f"Too small to have a row in the sample: {listing(missed, 6)}.")
    checks, remarks = likeness(table, table.preview(operations), options.by if options.balance else None)
    facts = {TITLE: checks}
    if options.by:
        strata: Facts = [
            {"stratum": title_of(stratum), "rows": size, "sampled": count}
            for stratum, size, count in zip(draw.strata, draw.sizes, counts, strict=True)
        ]
        facts = {"Strata": strata, **facts}
    manner = f", {'balanced' if options.balance else 'stratified'} by {listing(options.by)}" if options.by else ""
    manner = f" with replacement{manner}" if options.replace else manner
    account = f"Sampled {sum(counts):,} of {counted(sum(draw.sizes), 'row')}{manner}."
    return table.with_stage("sample", account, *operations, draws=True, notes=notes + remarks, facts=facts)


def _counts(draw: StratifiedDraw, options: SampleOptions) -> list[int]:
    available, classes = sum(draw.sizes), len(draw.sizes)
    total = options.rows or (None if options.share is None else round(options.share * available))
    if total == 0:
        raise UmbelError(f"A share of {options.share:g} of {counted(available, 'row')} is no row at all.", "share")
    if (total or 0) > (MOST_DRAWS if options.replace else available):
        too_few = Hint("there are {:,}. Ask for fewer, or give {replace}", available)
        limit = f"the limit is {MOST_DRAWS:,}" if options.replace else too_few
        raise UmbelError(f"Cannot draw {total:,} rows: " + limit + ".", "rows" if options.rows else "share")
    if options.balance != "rows":
        return apportioned(total or available, draw.sizes)
    counts = apportioned(total or classes * (max if options.replace else min)(draw.sizes), [1] * classes)
    for stratum, size, count in zip(draw.strata, draw.sizes, counts, strict=True):
        if count > size and not options.replace:
            raise UmbelError(
                f"Each class needs {counted(count, 'row')}, and {shorten(title_of(stratum))} has {size:,}.",
                "rows" if options.rows else "share",
                remedy=Hint("Ask for fewer, or give {replace}."),
            )
    return counts
