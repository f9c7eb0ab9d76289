"""Values in an expression, written as the file or a word processor writes them."""

import pytest

import umbel
from umbel import UmbelError

ROWS = """\
day;paid;share;score;amount;level
04/09/2012;30%;0,1;12;1.200,50;PhD
25/12/2013;45%;0,35;55;2.000,00;O'Brien
13/01/2014;10%;0,9;97;5,00;PhD
"""


@pytest.fixture
def kept(tmp_path):
    (path := tmp_path / "rows.csv").write_text(ROWS)
    return lambda where: umbel.filter(path, where=where).to_pandas().score.tolist()


@pytest.mark.parametrize(
    ("where", "scores"),
    [
        ("paid > 30%", [55]),
        ("paid >= '30%' and share < 35%", [12]),
        ("share between 20% and 50%", [55]),
        ("share > -5%", [12, 55, 97]),
        ("score * 10% > 5", [55, 97]),
        ("score % 2 = 1 and score%5 = 0", [55]),
        ("amount > '1.500,00'", [55]),
        ("day > '05/09/2012'", [55, 97]),
        ("day = 04/09/2012", [12]),
        ("day < 2014-01-01", [12, 55]),
        ("day between 1.1.2013 and '2013-12-31'", [55]),
        ("level = \u2018PhD\u2019", [12, 97]),
        ("\u201clevel\u201d = \u201cO'Brien\u201d", [55]),
        ("level <> '30% of \u2018them\u2019 on 04/09/2012'", [12, 55, 97]),
    ],
)
def test_it_means_what_it_says(kept, where, scores):
    assert kept(where) == scores


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("level = PhD", "single quotes: 'PhD'"),
        ("level in (PhD, MSc)", "single quotes"),
        ("level = 2n Cycle", "single"),
        ("score > 30%", "Write 30 or 0.3"),
    ],
)
def test_what_is_unclear_is_named(kept, where, message):
    with pytest.raises(UmbelError, match=message):
        kept(where)


def test_a_date_is_not_guessed():
    with pytest.raises(UmbelError, match="day or the month"):
        umbel.filter({"day": ["2012-09-04", "2013-12-25"]}, where="day > '04/09/2012'")


def test_a_share_may_be_a_percentage(penguins):
    assert len(umbel.sample(penguins, share="25%")) == 86
