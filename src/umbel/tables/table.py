"""A table in memory: typed columns that remember their cells as written, and a record of how they were read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.arrays import Floats, Ints
from umbel.core.errors import pick_name
from umbel.tables.answer_scales import usual_order

_MICROSECONDS_IN_A_DAY = 86_400e6


@dataclass(frozen=True)
class Codebook:
    """What the file of a statistics program says of a variable."""

    label: str = ""
    value_labels: tuple[tuple[Any, str, str], ...] = ()  # a code, its label, and the text that stands for it here
    missing: tuple[tuple[Any, Any], ...] = ()  # the ends of each range that is declared missing
    is_numeric: bool = False  # its codes are numbers, or letters for what is missing
    measure: str = "unknown"
    display_format: str = ""
    has_labels: bool = False  # its cells are the labels' texts, and not the codes
    is_ordered: bool = False


@dataclass(frozen=True)
class Declared:
    """The type that a source gave to a column. Text with none, as in a CSV file, only has the type that it shows."""

    system: str  # SQLite, DuckDB, PostgreSQL, spreadsheet, survey, or Arrow for files and frames
    name: str = ""  # in that system's words; for Arrow, any pandas dtype that Arrow's own type does not imply
    codebook: Codebook | None = None


@dataclass(frozen=True)
class Column:
    name: str
    values: pa.Array  # of int64, float64, timestamps or text; a blank is null
    cells: pa.Array  # as the source gave them
    remark: str = ""  # why it was not typed as its user may expect
    doubt: str = ""  # why its values cannot be used until an option settles how to read them
    local_numbers: bool = False  # the cells have decimal commas or thousands marks, and nothing else to lose
    aside: str = ""  # why it is no input to a model, if a step added it for bookkeeping
    describes: bool = False  # though set aside, it may say what a cluster is
    unscaled: "Column | None" = None  # the same in the user's own units, if a step has scaled it
    declared: Declared | None = None

    @property
    def is_number(self) -> bool:
        return bool(pa.types.is_integer(self.values.type) or pa.types.is_floating(self.values.type))

    @property
    def is_date(self) -> bool:
        return bool(pa.types.is_timestamp(self.values.type))

    @property
    def codebook(self) -> Codebook:
        return (self.declared and self.declared.codebook) or Codebook()

    @property
    def label(self) -> str:
        return self.codebook.label

    @property
    def is_ordered(self) -> bool:
        """Whether its levels have an order: one that its source declares, or that of a usual scale of answers."""
        return self._has_ordered_cells or self.codebook.is_ordered or bool(usual_order(self.categories[1]))

    @property
    def _has_ordered_cells(self) -> bool:
        return bool(pa.types.is_dictionary(self.cells.type) and self.cells.type.ordered)

    def taken(self, rows: Ints) -> "Column":
        unscaled = self.unscaled and self.unscaled.taken(rows)
        return replace(self, values=self.values.take(rows), cells=self.cells.take(rows), unscaled=unscaled)

    @cached_property
    def numbers(self) -> Floats:
        """NaN for a blank. Dates are days since 1970."""
        values = self.values.cast(pa.int64()) if self.is_date else self.values
        values = values.cast(pa.float64(), safe=False)
        numbers = np.asarray(values.fill_null(np.nan) if values.null_count else values)
        return numbers / _MICROSECONDS_IN_A_DAY if self.is_date else numbers

    @cached_property
    def categories(self) -> tuple[Ints, list[str]]:
        """A code for each row, -1 for a blank, and the values, in their order, that the codes stand for."""
        encoded = self.values.dictionary_encode()
        order = np.asarray(pc.sort_indices(encoded.dictionary)).astype(np.intp)
        if self._has_ordered_cells:
            declared = np.zeros(len(order), np.intp)
            declared[np.asarray(encoded.indices.drop_null())] = self.cells.indices.filter(self.values.is_valid())
            order = np.argsort(declared, kind="stable")
        levels = encoded.dictionary.take(order).cast(pa.large_string()).to_pylist()
        if not self._has_ordered_cells and (meant := self._meant_order(levels)):
            places = np.argsort([meant.get(level, len(meant)) for level in levels], kind="stable")
            order, levels = order[places], [levels[place] for place in places]
        ranks = np.append(np.argsort(order), -1).astype(np.int32)
        return ranks[np.asarray(encoded.indices.fill_null(-1))], levels

    def _meant_order(self, levels: list[str]) -> dict[str, int]:
        """A usual scale runs from low to high, however a survey has coded it."""
        labels = [text for _, _, text in self.codebook.value_labels] if self.codebook.has_labels else []
        return {level: place for place, level in enumerate(usual_order(levels) or labels)}


@dataclass
class Reading:
    """How a source was understood. `lines` equals the header's, the rows' and those set aside."""

    format: str
    choices: dict[str, str] = field(default_factory=dict)  # encoding, separator, sheet and the like
    lines: int | None = None
    header_lines: int = 0
    set_aside: dict[int, str] = field(default_factory=dict)  # line number to reason
    notes: list[str] = field(default_factory=list)
    tables: list[tuple[Path, str]] = field(default_factory=list)  # each database file and table that the rows came from


@dataclass(frozen=True)
class Geometry:
    shapes: np.ndarray  # a valid shapely geometry, or None, for each row
    crs: str | None = None  # a code such as EPSG:4326, or a definition in WKT
    geographic: bool | None = None  # whether the CRS is in longitude and latitude; None if nothing says


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[Column]
    reading: Reading
    line_numbers: Ints | None = None  # where each row starts in its file
    path: Path | None = None
    geometry: Geometry | None = None
    index: Any = None  # a pandas frame's row labels, to give back with its rows
    weight: str | None = None  # the column that says how much each row counts
    preparation: Any = None  # the plan by which it was made from raw tables, for a model to keep
    fetched_from: Any = field(default=None, repr=False)  # the lazy table that has that plan
    other_paths: tuple[Path, ...] = ()  # of the related tables that went into it
    related: dict[str, Any] = field(default_factory=dict)  # those of them that no file holds, by name

    def __len__(self) -> int:
        return len(self.columns[0].values)

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def column(self, name: str) -> Column:
        """The column that a user means by `name`."""
        return self.by_name.get(name) or self.by_name[pick_name(name, self.by_name, "column")]

    @property
    def paths(self) -> list[Path]:
        """The files that it came from."""
        return [*filter(None, [self.path]), *self.other_paths]

    def taken(self, rows: Ints) -> "Table":
        """Only these rows, which no plan has made."""
        lines = None if self.line_numbers is None else self.line_numbers[rows]
        geometry = self.geometry and replace(self.geometry, shapes=self.geometry.shapes[rows])
        columns, index = (
            [column.taken(rows) for column in self.columns],
            None if self.index is None else self.index[rows],
        )
        return replace(self, columns=columns, line_numbers=lines, geometry=geometry, index=index, fetched_from=None)

    def place(self, row: int) -> str:
        return place_of(row, self.line_numbers)


@dataclass(frozen=True)
class Cells:
    """What a reader found, before the columns are typed."""

    names: list[str]
    arrays: list[pa.Array]
    reading: Reading
    line_numbers: Ints | None = None
    separator: str | None = None  # of a text file, which hints at how it writes numbers
    typed_as_text: frozenset[str] = frozenset()  # cells like 1.234 that a source with numbers of its own held as text
    geometry: Geometry | None = None
    places: Sequence[int] = ()  # of the columns in their grid, if they are from one
    declared: dict[str, Declared] = field(default_factory=dict)
    originals: dict[str, pa.Array] = field(default_factory=dict)  # the arrays for which `arrays` has text to be typed
    has_arrow_types: bool = False  # they hold for each column that is not in `declared`
    may_have_totals: bool = False  # or footnotes, as in a file that people lay out by eye

    def with_source_types(self, columns: list[Column]) -> list[Column]:
        """The typed columns, with what is needed to give them back as they came."""
        usual = Declared("Arrow") if self.has_arrow_types else None
        return [
            replace(column, cells=self.originals.get(name, column.cells), declared=self.declared.get(name, usual))
            for name, column in zip(self.names, columns, strict=True)
        ]


def table_of(name: str, rows: pa.Table) -> Table:
    """Of an Arrow table of results, whose columns are numbers, text, times or booleans."""
    arrays = [column.combine_chunks() for column in rows.columns]
    read_as_text = (pa.string(), pa.bool_(), pa.null())
    values = [array.cast(pa.large_string()) if array.type in read_as_text else array for array in arrays]
    return Table(name, list(map(Column, rows.column_names, values, arrays)), Reading("table"))


def place_of(row: int, line_numbers: Ints | None) -> str:
    return f"row {row + 1:,}" if line_numbers is None else f"line {line_numbers[row]:,}"


def distinct_names(names: Iterable[str]) -> list[str]:
    """Name the unnamed columns by position, and number the repeats."""
    names = [" ".join(name.split()) for name in names]
    taken, result = set(names), {}
    tried: dict[str, int] = {}
    for index, name in enumerate(names, 1):
        if not name or name in result:
            stem = name = name or f"column_{index}"
            while name in taken:
                tried[stem] = tried.get(stem, 1) + 1
                name = f"{stem}_{tried[stem]}"
            taken.add(name)
        result[name] = index
    return list(result)
