"""Text files as people lay them out. Each must give the clean table, and account for every line."""

import csv
import gzip

import pytest

from umbel.core.errors import UmbelError

HEADER = "name,kind,height,weight\n"
ROWS = [
    "Ann,cat,1.5,30\n",
    "Bob,dog,2.25,41\n",
    "Cy,cat,0.75,12\n",
    "Di,dog,3.5,57\n",
    "Ed,cat,1.25,26\n",
    "Flo,dog,2.5,\n",
]
BODY = "".join(ROWS)
TOP, BOTTOM = "".join(ROWS[:3]), "".join(ROWS[3:])
CLEAN = {
    "name": ["Ann", "Bob", "Cy", "Di", "Ed", "Flo"],
    "kind": ["cat", "dog"] * 3,
    "height": [1.5, 2.25, 0.75, 3.5, 1.25, 2.5],
    "weight": [30, 41, 12, 57, 26, None],
}
LAYOUTS = {
    "tabs below a title": ("Our pets\n" + (HEADER + BODY).replace(",", "\t"), [1]),
    "plain": (HEADER + BODY, []),
    "no final newline": (HEADER + BODY[:-1], []),
    "DOS end mark": (HEADER + BODY + "\x1a", []),
    "title": ("Pets of 2024\n" + HEADER + BODY, [1]),
    "title with commas": ("Pets, by kind\nSurvey, May\n\n" + HEADER + BODY, [1, 2, 3]),
    "padded title": ("Pets,,,\n,,,\n" + HEADER + BODY, [1, 2]),
    "settings above": ("Site,North\nYear,2024\n\n" + HEADER + BODY, [1, 2, 3]),
    "comments": ("# made by a, b, c, d and e, f\n# in May\n" + HEADER + BODY, [1, 2]),
    "comment as wide as the table": ("# made by a, b, c, d\n" + HEADER + BODY, [1]),
    "comments under the header": (HEADER + "#\n# made in May\n#\n" + BODY, [2, 3, 4]),
    "comment among rows": (HEADER + TOP + "# second visit\n" + BOTTOM, [5]),
    "Excel's hint": ("sep=,\n" + HEADER + BODY, [1]),
    "group names": (",,Size,\n" + HEADER + BODY, [1]),
    "units": (HEADER + ",,m,kg\n" + BODY, [2]),
    "one unit": (HEADER + ",,m,\n" + BODY, [2]),
    "types": (HEADER + "text,text,real,integer\n" + BODY, [2]),
    "rule": (HEADER + "----,----,------,------\n" + BODY + "\n(6 rows affected)\n", [2, 9, 10]),
    "blank lines": ("\n" + HEADER + "\n" + TOP + "\n\n" + BOTTOM + "\n\n", [1, 3, 7, 8, 12, 13]),
    "blank rows": (HEADER + TOP + ",,,\n  \n" + BOTTOM + ",,,\n", [5, 6, 10]),
    "doubled line ends": ((HEADER + BODY).replace("\n", "\n\n"), [2, 4, 6, 8, 10, 12, 14]),
    "trailing separators": ((HEADER + BODY).replace("\n", ",\n"), []),
    "trailing separators in rows": (HEADER + BODY.replace("\n", ",\n"), []),
    "trailing separator in header": (HEADER.replace("\n", ",\n") + BODY, []),
    "empty first column": ("".join("," + line for line in [HEADER, *ROWS]), []),
    "short row": (HEADER + BODY.replace(",\n", "\n"), []),
    "spaces": ((HEADER + BODY).replace(",", " , "), []),
    "header again": (HEADER + TOP + HEADER + BOTTOM, [5]),
    "total": (HEADER + BODY + "Total,,11.75,166\n", [8]),
    "total on top": (HEADER + "Total,,11.75,166\n" + BODY, [2]),
    "total of more rows": (HEADER + BODY + "Grand Total,,99,999\n", [8]),
    "unlabelled total": (HEADER + BODY + ",,11.75,166\n", [8]),
    "total under another name": (HEADER + BODY + "Pets,both,11.75,166\n", [8]),
    "summaries": (HEADER + BODY + "Mean,,2.0,33.2\nMin,,0.75,12\nMax,,3.5,57\n", [8, 9, 10]),
    "subtotals": (HEADER + TOP + "Subtotal,,4.5,83\n" + BOTTOM + "Subtotal,,7.25,83\nTotal,,11.75,166\n", [5, 9, 10]),
    "source": (HEADER + BODY + "Source: a survey, 2024\n", [8]),
    "notes apart": (HEADER + BODY + "\nSurvey data\nAsk Ann\n", [8, 9, 10]),
    "note of two lines": (HEADER + BODY + '"Note: weights\nare rounded"\n', [8, 9]),
    "total and note": (HEADER + BODY + "Total,,11.75,166\n\n* estimated\n", [8, 9, 10]),
    "pasted Markdown": ("```csv\n" + HEADER + BODY + "```\n", [1, 9]),
    "note with many commas": (HEADER + BODY + "Source: Ann, Bob, Cy, Di, Ed\n", [8]),
    "comment with many commas": (HEADER + TOP + "# by Ann, Bob, Cy, Di, Ed\n" + BOTTOM, [5]),
    "semicolons at the ends": ((HEADER + BODY).replace("\n", ";;\n"), []),
    "notes in cells": (
        "Report,Pets,North,\nBy,Ann,Sales,\nUnits,SI,all,\nSee,notes,below,\n" + HEADER + BODY,
        [1, 2, 3, 4],
    ),
    "notes as wide as the table": (
        "Of,Pets,North,Draft\nBy,Ann,Sales,Team\nSee,the,notes,too\n" + HEADER + BODY,
        [1, 2, 3],
    ),
    "labelled notes": ("Report:,Our pets,Date:,2024-01-05\nRows,all,6,4000\n" + HEADER + BODY, [1, 2]),
    "Orange's types and roles": (HEADER + "string,cat dog,c,continuous\nmeta,class\n" + BODY, [2, 3]),
}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"], ids=["LF", "CRLF", "CR"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_gives_the_clean_table_and_lists_the_rest(read, values, layout, newline):
    text, set_aside = LAYOUTS[layout]
    table = read(text.replace("\n", newline))
    lines = text.removesuffix("\x1a").splitlines()
    assert values(table) == CLEAN
    assert list(table.reading.set_aside) == set_aside
    assert len(table) + table.reading.header_lines + len(set_aside) == table.reading.lines == len(lines)
    assert all(name in lines[line - 1] for name, line in zip(CLEAN["name"], table.line_numbers, strict=True))


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (",", ","), (";", ","), ("\t", ","), ("|", ".")])
def test_separators_and_decimal_marks(read, values, penguins, penguin_values, separator, decimal, quoting):
    assert values(read(penguins.to_csv(index=False, sep=separator, decimal=decimal, quoting=quoting))) == penguin_values


def test_columns_lined_up_with_spaces(read, values, penguins, penguin_values):
    assert values(read(penguins.to_string(index=False))) == penguin_values


@pytest.mark.parametrize(("mark", "option"), [(":", ":"), ("~", "~"), ("§", "§"), ("\t", "tab"), (";", "semicolon")])
def test_named_separator(read, values, mark, option):
    assert values(read((HEADER + BODY).replace(",", mark), separator=option)) == CLEAN


def test_gzip(read, values):
    assert values(read(gzip.compress((HEADER + BODY).encode()))) == CLEAN


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *((encoding, "Île Rêve") for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252")),
        ("cp1251", "Остров Мечты"),
        ("cp932", "ドリーム島です"),
    ],
)
def test_encodings(read, penguins, encoding, name):
    table = read(penguins.replace("Dream", name).to_csv(index=False).encode(encoding))
    assert table.columns[0].name == "species"
    assert name in table.column("island").categories[1]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_accent_on_the_last_line_of_a_long_file(read, encoding):
    text = "city,size\n" + "Bern,1.5\n" * 30_000 + "Zürich,2\n"
    assert read(text.encode(encoding)).column("city").categories[1] == ["Bern", "Zürich"]


def test_few_accents_among_digits(read):
    text = "name,x\n" + "".join(f"p{row},{row * 1.5}\n" for row in range(300)) + "café,1\n"
    assert read(text.encode("cp1252")).column("name").values[-1].as_py() == "café"


def test_named_encoding(read, values):
    assert values(read("a,b\nกรุง,1\n".encode("cp874"), encoding="cp874"))["a"] == ["กรุง"]


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        "1,2\n2,3.5\n3,4.25\n4,1.5\n",
        "0,1\n1,1\n0,0\n1,0\n",
        "?,b,1.5\n2,a,2.5\n3,b,0.5\n4,a,1\n",
        "x,s,n\nx,y,w\nb,s,w\nx,s,n\nb,y,n\n",
        "5\n7\n6\n",
        "1,2.5,4\n1.1,2.4,4.2\n900,500,700\n901,502,701\n902,501,703\n",
        "1.5 2\n2.5 7\n3 1\n",
    ],
)
def test_no_header(read, text):
    table = read(text)
    assert (len(table), table.columns[0].name) == (text.count("\n"), "column_1")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("country,2020,2021,2022\nA,1.5,2,3\nB,4,2.5,1\nC,9,1,2\n", ["country", "2020", "2021", "2022"]),
        ("0,1,2\n0.5,0.25,3.5\n1.5,0.75,0.5\n", ["0", "1", "2"]),
        (
            "country,2010,2015,2024\nA,1e9,2e9,3e9\nB,4e12,2e12,1e12\nC,9e8,1e8,2e8\n",
            ["country", "2010", "2015", "2024"],
        ),
        ("name,2023\nA,1.5\nB,2.5\nC,7\n", ["name", "2023"]),
        ("place,1/22/20,1/23/20\nA,1,5\nB,2,9\nC,7,3\n", ["place", "1/22/20", "1/23/20"]),
        ("name,10%,90%\nA,1,5\nB,2,9\nC,7,3\n", ["name", "10%", "90%"]),
        ("400,410,425\n0.5,0.3,0.2\n0.2,0.2,0.7\n0.7,0.1,0.4\n", ["400", "410", "425"]),
        ("0,1,2,3\n51,35,14,2\n49,30,14,2\n47,32,13,9\n", ["0", "1", "2", "3"]),
        ("# x y\n1.5 2\n2.5 7\n4 1\n", ["x", "y"]),
        ("#,name\n1,Al\n2,Bo\n", ["#", "name"]),
        (",a,b\n0,1.5,2\n1,2.5,7\n", ["column_1", "a", "b"]),
        ('"a" "b"\n"r1" 1.5 2\n"r2" 2.5 7\n', ["column_1", "a", "b"]),
        ("a,a,,a_2\n1,2,7,4\n5,1,7,3\n", ["a", "a_3", "column_3", "a_2"]),
        ("% fat,# of visits\n1.5,2\n2.5,7\n", ["% fat", "# of visits"]),
        ('"bill\nlength",mass\n1.5,2\n2.5,7\n', ["bill length", "mass"]),
        ("colour,size\nred,big\nblue,small\nred,small\n", ["colour", "size"]),
        ("id,tags\n1,a|b|c|d|e\n2,b|c|d|e|f\n3,a|c|d|e|f\n", ["id", "tags"]),
        ("x\ty\n0,5\t1\n1,5\n2,5\t7\n3,5\n4,5\t2\n5,5\t3\n", ["x", "y"]),
        ("price\n1,5\n2,25\nNA\n3\n", ["price"]),
        ("full name\nAnn Lee\nBob Ray\nCy Young\n", ["full name"]),
    ],
)
def test_header_is_found(read, text, names):
    table = read(text)
    assert list(table.by_name) == names
    assert not table.reading.set_aside


def test_header_option(read, values):
    assert values(read("7,9\n1,5\n2,3\n7,9\n", header=1)) == {"7": [1, 2, 7], "9": [5, 3, 9]}
    assert values(read("a,b\nc,d\n", header=0)) == {"column_1": ["a", "c"], "column_2": ["b", "d"]}
    assert values(read("a,b\nc,d\ne,f\n", header=2)) == {"c": ["e"], "d": ["f"]}
    with pytest.raises(UmbelError, match="--header 9"):
        read("a,b\nc,d\n", header=9)


@pytest.mark.parametrize(
    "text",
    [
        HEADER + BODY + "Total,cat,1.5,20\n",
        HEADER + BODY + "Max,dog,3.5,57\n",
        HEADER + BODY + "Gus\n",
        HEADER + BODY + "St. Vincent and the Grenadines,cat,,\n",
        HEADER + "Al,cat,unsure,unsure\n" + BODY,
        "name,score\nAl,absent\nBo,1\nCy,2\nDi,4\nEd,3\nFlo,9\n",
        "rating,colour\npoor,red\naverage,blue\ngood,red\npoor,blue\ngood,blue\naverage,red\n",
        "rating,colour\npoor,red\ngood,blue\ngood,red\npoor,blue\naverage,red\n",
        "name,a,b,c\nAl,1,5,3\nBo,5,1,2\nCy,3,2,5\nMax,5,1,3\n",
        "test,value\nSodium,140\nGlucose,90\nCholesterol total,180\nIron,70\n",
        "a,b\n1,7\n1,2\n1,9\n1,4\n4,3\n",
        "answer\nyes\nanswer\nno\n" + "yes\nno\n" * 10,
    ],
)
def test_rows_that_only_look_like_something_else_are_kept(read, text):
    table = read(text)
    assert not table.reading.set_aside
    assert len(table) == table.reading.lines - table.reading.header_lines


def test_quoted_cells_keep_separators_quotes_and_line_breaks(read, values):
    table = read('note,x\n"a, ""b""",1\n"two\n\nlines",2\n\n5" nail,3\nend\0,4\n')
    assert values(table) == {"note": ['a, "b"', "two\n\nlines", '5" nail', "end"], "x": [1, 2, 3, 4]}
    assert table.line_numbers.tolist() == [2, 3, 7, 8]
    assert table.reading.set_aside == {6: "blank"}


def test_quotes_escaped_by_backslash(read, values):
    assert values(read('note,x\n"say \\"hi, you\\" \\\\",1\nC:\\a,2\n'))["note"] == ['say "hi, you" \\', "C:\\a"]
    assert values(read('path,x\n"C:\\",1\n"D:\\",2\n'))["path"] == ["C:\\", "D:\\"]


@pytest.mark.parametrize("second", ["", "Bob,dog", "Cy,cat"])
def test_stray_quotes_never_swallow_rows(read, second):
    text = HEADER + BODY.replace("Ann,cat", 'Ann,"cat')
    with pytest.raises(UmbelError, match=r"quote .*line 2"):
        read(text.replace(second, second + '"') if second else text)


def test_many_overlong_rows_are_refused(read):
    with pytest.raises(UmbelError, match=r"Line 8 and 2 more have more cells.*quotes"):
        read(HEADER + BODY + "Gus, Jr,cat,1,2\n" * 3)


def test_rows_of_any_length_without_a_header(read, values):
    table = read("milk,eggs\nmilk\ntea,eggs,jam\nmilk,jam\ntea,eggs,jam,ham\ntea\n")
    assert values(table)["column_4"] == [None, None, None, None, "ham", None]
