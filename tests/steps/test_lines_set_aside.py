"""Every command stops at a line that it cannot read, and says which lines it set aside."""

import shlex

import numpy as np
import pytest

import umbel
from umbel.cli.main import run
from umbel.core.errors import UmbelError

BAD_LINE = "1 line set aside (more cells than there are columns): "


def rows(count=60):
    noise = np.random.default_rng(0).normal(size=(count, 2))
    return [
        f"p{row},{'café' if row % 2 else 'tea'},{8 * (row % 2) + x:.2f},{y:.2f},{2000 + row}-01-01,words {row % 3}\n"
        for row, (x, y) in enumerate(noise)
    ]


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    header = "id,kind,x,y,day,words\n"
    (tmp_path / "clean.csv").write_text(header + "".join(rows()), encoding="utf-8")
    (tmp_path / "other.csv").write_text("id,z\n" + "".join(f"p{row},{row % 2 + row % 7 / 20}\n" for row in range(60)))
    untidy = "Our survey\n" + header + "".join(rows()) + "p60,tea,green,1,2,2060-01-01,words\n"
    (tmp_path / "untidy.csv").write_text(untidy, encoding="cp1252")
    (tmp_path / "side.csv").write_text("kind,family\ncafé,hot\ntea,hot\nice,cream,cold\ncola,cold\n", encoding="utf-8")
    return tmp_path


def said(capsys, command, status=0):
    assert run(shlex.split(command)) == status, capsys.readouterr().err
    return " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize(
    "command",
    [
        "write {} --out out.csv",
        "filter {} --where 'x > 0'",
        "deduplicate {}",
        "scale {}",
        "sample {} --rows 5",
        "split {}",
        "union clean.csv {}",
        "join clean.csv {} --on id",
        "profile {}",
        "cluster {} -k 2 --method kmeans",
        "outliers {}",
        "classify {} --target kind",
        "explain {} --target kind",
        "features {} --target kind",
        "compare {} --labels kind",
        "forecast {} --value x --date day",
        "baskets {} --basket words --item kind --ignore x,y",
        "texts {} --text words -k 2",
        "views other.csv {} -k 2",
        "regions {} --x x --y y --columns x -k 2",
    ],
)
def test_a_command_stops_or_tells(files, capsys, command):
    command = command.format("untidy.csv")
    refusal = said(capsys, command, 2)
    assert "Line 63 " in refusal
    assert "--skip-bad-lines" in refusal
    notes = said(capsys, f"{command} --skip-bad-lines")
    for words in (f"{BAD_LINE}63.", "1 line set aside (above the table): 1.", "'café'"):
        assert notes.count(words) == 1, words


@pytest.mark.parametrize(
    "command",
    [
        "generalise clean.csv --column kind --hierarchy side.csv",
        "baskets clean.csv --basket words --item kind --ignore x,y --hierarchy side.csv",
        "join clean.csv side.csv --on kind",
    ],
)
def test_a_side_file_too(files, capsys, command):
    assert "side.csv. Line 4 " in said(capsys, command, 2)
    assert f"side.csv: {BAD_LINE}4." in said(capsys, f"{command} --skip-bad-lines")


def test_a_list_of_neighbours(files, capsys):
    links = [f"p{row},p{row + 1}\n" for row in range(59)]
    (files / "links.csv").write_text("".join(["from,to\n", *links, "p1,p5,p9\n"]))
    command = "regions clean.csv --id id --neighbours links.csv --columns x -k 2"
    assert "Line 61 " in said(capsys, command, 2)
    assert "of the neighbours: 61." in said(capsys, f"{command} --skip-bad-lines")


def test_baskets_one_a_line(files, capsys):
    (files / "lines.csv").write_text(
        'milk,eggs\nmilk\ntea,eggs,jam\n"milk,jam\n' + "eggs,milk,tea\njam\nmilk,tea\n" * 9
    )
    assert "line 4 " in said(capsys, "baskets lines.csv", 2)
    assert "(a quote that is never closed): 4." in said(capsys, "baskets lines.csv --skip-bad-lines")


@pytest.mark.parametrize("prepare", [umbel.read, umbel.scale])
def test_a_model_does_not_skip_lines_of_new_rows(files, prepare):
    table = prepare("untidy.csv", skip_bad_lines=True)
    umbel.cluster(table, k=2, method="kmeans", columns=["x", "y"], out="model", quiet=True)
    with pytest.raises(UmbelError, match="--skip-bad-lines"):
        umbel.assign("model", "untidy.csv")
    assert umbel.assign("model", "untidy.csv", skip_bad_lines=True).notes.count(f"{BAD_LINE}63.") == 1


def test_a_workflow(files, capsys):
    flow = """format = 1
[nodes.data]
step = "read"
options = { source = "untidy.csv" }
[nodes.families]
step = "generalise"
inputs = { source = "data" }
options = { column = "kind", hierarchy = "side.csv", skip_bad_lines = true }
[nodes.out]
step = "write"
inputs = { source = "families" }
options = { out = "out.csv" }
"""
    (files / "flow.toml").write_text(flow)
    assert "skip_bad_lines" in said(capsys, "run flow.toml", 2)
    for _ in ("run", "recalled"):
        notes = said(capsys, "run flow.toml --set data.skip_bad_lines=true")
        assert notes.count(f"{BAD_LINE}63.") == notes.count(f"side.csv: {BAD_LINE}4.") == 1


@pytest.mark.parametrize(("first", "second"), [(5, 20), (0, 30), (12, 59)])
@pytest.mark.parametrize("gap", [",\n", "\n", "1,2,3\n"])
def test_views_that_lack_different_rows_need_an_id(files, first, second, gap):
    lines = [",".join(row.split(",")[2:4]) + "\n" for row in rows()]
    for name, place in (("a", first), ("b", second), ("c", first)):
        (files / f"{name}.csv").write_text("".join([f"{name}x,{name}y\n", *lines[:place], gap, *lines[place + 1 :]]))
    with pytest.raises(UmbelError, match=rf"a on line {first + 2}\b.*--id"):
        umbel.views("a.csv", "b.csv", k=2, skip_bad_lines=True)
    assert len(umbel.views("a.csv", "c.csv", k=2, skip_bad_lines=True, quiet=True).labels) == 59
