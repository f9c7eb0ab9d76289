"""Turns relational data in long form into a row for each element and a column for each category and attribute."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.arrays import Bools, Ints
from umbel.core.errors import UmbelError, counted, listing, pick_name, shorten
from umbel.core.hints import Hint
from umbel.tables import limits
from umbel.tables.arrow.text import is_text
from umbel.tables.formats.xml_relations import read_relations
from umbel.tables.inference.column_types import ParseOptions, typed_columns
from umbel.tables.keys import labels_of
from umbel.tables.table import Cells, Column, Reading, Table, distinct_names

FORMS = "element,category,attribute,value or element,attribute,value"
_AXES = ("lat", "lon", "latitude", "longitude", "x", "y")


@dataclass(frozen=True)
class _Coded:
    codes: Ints  # for each link; -1 for none
    names: list[str]
    aliases: Mapping[str, str] = field(default_factory=dict)  # other ways to ask for a name


@dataclass(frozen=True)
class _Links:
    elements: Ints  # each link's row in the wide table
    categories: _Coded
    attributes: _Coded
    values: Column
    place: Callable[[int], str]


def is_xml_folder(path: Path | None) -> bool:
    return bool(path and path.is_dir() and any(file.suffix.lower() == ".xml" for file in path.iterdir()))


def widened(
    source: Path | Table,
    spelling: ParseOptions,
    long: Sequence[str] = (),
    categories: Sequence[str] = (),
    attributes: Sequence[str] = (),
) -> Table:
    """The source is a table whose columns `long` names, or a folder of XML files. No choice means all."""
    elements, links = _from_folder(source, spelling) if isinstance(source, Path) else _from_table(source, list(long))
    if categories and not links.categories.names:
        raise UmbelError(Hint("{categories} does not apply: {} has no categories or partners.", elements.name))
    chosen = _links_named(links.categories, categories, "category name")
    chosen &= _links_named(links.attributes, attributes, "attribute")
    chosen &= np.asarray(links.values.values.is_valid())
    if not chosen.any():
        raise UmbelError(f"No link in {elements.name} has a value for the chosen categories and attributes.")
    columns = [*elements.columns, *_pivot(links, np.flatnonzero(chosen), elements, spelling)]
    names = distinct_names(column.name for column in columns)
    return replace(elements, columns=[replace(column, name=name) for column, name in zip(columns, names, strict=True)])


def _from_folder(folder: Path, spelling: ParseOptions) -> tuple[Table, _Links]:
    try:
        relations = read_relations(folder)
    except UmbelError as error:
        raise error.restated(f"Cannot read {folder}. ") from error
    rows, categories, attributes, values = zip(*relations.links, strict=True)
    cells = Cells(["value"], [pa.array(values, pa.large_string())], relations.elements.reading)
    by_category = replace(_coded(categories), aliases=relations.aliases["category"])
    by_attribute = replace(_coded(attributes), aliases=relations.aliases["attribute"])
    (column,) = typed_columns(cells, spelling)
    links = _Links(np.array(rows), by_category, by_attribute, column, relations.files.__getitem__)
    folder, columns = folder.resolve(), typed_columns(relations.elements, spelling)
    columns = [
        replace(own, aside="a coordinate", describes=True) if own.name.casefold() in _AXES else own for own in columns
    ]
    return Table(folder.name, columns, relations.elements.reading, None, folder), links


def _coded(labels: Sequence[str | None]) -> _Coded:
    """Names in order of first appearance."""
    numbers: dict[str, int] = {}
    codes = [numbers.setdefault(label, len(numbers)) if label else -1 for label in labels]
    return _Coded(np.array(codes, np.intp), list(numbers))


def _coded_column(column: Column) -> _Coded:
    """Text goes by its values, in which spellings that differ only in letter case are one."""
    return _coded(column.values.to_pylist() if is_text(column.values) else labels_of(column))


def _from_table(table: Table, names: list[str]) -> tuple[Table, _Links]:
    named = [table.column(name) for name in names]
    if len({column.name for column in named}) < len(named):
        raise UmbelError(Hint("{long} names one column twice. It takes {}.", FORMS))
    elements, attributes = _coded_column(named[0]), _coded_column(named[-2])
    categories = _coded_column(named[1]) if len(named) == 4 else _Coded(np.full(len(table), -1), [])
    has_value = np.asarray(named[-1].values.is_valid())
    for column, coded in ((named[0], elements), (named[-2], attributes)):
        if len(blank := np.flatnonzero((coded.codes < 0) & has_value)):
            where = table.place(int(blank[0]))
            raise UmbelError(f"In {where}, there is a value but '{shorten(column.name)}' is blank.")
    if not elements.names:
        raise UmbelError(f"'{shorten(named[0].name)}' is blank in every row.")
    reading = replace(table.reading, notes=list(table.reading.notes))
    firsts = _first_rows(elements, np.ones(len(table), bool))
    carried, varying = [_take_rows(named[0], firsts)], []
    for column in table.columns:
        if all(column is not other for other in named):
            codes = column.categories[0]
            rows = _first_rows(elements, codes >= 0)
            if ((codes == codes[rows][elements.codes]) | (codes < 0) | (elements.codes < 0)).all():
                carried.append(_take_rows(column, rows))
            else:
                varying.append(column.name)
    if varying:
        reading.notes.append(f"Left out the columns that vary within one {named[0].name}: {listing(varying)}.")
    geometry = table.geometry
    if geometry:
        drawn = np.array([shape is not None for shape in geometry.shapes])
        geometry = replace(geometry, shapes=geometry.shapes[_first_rows(elements, drawn)])
    lines = None if table.line_numbers is None else table.line_numbers[firsts]
    wide = replace(table, columns=carried, reading=reading, line_numbers=lines, geometry=geometry, index=None)
    return wide, _Links(elements.codes, categories, attributes, named[-1], table.place)


def _first_rows(elements: _Coded, preferred: Bools) -> Ints:
    """Each element's first preferred row, or else its first."""
    order = np.argsort(~preferred, kind="stable")
    codes, firsts = np.unique(elements.codes[order], return_index=True)
    return order[firsts[codes >= 0]]


def _take_rows(column: Column, rows: Ints | pa.Array) -> Column:
    return replace(column, values=column.values.take(rows), cells=column.cells.take(rows))


def _links_named(coded: _Coded, names: Sequence[str], what: str) -> Bools:
    if not names:
        return np.ones(len(coded.codes), bool)
    numbers = {name: number for number, name in enumerate(coded.names)}
    numbers = {alias: numbers[name] for alias, name in coded.aliases.items() if name in numbers} | numbers
    spellings, picked = {_folded(name): name for name in numbers}, []
    # Names may be joined by commas, and may also hold commas, as "Korea, Rep." does.
    pieces = (names if isinstance(names, str) else ",".join(names)).split(",")
    while pieces:
        length = next((end for end in range(len(pieces), 1, -1) if _folded(",".join(pieces[:end])) in spellings), 1)
        name = ",".join(pieces[:length]).strip()
        spelled = name if name in numbers else spellings.get(_folded(name))
        picked.append(numbers[pick_name(name, numbers, what) if spelled is None else spelled])
        del pieces[:length]
    return np.isin(coded.codes, picked)


def _folded(name: str) -> str:
    return ",".join(piece.strip() for piece in name.casefold().split(","))


def _pivot(links: _Links, rows: Ints, elements: Table, spelling: ParseOptions) -> list[Column]:
    width, size, notes = len(links.attributes.names), len(elements), elements.reading.notes
    pairs = (links.categories.codes[rows] + 1) * width + links.attributes.codes[rows]
    pairs, column_of = np.unique(pairs, return_inverse=True)
    try:
        limits.check_shape(size, len(pairs))
    except UmbelError as error:
        raise UmbelError(error.message, remedy=Hint("Choose fewer with {categories} or {attributes}.")) from None
    prefixes = ["", *(f"{name}." for name in links.categories.names)]
    names = [prefixes[pair // width] + links.attributes.names[pair % width] for pair in pairs]
    slots, firsts, slot_of = np.unique(column_of * size + links.elements[rows], return_index=True, return_inverse=True)
    if len(slots) < len(rows):
        values, earlier = links.values.values, rows[firsts][slot_of]
        if len(clashes := np.flatnonzero(pc.not_equal(values.take(rows), values.take(earlier)))):
            both = int(earlier[clashes[0]]), int(rows[clashes[0]])
            element = labels_of(elements.columns[0])[links.elements[both[0]]] or ""
            clashing = " and ".join(f"{shorten(str(values[row].as_py()), 30)} ({links.place(row)})" for row in both)
            others = f", and {counted(len(clashes) - 1, 'more link')} clash" if len(clashes) > 1 else ""
            cause = f"'{shorten(element)}' has two values for '{shorten(names[column_of[clashes[0]]])}'"
            raise UmbelError(f"{cause}: {clashing}{others}.", remedy="Keep one link for each, or total them first.")
        notes.append(f"Counted once {counted(len(rows) - len(slots), 'link')} that repeated an earlier one exactly.")
    blanks = size * len(names) - len(slots)
    notes.append(
        f"Turned {counted(len(slots), 'link')} into {counted(size, 'row')} by {counted(len(names), 'column')}."
        + (f" With no link, {counted(blanks, 'cell')} stayed blank." if blanks else "")
    )
    columns, cuts = [], np.searchsorted(slots, np.arange(len(names) + 1) * size)
    for name, start, end in zip(names, cuts, cuts[1:], strict=False):
        sources = np.full(size, -1)
        sources[slots[start:end] % size] = rows[firsts[start:end]]
        columns.append(replace(_take_rows(links.values, pa.array(sources, mask=sources < 0)), name=name))
    if not is_text(links.values.values) or links.values.doubt:
        return columns
    # Attributes of several kinds shared one column, which was therefore text.
    separator = "," if elements.reading.choices.get("separator") == "," else None
    cells = Cells(names, [column.cells for column in columns], Reading("table"), separator=separator)
    return typed_columns(cells, spelling)
