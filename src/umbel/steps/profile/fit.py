"""Runs the `profile` step."""

from collections import Counter
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.core import progress
from umbel.core.kinds import Kind
from umbel.core.threads import map_columns
from umbel.core.wording import percent
from umbel.lazy.notes import reading_notes, source_of
from umbel.lazy.query import Query
from umbel.methods.screening.correlations import pairwise_correlations, rank_shares
from umbel.methods.screening.magnitudes import LARGEST
from umbel.report.pages import render
from umbel.results.result import Result
from umbel.steps.profile import in_place
from umbel.steps.profile.columns import examine
from umbel.steps.profile.summary import ColumnFacts, Correlation, ProfileSummary
from umbel.tables.arrow.text import rows_where
from umbel.tables.table import Table

_CORRELATED_COLUMNS = 1000
_CORRELATED_CELLS, _RANKED_ROWS = 10_000_000, 100_000
_STRONGEST_PAIRS = 50
_MATRIX_COLUMNS = 20
_HASHED_COLUMNS, _ODD = 4, np.uint64(0x9E3779B97F4A7C15)


def profile_table(table: Table, seed: int, query: Query | None = None) -> Result[ProfileSummary]:
    """`query` has the rows of which `table` is a sample."""
    progress.stage("Profiling the columns")
    examined = map_columns(lambda column: examine(column, table), table.columns, len(table))
    columns = [facts for facts, _ in examined]
    rows, notes = query.size if query else len(table), reading_notes(table)
    if query and rows > len(table):
        columns, duplicates = in_place.of_every_row(query, columns), in_place.duplicate_rows(query)
        notes.append(
            f"What is worth a look, and the correlations, are of a sample of {len(table):,} rows. The rest is of all."
        )
    else:
        duplicates = _duplicate_rows(table)
    findings = [finding for _, findings in examined for finding in findings]
    overview, correlations = _overview(columns, rows, duplicates), _correlations(table, columns, seed)
    summary = ProfileSummary(
        rows, duplicates, overview, columns, findings, *correlations, notes=notes, source=source_of(table)
    )
    return Result(summary, partial(render, "steps/profile/templates/profile.html", summary=summary), table.paths)


def _duplicate_rows(table: Table) -> int:
    """A hash of the first numbers rules most rows out. Each column is then read for the rows that are still tied."""
    keys = np.zeros(len(table), np.uint64)
    for column in [column for column in table.columns if column.is_number][:_HASHED_COLUMNS]:
        keys = (keys ^ (keys >> np.uint64(29))) * _ODD + (column.numbers + 0.0).view(np.uint64)
    ordered = np.sort(keys)
    rows = rows_where(pc.is_in(keys, pa.array(ordered[1:][ordered[1:] == ordered[:-1]])))
    groups = np.zeros(len(rows), np.int64)
    for column in table.columns:
        if not len(rows):
            break
        cells = column.values.take(pa.array(rows))
        cells = pc.add(cells, 0.0) if pa.types.is_floating(cells.type) else cells  # Then -0.0 is 0.0.
        codes = np.asarray(cells.dictionary_encode().indices.fill_null(-1)) + 1
        _, groups, counts = np.unique(groups * (len(table) + 1) + codes, return_inverse=True, return_counts=True)
        rows, groups = rows[counts[groups] > 1], groups[counts[groups] > 1]
    return len(rows) - len(np.unique(groups))


def _overview(columns: list[ColumnFacts], rows: int, duplicates: int) -> str:
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in Counter(facts.kind for facts in columns).most_common())
    blanks = sum(facts.blanks for facts in columns)
    cells = f"{percent(blanks / rows / len(columns))} of the cells are blank" if blanks else "No cell is blank"
    repeats = f"{duplicates:,} rows repeat" if duplicates > 1 else f"{'one' if duplicates else 'no'} row repeats"
    return f"Columns by kind: {kinds}. {cells}, and {repeats} another."


def _correlations(
    table: Table, columns: list[ColumnFacts], seed: int
) -> tuple[list[Correlation], str, list[str], list[list[float | None]]]:
    """The summary's `correlations`, `correlations_cover`, `matrix_names` and `matrix`."""
    every = [facts.name for facts in columns if facts.kind in (Kind.MEASUREMENT, Kind.YEAR) and facts.histogram]
    names = every[:_CORRELATED_COLUMNS]
    count, random = min(len(table), _CORRELATED_CELLS // max(len(names), 1)), np.random.default_rng(seed)
    rows = slice(None) if count == len(table) else random.choice(len(table), count, replace=False)
    values = np.empty((count, len(names)), order="F")
    for line, name in zip(values.T, names, strict=True):
        line[:] = table.by_name[name].numbers[rows]
        line[np.abs(line) > LARGEST] = np.nan
    ranked = values if count <= _RANKED_ROWS else values[np.sort(random.choice(count, _RANKED_ROWS, replace=False))]
    pearson, spearman = pairwise_correlations(values), pairwise_correlations(rank_shares(ranked))
    strengths = np.triu(np.nan_to_num(np.abs(pearson) + np.abs(spearman) + 1, nan=0.0), 1)
    strongest = np.argsort(-strengths, axis=None, kind="stable")[:_STRONGEST_PAIRS]
    pairs = [divmod(int(cell), len(names)) for cell in strongest if strengths.flat[cell]]
    by_strength = dict.fromkeys([*(column for pair in pairs for column in pair), *range(len(names))])
    shown = sorted(list(by_strength)[:_MATRIX_COLUMNS])
    limits = (
        (count < len(table), f"They come from a sample of {count:,} rows."),
        (len(ranked) < count, f"Those of ranks come from a sample of {len(ranked):,} rows."),
        (len(names) < len(every), f"They cover the first {len(names):,} measurements."),
        (len(shown) < len(names), f"The matrix shows {len(shown)} measurements, from the strongest pairs."),
    )
    return (
        [Correlation(names[a], names[b], float(pearson[a, b]), float(spearman[a, b])) for a, b in pairs],
        " ".join(words for applies, words in limits if applies),
        [names[column] for column in shown],
        [[None if np.isnan(cell) else cell for cell in row] for row in pearson[np.ix_(shown, shown)].tolist()],
    )
