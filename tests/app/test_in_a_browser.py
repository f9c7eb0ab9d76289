"""The canvas under a real mouse."""

import os
import re
import runpy
import signal
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import umbel
from tests.app.gestures import connect, downloaded, drag, drop, fill, has_status, middle, node, press
from umbel.workflow.file import load


def test_from_an_empty_canvas_to_a_file_that_runs(launch, page, folder):
    page.goto(launch()[1])
    page.get_by_text("New, empty workflow").click()
    drop(page, "read", 330)
    fill(page, "source", "penguins.csv")
    drop(page, "cluster", 620)
    drop(page, "report", 910)
    fill(page, "out", "found")
    connect(page, "read", "report")
    expect(page.locator(".message")).to_contain_text("It takes a result, and 'read' gives a table")
    expect(edges := page.locator(".react-flow__edge")).to_have_count(0)
    connect(page, "read", "cluster")
    has_status(page, "cluster", "idle")
    connect(page, "cluster", "report")
    has_status(page, "report", "idle")

    node(page, "cluster").click()
    fill(page, "k", "0")
    expect(page.locator("[data-field=k] .fault")).to_contain_text("greater than or equal to 1")
    fill(page, "k", "")
    page.locator("[data-field=ignore] summary").click()
    page.locator("#field-ignore").get_by_label("species").check()
    press(page, "Run all")
    has_status(page, "report", "done")
    expect(title := page.frame_locator("#output iframe").locator("h1")).to_contain_text("3 clusters")
    fill(page, "k", "2")
    has_status(page, "report", "stale")
    has_status(page, "read", "done")
    page.locator("#settings").get_by_role("button", name="Run").click()
    expect(title).to_contain_text("2 clusters")
    has_status(page, "report", "stale")

    page.get_by_role("tab", name="Rows").click()
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".pager")).to_contain_text("Rows 51 to 100 of 344")
    shown = pd.read_csv(downloaded(page, "rows.csv")).cluster
    assert (
        umbel.assign(downloaded(page, "model.json"), folder / "penguins.csv").labels.tolist()
        == shown.fillna(0).tolist()
    )

    node(page, "read").click()
    page.keyboard.press("Delete")
    expect(edges).to_have_count(1)
    has_status(page, "cluster", "unready")
    page.keyboard.press("Control+z")
    expect(edges).to_have_count(2)
    x, y = middle(node(page, "report"))
    drag(page, (x, y), (x, y + 80))
    press(page, "Save")
    expect(page.locator("#saved")).to_have_text("saved")
    page.reload()
    expect(edges).to_have_count(2)
    saved = load(folder / "workflow.toml")
    assert saved.nodes["cluster"].options == {"ignore": ["species"], "k": 2}
    assert saved.positions["report"][1] > saved.positions["cluster"][1] + 50
    umbel.run(saved.path, cache=False)
    assert pd.read_csv(folder / "found" / "clusters.csv").cluster.equals(shown)
    press(page, "Export")
    (folder / "script.py").write_bytes(downloaded(page, "Python script").read_bytes())
    assert runpy.run_path(str(folder / "script.py"))["cluster"].k == 2
    press(page, "Export")
    assert b"<DMSL" in downloaded(page, "DMSL").read_bytes()


def test_a_downloaded_table_tells_excel_of_its_accents(launch, page, folder):
    (folder / "towns.csv").write_text("town,size\nZürich,4\nKraków,8\n", "utf-8")
    (folder / "towns.toml").write_text('format = 1\n[nodes.read]\nstep = "read"\noptions = { source = "towns.csv" }\n')
    page.goto(launch("towns.toml")[1])
    press(page, "Run all")
    has_status(page, "read", "done")
    node(page, "read").click()
    page.get_by_role("tab", name="Rows").click()
    assert downloaded(page, "rows.csv").read_text("utf-8").splitlines()[:2] == ["\ufefftown,size", "Zürich,4"]


@pytest.mark.slow
def test_a_long_run_a_crash_and_a_restart(launch, page, folder):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(30_000, 30))).add_prefix("x")
    rows.assign(y=np.arange(30_000) % 7).to_parquet(folder / "long.parquet")
    (folder / "long.toml").write_text(
        text := 'format = 1\n[nodes.slow]\nstep = "classify"\n'
        'options = { source = "long.parquet", target = "y", method = "network", folds = 100 }\n'
    )
    server, address = launch("long.toml")
    page.goto(address)
    has_status(page, "slow", "idle")

    def workers():
        found = subprocess.run(["pgrep", "-P", str(server.pid), "-f", "spawn_main"], capture_output=True, check=False)
        return list(map(int, found.stdout.split()))

    assert not workers()
    press(page, "Run all")
    expect(node(page, "slow")).to_contain_text("Cross-validating")
    node(page, "slow").click()
    fill(page, "seed", "5")
    expect(page.locator("#saved")).to_have_text("not saved")
    press(page, "Cancel")
    has_status(page, "slow", "idle")
    page.wait_for_timeout(3000)
    assert not workers()

    press(page, "Run all")
    has_status(page, "slow", "running")
    os.kill(*workers(), signal.SIGKILL)
    expect(node(page, "slow")).to_contain_text("The worker stopped")
    server.kill()
    expect(page.locator("#lost")).to_be_visible()
    assert (folder / "long.toml").read_text() == text
    (folder / "long.toml").write_text(text + "# A colleague's.\n")
    page.goto(launch("long.toml")[1])
    node(page, "slow").click()
    expect(page.locator("#field-seed")).to_have_value("5")
    press(page, "Save")
    expect(page.locator(".message")).to_contain_text("changed on disk")
    press(page, "Overwrite it")
    expect(page.locator("#saved")).to_have_text("saved")
    assert load(folder / "long.toml").nodes["slow"].options["seed"] == 5


@pytest.mark.slow
def test_a_database_is_browsed_and_an_error_stays_on_its_node(launch, page, folder, penguins):
    with closing(sqlite3.connect(folder / "zoo.db")) as connection:
        penguins.to_sql("birds", connection, index=False)
        penguins[:1].to_sql("one", connection, index=False)
    page.goto(launch()[1])
    page.get_by_role("button", name="zoo.db").click()
    expect(page.locator(".parts a")).to_have_text(["birds", "one"])
    page.get_by_role("button", name="Start").click()
    has_status(page, "report", "done")
    node(page, "data").click()
    fill(page, "table", "")
    expect(node(page, "data")).to_contain_text("several tables")
    page.get_by_text("Browse the tables").click()
    page.locator(".list").get_by_text("one").click()
    press(page, "Run all")
    has_status(page, "groups", "failed")
    has_status(page, "report", "skipped")
    page.locator(".list").get_by_text("birds").click()
    press(page, "Run all")
    has_status(page, "report", "done")


def test_renaming_and_saving_as(launch, page, folder):
    page.goto(launch("draft.toml")[1])
    page.locator("[data-step=read]").click()
    page.locator("#palette [type=file]").set_input_files(folder / "penguins.csv")
    expect(page.locator("#list-source [value='penguins-2.csv']")).to_be_attached()
    page.locator("[data-step=cluster]").click()
    expect(name := page.get_by_label("The node's name")).to_have_value("cluster")
    press(page, "Run all")
    expect(page.locator(".message")).to_contain_text("'read' and what follows it cannot run")
    name.fill("birds")
    page.locator("#field-k").click()
    has_status(page, "birds", "current")
    page.keyboard.type("66")
    page.keyboard.press("Backspace")
    page.locator("#output").click()
    page.keyboard.press("Backspace")
    page.get_by_label("The workflow's file").fill("zoo")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("zoo.toml"))
    saved = load(folder / "zoo.toml").nodes["birds"]
    assert (saved.inputs, saved.options) == ({"source": "read"}, {"k": 6})
