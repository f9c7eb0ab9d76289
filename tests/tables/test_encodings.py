import pytest

PRICES = "item;price\n" + "".join(f"{item};£ 1,80\n" for item in ["Tea", "Coffee", "Scone", "Milk", "Bread"] * 10)


@pytest.mark.parametrize(
    "data",
    [
        PRICES.encode("cp1252"),
        "NAME;ORT;N\nMÜLLER;KÖLN;1\nSCHÄFER;MÜNCHEN;2\n".encode("cp850"),
        "name,n\nMüller,1\nBär,2\n".encode() + b"x\xa0y,3\n",
        "city,n\nŁódź,1\nOslo,2\n".encode("cp1250"),
    ],
)
def test_a_guessed_code_page_is_shown_with_a_word(read, data):
    table = read(data)
    [note] = table.reading.notes
    assert len(table) == data.count(b"\n") - 1
    assert table.reading.choices["encoding"] in note
    assert "--encoding" in note
    word = note.split("'")[1]
    assert not word.isascii()
    assert any(word in cell for column in table.columns for cell in column.cells.to_pylist())


def test_pounds(read):
    assert read(PRICES.encode("cp1252")).column("price").values[0].as_py() == 1.8


@pytest.mark.parametrize(
    ("encoding", "named"), [("utf-8", None), ("utf-8-sig", None), ("utf-16", None), ("cp1250",) * 2]
)
def test_no_note_without_a_guess(read, encoding, named):
    table = read("city,n\nŁódź,1\n".encode(encoding), encoding=named)
    assert (table.column("city").values[0].as_py(), table.reading.notes) == ("Łódź", [])
