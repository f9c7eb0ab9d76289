"""A text file that is read in pieces gives what it would give in memory."""

import gzip

import pytest

import umbel
from umbel.core.errors import UmbelError
from umbel.lazy import large_text, on_disk

HEADER = "id,note,x,\n"
NOTES = ["plain", '"a, b"', '"two\nlines"', "Zoë"]
ROWS = [f"r{row},{NOTES[row % 4 * (row > 900)]},{row * 0.25},\n" for row in range(2000)]
TEXT = "".join(
    ["Title\n", HEADER, *ROWS[:700], "\n", HEADER, "bad,a,b,1,\n", *ROWS[700:], "Total,,499750,\n", "Source: us\n"]
)


@pytest.fixture
def in_pieces(monkeypatch):
    def start():
        monkeypatch.setattr(on_disk, "TEXT_BYTES_IN_MEMORY", 0)
        monkeypatch.setattr(large_text, "_BYTES_IN_A_PIECE", 8000)

    return start


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_same_rows_and_same_lines_set_aside(tmp_path, in_pieces, pack):
    (path := tmp_path / "rows.csv").write_bytes(pack(TEXT.encode()))
    small = umbel.read(path, skip_bad_lines=True)
    expected = umbel.write(small, out=tmp_path / "small.csv")
    in_pieces()
    with pytest.raises(UmbelError, match=r"Line 705 has more cells.*--skip-bad-lines"):
        umbel.read(path)
    large = umbel.read(path, skip_bad_lines=True)
    assert large.root.text
    assert large.to_arrow().to_pydict() == small.to_arrow().to_pydict()
    assert len(large) == 2000
    assert umbel.write(large, out=tmp_path / "large.csv").notes == expected.notes
    assert len(expected.notes) == 6


def test_a_late_byte_that_is_not_utf8(tmp_path, in_pieces):
    (path := tmp_path / "rows.csv").write_bytes(b"a,b\n" + b"x,1\n" * 5000 + b"\xe9,2\n")
    in_pieces()
    with pytest.raises(UmbelError, match=r"byte 20,005.*--encoding"):
        umbel.read(path)
    assert len(umbel.read(path, encoding="cp1252")) == 5001
