"""Reads the files of SPSS, Stata and SAS, with their labels and their declared missing values."""

import math
import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.tables import limits
from umbel.tables.answer_scales import on_the_scale, usual_order
from umbel.tables.arrow.conversions import as_text
from umbel.tables.frames import array_of
from umbel.tables.keys import texts_of
from umbel.tables.source_file import SourceFile
from umbel.tables.table import Cells, Codebook, Declared, Reading, distinct_names

SURVEY = "survey"  # the system of such a column's declared type
_SAS_MAGIC = bytes(12) + bytes.fromhex("c2ea8160b31411cfbd92080009c7318c181f1011")
_OLD_STATA = re.compile(rb"[\x68\x69\x6c\x6e-\x73][\x01\x02]\x01[\x00\x01]")
_QUESTIONS_IN_A_BATTERY = 3


def library() -> Any:
    try:
        import pyreadstat
    except ImportError:
        remedy = 'Install it with: pip install ".[stats]"'
        raise UmbelError("The files of SPSS, Stata and SAS need pyreadstat.", remedy=remedy) from None
    return pyreadstat


def sniff_spss(source: SourceFile) -> bool:
    return source.head.startswith((b"$FL2", b"$FL3"))


def sniff_stata(source: SourceFile) -> bool:
    return source.head.startswith(b"<stata_dta>") or bool(_OLD_STATA.match(source.head))


def sniff_sas(source: SourceFile) -> bool:
    return source.head.startswith(_SAS_MAGIC)


def read_spss(source: SourceFile) -> Cells:
    return _cells(*_loaded(library().read_sav, source), Reading("SPSS"))


def read_stata(source: SourceFile) -> Cells:
    return _cells(*_loaded(library().read_dta, source), Reading("Stata"))


def read_sas(source: SourceFile) -> Cells:
    """Value labels lie in a catalogue beside the file."""
    (frame, facts), reading = _loaded(library().read_sas7bdat, source), Reading("SAS")
    places = source.path.with_suffix(".sas7bcat"), source.path.with_name("formats.sas7bcat")
    if catalogue := next((place for place in places if place.is_file()), None):
        formats = _call(library().read_sas7bcat, catalogue, encoding=source.options.encoding)[1].value_labels
        used = facts.variable_to_label.items()
        facts.variable_value_labels = {name: formats[own] for name, own in used if own in formats}
        reading.choices["catalogue"] = catalogue.name
    return _cells(frame, facts, reading)


def _call(read: Any, path: object, **options: object) -> Any:
    try:
        return read(str(path), **options)
    except (library().ReadstatError, library().PyreadstatError, ValueError, OverflowError) as error:
        raise UmbelError(f"It is damaged, or in another encoding than it says ({shorten(str(error), 120)}).") from None


def _loaded(read: Any, source: SourceFile) -> tuple[Any, Any]:
    facts = _call(read, source.path, metadataonly=True, encoding=source.options.encoding)[1]
    limits.check_shape(facts.number_rows or 0, facts.number_columns)
    frame, facts = _call(read, source.path, user_missing=True, encoding=source.options.encoding)
    return frame, facts


def _cells(frame: Any, facts: Any, reading: Reading) -> Cells:
    names, arrays, originals, declared, blanks = distinct_names(frame.columns), [], {}, {}, Counter[str]()
    batteries = Counter(tuple(labels.values()) for labels in facts.variable_value_labels.values())
    for name, stored in zip(names, frame.columns, strict=True):
        codebook, cells = _codebook(stored, facts), frame[stored]
        is_shared = batteries[tuple(facts.variable_value_labels.get(stored, {}).values())] >= _QUESTIONS_IN_A_BATTERY
        values, written, codebook = _column(cells, codebook, is_shared)
        arrays.append(values)
        declared[name] = Declared(SURVEY, codebook=codebook)
        if written is not values:
            originals[name], blanks[name] = written, values.null_count - written.null_count
    if blanks.total():
        declared_blanks = f"{counted(blanks.total(), 'cell')} of {listing(+blanks, 6)}"
        reading.notes.append(f"Values that the file declares missing count as blank: {declared_blanks}.")
    return Cells(names, arrays, reading, declared=declared, originals=originals)


def _codebook(name: str, facts: Any) -> Codebook:
    labels, uses = (
        facts.variable_value_labels.get(name, {}),
        Counter(facts.variable_value_labels.get(name, {}).values()),
    )
    codes = sorted(labels, key=lambda code: (isinstance(code, str), code))
    # A label has to lead back to its code.
    texts = [
        text if (text := labels[code]).strip() and uses[text] == 1 else f"{text} ({_text(code)})" for code in codes
    ]
    ranges = [(own["lo"], own["hi"]) for own in facts.missing_ranges.get(name, ())]
    ranges += [(letter, letter) for letter in facts.missing_user_values.get(name, ())]
    return Codebook(
        label=facts.column_names_to_labels.get(name) or "",
        value_labels=tuple((code, labels[code], text.strip()) for code, text in zip(codes, texts, strict=True)),
        missing=tuple(ranges),
        is_numeric=facts.readstat_variable_types.get(name) != "string",
        measure=facts.variable_measure.get(name, "unknown"),
        display_format=facts.original_variable_types.get(name) or "",
    )


def _text(code: float | str) -> str:
    return code if isinstance(code, str) else str(texts_of(pa.array([float(code)]))[0])


def _column(cells: Any, codebook: Codebook, is_of_a_battery: bool) -> tuple[Any, Any, Codebook]:
    """Its values, and its cells. Labels stand for the codes if every real answer has one."""
    if not (codebook.value_labels or codebook.missing):
        return (values := _whole_if_possible(array_of(cells))), values, codebook
    places, distinct = cells.factorize()
    codes, labels = list(distinct), {code: text for code, _, text in codebook.value_labels}
    answers = [None if _is_missing(code, codebook) else code for code in codes]
    rows = pa.array(places, mask=places < 0)
    if not all(isinstance(code, str | int | float) for code in codes):  # Dates, with a letter for what is missing.
        return (values := array_of(answers).take(rows)), values, codebook
    if any(answer is not None for answer in answers) and all(
        answer in labels for answer in answers if answer is not None
    ):
        real = [text for code, text in labels.items() if not _is_missing(code, codebook)]
        is_ordered = codebook.is_numeric and _is_ordered(real, codebook.measure, is_of_a_battery)
        written = pa.array([labels.get(code) or _written(code, codebook) for code in codes], pa.large_string())
        values = pa.array([labels.get(answer) for answer in answers], pa.large_string()).take(rows)
        # Encoded, so that labels such as "None" and "1" are not typed as a text file's cells would be.
        return values.dictionary_encode(), written.take(rows), replace(codebook, has_labels=True, is_ordered=is_ordered)
    values = _whole_if_possible(array_of(answers)).take(rows)
    if None not in answers:
        return values, values, codebook
    return values, pa.array([_written(code, codebook) for code in codes], pa.large_string()).take(rows), codebook


def _written(code: float | str, codebook: Codebook) -> str | None:
    return f".{code}" if codebook.is_numeric and isinstance(code, str) else _text(code) or None


def _is_missing(code: Any, codebook: Codebook) -> bool:
    if isinstance(code, str):
        return codebook.is_numeric or not code or (code, code) in codebook.missing
    ranges = [(low, high) for low, high in codebook.missing if not isinstance(low, str)]
    return isinstance(code, int | float) and (math.isnan(code) or any(low <= code <= high for low, high in ranges))


def _is_ordered(labels: list[str], measure: str, is_of_a_battery: bool) -> bool:
    """Stata and SAS have no level of measurement, and SPSS's is often left at its default."""
    are_bands = all(re.search(r"\d", label) for label in on_the_scale(labels)) and measure != "nominal"
    return measure == "ordinal" or bool(usual_order(labels)) or are_bands or (is_of_a_battery and measure != "nominal")


def _whole_if_possible(array: Any) -> Any:
    """These programs store most whole numbers as doubles. A time of day is given as its text."""
    if pa.types.is_time(array.type):
        return pc.replace_substring_regex(as_text(array), r"\.0+$", "")
    if not pa.types.is_floating(array.type):
        return array
    numbers = np.asarray(array.drop_null())
    return array.cast(pa.int64()) if (np.abs(numbers) < 2**53).all() and (numbers % 1 == 0).all() else array
