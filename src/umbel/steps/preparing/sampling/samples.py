"""Draws a sample."""

from dataclasses import dataclass
from itertools import compress
from typing import Any, Literal

from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import Hint
from umbel.lazy.cells import Facts
from umbel.lazy.plans.operations import Compute, Draw, Filter
from umbel.lazy.plans.plan import Operation
from umbel.lazy.table import LazyTable
from umbel.steps.preparing.reshaping.rows import refuse_weights
from umbel.steps.preparing.sampling.likeness import TITLE, likeness
from umbel.steps.preparing.sampling.stratified import apportioned, stratified_draw, title_of

MOST_DRAWS = 1_000_000_000


@dataclass(frozen=True)
class SampleOptions:
    rows: int | None
    share: float | None
    each: int | None
    replace: bool
    by: list[str] | None
    balance: Literal["rows", "weights"] | None
    pick: Literal["random", "typical", "unusual"]
    columns: list[str] | None
    seed: int


def sample(table: LazyTable, options: SampleOptions) -> LazyTable:
    is_random = options.pick == "random"
    if options.replace or options.balance or not is_random:
        refuse_weights(table, "this kind of sample")
    draw = stratified_draw(table, options.by, None, options.seed)
    # A row with no class is typical of none.
    is_drawn = [is_random or None not in stratum for stratum in draw.strata]
    if not any(is_drawn):
        raise UmbelError(f"{listing(options.by or [])} is blank in every row.", "by")
    drawn = iter(_counts([*compress(draw.strata, is_drawn)], [*compress(draw.sizes, is_drawn)], options))
    counts, operations, notes = [next(drawn) if own else 0 for own in is_drawn], list[Operation](), list[str]()
    if not is_random:
        from umbel.steps.preparing.sampling.typical import picking

        by = [field.name for field in table.fields(options.by or [])]
        operations, note = picking(table, draw, counts, by, options.columns, options.pick == "unusual")
        notes.append(note)
    elif options.replace:
        operations.append(Draw(stratum=draw.stratum, draws=counts, seed=options.seed))
    elif counts != draw.sizes:
        operations.append(Filter(where=draw.below([counts])[0]))
    if options.balance == "weights":
        name = table.free_name("weight")
        weights = [sum(counts) / sum(map(bool, counts)) / (count or 1) for count in counts]
        operations.append(Compute(columns={name: draw.for_each(weights)}, aside={name: "the weight"}, weight=name))
        notes.append(f"The column '{name}' gives each class the same total weight.")
    if missed := [
        title_of(stratum) for stratum, count in compress(zip(draw.strata, counts, strict=True), is_drawn) if not count
    ]:
        notes.append(f"Too small to have a row in the sample: {listing(missed, 6)}.")
    facts = dict[str, Facts]()
    if is_random:
        is_uneven = options.balance or options.each
        facts[TITLE], remarks = likeness(table, table.preview(operations), options.by if is_uneven else None)
        notes += remarks
    if options.by:
        strata: Facts = [
            {"stratum": title_of(stratum), "rows": size, "sampled": count}
            for stratum, size, count in zip(draw.strata, draw.sizes, counts, strict=True)
        ]
        facts = {"Strata": strata, **facts}
    manner = f", {'balanced' if options.balance else 'stratified'} by {listing(options.by)}" if options.by else ""
    manner = f" with replacement{manner}" if options.replace else manner
    account = f"Sampled {sum(counts):,} of {counted(sum(draw.sizes), 'row')}{manner}."
    if not is_random:
        within = f", within each {listing(options.by)}" if options.by else ""
        account = f"Picked the {sum(counts):,} most {options.pick} of {counted(sum(draw.sizes), 'row')}{within}."
    return table.with_stage("sample", account, *operations, draws=True, notes=notes, facts=facts)


def _counts(strata: list[tuple[Any, ...]], sizes: list[int], options: SampleOptions) -> list[int]:
    if options.each and not options.replace:
        return [min(options.each, size) for size in sizes]
    available, classes = sum(sizes), len(sizes)
    total = options.rows or (options.each and options.each * classes)
    total = total if options.share is None else round(options.share * available)
    if total == 0:
        raise UmbelError(f"A share of {options.share:g} of {counted(available, 'row')} is no row at all.", "share")
    if (total or 0) > (MOST_DRAWS if options.replace else available):
        too_few = Hint("there are {:,}. Ask for fewer, or give {replace}", available)
        limit = f"the limit is {MOST_DRAWS:,}" if options.replace else too_few
        raise UmbelError(f"Cannot draw {total:,} rows: " + limit + ".", "rows" if options.rows else "share")
    if options.balance != "rows" and not options.each:
        return apportioned(total or available, sizes)
    counts = apportioned(total or classes * (max if options.replace else min)(sizes), [1] * classes)
    for stratum, size, count in zip(strata, sizes, counts, strict=True):
        if count > size and not options.replace:
            raise UmbelError(
                f"Each class needs {counted(count, 'row')}, and {shorten(title_of(stratum))} has {size:,}.",
                "rows" if options.rows else "share",
                remedy=Hint("Ask for fewer, or give {replace}."),
            )
    return counts
