import csv
import io
from datetime import datetime

import numpy as np
import pytest

from umbel.tables.inference.column_types import fold_case


@pytest.fixture
def column(read):
    """Read cells as one column of a file."""

    def column(cells, separator=",", **options):
        text = io.StringIO()
        rows = [("key", "x"), *((f"r{row}", cell) for row, cell in enumerate(cells))]
        csv.writer(text, delimiter=separator).writerows(rows)
        return read(text.getvalue(), header=1, **options).column("x")

    return column


def test_type_comes_from_the_last_of_many_lines(read):
    assert read("3\n" * 25_000 + "3.6\n").columns[0].numbers[-2:].tolist() == [3, 3.6]
    assert read("x\n" + "3\n" * 25_000 + "three\n").columns[0].values[-1].as_py() == "three"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-2", "+3"], [1, -2, 3]),
        (["1e3", "2.5E-1", ".5", "5."], [1000, 0.25, 0.5, 5]),
        (["01", "0", "12"], [1, 0, 12]),
        (["1e-3", "2"], [0.001, 2]),
        (["1,5", "-2,25", "3"], [1.5, -2.25, 3]),
        (["1,234.5", "12"], [1234.5, 12]),
        (["1.234,5", "12"], [1234.5, 12]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["1 234,5", "1\u00a0000", "2\u202f000"], [1234.5, 1000, 2000]),
        (["1'234.5", "7"], [1234.5, 7]),
        (["12,34,567", "1,000"], [1234567, 1000]),
        (["$1,200.50", "-$3", "$-4", "($5)", "6"], [1200.5, -3, -4, -5, 6]),
        (["1,50 €", "2 €"], [1.5, 2]),
        (["12.5%", "3 %", "0"], [12.5, 3, 0]),
        (["5 kg", "6.5 kg"], [5, 6.5]),
        (["\u22121.5", "2-"], [-1.5, -2]),
        (["\uff13\uff19\uff0e\uff11", "2"], [39.1, 2]),
        (["inf", "-Infinity", "1"], [np.inf, -np.inf, 1]),
        (["9007199254740993", "+1", "NaN"], [9007199254740993, 1, None]),
        (["0.1234567890123456789", "1e-320"], [0.1234567890123456789, 1e-320]),
    ],
)
def test_numbers(column, cells, expected):
    found = column(cells, ";")
    assert (found.values.to_pylist(), found.doubt) == (expected, "")


@pytest.mark.parametrize(
    "cells",
    [
        ["02134", "10001"],
        ["10001"] * 2000 + ["02134"],
        ["12345678901234567890123", "1"],
        ["$5", "€5"],
        ["2 M", "500"],
        ["50%", "0.5"],
        ["1.2.3", "1.2.4"],
        ["0x10", "0x11"],
        ["1-5", "6-10"],
        ["+", "-"],
        ["NA", "US", "DE"],
        ["None", "Mild"],
        ["Na", "Nan", "Nat", "Fe"],
        ["Aa", "aa", "AA"],
    ],
)
def test_text_that_looks_like_a_number_or_a_blank_stays_as_written(column, cells):
    assert column(cells).values.to_pylist() == cells


@pytest.mark.parametrize("blank", ["", " ", "NA", "n/a", "NaN", "NULL", "?", "-", ".", "..", "#N/A", "\\N", "\u2013"])
def test_blanks(column, blank):
    assert column(["1", blank, "2"]).values.to_pylist() == [1, None, 2]
    assert column(["red", blank, "blue"]).values.to_pylist() == ["red", None, "blue"]
    assert column(["東京", blank, "大阪"]).values.to_pylist() == ["東京", None, "大阪"]
    assert column([blank, blank]).values.to_pylist() == [None, None]


@pytest.mark.parametrize("blank", ["None", "missing", "#DIV/0!", "0000-00-00"])
def test_words_that_are_blank_among_numbers_and_dates(column, blank):
    assert column(["1.5", blank]).values.to_pylist() == [1.5, None]
    assert column(["2024-03-15", blank]).values.to_pylist() == [datetime(2024, 3, 15), None]


def test_missing_option(column):
    assert column(["1", "-999.0", "Refusé"], missing=["-999", "REFUSÉ"]).values.to_pylist() == [1, None, None]
    assert column(["red", "refused", "r"], missing="refused").values.to_pylist() == ["red", None, "r"]
    assert column(["1", "1,000"], missing=["1,000"]).values.to_pylist() == [1, None]


@pytest.mark.parametrize("stray", ["about 3", "1,5", "1.2.3", "3 M", "(4"])
def test_one_cell_that_keeps_numbers_text_is_named(column, stray):
    found = column(["2.5"] * 20 + [stray])
    assert not found.is_number
    assert f"numbers but stays text because of '{stray}' (line 22)" in found.remark


@pytest.mark.parametrize("stray", ["soon", "2024-02-30", "0000-01-01"])
def test_one_cell_that_keeps_dates_text_is_named(column, stray):
    assert f"dates but stays text because of '{stray}' (line 22)" in column(["2024-03-15"] * 20 + [stray]).remark


def test_ordinary_text_has_no_remark(column):
    assert column(["red", "blue", "7"] * 5).remark == ""


@pytest.mark.parametrize(("cell", "separator"), [("1.234", ";"), ("1,234", ";"), ("1,234", "\t")])
def test_a_mark_that_could_be_either_is_a_doubt(column, cell, separator):
    doubt = column([cell, "7"], separator).doubt
    assert f"'{cell}' (line 2)" in doubt
    assert "--decimal" in doubt
    for decimal in ".,":
        settled = column([cell, "7"], separator, decimal=decimal)
        assert (settled.numbers[0], settled.doubt) == (1.234 if decimal in cell else 1234, "")


def test_other_columns_settle_the_mark(read):
    assert read("a;b\n1.234;0,5\n2.345;1\n").column("a").numbers[0] == 1234
    assert read("a;b\n1.234;0.5\n2.345;1\n").column("a").numbers[0] == 1.234
    assert read('a,b\n1.234,"1,234"\n2.345,7\n').column("b").numbers[0] == 1234
    assert "--decimal" in read("a\tb\tc\n1.234\t0.5\t0,5\n2.345\t1\t1\n").column("a").doubt


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *(
            (cell, datetime(2024, 3, 15))
            for cell in (
                *("2024-03-15", "2024/3/15", "2024.03.15", "15/03/2024", "3/15/24", "15-03-2024", "15.3.24"),
                *("15 March 2024", "15-Mar-24", "15MAR2024", "Mar 15, 2024", "Friday, March 15, 2024", "15. 3. 2024"),
            )
        ),
        *(
            (cell, datetime(2024, 3, 15, 14, 30))
            for cell in (
                *("2024-03-15 14:30", "2024-03-15T14:30:00.000Z", "2024-03-15T15:30:00+01:00", "3/15/2024 2:30 PM"),
                *("15.03.2024 14:30:00", "2024-03-15 14:30:00 UTC", "Fri, 15 Mar 2024 14:30:00 +0000"),
            )
        ),
        *((cell, datetime(2024, 3, 1)) for cell in ("2024-03", "March 2024", "01.03.2024")),
        ("Sept 5, 2024", datetime(2024, 9, 5)),
    ],
)
def test_dates(column, cell, expected):
    found = column([cell, ""])
    assert (found.values.to_pylist(), found.doubt) == ([expected, None], "")
    assert found.numbers[0] == pytest.approx((expected - datetime(1970, 1, 1)).total_seconds() / 86_400)


def test_day_or_month_first_is_a_doubt(column):
    cells = ["01/01/2024", "03/04/2024"]
    doubted = column(cells)
    assert doubted.values.to_pylist() == cells
    assert "'03/04/2024' (line 3)" in doubted.doubt
    assert "--dates dmy or --dates mdy" in doubted.doubt
    assert column(cells, dates="dmy").values[1].as_py() == datetime(2024, 4, 3)
    assert column(cells, dates="mdy").values[1].as_py() == datetime(2024, 3, 4)
    assert column(["24/03/04"], dates="ymd").values[0].as_py() == datetime(2024, 3, 4)


def test_a_day_above_twelve_settles_the_order_in_every_column(read):
    table = read("a,b,c\n03/04/2024,04/13/2024,2024-01-20\n")
    assert table.column("a").values[0].as_py() == datetime(2024, 3, 4)


def test_spellings_of_a_category_become_the_commonest(column):
    codes, levels = column(["male", "Male", " male ", "café", "café", "cafe\u0301", ""]).categories
    assert (codes.tolist(), levels) == ([1, 1, 1, 0, 0, 0, -1], ["café", "male"])
    assert fold_case("Y") == fold_case("y")


def test_long_whole_numbers_beside_a_zero_fraction_are_exact(column):
    assert column(["9007199254740993", "5.0", ""]).values.to_pylist() == [9007199254740993, 5, None]
    assert column(["9007199254740993", "5.5"]).values.to_pylist() == [9007199254740992.0, 5.5]


def test_null_is_a_surname(column):
    assert column(["Null", "NULL", "Lee"]).values.to_pylist() == ["Null", None, "Lee"]
