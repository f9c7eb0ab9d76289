"""Finds the texts in a table, or takes it for counts of words."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from umbel.columns.kinds import is_named_as_code
from umbel.columns.vectors import vector_width
from umbel.core.errors import UmbelError, listing, shorten
from umbel.core.hints import Hint
from umbel.core.shared_options import Shared
from umbel.lazy.opening import read
from umbel.methods.text.words import WordCounts
from umbel.steps.options import column_names
from umbel.steps.texts.corpus import Corpus, CorpusOptions
from umbel.steps.texts.documents.markup import plain, without_boilerplate
from umbel.tables.decoding import decode_text, encoding_notes
from umbel.tables.formats.delimited.records import line_count
from umbel.tables.sources import path_of
from umbel.tables.table import Column, Reading, Table

_TITLES, _LINKS = ("title", "headline", "subject", "name"), ("link", "url", "address")
_OPTIONS_OF_LINES = {"threads", "quiet", "encoding", "missing", "skip_bad_lines"}
_FEWEST_COUNTS, _LONG_TEXT, _ROWS_LOOKED_AT = 5, 400, 2000


def corpus_of_table(source: Any, reading: CorpusOptions, options: Shared) -> Corpus:
    if reading.by and reading.is_explicit:
        raise UmbelError(Hint("{by} applies only to feeds."), "by")
    table = _lines(path_of(source), reading, options)
    if table is None:
        is_series = getattr(source, "ndim", None) == 1 or type(source).__name__ == "Series"
        table = read({"text": source} if is_series else source, options)
        has_prose_header = len(table.columns) == 1 and len(table.columns[0].name.split()) > 4
        if has_prose_header and table.path and "header" not in options:
            table = read(source, {**options, "header": 0})  # That was a text, and no header.
    names = reading.text or []
    if not reading.is_explicit and not set(map(str.casefold, names)) <= set(map(str.casefold, table.by_name)):
        present = [name for name in names if name in table.by_name and name.casefold() not in _TITLES]
        reading = replace(reading, text=present)
    texts = [column for column in table.columns if not column.is_number and not column.is_date and not column.aside]
    texts = [column for column in texts if not vector_width(column)]
    named = table.column(reading.id) if reading.id else _named(texts, _TITLES)
    if not reading.text and (counts := _counts(table, texts, named)):
        named = named or next(iter(texts), table.columns[0] if _is_key(table.columns[0]) else None)
        return Corpus(table, counts, "text", counts.words, _cells(named))
    candidates = [column for column in texts if column is not named or not reading.id]
    used = column_names(table, reading.text) if reading.text else _wordiest(table, candidates)
    for name in used:
        if (column := table.column(name)).is_number or column.is_date:
            kind = "dates" if column.is_date else "numbers"
            raise UmbelError(f"Column '{shorten(name)}' holds {kind}, not text.", "text")
    content = texts_in(table, used)
    if reading.recipe != "counts" and sum(map(len, content)) > _LONG_TEXT * len(content):
        content = without_boilerplate(content)
    return Corpus(table, content, "text", used, _cells(named), _cells(_named(texts, _LINKS)))


def texts_in(table: Table, columns: list[str]) -> list[str]:
    rows = zip(*(_cells(table.column(name)) for name in columns), strict=True)
    return [plain("\n".join(filter(None, row))) for row in rows]


def _lines(path: Path | None, reading: CorpusOptions, options: Shared) -> Table | None:
    """A .txt file has a text on each line, unless it has tabs or the options say that it is a table."""
    if not path or path.suffix.lower() != ".txt" or not path.is_file() or reading.id:
        return None
    if (reading.is_explicit and (reading.text or ["text"]) != ["text"]) or options.keys() - _OPTIONS_OF_LINES:
        return None
    text, encoding = decode_text(path.read_bytes(), options.get("encoding"))
    every_line = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    lines = {number: line.strip() for number, line in enumerate(every_line, 1) if line.strip()}
    head = list(lines.values())[:20]
    if all("\t" in line for line in head) or (reading.text and "text" in head[0].lower().replace(";", ",").split(",")):
        return None
    cells = pa.array(lines.values(), pa.large_string())
    count, notes = line_count(text), encoding_notes(text, encoding, options.get("encoding"))
    blank = {number: "blank" for number in range(1, count + 1) if number not in lines}
    facts = Reading("lines of text", {"encoding": encoding}, count, set_aside=blank, notes=notes)
    return Table(path.name, [Column("text", cells, cells)], facts, np.array(list(lines)), path.absolute())


def _named(columns: list[Column], names: tuple[str, ...]) -> Column | None:
    return next((column for name in names for column in columns if column.name.casefold() == name), None)


def _cells(column: Column | None) -> list[str | None]:
    return list(column.values.cast(pa.large_string()).to_pylist()) if column else []


def _length(column: Column) -> float:
    """The mean number of words in its different values. Chinese has no spaces, and neither has an address."""
    some = pc.unique(column.values.drop_null()[:_ROWS_LOOKED_AT]).to_pylist()
    words = [len(text.split()) if text.isascii() else max(len(text.split()), len(text) / 4) for text in some]
    return float(np.mean(words)) * (1 if len(some) > 2 else 0.5) if some else 0.0


def _wordiest(table: Table, columns: list[Column]) -> list[str]:
    if not columns or (_length(best := max(columns, key=_length)) <= 1 and len(table.columns) > 1):
        remedy = Hint("Name the column with {text}: {}.", listing(table.by_name))
        raise UmbelError(f"{table.name} has no column of texts, and is not a table of word counts.", "text", remedy)
    title = _named(columns, _TITLES[:-1])
    return list(dict.fromkeys(column.name for column in (title, best) if column))


def _counts(table: Table, texts: list[Column], named: Column | None) -> WordCounts | None:
    """Most columns are numbers, none is negative, some are 0 or blank, and no column has long texts."""
    numeric = (column for column in table.columns if column.is_number or column.values.null_count == len(table))
    columns = [column for column in numeric if not column.aside and column is not named]
    if columns and columns[0] is table.columns[0] and _is_key(columns[0]):
        del columns[0]
    others = [column for column in texts if column.values.null_count < len(table)]
    # Only a first column can name the texts, so words in a later one are the texts themselves.
    has_texts = any(_length(column) > (6 if column is table.columns[0] else 2) for column in others)
    if len(columns) < max(_FEWEST_COUNTS, 4 * len(others)) or (len(columns) < 50 and has_texts):
        return None
    if stray := next((column for column in others[1:] if column.remark), None):
        raise UmbelError(f"Column '{shorten(stray.name)}' must hold counts.", remedy=stray.remark)
    parts = []
    for column in columns:
        numbers = np.nan_to_num(replace(column).numbers if column.is_number else np.zeros(len(table)), posinf=-1)
        if numbers.min() < 0:
            raise UmbelError(f"{table.name} has no texts, and '{shorten(column.name)}' is no count of a word.", "text")
        parts.append((rows := np.flatnonzero(numbers), numbers[rows]))
    starts = np.cumsum([0, *(len(rows) for rows, _ in parts)])
    rows, values = map(np.concatenate, zip(*parts, strict=True))
    if starts[-1] > 0.95 * len(table) * len(columns):
        return None
    counts = sparse.csc_array((values, rows, starts), (len(table), len(columns)))
    return WordCounts(sparse.csr_array(counts), [column.name for column in columns])


def _is_key(column: Column) -> bool:
    """A count repeats, or is sometimes 0."""
    is_unique = len(column.values.unique()) == len(column.values) > 5
    return column.is_number and (
        is_named_as_code(column.name)
        or (is_unique and bool(np.nanmin(column.numbers) > 0 or (np.diff(column.numbers) == 1).all()))
    )
