"""Nothing that a run reads is overwritten by it, however it was reached."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import umbel
from umbel.cli.main import run
from umbel.core.errors import UmbelError
from umbel.core.output import text_writer, write_together
from umbel.core.step import step
from umbel.steps.options import Place

HIERARCHY = "item,group\nmilk,dairy\ncheese,dairy\nbread,bakery\n"


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    items = ["milk", "cheese", "bread"]
    rows = "".join(f"{row // 2},{items[row % 3]},{row % 7 + 20 * (row % 2)}\n" for row in range(60))
    Path("sales.csv").write_text(f"basket,item,price\n{rows}")
    Path("h.csv").write_text(HIERARCHY)


def everything():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


def assert_refused(work):
    before = everything()
    with pytest.raises(UmbelError, match=r"would replace the input|which this run reads"):
        work()
    assert everything() == before


@pytest.mark.parametrize("route", ["h.csv", "./sub/../h.csv", "soft.csv", "hard.csv", "linked/h.csv"])
def test_a_hierarchy_by_any_route(route, capsys):
    Path("sub").mkdir()
    Path("soft.csv").symlink_to("h.csv")
    Path("linked").symlink_to(".")
    os.link("h.csv", "hard.csv")
    for read, written in ((route, "h.csv"), ("h.csv", route)):
        assert run(["generalise", "sales.csv", "--column", "item", "--hierarchy", read, "--out", written]) == 2
        assert "would replace the input" in capsys.readouterr().err
    assert Path("h.csv").read_text() == HIERARCHY


@pytest.mark.parametrize("hierarchy", [str, umbel.read])
def test_a_side_file_of_a_table_made_earlier(hierarchy, monkeypatch):
    Path("out").mkdir()
    side = shutil.copy("h.csv", "out/clusters.csv")
    table = umbel.filter(umbel.generalise("sales.csv", column="item", hierarchy=hierarchy(side)), where="price > 1")
    found = umbel.kmeans(table, k=2)
    assert_refused(lambda: umbel.write(table, out=side))
    assert_refused(lambda: umbel.write(umbel.split(table).train, out=side))
    assert_refused(lambda: umbel.kmeans(table, k=2, out="out", replace=True))
    assert_refused(lambda: found.save("out", replace=True))
    assert_refused(lambda: umbel.write(found, out=side))
    monkeypatch.chdir("out")
    assert_refused(lambda: umbel.write(table, out="clusters.csv"))


def test_a_model_and_its_related_table():
    joined = umbel.join("sales.csv", "h.csv", on="item")
    umbel.cluster(joined, k=2, columns=["price", "group"], out="m")
    shutil.copy("h.csv", "new.csv")
    assert_refused(lambda: umbel.assign("m", "sales.csv", out="h.csv"))
    assert_refused(lambda: umbel.assign("m", "sales.csv", related={"h": "new.csv"}, out="new.csv"))
    assert_refused(lambda: umbel.assign("m", sql="duckdb", out="m/model.json", replace=True))
    assert_refused(lambda: umbel.write(umbel.assign("m", "sales.csv"), out="h.csv"))


def test_a_file_in_a_folder_that_is_read():
    Path("texts").mkdir()
    for number in range(4):
        Path("texts", f"{number}.txt").write_text("Milk and cheese are sold with bread.")
    assert_refused(lambda: umbel.write(umbel.words("texts"), out="texts/0.txt"))
    for _ in range(2):
        assert run(["words", "texts", "--out", "texts/words.csv"]) == 0


def test_a_feed_that_a_list_names():
    feeds = shutil.copytree(Path(umbel.__file__).parents[2] / "examples" / "feeds", Path("feeds"))
    first = min(feeds.iterdir()).rename("feeds/clusters.csv")
    Path("feeds/list.txt").write_text("\n".join(file.name for file in feeds.iterdir()))
    assert_refused(lambda: umbel.write(umbel.words("feeds/list.txt"), out=first))


@step()
def looked_up(*, lookup: str, out: Place) -> object:
    """A plug-in with a side file that it has not marked as one."""
    write_together(Path(out).parent, {Path(out).name: text_writer("new")})


@pytest.mark.parametrize(("read", "written"), [("h.csv", "h.csv"), ("map.shp", "map.DBF"), ("a.db", "a.db-wal")])
def test_a_plug_ins_side_file_and_its_companions(read, written):
    for name in (read, written):
        Path(name).write_text("old")
    assert_refused(lambda: looked_up(lookup=read, out=written))
    for _ in range(2):
        looked_up(lookup=read, out="own.txt")


@pytest.mark.skipif(sys.platform != "linux", reason="It needs /dev/stdin to be a link.")
def test_a_file_on_standard_input():
    with Path("h.csv").open("rb") as file:
        words = [sys.executable, "-m", "umbel", "filter", "-", "--where", "item = 'milk'", "--out", "h.csv"]
        assert subprocess.run(words, stdin=file, capture_output=True).returncode == 2
    assert Path("h.csv").read_text() == HIERARCHY


def test_saving_later_spares_side_files():
    table = umbel.generalise("sales.csv", column="item", hierarchy="h.csv")
    assert_refused(lambda: umbel.filter(table, where="price > 1").save("h.csv"))
    umbel.cluster("sales.csv", k=2, columns=["price"], out="m")
    assert_refused(lambda: umbel.assign("m", table).save("h.csv"))
    Path("parts").mkdir()
    side = shutil.copy("h.csv", "parts/test.csv")
    assert_refused(lambda: umbel.split(umbel.generalise("sales.csv", column="item", hierarchy=side)).save("parts"))
