"""The rows that a page holds: all of them if it has room, so that it can search them and write them to a file."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.arrays import Ints
from umbel.results.assignment import Assignment
from umbel.results.row_listing import PageRows, cell_texts
from umbel.tables.arrow.conversions import as_text
from umbel.tables.formats.delimited import formulas
from umbel.tables.formats.delimited.writer import separator_for
from umbel.tables.table import Column, Table
from umbel.tables.writing import writers
from umbel.tables.writing.cell_forms import cells_for

_MOST_ROWS, _MOST_BYTES, _MOST_CORNERS = 50_000, 10_000_000, 300_000
_SAMPLED_ROWS, _SAMPLED_COLUMNS, _SAMPLED_BYTES, _LONGEST_CELL = 5000, 200, 6_000_000, 100_000
_BYTES_A_CELL, _COLUMNS_IN_THE_LIST = 3, 40
_PLAIN_NUMBER = r"^-?\d+(\.\d+)?([eE][-+]?\d+)?$"


class ListedRows:
    def __init__(self, source: PageRows, further_cells: Callable[[Ints], dict[str, list[str]]] | None) -> None:
        self._source, table = source, source.assignment.table
        self._table, self._columns = table, table.columns
        width = len(table.columns) + len(source.assignment.model.results(source.assignment.shows_probabilities))
        self.rows: Ints = np.arange(len(table))
        texts = self._texts() if len(table) <= _MOST_ROWS and len(table) * width < _MOST_BYTES / 4 else []
        self.is_whole = bool(texts) and _sizes(texts).sum() <= _MOST_BYTES
        if not self.is_whole:
            texts = self._sampled()
        self._cells, self._further = texts, further_cells(self.rows) if further_cells else {}
        # What is only there to be read gives way before any row does.
        self._longest = _LONGEST_CELL
        if sum(len(cell) for cells in self._further.values() for cell in cells) > _MOST_BYTES:
            self._longest = min(_LONGEST_CELL, _MOST_BYTES // len(self.rows) // len(self._further))

    @property
    def facts(self) -> dict[str, Any]:
        """What the page must say that it lacks."""
        is_cut = any(len(cell) > self._longest for cells in self._further.values() for cell in cells)
        is_cut |= not self.is_whole and any(_lengths(cells).max() >= _LONGEST_CELL for cells in self._cells)
        return {
            "count": len(self.rows),
            "is_whole": self.is_whole,
            "has_shapes": self._has_shapes,
            "lacking_columns": len(self._table.columns) - len(self._columns),
            "longest_cell": self._longest if is_cut else None,
        }

    def data(self) -> dict[str, Any]:
        listed, added = set(self._by_priority()[:_COLUMNS_IN_THE_LIST]), self._source.assignment.result_columns()
        renamed = writers.renamed(self._table.by_name, added)
        columns = [
            {
                "name": column.name,
                "header": renamed.get(column.name, column.name),
                "isListed": column.name in listed,
                "cells": cells.to_pylist(),
                **self._as_read(column, cells),
            }
            for column, cells in zip(self._columns, self._cells, strict=True)
        ]
        further = [
            {"name": name, "isListed": True, "cells": [cell[: self._longest] for cell in cells]}
            for name, cells in self._further.items()
        ]
        id = self._source.id
        return {
            "rows": self.rows.tolist(),
            "columns": [*columns, *further],
            "id": id and id.name,
            "csv": self._csv(added) if self.is_whole else None,
            "geojson": self._geojson(added) if self._has_shapes else None,
        }

    def results(self, level: Assignment) -> dict[str, Any]:
        """A level's columns of results. The page makes those of the cluster and its name from the labels."""
        added = level.result_columns()
        cells = {name: _text(own.take(self.rows)).to_pylist() for name, own in added.items() if name[:7] != "cluster"}
        return {"labels": level.labels[self.rows].tolist(), "results": cells}

    @property
    def _has_shapes(self) -> bool:
        if not self.is_whole or self._table.geometry is None:
            return False
        import shapely

        return bool(shapely.get_num_coordinates(self._table.geometry.shapes).sum() <= _MOST_CORNERS)

    def _by_priority(self) -> list[str]:
        id, names = self._source.id, list(self._table.by_name)
        return list(dict.fromkeys([*([id.name] if id else []), *names[:5], *self._source.ranked, *names]))

    def _texts(self) -> list[Any]:
        return [_text(cells_for(column.taken(self.rows), "csv")) for column in self._columns]

    def _sampled(self) -> list[Any]:
        """It favours the rows with a note."""
        kept = set(self._by_priority()[:_SAMPLED_COLUMNS])
        noted = np.concatenate([np.empty(0, np.intp), *self._source.assignment.noted_rows.values()])
        wanted = [*noted[: _SAMPLED_ROWS // 10].tolist(), *self._source.shuffled[:_SAMPLED_ROWS].tolist()]
        self.rows = np.array(list(dict.fromkeys(wanted))[:_SAMPLED_ROWS])
        self._columns = [column for column in self._columns if column.name in kept]
        texts = [pc.utf8_slice_codeunits(cells, 0, _LONGEST_CELL) for cells in self._texts()]
        order = np.argsort(self.rows[: max(1, int((_sizes(texts).cumsum() <= _SAMPLED_BYTES).sum()))])
        self.rows = self.rows[order]
        return [cells.take(order) for cells in texts]

    def _as_read(self, column: Column, cells: Any) -> dict[str, Any]:
        """What the page needs to sort and compare a column, where its text does not tell."""
        own = column.unscaled or column
        facts: dict[str, Any] = {"isAmount": own.is_number or own.is_date, "isDate": own.is_date}
        if column.unscaled:
            facts["shown"] = cell_texts(column, self.rows)
        if facts["isAmount"]:
            numbers = own.numbers[self.rows]
            is_plain = np.asarray(pc.match_substring_regex(cells, _PLAIN_NUMBER)) == ~np.isnan(numbers)
            if column.unscaled or own.is_date or own.local_numbers or not is_plain.all():
                facts["numbers"] = pa.array(numbers, mask=~np.isfinite(numbers)).to_pylist()
        return facts

    def _csv(self, added: dict[str, Any]) -> dict[str, str]:
        separator = separator_for(*writers.rows_for(self._table, added, "csv"))
        return {"separator": separator, "risky": formulas.RISKY, "harmless": formulas.HARMLESS}

    def _geojson(self, added: dict[str, Any]) -> dict[str, Any]:
        from umbel.tables.formats.map_files import geojson_features, geojson_opening

        table: Table = self._table
        own = writers.typed_rows(table, added).drop_columns(list(added))
        return {"opening": geojson_opening(table), "features": list(geojson_features(table, own))}


def _text(cells: Any) -> Any:
    return as_text(cells).fill_null("")


def _lengths(cells: Any) -> Ints:
    return np.asarray(pc.binary_length(cells))


def _sizes(texts: list[Any]) -> Ints:
    """Of each row."""
    return np.asarray(sum(_lengths(cells) + _BYTES_A_CELL for cells in texts))
