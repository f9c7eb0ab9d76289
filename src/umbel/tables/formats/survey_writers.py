"""Writes the files of SPSS and Stata. A column that came from such a file gets back its codes and its labels."""

import re
import string
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from umbel.core.errors import UmbelError, shorten
from umbel.tables.arrow.conversions import as_text, is_date, python_cells
from umbel.tables.arrow.text import as_contiguous, is_text
from umbel.tables.formats.survey_files import library
from umbel.tables.table import Codebook
from umbel.tables.writing.cell_forms import ColumnForms

_SPSS_NAME, _STATA_NAME = 64, 32  # bytes
_SPSS_LABEL, _STATA_LABEL, _SPSS_VALUE_LABEL = 255, 80, 120
_RESERVED = {"all", "and", "by", "eq", "ge", "gt", "le", "lt", "ne", "not", "or", "to", "with"}
_STATA_RESERVED = {"byte", "double", "float", "if", "in", "int", "long", "strL", "using", "with"}
_FIRST_STAND_IN = -9_999_901.0  # SPSS's codes for Stata's .a, .b and so on count down from it


def write_spss(tables: Iterable[pa.Table], forms: ColumnForms, path: Path) -> None:
    cells, codebooks = _columns(tables, forms, _SPSS_NAME, _RESERVED)
    for name, codebook in codebooks.items():
        if codebook.is_numeric and (letters := _letters(codebook)):
            codes = {letter: _FIRST_STAND_IN - place for place, letter in enumerate(letters)}
            cells[name], codebook = _recoded(cells[name], codebook, codes)
            codebooks[name] = replace(codebook, missing=((min(codes.values()), _FIRST_STAND_IN),))
    for name, own in codebooks.items():
        labels = tuple((code, _within(label, _SPSS_VALUE_LABEL), text) for code, label, text in own.value_labels)
        codebooks[name] = replace(own, label=_within(own.label, _SPSS_LABEL), value_labels=labels)
    ranges = {
        name: [low if low == high else {"lo": low, "hi": high} for low, high in own.missing]
        for name, own in codebooks.items()
    }
    formats = {name: own.display_format for name, own in codebooks.items() if re.match(r"F\d", own.display_format)}
    measures = {name: own.measure for name, own in codebooks.items()}
    options = {"missing_ranges": ranges, "variable_measure": measures, "variable_format": formats, "row_compress": True}
    _write(library().write_sav, cells, codebooks, path, options)


def write_stata(tables: Iterable[pa.Table], forms: ColumnForms, path: Path) -> None:
    """Stata's missing values are letters, and its labels are only for whole numbers."""
    cells, codebooks = _columns(tables, forms, _STATA_NAME, _STATA_RESERVED)
    for name, codebook in codebooks.items():
        if codebook.is_numeric and (ranges := [ends for ends in codebook.missing if not isinstance(ends[0], str)]):
            codes = {*cells[name], *(code for code, _, _ in codebook.value_labels)} - {None}
            declared = sorted(code for code in codes if any(low <= code <= high for low, high in ranges))
            letters = {code: string.ascii_lowercase[min(place, 25)] for place, code in enumerate(declared)}
            cells[name], codebook = _recoded(cells[name], codebook, letters)
            codebook = replace(codebook, missing=tuple((letter, letter) for letter in sorted(set(letters.values()))))
        labels = [own for own in codebook.value_labels if isinstance(own[0], str) or own[0] % 1 == 0]
        whole = tuple((code if isinstance(code, str) else int(code), label, text) for code, label, text in labels)
        codebooks[name] = replace(
            codebook, label=_within(codebook.label, _STATA_LABEL), value_labels=whole if codebook.is_numeric else ()
        )
    missing = {name: _letters(own) for name, own in codebooks.items() if own.is_numeric and _letters(own)}
    _write(library().write_dta, cells, codebooks, path, {"missing_user_values": missing})


def _within(label: str, size: int) -> str:
    """The size is in bytes."""
    return label if len(encoded := label.encode()) <= size else encoded[: size - 3].decode(errors="ignore") + "..."


def _letters(codebook: Codebook) -> list[str]:
    codes = (*(low for low, _ in codebook.missing), *(code for code, _, _ in codebook.value_labels))
    return sorted({code for code in codes if isinstance(code, str)})


def _recoded(cells: Any, codebook: Codebook, codes: dict[Any, Any]) -> tuple[list[Any], Codebook]:
    labels = tuple((codes.get(code, code), label, text) for code, label, text in codebook.value_labels)
    return [codes.get(cell, cell) for cell in cells], replace(codebook, value_labels=labels)


def _of_one_type(cells: Any) -> Any:
    """pyreadstat would write a mixture of whole numbers and others as text."""
    if not isinstance(cells, list) or not any(isinstance(cell, float) for cell in cells):
        return cells
    return [float(cell) if isinstance(cell, int) else cell for cell in cells]


def _write(write: Any, cells: dict[str, Any], codebooks: dict[str, Codebook], path: Path, options: Any) -> None:
    import pandas

    labels = {name: {code: label for code, label, _ in own.value_labels} for name, own in codebooks.items()}
    try:
        write(
            pandas.DataFrame({name: pandas.Series(_of_one_type(own)) for name, own in cells.items()}),
            str(path),
            column_labels={name: own.label for name, own in codebooks.items() if own.label},
            variable_value_labels={name: own for name, own in labels.items() if own},
            **options,
        )
    except (library().ReadstatError, library().PyreadstatError) as error:
        raise UmbelError(f"The format cannot hold these rows: {shorten(str(error), 200)}.", "format") from None


def _columns(
    tables: Iterable[pa.Table], forms: ColumnForms, longest: int, reserved: set[str]
) -> tuple[dict[str, Any], dict[str, Codebook]]:
    rows, cells, codebooks = pa.concat_tables(tables), {}, {}
    for name, new in zip(rows.column_names, _allowed(rows.column_names, longest, reserved), strict=True):
        declared = forms.declared.get(name)
        codebook = (declared and declared.codebook) or _of_results(name, rows)
        cells[new], codebook = _coded(as_contiguous(rows[name]), codebook)
        codebooks[new] = replace(codebook, label=codebook.label or ("" if new == name else name))
    return cells, codebooks


def _of_results(name: str, rows: pa.Table) -> Codebook:
    """A cluster's name is its number's label."""
    if name != "cluster" or "cluster_name" not in rows.column_names or not pa.types.is_integer(rows[name].type):
        return Codebook()
    pairs = rows.select([name, "cluster_name"]).drop_null().group_by([name, "cluster_name"]).aggregate([]).to_pylist()
    labels = tuple(sorted((pair[name], str(pair["cluster_name"]), str(pair["cluster_name"])) for pair in pairs))
    return Codebook("Segment", labels, is_numeric=True, measure="nominal", display_format="F8.0")


def _coded(array: Any, codebook: Codebook) -> tuple[Any, Codebook]:
    kind = array.type
    if pa.types.is_dictionary(kind) and kind.ordered:
        labels = tuple((code, text, text) for code, text in enumerate(as_text(array.dictionary).to_pylist(), 1))
        return _numbers(array.indices) + 1, replace(codebook, value_labels=labels, is_numeric=True, measure="ordinal")
    if is_date(kind):
        return python_cells(array), Codebook(codebook.label)
    if is_text(array) and (codebook.is_numeric or codebook.has_labels):
        encoded = array.dictionary_encode()
        if (codes := _codes_of(encoded.dictionary.to_pylist(), codebook)) is not None:
            return np.array([*codes, None], object)[encoded.indices.fill_null(-1)].tolist(), codebook
    is_exact = not pa.types.is_integer(kind) or (np.abs(np.nan_to_num(_numbers(array))) < 2**53).all()
    if is_exact and (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)):
        return _numbers(array), replace(codebook, is_numeric=True)
    if pa.types.is_decimal(kind) and kind.precision <= 15:
        return _numbers(array), replace(codebook, is_numeric=True)
    return as_text(array).fill_null("").to_pylist(), Codebook(codebook.label) if codebook.is_numeric else codebook


def _numbers(array: Any) -> Any:
    return np.asarray(array.cast(pa.float64(), safe=False).fill_null(np.nan))


def _codes_of(texts: list[str], codebook: Codebook) -> list[Any] | None:
    """None if a step has brought in words that have no code."""
    known = {text: code for code, _, text in codebook.value_labels} if codebook.has_labels else {}
    if not codebook.is_numeric:
        return [known.get(text, text) for text in texts]
    try:
        return [
            known[own] if own in known else own[1] if re.fullmatch(r"\.[a-zA-Z_]", own) else float(own) for own in texts
        ]
    except ValueError:
        return None


def _allowed(names: Sequence[str], longest: int, reserved: set[str]) -> list[str]:
    """Names that the format takes. Those that it takes already come first, so that they stay."""
    odd, allowed, taken = r"[^\w.@#$]" if longest == _SPSS_NAME else r"[^A-Za-z0-9_]", {}, set[str]()
    plain = {name: re.sub(odd, "_", name).rstrip(".") for name in names}
    plain = {
        name: own if own[:1].isalpha() and own.lower() not in reserved else f"v_{own}" for name, own in plain.items()
    }
    for name in sorted(names, key=lambda name: plain[name] != name):
        new, number = plain[name].encode()[:longest].decode(errors="ignore"), 1
        while new.lower() in taken:
            new = f"{plain[name].encode()[: longest - 6].decode(errors='ignore')}_{(number := number + 1)}"
        taken.add(new.lower())
        allowed[name] = new
    return [allowed[name] for name in names]
