"""Random tables, written by the csv module in random dialects, must read back equal."""

import csv
import gzip
import io
import random
from datetime import datetime, timedelta

import pytest

from umbel.tables.read_options import ReadOptions
from umbel.tables.sources import open_table
from umbel.tables.writing.writers import write_rows

WORDS = ["red", "dark blue", "Zoë", "a, b", "x;y", "p|q", 'say "hi"', "two\nlines", "it's", "=1+1", "tab\there", "東京"]
DATE_FORMS = ["%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%B %d, %Y"]


def random_column(chance, kind, rows):
    """The first value proves the decimal mark or the order of day and month, so that no option is needed."""
    if kind == "whole":
        return [chance.randint(-50, 900) for _ in range(rows)]
    if kind == "fraction":
        scale, digits = 10 ** chance.randint(0, 6), chance.randint(1, 5)
        return [0.25, *(round(chance.gauss(0, scale), digits) for _ in range(rows - 1))]
    if kind == "date":
        return [datetime(2020, 1, 25) + timedelta(row and chance.randrange(2000)) for row in range(rows)]
    if kind == "code":
        return ["02134", *(f"{chance.randrange(100_000):05}" for _ in range(rows - 1))]
    return chance.choices(chance.sample(WORDS, 4), k=rows)


def random_table(chance):
    kinds = ["fraction", *chance.choices(["whole", "fraction", "date", "code", "word"], k=chance.randint(1, 6))]
    chance.shuffle(kinds)
    rows, gaps = chance.choice([5, 12, 40, 300]), chance.choice([0, 0.15])
    table = {
        f"{kind}{chance.choice('_ ')}{place}": random_column(chance, kind, rows) for place, kind in enumerate(kinds)
    }
    for column in list(table.values())[1:]:
        column[1:] = [None if chance.random() < gaps else value for value in column[1:]]
    return table


def random_file(chance, table):
    """The file's bytes, whether it has a header, and how many of its lines are no part of the table."""
    decimal, thousands = chance.choice([(".", ""), (".", ""), (".", ","), (",", ""), (",", "."), (",", " ")])
    blank, date_form = chance.choice(["", "", "NA", "?", "NULL", "n/a", "-"]), chance.choice(DATE_FORMS)

    def spelled(value):
        if isinstance(value, datetime):
            return value.strftime(date_form)
        if isinstance(value, int | float):
            return f"{value:,}".translate({ord(","): thousands, ord("."): decimal})
        return blank if value is None else value

    rows = [list(map(spelled, row)) for row in zip(*table.values(), strict=True)]
    extras = [[]] * chance.choice([0, 0, 2])
    for extra in extras:
        rows.insert(chance.randint(1, len(rows)), extra)
    if has_header := chance.random() < 0.8:
        titles = chance.choice([[], [], [["Survey results"]], [["Survey, 2024"], ["North site"], []]])
        rows, extras = [*titles, list(table), *rows], extras + titles
        if chance.random() < 0.3:
            rows = [row[:-1] if row and not row[-1] else row for row in rows]
    if chance.random() < 0.2:
        rows = [row and [*row, ""] for row in rows]
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=chance.choice(",;\t|"),
        quoting=chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        lineterminator=chance.choice(["\n", "\r\n"]),
    ).writerows(rows)
    data = text.getvalue().encode(chance.choice(["utf-8", "utf-8-sig", "utf-16"]))
    return gzip.compress(data) if chance.random() < 0.2 else data, has_header, len(extras)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(60))
def test_random_table_reads_back_equal_and_survives_writing(read, values, tmp_path, seed):
    chance = random.Random(seed)
    expected = random_table(chance)
    data, has_header, extra_lines = random_file(chance, expected)
    table = read(data)
    assert list(values(table).values()) == list(expected.values())
    assert (list(table.by_name) == list(expected)) == has_header
    assert len(table.reading.set_aside) == extra_lines
    breaks = sum(str(value).count("\n") for column in expected.values() for value in column)
    assert len(table) + breaks + has_header + extra_lines == table.reading.lines

    write_rows(table, {}, file_format := chance.choice(["csv", "csv", "parquet", "xlsx"]), path := tmp_path / "rows")
    assert values(open_table(path, ReadOptions())) == values(table), file_format
