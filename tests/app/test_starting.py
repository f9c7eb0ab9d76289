"""From whatever a user brings to the job that suits it."""

import io
import re
import zipfile
from pathlib import Path

import geopandas
import pandas as pd
import pytest
from playwright.sync_api import expect

from benchmarks.texts import made_up
from tests.app.gestures import downloaded, has_status, node, report
from umbel.app.first_look import look_at
from umbel.app.sources import models_in, sources_in
from umbel.app.uploads import Upload, uploaded
from umbel.core.errors import UmbelError
from umbel.workflow.file import load

EXAMPLES = Path(__file__).parents[2] / "examples"


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def csv(frame):
    return frame.to_csv(index=False).encode()


def visible(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != ".umbel-app")


@pytest.fixture
def brought(penguins, tmp_path):
    """What users upload, by a name for each kind."""
    geopandas.read_file(EXAMPLES / "us_states.geojson")[["name", "murder", "poverty", "geometry"]].to_file(
        tmp_path / "states.shp"
    )
    shapefile = {file.name: file.read_bytes() for file in tmp_path.glob("states.*")}
    feeds = {file.name: file.read_bytes() for file in (EXAMPLES / "feeds").iterdir()}
    texts, rows = made_up(60, 3, 30)[0], penguins.reset_index(names="id")
    return {
        "table": {"birds.csv": csv(penguins)},
        "tag": {"birds.csv": csv(penguins.reset_index(names="<ID>"))},
        "map": {"states.geojson": (EXAMPLES / "us_states.geojson").read_bytes()},
        "shapefile": shapefile,
        "zipped map": {"states.zip": zipped(shapefile | {"__MACOSX/._states.shp": "x"})},
        "articles": {"news.csv": csv(pd.DataFrame({"kind": [*"ab"] * 30, "text": texts}))},
        "feeds": feeds,
        "texts": {"notes.zip": zipped({f"notes/{place % 2}/{place}.txt": text for place, text in enumerate(texts)})},
        "months": {"2024-01.csv": csv(penguins[:200]), "2024-02.csv": csv(penguins[200:])},
        "views": {"bill.csv": csv(rows.filter(regex="^id|bill")), "body.csv": csv(rows.filter(regex="^id|flip|body"))},
        "series": {"visitors.csv": (EXAMPLES / "visitors.csv").read_bytes()},
        "baskets": {"baskets.csv": (EXAMPLES / "baskets.csv").read_bytes()},
    }


def test_the_likeliest_job(project, brought):
    found = {}
    for kind, files in brought.items():
        with uploaded(project, [Upload(*pair) for pair in files.items()]) as path:
            look = look_at(project, path)
        found[kind] = look.jobs[0].step, len(look.sources)
        assert look.rows
    assert found == {
        **dict.fromkeys(["table", "tag"], ("cluster", 1)),
        **dict.fromkeys(["map", "shapefile", "zipped map"], ("regions", 1)),
        **dict.fromkeys(["articles", "feeds", "texts"], ("texts", 1)),
        "months": ("cluster", 2),
        "views": ("views", 2),
        "series": ("forecast", 1),
        "baskets": ("baskets", 1),
    }


@pytest.mark.parametrize(
    "files",
    [
        {"empty.csv": b""},
        {"cut.xlsx": b"PK\x03\x04 and no more"},
        {"cut.zip": b"PK\x03\x04"},
        {"map.shx": b"\0" * 100, "map.prj": b"x"},
        {"photos.zip": zipped({"a.jpg": b"\xff\xd8\0", "b.jpg": b"\xff\xd8\0"})},
    ],
    ids=lambda files: next(iter(files)),
)
def test_a_failed_upload_leaves_nothing(project, folder, files):
    with pytest.raises(UmbelError), uploaded(project, [Upload(*pair) for pair in files.items()]) as path:
        look_at(project, path)
    assert visible(folder) == ["penguins.csv"]


def test_a_zip_stays_in_its_folder(project, folder):
    content = zipped({"../../out.csv": "a\n1\n", "/root.csv": "a\n1\n", "C:\\x\\y.csv": "a\n1\n"})
    with uploaded(project, [Upload("all.zip", content)]) as path:
        assert sorted(file.name for file in path.rglob("*.csv")) == ["out.csv", "root.csv", "y.csv"]
    assert visible(folder) == ["all", "penguins.csv"]


def test_folders_and_feeds_are_sources_and_a_model_is_not(project, folder, penguin_clusters):
    penguin_clusters.save(folder / "found")
    project.copy_of_example("feeds")
    (folder / "one.rss").write_text("<rss/>")
    assert sources_in(project) == ["one.rss", "penguins.csv", "feeds/", "found/clusters.csv"]
    assert models_in(project) == ["found/model.json"]


def upload(page, files):
    listed = [{"name": name, "mimeType": "application/octet-stream", "buffer": own} for name, own in files.items()]
    page.locator("[type=file]").set_input_files(listed)


def start(page):
    page.get_by_role("button", name="Start").click()
    has_status(page, "report", "done")
    return report(page).locator("h1")


@pytest.mark.slow
def test_uploads_run_the_job_that_suits_them(launch, page, brought, folder):
    _, address = launch()
    answers = {"shapefile": "contiguous regions", "feeds": "The 9 feeds", "months": "344 rows", "views": "subjects"}
    for kind, words in answers.items():
        page.goto(address)
        upload(page, brought[kind])
        expect(page.locator(".rows tbody tr").first).to_be_visible()
        expect(start(page)).to_contain_text(words)
        if kind == "shapefile":
            assert geopandas.read_file(downloaded(page, "rows.geojson")).cluster.notna().sum() == 50
        assert not re.search(r"(?<![\w-])--?[a-z]", report(page).locator("main").inner_text())
    page.goto(address)
    upload(page, {"empty.csv": b""})
    expect(page.locator(".problem")).to_contain_text("empty.csv")
    assert not (folder / "empty.csv").exists()


@pytest.mark.slow
def test_a_workbook_keeps_its_name_and_offers_its_sheets(launch, page, penguins, folder):
    markup = "<img src=x onerror=window.ran=1>"
    with pd.ExcelWriter(content := io.BytesIO()) as book:
        penguins[:100].to_excel(book, sheet_name="2024", index=False)
        penguins.rename(columns={"island": markup}).to_excel(book, sheet_name="All years", index=False)
    page.goto(address := launch()[1])
    upload(page, {"Sales v1.2 total.xlsx": content.getvalue()})
    page.get_by_role("link", name="All years").click()
    expect(page.locator(".rows thead")).to_contain_text(markup)
    page.get_by_label("Predict a number: the column").select_option("bill_depth_mm")
    expect(start(page)).to_contain_text("predicts bill_depth_mm")
    node(page, "data").click()
    expect(page.locator("select#field-sheet option")).to_have_text(["", "2024", "All years"])
    assert page.evaluate("window.ran") is None
    options = load(folder / "Sales v1.2 total.toml").nodes["data"].options
    assert options == {"source": "Sales v1.2 total.xlsx", "sheet": "All years"}

    (other := page.context.new_page()).goto(address)
    other.get_by_label("Rename or delete").click()
    other.get_by_label("The new name").fill("Sales")
    other.get_by_role("button", name="Rename", exact=True).click()
    expect(page).to_have_url(re.compile("file=Sales.toml"))
    other.get_by_label("Rename or delete").click()
    other.get_by_role("button", name="Delete", exact=True).click()
    expect(other.locator(".notice")).to_contain_text("Deleted Sales.toml")
    assert [file.parent.name for file in folder.rglob("*.toml")] == ["deleted"]


@pytest.mark.sweep
def test_every_example_runs(launch, page):
    _, address = launch()
    for name in ("table", "map", "feeds", "views"):
        page.goto(address)
        page.locator(f"[name=example][value={name}]").click()
        has_status(page, "report", "done")
        expect(report(page).locator("h1")).to_contain_text(re.compile(r"\d+ (clusters|contiguous regions)"))
