"""Writes rows as CSV. Arrow's own writer would quote every cell of text, and numbers as they were written are text."""

import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.threads import map_in_threads, thread_count
from umbel.tables.arrow.conversions import as_text
from umbel.tables.arrow.text import bytes_and_offsets, text_scalar
from umbel.tables.formats.delimited.formulas import escape_formulas
from umbel.tables.inference.column_types import ParseOptions, typed_columns
from umbel.tables.table import Cells, Reading
from umbel.tables.writing.cell_forms import ColumnForms

_CELLS_IN_A_BATCH, _FEWEST_ROWS_IN_A_BATCH = 250_000, 1000


def write_csv(tables: Iterable[pa.Table], forms: ColumnForms, path: Path) -> None:
    first = next(pieces := iter(tables))
    length, separator = _batch_length(first), separator_for(first, forms)
    header = _fields(pa.array(first.column_names, pa.large_string()), is_number=False)
    with path.open("wb") as file:
        file.write(separator.join(header.to_pylist()).encode() + b"\n")
        for rows in itertools.chain([first], pieces):
            starts = range(0, len(rows), length)
            for group in range(0, len(starts), step := thread_count()):
                batches = [rows.slice(start, length) for start in starts[group : group + step]]
                file.writelines(map_in_threads(lambda batch: _lines(batch, forms, separator), batches))


def _batch_length(rows: pa.Table) -> int:
    return max(_FEWEST_ROWS_IN_A_BATCH, _CELLS_IN_A_BATCH // int(rows.num_columns))


def separator_for(rows: pa.Table, forms: ColumnForms) -> str:
    return ";" if _commas_would_mislead(rows.slice(0, _batch_length(rows)), forms) else ","


def _commas_would_mislead(rows: pa.Table, forms: ColumnForms) -> bool:
    """Between commas, 1,234 is read as thousands unless another cell shows that the comma is a decimal mark."""
    if not forms.decimal_commas or not len(rows):
        return False
    arrays = list(map(as_text, rows.columns))
    guessed, meant = (
        typed_columns(Cells(rows.column_names, arrays, Reading("text"), separator=","), ParseOptions(decimal))
        for decimal in (None, ",")
    )
    return any(
        column.name in forms.decimal_commas and not column.values.equals(right.values)
        for column, right in zip(guessed, meant, strict=True)
    )


def _lines(rows: pa.Table, forms: ColumnForms, separator: str) -> bytes:
    fields = [
        _fields(as_text(array), field.name in forms.numbers or pa.types.is_primitive(field.type))
        for field, array in zip(rows.schema, rows.columns, strict=True)
    ]
    if len(fields) == 1:  # An empty line is no row.
        fields[0] = pc.if_else(pc.equal(fields[0], ""), text_scalar('""'), fields[0])
    fields[-1] = pc.binary_join_element_wise(fields[-1], text_scalar("\n"), text_scalar(""))
    return bytes_and_offsets(pc.binary_join_element_wise(*fields, text_scalar(separator)))[0]


def _fields(cells: Any, is_number: bool) -> Any:
    text = cells.fill_null("")
    if is_number and not bytes_and_offsets(text)[0].translate(None, b"0123456789.-eE+NA?"):
        return text
    # Most columns of text repeat a few values, and each needs only one look.
    encoded = text.dictionary_encode()
    values, quote = escape_formulas(encoded.dictionary), text_scalar('"')
    # A spreadsheet set to another separator would otherwise split there, and run what follows.
    if (needs_quotes := pc.match_substring_regex(values, '[,;|"\t\r\n]|^ ')).true_count:
        quoted = pc.binary_join_element_wise(quote, pc.replace_substring(values, '"', '""'), quote, text_scalar(""))
        values = pc.if_else(needs_quotes, quoted, values)
    return values.take(encoded.indices)
