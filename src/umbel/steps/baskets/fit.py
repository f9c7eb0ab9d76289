"""Runs the `baskets` step. With a hierarchy it is ML-T2L1 (Han and Fu 1995): each level looks under frequent items."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from umbel.core import progress
from umbel.core.errors import UmbelError, counted, listing
from umbel.core.hints import Hint, flag, sentences
from umbel.core.shared_options import Shared
from umbel.lazy.concepts import Concepts, concepts_of
from umbel.lazy.notes import side_notes
from umbel.lazy.opening import read, side_options
from umbel.methods.baskets.itemsets import Itemsets, frequent_itemsets, min_count
from umbel.methods.baskets.rules import association_rules
from umbel.results.analysis import Analysis
from umbel.steps.baskets.page import baskets_page
from umbel.steps.baskets.reading import LayoutOptions, read_baskets
from umbel.steps.baskets.summary import BasketLevel, BasketsSummary
from umbel.tables.inference.column_types import fold_case
from umbel.tables.table import table_of

MOST_ITEMSETS, _READABLE, _USUAL_SUPPORT, _SHOWN = 1_000_000, 20_000, 0.01, 200
_SUPPORTS = [step / 10**power for power in range(7, 1, -1) for step in (1, 2, 5)] + [n / 20 for n in range(2, 21)]
_Lineage = tuple[str, ...]


def mine_baskets(
    source: object,
    layout: LayoutOptions,
    supports: Sequence[float] | None,
    confidences: Sequence[float],
    hierarchy: object,
    largest: int | None,
    consequents: int,
    options: Shared,
) -> Analysis:
    tree = None if hierarchy is None else read(hierarchy, side_options(hierarchy, options))
    concepts = None if tree is None else concepts_of(tree)
    if tree is None:
        _per_level(supports, [""], "support")
        _per_level(confidences, [""], "confidence")
    baskets, origin, paths = read_baskets(source, layout, options)
    count, notes = baskets.matrix.shape[0], list(baskets.notes)
    lineages: list[_Lineage] = [(item,) for item in baskets.items]
    if not lineages:
        raise UmbelError(sentences(f"{origin.name} has no items.", *notes))
    titles = [""]
    if tree is not None and concepts is not None:
        notes += side_notes(tree)
        paths, (lineages, titles) = [*paths, *tree.paths], _lineages(baskets.items, concepts, tree.name, notes)
    progress.stage("Counting the itemsets")
    frequent, levels, itemset_rows, rule_rows = np.arange(len(lineages)), [], list[pa.Table](), list[pa.Table]()
    min_supports = _per_level(supports, titles, "support")
    thresholds = zip(min_supports, _per_level(confidences, titles, "confidence"), strict=True)
    for depth, (title, (support, confidence)) in enumerate(zip(titles, thresholds, strict=True)):
        names, codes = np.unique(np.array([lineages[item][depth] for item in frequent], object), return_inverse=True)
        under = csr_array((np.ones(len(frequent), bool), (frequent, codes)), (len(lineages), len(names)))
        itemsets, support = _itemsets(baskets.matrix @ under, support, largest, notes)
        frequent = frequent[np.isin(codes, itemsets.last_items)]
        sets, rules = _tables(itemsets, names.tolist(), count, confidence or 0.0, consequents)
        singles, several = (sets.filter(test(sets["size"], 1))[:_SHOWN] for test in (pc.equal, pc.greater))
        shown = (table.to_pylist() for table in (singles, several, rules[:_SHOWN]))
        levels.append(BasketLevel(title, support, confidence or 0.0, len(sets), len(rules), *shown))
        for rows, table in ((itemset_rows, sets), (rule_rows, rules)):
            rows.append(table.add_column(0, "level", pa.repeat(depth + 1, len(table))) if title else table)
    summary = BasketsSummary(
        count, len(baskets.items), baskets.matrix.nnz / count, baskets.layout, sum(map(len, itemset_rows)),
        sum(map(len, rule_rows)), levels, notes=notes, source=origin,
    )  # fmt: skip
    tables = {"rules": rule_rows, "itemsets": itemset_rows}
    outputs = {name: table_of(name, pa.concat_tables(rows)) for name, rows in tables.items()}
    return Analysis(summary, partial(baskets_page, summary), paths, outputs)


def _per_level(thresholds: Sequence[float] | None, levels: list[str], what: str) -> Sequence[float | None]:
    if thresholds and len(thresholds) not in (1, len(levels)):
        expected = (
            f"one for each level from the top: {listing(levels)}" if levels[0] else Hint("several with {hierarchy}")
        )
        raise UmbelError(Hint("{} takes one value, or {}.", flag(f"min_{what}"), expected), f"min_{what}")
    return list(thresholds) * (len(levels) // len(thresholds)) if thresholds else [None] * len(levels)


def _lineages(items: list[str], concepts: Concepts, name: str, notes: list[str]) -> tuple[list[_Lineage], list[str]]:
    """Each item's names from the top level down to its own, and the levels' titles."""
    above = {fold_case(value.strip()): ancestors for value, ancestors in concepts.ancestors.items()}
    if len(absent := [item for item in items if fold_case(item) not in above]) == len(items):
        raise UmbelError(f"{name} has none of the items, such as {listing(items, 3)}.", "hierarchy")
    if absent:
        lacking = counted(len(absent), "item")
        notes.append(f"{name} lacks {lacking}, each its own group at every level: {listing(absent)}.")
    height = max(len(above.get(fold_case(item), ())) for item in items)
    lineages = [(*reversed(above.get(fold_case(item), ())), *[item] * (height + 1))[: height + 1] for item in items]
    return lineages, [*(concepts.levels[::-1] or (f"level {depth + 1}" for depth in range(height))), "items"]


def _itemsets(matrix: csr_array, asked: float | None, largest: int | None, notes: list[str]) -> tuple[Itemsets, float]:
    """A support above 1 is a count."""
    count = matrix.shape[0]
    support = min(max(_USUAL_SUPPORT, 2 / count), 1.0) if asked is None else asked / count if asked > 1 else asked
    limit = _READABLE if asked is None else MOST_ITEMSETS
    if (itemsets := frequent_itemsets(matrix, min_count(support, count), limit, largest)) is not None:
        return itemsets, support
    for higher in (step for step in _SUPPORTS if step > support):
        if (itemsets := frequent_itemsets(matrix, min_count(higher, count), _READABLE, largest)) is None:
            continue
        if asked is None:
            notes.append(f"The least support is {higher:g}, since {support:g} gives over {limit:,} itemsets.")
            return itemsets, higher
        remedy = "Try {min_support} {:g}, which gives {:,}, or limit them with {max_size=3}."
        cause = f"A support of {asked:g} gives over {limit:,} itemsets."
        raise UmbelError(cause, "min_support", Hint(remedy, higher, len(itemsets)))
    remedy = Hint("Set {max_size=2}.")
    raise UmbelError("So many items are in every basket that any support gives too many itemsets.", remedy=remedy)


def _tables(itemsets: Itemsets, names: list[str], count: int, confidence: float, consequents: int) -> list[pa.Table]:
    """Itemsets from the commonest, and rules from the highest lift."""
    words = pa.array([f'"{name}"' if "," in name else name for name in names], pa.string())
    joined, positions = [words[:0]], [itemsets.sizes[:0]]
    for size in np.unique(itemsets.sizes).tolist():
        rows, items = itemsets.members(size)
        joined.append(pc.binary_join_element_wise(*(words.take(column) for column in np.sort(items).T.copy()), ", "))
        positions.append(rows)
    texts = pa.concat_arrays(joined).cast(pa.large_string()).take(np.argsort(np.concatenate(positions)))
    counts, shares = itemsets.counts, itemsets.counts / count
    sets = pa.table({"items": texts, "size": itemsets.sizes, "count": counts, "support": shares})
    left, right, both = association_rules(itemsets, confidence, consequents)
    confidences, lifts = counts[both] / counts[left], counts[both] * count / (counts[left] * counts[right])
    rules = pa.table(
        [texts.take(left), texts.take(right), counts[both], shares[both], confidences, lifts],
        ["antecedent", "consequent", "count", "support", "confidence", "lift"],
    )
    commonest = ("count", "descending")
    by_lift = [("lift", "descending"), commonest, ("antecedent", "ascending"), ("consequent", "ascending")]
    return [sets.sort_by([commonest, ("items", "ascending")]), rules.sort_by(by_lift)]
