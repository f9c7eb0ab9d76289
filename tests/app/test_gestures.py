"""Selecting, deleting, typing and exploring, under a real mouse."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

import umbel
from tests.app.gestures import connect, downloaded, drag, fill, has_status, middle, node, press, report, save
from umbel.core.output import write_text
from umbel.workflow.file import load, text_of
from umbel.workflow.graph import Node, Workflow

READ = {"read": Node("read", {}, {"source": "penguins.csv"})}


def opened(launch, page, folder, nodes):
    """In a row, and in this order."""
    positions = {name: (250 * place, 0) for place, name in enumerate(nodes)}
    write_text(folder / "flow.toml", text_of(Workflow(nodes, folder / "flow.toml", positions=positions)))
    server, address = launch("flow.toml")
    page.goto(address)
    expect(page.locator(".react-flow__node.step")).to_have_count(len(nodes))
    return server


@pytest.mark.slow
def test_a_gesture_is_one_edit_and_there_is_one_selection(launch, page, folder):
    nodes = {
        "split": Node("split", {"source": "read"}),
        "classify": Node("classify", {"source": "split.train"}, {"target": "sex"}),
    }
    opened(launch, page, folder, READ | nodes | {"assign": Node("assign", {"model": "classify"})})
    edges, chosen = page.locator(".react-flow__edge"), page.locator(".react-flow__node.chosen")
    has_status(page, "assign", "unready")

    node(page, "read").click()
    ends = node(page, "split").locator("[data-handleid=test]"), node(page, "assign").locator("[data-handleid=source]")
    drag(page, *map(middle, ends))
    has_status(page, "assign", "idle")
    expect(chosen).to_have_attribute("data-id", "assign")
    expect(edges).to_have_count(4)
    box = node(page, "classify").bounding_box()
    crossings = edges.last.locator("path").first.evaluate(
        """(path, box) => Array.from({ length: 200 }, (_, step) =>
             path.getPointAtLength(path.getTotalLength() * step / 200).matrixTransform(path.getScreenCTM()))
           .filter(({ x, y }) => x > box.x && x < box.x + box.width && y > box.y && y < box.y + box.height).length""",
        box,
    )
    assert ("split" in edges.last.get_attribute("data-id"), crossings) == (True, 0)

    node(page, "split").click()
    node(page, "classify").click(modifiers=["Shift"])
    expect(chosen).to_have_count(2)
    x, y = middle(node(page, "split"))
    drag(page, (x, y), (x, y + 60))
    save(page)
    moved = load(folder / "flow.toml").positions
    assert moved["split"][1] == moved["classify"][1] > 30
    page.keyboard.press("Control+z")
    expect(page.locator("#saved")).to_have_text("not saved")
    save(page)
    assert {y for _, y in load(folder / "flow.toml").positions.values()} == {0}

    node(page, "split").click()
    page.keyboard.press("Delete")
    expect(edges).to_have_count(0)
    page.keyboard.press("Control+z")
    expect(edges).to_have_count(4)
    expect(page.locator("#saved")).to_have_text("saved")

    has_status(page, "split", "idle")
    ends = node(page, "read").locator(".source").first, node(page, "split").locator("[data-handleid=source]")
    page.mouse.click(*(sum(pair) / 2 for pair in zip(*map(middle, ends), strict=True)))
    expect(page.locator("#settings")).to_contain_text("From read to the source of split")
    expect(chosen).to_have_count(0)
    page.keyboard.press("Delete")
    expect(edges).to_have_count(3)
    connect(page, "read", "split")
    expect(edges).to_have_count(4)
    page.locator("[data-step=scale]").click()
    expect(chosen).to_have_attribute("data-id", "scale")
    page.keyboard.press("Delete")
    expect(page.locator(".react-flow__node.step")).to_have_count(4)

    # A drawing that the browser has missed is sent again.
    node(page, "read").evaluate("node => node.style.setProperty('--turn', 0)")
    expect(node(page, "read")).not_to_have_attribute("style", re.compile(r"--turn: 0"))


@pytest.mark.slow
def test_the_forms(launch, page, folder):
    nodes = {
        "select": Node("select", {"source": "read"}, {"columns": ["sex", "body_mass_g"]}),
        "filter": Node("filter", {"source": "select"}),
        "sample": Node("sample", {"source": "filter"}),
        "cluster": Node("cluster", {"source": "read"}),
    }
    server = opened(launch, page, folder, READ | nodes)
    node(page, "select").click()
    page.locator("[data-field=columns] summary").click()
    page.locator("#field-columns").get_by_label("species").check()
    page.get_by_label("Move species up").click()
    expect(page.locator(".order span")).to_have_text(["sex", "species", "body_mass_g"])

    node(page, "filter").click()
    page.get_by_label("Insert into where").select_option("species")
    page.keyboard.type(" = Adelie")
    page.keyboard.press("Tab")
    expect(page.locator("[data-field=where] .fault")).to_contain_text("single quotes: 'Adelie'")
    fill(page, "where", "species = \u2018Adelie\u2019")
    node(page, "sample").click()
    fill(page, "share", "25%")
    page.locator("#settings").get_by_role("button", name="Run").click()
    expect(node(page, "sample")).to_contain_text("done: 38 rows")
    expect(page.locator(".rows thead th")).to_have_text(["", "sex", "species", "body_mass_g"])

    node(page, "cluster").click()
    expect(page.locator(".field:visible")).to_have_count(6)
    expect(page.locator("#field-eps")).to_have_count(0)
    page.locator("[data-field=method] summary").click()
    page.locator("#field-method").get_by_label("dbscan", exact=True).check()
    expect(page.locator("#field-family")).to_have_count(0)
    page.locator("#field-eps").press_sequentially("0.75")
    drafts = folder / ".umbel-app" / "drafts"
    while not any("0.75" in file.read_text() for file in drafts.glob("*.json")):
        page.wait_for_timeout(50)
    server.kill()
    expect(page.get_by_label("What you were typing")).to_have_value("0.75")
    expect(page.locator("#lost .stopped")).to_be_visible()
    page.goto(launch("flow.toml")[1])
    node(page, "cluster").click()
    expect(page.locator("#field-eps")).to_have_value("0.75")


@pytest.mark.slow
def test_the_level_and_the_names_are_saved_in_the_workflow(launch, page, folder):
    nodes = {
        "cluster": Node("cluster", {"source": "read"}),
        "compare": Node("compare", {"source": ["read"]}, {"labels": ["species", "island"]}),
    }
    opened(launch, page, folder, READ | nodes)
    press(page, "Run all")
    has_status(page, "compare", "done")
    expect(node(page, "compare")).not_to_contain_text("344 clusters")
    node(page, "cluster").click()
    page.get_by_label("Enlarge").click()
    report(page).locator("body[data-ready] #k").fill("4")
    page.keyboard.press("Enter")
    report(page).get_by_label("The name of cluster 2").fill("Big, bold birds")
    page.keyboard.press("Enter")
    expect(report(page).locator(".profiles thead").first).to_contain_text("Big, bold birds")
    expect(page.locator("#field-names")).to_have_value("2=Big, bold birds")
    has_status(page, "cluster", "done")
    expect(report(page).locator("#chosen")).to_have_text("Back to 3")  # It was not loaded again.
    save(page)
    assert load(folder / "flow.toml").nodes["cluster"].options == {"k": 4, "names": {"2": "Big, bold birds"}}
    expected = umbel.cluster(folder / "penguins.csv", k=4, names={2: "Big, bold birds"}).to_pandas().cluster_name
    assert pd.read_csv(downloaded(page, "rows.csv")).cluster_name.equals(expected)
    page.keyboard.press("Control+z")
    expect(page.locator("#field-names")).to_have_value("")


@pytest.mark.slow
def test_a_table_goes_from_postgresql_and_back(launch, page, folder, postgres, penguins):
    postgres.put("canvas_birds", penguins.reset_index(names="key"), "key")
    nodes = {
        "read": Node("read"),
        "cluster": Node("cluster", {"source": "read"}),
        "write": Node("write", {"source": "cluster"}, {"into": "canvas_groups"}),
    }
    opened(launch, page, folder, nodes)
    node(page, "read").click()
    fill(page, "source", postgres.url())
    page.get_by_text("Browse the tables").click()
    page.locator(".list").get_by_text("canvas_birds").click()
    node(page, "write").click()
    fill(page, "out", postgres.url())
    expect(page.locator("#settings .problem")).to_contain_text("This would write to postgresql://")
    page.get_by_text("Allow writing to this server").click()
    has_status(page, "write", "idle")
    press(page, "Run all")
    has_status(page, "write", "done")
    assert postgres.run("SELECT COUNT(*), COUNT(DISTINCT cluster) FROM canvas_groups") == [(344, 3)]
    save(page)
    secret = postgres.url().split(":")[2].partition("@")[0].encode()
    assert not [file for file in folder.rglob("*") if file.is_file() and secret in file.read_bytes()]
