"""The wording of messages that blame the input."""

import pytest

from umbel.core.errors import UmbelError, counted, listing, pick_name, shorten

NAMES = ["Body mass", "bill_length", "Größe", "id", "ID"]


@pytest.mark.parametrize(
    ("typed", "meant"), [("id", "id"), ("ID", "ID"), (" body MASS ", "Body mass"), ("GRÖSSE", "Größe")]
)
def test_a_name_is_found_in_any_letter_case(typed, meant):
    assert pick_name(typed, iter(NAMES), "column") == meant


def test_spaces_around_the_real_name_do_not_hide_it():
    assert pick_name("age", ["age ", "height"], "column") == "age "


@pytest.mark.parametrize(("typed", "nearest"), [("bil_lenght", "bill_length"), ("BODYMASS", "Body mass")])
def test_a_slip_gets_the_nearest_name(typed, nearest):
    with pytest.raises(UmbelError) as refusal:
        pick_name(typed, NAMES, "column")
    assert str(refusal.value) == f"There is no column '{typed}'. Did you mean '{nearest}'?"


def test_names_that_differ_only_in_case_are_not_guessed_between():
    with pytest.raises(UmbelError, match="There is no column 'Id'"):
        pick_name("Id", NAMES, "column")


def test_a_name_like_no_other_gets_the_choices():
    with pytest.raises(UmbelError, match=r"The sheets are: one, two\.$"):
        pick_name("zzz", ["one", "two"], "sheet")


def test_having_no_names_is_said():
    with pytest.raises(UmbelError, match=r"There are no tables\.$"):
        pick_name("sales", [], "table")


def test_a_message_stays_short_whatever_the_names():
    with pytest.raises(UmbelError) as refusal:
        pick_name("x" * 5000, ["x" * 4999], "column")
    assert len(str(refusal.value)) < 200


def test_long_text_is_cut():
    assert [shorten("abcde", 5), shorten("abcdef", 5)] == ["abcde", "abc…f"]


def test_a_long_list_counts_the_rest():
    assert listing("abc", most=3) == "a, b, c"
    assert listing(map(str, range(1502)), most=2) == "0, 1 and 1,500 more"


def test_nouns_agree_with_their_count():
    assert [counted(count, "row") for count in (0, 1, 1200)] == ["0 rows", "1 row", "1,200 rows"]
