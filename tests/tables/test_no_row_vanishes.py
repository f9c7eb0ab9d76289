"""A row is read, or else it is reported."""

import random
import re

import pytest

import umbel
from umbel.core.errors import UmbelError

HEADER = "pet,sort,tall,mass\n"
ROWS = "".join(
    f"{name},{'cat' if row % 2 else 'dog'},{1.5 + 0.75 * row},{30 + row * 7 % 13}\n"
    for row, name in enumerate(["Ann", "Bob", "Cy", "Di", "Ed", "Flo", "Gus", "Hal"])
)
ARFF = "@relation a\n@attribute b real\n@attribute c real\n@data\n1,2\n"
# The text, its bad lines, and how many rows can be read.
BAD = {
    "unquoted comma": (HEADER + "Ivy,Jr,cat,1,5\n" + ROWS, [2], 8),
    "before a blank last cell": (HEADER + ROWS + "Ivy,Jr,cat,1,\n", [10], 8),
    "far down": (HEADER + ROWS * 40 + "Ivy,Jr,cat,1,\n" + ROWS, [322], 328),
    "among words": ("who,town\nAl,Rome\nBo,Oslo\nCy, Jr,\nDi,Bern\n", [4], 3),
    "no header": (ROWS + "Ivy,Jr,cat,1,5\n" + ROWS + "Jo,Jr,II,cat,1,5\n", [9, 18], 16),
    "spare separators": ((HEADER + ROWS + "Ivy,Jr,cat,1,5\n").replace("\n", ",\n"), [10], 8),
    "spare separator in the header": (HEADER.replace("\n", ",\n") + ROWS + "Ivy,Jr,cat,1,5\n", [10], 8),
    "most rows": (HEADER + "Ivy,Jr,cat,1,5\n" * 30 + ROWS, list(range(2, 32)), 8),
    "open quote": (HEADER + '"Ivy,cat,1,5\n' + ROWS, [2], 8),
    "open quote before a quoted cell": (HEADER + '"Ivy,cat,1,5\n' + ROWS + '"Jo",cat,1,5\n', [2], 9),
    "open quote in a list": ('"a b","x"\n' * 12 + '"c","x\n' + '"d","x"\n' * 5, [13], 17),
    "two stray quotes": ('1,a\n2,"b\n3,c\n4,d"\n5,e\n', [2], 4),
    "row above the header": ("Ivy,cat,2.5,31\n" + HEADER + ROWS, [1], 8),
    "JSON Lines": ('{"a": 1}\n{"a": 2\n{"a": 3}\n{"a"', [2, 4], 2),
    "JSON lists": ('["a", "b"]\n[1, 2]\n\n[3, 4, 5]\n[6, 1]\n[2, 2]\n', [4], 3),
    "ARFF": (ARFF + "3,4,5\n6,7\n", [6], 2),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_line_stops_the_reading_unless_it_is_skipped(read, case):
    text, lines, rows = BAD[case]
    with pytest.raises(UmbelError, match=rf"(?i)lines? {', '.join(map(str, lines[:20]))}\b.*--skip-bad-lines"):
        read(text)
    table = read(text, skip_bad_lines=True)
    assert [line for line, why in table.reading.set_aside.items() if why != "blank"] == lines
    assert len(table) == rows


@pytest.mark.parametrize(
    "text",
    [
        "rating,n\nGood,10\nPoor,20\nAverage,15\n",
        "Good,10\nPoor,20\nAverage,15\n",
        "rating,n\nAverage,15\nGood,10\nPoor,20\n",
        "rating,n,share\nGreat,5,.1\nGood,10,.2\nPoor,20,.4\nBad,25,.5\nAverage,15,.3\n",
        "title,n\nDuke,7\nEarl,5\nBaron,9\nCount,3\n",
        "firm,land,sales\nShell,NL,10\nBP,UK,20\nEni,IT,14\nTotal,,12\n",
        "firm,fines,sales\nShell,0,10\nBP,0,20\nEni,0,14\nTotal,0,12\n",
        "test,value\nIron,70\nProtein total,70\nSodium,140\nZinc,9\n",
        "size\n1\n" + "".join(f"{2**power}\n" for power in range(25)),
        "shop,thefts\n" + "".join(f"s{row},{row % 6 // 5}\n" for row in range(25)) + "s25,4\n",
        HEADER + ROWS + "\nIvy,,,\n",
        HEADER + ROWS + "Note,cat,,\n",
        HEADER + ROWS + "*Ivy,,2,\n",
        HEADER + ROWS + "Ivy,cat,1,33,\n",
        "room,beds\n" + "".join(f"{row},2\n" for row in range(11, 25)) + "17b,\n",
        "rank,score\n# 1,9\n# 2,7\n# 3,\n# 4,2\n",
        "who,a,b\nAl,absent,sick\nBo,1,2\nCy,4,1\nDi,3,3\nEd,2,7\n",
        ",a,b\nAl,absent,sick\nBo,1,2\nCy,4,1\nDi,3,3\nEd,2,7\n",
        "site,a,b,c\nAl,<5,n.q.,<0.1\nBo,1,2,3\nCy,4,1,1\nDi,3,3,2\n",
        "score\nabsent\n1\n5\n2\n7\n",
        "a,b\nERR,ERR\n1,2\n4,1\n3,3\n2,7\n",
        "Al,1\nBo,2\nCy,absent\nDi,4\nEd,3\nFlo,1\nGus,5\n",
        "Ivy,,,\n" + ROWS,
        "hello;yes;no\nhola;si;no\nhello;yes;no\nhallo;ja;nein\nciao;si;no\nsalut;oui;non\n",
    ],
)
def test_a_row_that_looks_like_something_else_is_kept(read, text):
    table = read(text)
    assert set(table.reading.set_aside.values()) <= {"blank"}
    assert table.reading.header_lines <= 1


@pytest.mark.parametrize(
    "text",
    [
        "rating,n\nGood,10\nPoor,20\nTotal,30\n",
        "who,mark\nAl,10\nBo,20\nCy,11\nAverage,13.67\n",
        "who,mark\n" + "".join(f"p{row},{10 + row}\n" for row in range(11)) + "Average,15\n",
        HEADER + ROWS + "Average,,4.1,35\n",
    ],
)
def test_a_true_summary_is_set_aside(read, text):
    assert read(text).reading.set_aside == {text.count("\n"): "a totals row"}


def untidy_lines(chance):
    """Lines of a file, each with its kind. A row has a key of its own in its first cell."""
    mark, size = chance.choice(",;\t|"), chance.choice([15, 40, 260])
    kinds = chance.sample(["number", "word", "whole", "phrase"], chance.randint(2, 4))
    cells = {
        "number": lambda: f"{chance.gauss(50, 20):.2f}",
        "whole": lambda: str(chance.randrange(30)),
        "word": lambda: chance.choice(["good", "poor", "average", "total", "max"]),
        "phrase": lambda: chance.choice([f'"a{mark} b"', '"two\nlines"', "note: none", "it's", '5" nail']),
    }

    def row(key):
        return [f"k{key}", *(cells[kind]() if chance.random() > 0.05 else "" for kind in kinds)]

    lines = [("row", mark.join(row(key))) for key in range(size)]
    faults = [lambda key: mark.join([*row(key), "x"]), lambda key: '"' + mark.join([f"k{key}", "1", "2"])]
    extras = [("bad", chance.choice(faults)(size + key)) for key in range(chance.choice([0, 1, 3]))]
    extras += [("other", chance.choice(["", mark * len(kinds), "# checked"])) for _ in range(chance.choice([0, 2]))]
    for extra in extras:
        lines.insert(chance.randint(1, len(lines)), extra)
    titles = chance.choice([[], ["Our survey"], ["Our survey", ""]])
    notes = chance.choice([[], ["", "Source: our survey"]])
    header = ("header", mark.join(["id", *(f"{kind}_{place}" for place, kind in enumerate(kinds))]))
    return [*(("other", title) for title in titles), header, *lines, *(("other", note) for note in notes)]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_rows_in_equal_rows_out_plus_rows_reported(tmp_path, seed):
    lines = untidy_lines(chance := random.Random(seed))
    ending = chance.choice(["\n", "\r\n"])
    (path := tmp_path / "in.csv").write_bytes("".join(text + ending for _, text in lines).encode())
    numbers, number = {"row": [], "bad": [], "other": [], "header": []}, 1
    for kind, text in lines:
        numbers[kind] += range(number, number := number + text.count("\n") + 1)
    if numbers["bad"]:
        with pytest.raises(UmbelError, match="--skip-bad-lines"):
            umbel.write(path, out=tmp_path / "out.parquet")
        assert not (tmp_path / "out.parquet").exists()

    written = umbel.write(path, out=tmp_path / "out.parquet", skip_bad_lines=True)
    keys = umbel.read(tmp_path / "out.parquet").to_arrow()["id"].to_pylist()
    assert keys == [re.match(r"k\d+", text)[0] for kind, text in lines if kind == "row"]
    spans = [span for note in written.notes if "set aside" in note for span in note.split(": ")[1][:-1].split(", ")]
    ends = [list(map(int, span.split("-"))) for span in spans]
    reported = sorted(line for end in ends for line in range(end[0], end[-1] + 1))
    assert reported == sorted(numbers["bad"] + numbers["other"])


def _numbered(template, count=60):
    return "".join(template.format(n=number, small=number * 7 % 50 + 1) + "\n" for number in range(count))


@pytest.mark.parametrize(
    ("header", "row", "last"),
    [
        ("title,genre,studio", "Film {n},genre {small},Studio {n}", "Dune: Part Two,scifi,"),
        ("title,genre,studio", "Film {n},genre {small},Studio {n}", "Source Code,scifi,"),
        ("title,year,rating", "Film {n},19{small:02},{small}", "Alien: Romulus,,"),
        ("name,city,score", "Name {n},Town {n},{small}", "Max,,50"),
        ("brand,country,sales", "Brand {n},Land {n},{small}", "Total,,55"),
    ],
)
def test_a_last_row_with_blanks_is_no_note_or_total(read, header, row, last):
    assert len(read(f"{header}\n{_numbered(row)}{last}\n")) == 61


@pytest.mark.parametrize(
    "text",
    [
        "name,amount\n" + _numbered("Name {n},{small},200"),
        "id,price\n" + _numbered("{n},{small},50"),
        "name,city,amount\n" + _numbered("Smith{n}, John,Leeds,{small}"),
    ],
)
def test_a_comma_inside_a_cell_of_every_row_stops_the_run(read, text):
    with pytest.raises(UmbelError, match="more cells than"):
        read(text)


@pytest.mark.parametrize(
    ("top", "row", "names"),
    [
        ("Created at", "2024-01-01 10:00:{small:02}", ["Created at"]),
        ("Order date", "15 March 19{small:02}", ["Order date"]),
        ("Body weight", "{small} kg", ["Body weight"]),
        ("id,name,,\n,,Height,Height\n,,min,max", "{n},Name {n},{small},9{small}", ["id", "name", "min", "max"]),
        (
            "Region,Town,People,\n,,Men,Women\n,,2020,2021",
            "R{n},T{n},{n}00,{small}0",
            ["Region", "Town", "2020", "2021"],
        ),
        ("country,2019,2020,2021", "C{n},19{small:02},20{n:02},18{small:02}", ["country", "2019", "2020", "2021"]),
    ],
)
def test_a_header_is_neither_cut_up_nor_taken_for_rows(read, top, row, names):
    table = read(f"{top}\n{_numbered(row)}")
    assert (list(table.by_name), len(table)) == (names, 60)


def test_a_short_file_may_end_as_in_dos(read):
    assert len(read("name,n\nA,1\nB,2\nC,5\n\x1a")) == 3
