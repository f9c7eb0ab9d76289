"""Single, complete and average linkage in any metric with no graph, by the chain of nearest neighbours (Murtagh 1983).

There is no matrix of all pairs. Only a merged cluster has a line of distances, to every other cluster; those between
single rows are measured when they are needed. The chain merges in one place at a time, so few lines live at once.
"""

from typing import NamedTuple

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.methods.compiling import compiled, inner, variable
from umbel.methods.hierarchy.distances import PADDING, MetricSpace, by_column, measure
from umbel.methods.hierarchy.pairs import AVERAGE, COMPLETE
from umbel.methods.limits import require_memory
from umbel.methods.neighbours.spanning import SpanningTree
from umbel.methods.simd import LANES, lanes_below, larger, load, smaller, store

_LINES_AT_A_TIME, _CELLS_BETWEEN_RETURNS = 256, 10**9
_SHARE_WITH_A_LINE = 0.2  # at the fullest, as a rule
_REMEDY = "Use Ward linkage or a graph of neighbours, which need no such distances, or cluster a sample."
# Places in `counters`.
_MERGES, _CHAIN_LENGTH, _LINES_IN_USE, _LAST_MERGED = range(4)


class _Chain(NamedTuple):
    """A cluster goes by the number of one of its rows."""

    cells: Floats
    sizes: Floats
    penalties: Floats  # one line, infinite for a number that no cluster has
    line_of: Ints  # -1 for a single row
    owners: Ints  # of the lines that are in use
    lines: Ints  # those in use, and then the free ones
    links: Ints
    counters: Ints
    ends: Ints
    heights: Floats


def merge_by_chain(space: MetricSpace, rule: int, job: str) -> Floats:
    size = len(space.rows)
    require_memory(8 * _SHARE_WITH_A_LINE * size * size, job, _REMEDY)
    penalties = np.where(np.arange(size + PADDING) < size, 0.0, np.inf)[None]
    line_of, owners, links = np.full((3, size), -1)
    bookkeeping = line_of, owners, np.arange(size + _LINES_AT_A_TIME), links, np.zeros(4, np.intp)
    merges = np.empty((size - 1, 2), np.intp), np.empty(size - 1)
    chain = _Chain(by_column(space.rows), np.ones(size), penalties, *bookkeeping, *merges)
    table, step = np.empty((0, size + PADDING)), 1 + _CELLS_BETWEEN_RETURNS // chain.cells.size
    while (done := int(chain.counters[_MERGES])) < size - 1:
        progress.stage(f"{job}: {done / size:.0%}")
        if chain.counters[_LINES_IN_USE] + 2 > len(table):
            require_memory(8 * _LINES_AT_A_TIME * size, job, _REMEDY)
            table.resize((len(table) + _LINES_AT_A_TIME, size + PADDING), refcheck=False)
        _follow(chain, space, rule, table, min(done + step, size - 1))
    order = np.argsort(chain.heights, kind="stable")
    return SpanningTree(chain.ends[order], chain.heights[order] * space.unit).linkage()


@inner
def _line(chain: _Chain, space: MetricSpace, table: Floats, cluster: int, spare: int) -> int:
    """The line of a cluster's distances. For a single row they are measured into the spare one."""
    if chain.line_of[cluster] >= 0:
        return int(chain.line_of[cluster])
    measure(space, cluster, chain.cells, variable(0), len(chain.sizes), table[spare : spare + 1])
    for place in range(chain.counters[_LINES_IN_USE]):
        table[spare, chain.owners[place]] = table[chain.lines[place], cluster]
    return spare


@inner
def _release(chain: _Chain, cluster: int) -> None:
    last = chain.counters[_LINES_IN_USE] - 1
    for place in range(last + 1):
        if chain.owners[place] == cluster:
            chain.lines[place], chain.lines[last] = chain.lines[last], chain.lines[place]
            chain.owners[place], chain.counters[_LINES_IN_USE] = chain.owners[last], last
            break


@compiled
def _follow(chain: _Chain, space: MetricSpace, rule: int, table: Floats, stop: int) -> None:
    """Until so many merges are made, or the table is full."""
    counters, links, sizes, penalties = chain.counters, chain.links, chain.sizes, chain.penalties
    while counters[_MERGES] < stop and counters[_LINES_IN_USE] + 2 <= len(table):
        if not counters[_CHAIN_LENGTH]:
            links[0], counters[_CHAIN_LENGTH] = counters[_LAST_MERGED], 1
        length = counters[_CHAIN_LENGTH]
        tip, before, least = links[length - 1], -1, np.inf
        own = _line(chain, space, table, tip, chain.lines[counters[_LINES_IN_USE]])
        if length > 1:  # A tie goes to the link before, so the chain ends.
            before = links[length - 2]
            least = table[own, before]
        nearest, penalties[0, tip] = before, np.inf
        for first in range(0, len(sizes), LANES):
            if lanes_below(load(table, own, first) + load(penalties, 0, first), least):
                for cluster in range(first, first + LANES):
                    if table[own, cluster] + penalties[0, cluster] < least:
                        nearest, least = cluster, table[own, cluster]
        if nearest != before:
            links[length], counters[_CHAIN_LENGTH], penalties[0, tip] = nearest, length + 1, 0.0
            continue
        other = _line(chain, space, table, before, chain.lines[counters[_LINES_IN_USE] + 1])
        _release(chain, tip)
        _release(chain, before)
        used, share = counters[_LINES_IN_USE], sizes[tip] / (sizes[tip] + sizes[before])
        merged = chain.lines[used]
        for first in range(0, len(sizes), LANES):
            a, b = load(table, own, first), load(table, other, first)
            extreme = larger(a, b) if rule == COMPLETE else smaller(a, b)
            store(table, merged, first, b + (a - b) * share if rule == AVERAGE else extreme)
        for place in range(used):
            table[chain.lines[place], before] = table[merged, chain.owners[place]]
        chain.line_of[before], chain.owners[used], counters[_LINES_IN_USE] = merged, before, used + 1
        merge, sizes[before] = counters[_MERGES], sizes[before] + sizes[tip]
        chain.ends[merge, 0], chain.ends[merge, 1], chain.heights[merge] = tip, before, least
        counters[_MERGES], counters[_CHAIN_LENGTH], counters[_LAST_MERGED] = merge + 1, length - 2, before
