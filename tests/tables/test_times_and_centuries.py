import datetime
import random

import numpy as np
import pandas as pd
import pytest

import umbel
from umbel.tables.inference.dates import full_years


def file_of(cells, name="x"):
    return f"key;{name}\n" + "".join(f"r;{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["0:05:04", "0:50:00", "NA"], [304, 3000, None]),
        (["125:00:01.5", "-0:00:05"], [450_001.5, -5]),
        (["5:04", "1:59,25"], [304, 119.25]),
        (["58:30", "1:02:15"], [3510, 3735]),
        (["08:30", "09:10:15"], [30_600, 33_015]),
        (["2:30 PM", "12:00 am", "12:10:05 p.m."], [52_200, 0, 43_805]),
        (["PT5M4S", "P1DT1H"], [304, 90_000]),
        (["1h 5m", "45 min", "2m30s"], [3900, 2700, 150]),
    ],
)
def test_durations_are_seconds(read, cells, seconds):
    column = read(file_of(cells)).column("x")
    assert (column.values.to_pylist(), column.cells.to_pylist()) == (seconds, cells)


@pytest.mark.parametrize("form", [datetime.timedelta, pd.Timedelta])
def test_durations_as_python_and_pandas_write_them(read, form):
    seconds = [random.Random(seed).randint(-(10**6), 10**6) // 10 ** (seed % 3) / 4 for seed in range(50)]
    assert read(file_of(form(seconds=number) for number in seconds)).column("x").values.to_pylist() == seconds


@pytest.mark.parametrize("cells", [["5m", "3m"], ["16:9", "4:3"], ["3d", "2d"], ["P", "PT"], ["1:75", "1:20"]])
def test_codes_are_not_durations(read, cells):
    assert read(file_of(cells)).column("x").values.to_pylist() == cells


def test_a_slip_among_durations_is_named(read):
    assert (
        "durations but stays text because of 'DNF' (line 22)"
        in read(file_of(["0:05:04"] * 20 + ["DNF"])).columns[1].remark
    )


def test_a_note_shows_the_unit(read):
    assert read(file_of(["", "5:04"])).reading.notes == ["Times and durations are read as seconds: x (5:04 is 304)."]


def test_times_can_name_columns(read):
    assert list(read("day,08:00,09:00\nMon,1,5\nTue,2,9\nWed,7,3\n").by_name) == ["day", "08:00", "09:00"]


def test_durations_form_clusters(tmp_path):
    seconds = np.random.default_rng(0).normal([300, 3000], [20, 200], (40, 2)).astype(int).ravel().tolist()
    (path := tmp_path / "calls.csv").write_text("length\n" + "".join(f"{datetime.timedelta(0, s)}\n" for s in seconds))
    labels = umbel.cluster(path, quiet=True).labels
    assert (len(set(labels[::2])), len(set(labels[1::2])), len(set(labels))) == (1, 1, 2)


@pytest.mark.parametrize(
    ("name", "years"),
    [
        ("born", [1955, 1972]),
        ("x", [1955, 1972]),
        ("x", [1920, 1945, 1961, 1980]),
        ("x", [1960, 1998, 2000, 2003]),
        ("x", [1940, 1945]),
        ("x", list(range(1927, 2027))),
        ("x", [2022, 2025, 2031]),
        ("dob", [1922, 1925, 1931]),
        ("expiry_date", [2040, 2045]),
        ("due", [1995, 2001]),
    ],
)
def test_two_digit_years_stay_together(name, years):
    assert full_years(np.array(years) % 100, np.array([]), name, 2026).tolist() == years


@pytest.mark.parametrize("form", ["%d/%m/%y", "%m/%d/%y %H:%M", "%d-%b-%y", "%d.%m.%y"])
def test_birth_dates(read, form):
    days = [datetime.datetime(1955, 3, 25), datetime.datetime(1972, 11, 30), datetime.datetime(1964, 2, 29)]
    table = read(file_of([*(day.strftime(form) for day in days), ""], "born"))
    assert table.column("born").values.to_pylist() == [*days, None]
    assert table.reading.notes == ["Two-digit years are read as: born 1955 to 1972."]


def test_four_digit_years_settle_the_century(read):
    assert read(file_of(["25/03/55", "30/11/1872"])).column("x").values[0].as_py().year == 1855
