"""Headers that are hard to tell from notes or from rows."""

import pytest

WORDS = "france;bonjour;oui;non\nengland;hello;yes;no\nspain;hola;si;no\nusa;hello;yes;no\ngermany;hallo;ja;nein\n"
STAFF = "Ann,London,teacher\nBob,Paris,baker\nCy,Rome,teacher\nDi,Paris,nurse\nEd,Oslo,pilot\nFlo,London,cook\n"
SALES = "N,Aa,1,2.5\nS,Bb,5,6.5\nE,Cc,2,1.5\n"


@pytest.mark.parametrize("title", ["", "Greetings\n", "Greetings\n\n"])
@pytest.mark.parametrize("first", ["country", "Land"])
def test_names_that_the_rows_hold_too(read, title, first):
    table = read(f"{title}{first};hello;yes;no\n{WORDS}")
    assert (list(table.by_name), len(table)) == ([first, "hello", "yes", "no"], 5)


@pytest.mark.parametrize(
    "above",
    [
        "Staff list\n",
        "Staff, by town\n",
        "Staff list,,\n",
        "Staff list,2024\n",
        "Staff,list,\nMade by,HR,\n",
        "Source:,HR,May\nNote:,all staff in post,draft\n",
    ],
)
def test_words_under_a_title(read, above):
    table = read(f"{above}Who,Home,Job\n{STAFF}")
    assert (list(table.by_name), len(table)) == (["Who", "Home", "Job"], 6)


@pytest.mark.parametrize(
    "rows", [STAFF, "a@x.org,Ann\nb@y.org,Bob\nc@z.org,Cy\n", "AB12,red\nCD34,blue\nEF56,green\nGH78,pink\n"]
)
def test_words_with_no_header(read, rows):
    assert len(read(rows)) == rows.count("\n")


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("Region,Town,Sales,\n,,First,\n,,Q1,Q2\n", ["Region", "Town", "Q1", "Q2"]),
        ("Region,Town,Sales,\n,,Shop,Web\n,,net,net\n", ["Region", "Town", "net", "net_2"]),
        ("Our sales,,,\nRegion,Town,Sales,\n,,Shop,\n,,2020,2021\n", ["Region", "Town", "2020", "2021"]),
        ("Region,,Sales,\n,Town,Q1,Q2\n", ["Region", "Town", "Q1", "Q2"]),
        ("Our sales,,,\n,Town,Q1,Q2\n", ["column_1", "Town", "Q1", "Q2"]),
        ("Source,ONS,,\n,Town,Q1,Q2\n", ["column_1", "Town", "Q1", "Q2"]),
        ("Region, Town, Q1, Q2\n", ["Region", "Town", "Q1", "Q2"]),
        ("Sales, by town, by region, net\nRegion,Town,Q1,Q2\n", ["Region", "Town", "Q1", "Q2"]),
        ("v1,v2,v3,v4\nRegion,Town,First,Second\n", ["v1", "v2", "v3", "v4"]),
    ],
)
def test_names_from_several_lines(read, header, names):
    table = read(header + SALES)
    reading = table.reading
    assert (list(table.by_name), table.columns[3].values.to_pylist()) == (names, [2.5, 6.5, 1.5])
    assert reading.header_lines + len(reading.set_aside) + 3 == reading.lines


@pytest.mark.parametrize("lines", ["c\td\td\n\t\tclass\n", "continuous\t0 1\tp q\n\ti\tc\n", "c\td\ts\n\n"])
def test_orange(read, values, lines):
    table = read(f"x\ty\tz\n{lines}1.5\t0\tp\n?\t1\tq\n")
    assert values(table) == {"x": [1.5, None], "y": [0, 1], "z": ["p", "q"]}


def test_letters_are_not_orange_types(read):
    assert len(read("x,y,z\nc,d,s\nm,c,w\nc,d,w\nm,c,s\n")) == 4
