"""The parts of a clustering's page answer to each other, and agree with the step."""

import codecs
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.manifold import trustworthiness

import umbel
from benchmarks.texts import made_up
from umbel.methods.neighbours.layout import neighbour_map

EXAMPLES = Path(__file__).parents[2] / "examples"
STATES = EXAMPLES / "us_states.geojson"
DOTS = "Bokeh.documents.map(one => one.get_model_by_name('dots')).find(Boolean).data"


def at_level(page, k):
    page.fill("#k", str(k))
    page.press("#k", "Enter")
    return page


def downloaded(page, button):
    with page.expect_download() as download:
        page.click(button)
    return download.value.path().read_bytes().removeprefix(codecs.BOM_UTF8)


@pytest.fixture
def awkward(penguins, tmp_path):
    """Decimal commas, formulas, line breaks, and a column that is named like a result."""
    remarks = ["=1+1", "two\nlines", 'a "quote"; more', "-5", "Zürich", None] * 58
    penguins.assign(note=remarks[:344]).to_csv(path := tmp_path / "awkward.csv", sep=";", decimal=",", index=False)
    return path


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["default", "ward", "texts", "floors"])
def test_a_level_reads_and_downloads_as_that_k_does(opened, awkward, kind, tmp_path):
    step = {
        "default": lambda **more: umbel.cluster(awkward, probabilities=True, **more),
        "ward": lambda **more: umbel.cluster(awkward, method="ward", **more),
        "texts": lambda **more: umbel.texts(made_up(200, 3, 40)[0], embed="none", **more),
        "floors": lambda **more: umbel.regions(STATES, min_size=4, **more),
    }[kind]
    page, expected = at_level(opened(step()), 5), step(k=5, out=tmp_path / "five")
    assert downloaded(page, "#csv") == (tmp_path / "five" / "clusters.csv").read_bytes()
    assert page.locator("[data-part=clusters] .name").all_inner_texts() == list(expected.names.values())
    assert page.locator("#rows .badge").all_inner_texts() == [str(own) for own in expected.labels[:15] if own]
    assert len(set(page.evaluate(f"{DOTS}.colour")) - {"#8d97a1"}) == 5
    if kind != "texts":
        assert page.locator(".profiles").first.locator("thead .badge").count() == 5
    if kind == "floors":
        assert json.loads(downloaded(page, "#geojson")) == json.loads(
            (tmp_path / "five" / "clusters.geojson").read_bytes()
        )


def test_a_tree_is_cut_at_any_level_with_the_steps_numbers(opened):
    page = opened(umbel.regions(STATES))
    for k in (9, 23):
        expected, features = (
            umbel.regions(STATES, k=k).to_pandas(),
            json.loads(downloaded(at_level(page, k), "#geojson")),
        )
        assert [feature["properties"]["cluster"] for feature in features["features"]] == expected.cluster.tolist()
        medians = page.locator(".profiles tbody tr", has_text="murder").locator("td").all_inner_texts()
        assert float(medians[0]) == expected.murder[expected.cluster == 1].quantile(0.5, interpolation="higher")


def test_dots_take_the_chosen_axes_and_select_their_rows(opened, blobs):
    frame, truth = blobs
    page = opened(umbel.cluster(frame.assign(a=frame.a.mask(frame.index == 0, 1e7), half=frame.index % 2)))
    page.select_option("#across", label="a")
    page.select_option("#up", label="b")
    x = np.array(page.evaluate(f"{DOTS}.x"))
    assert np.subtract(*np.quantile(x, [0.99, 0.01])) > np.ptp(x) / 2
    assert "wild value" in page.inner_text("#caption")
    page.wait_for_timeout(200)
    box = page.locator("#picture").bounding_box()
    page.mouse.move(box["x"] + 70, box["y"] + 0.49 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + 0.4 * box["width"], box["y"] + box["height"] - 45, steps=3)
    page.mouse.up()
    count = int(page.inner_text(".selection b").split()[0])
    assert count == pytest.approx((truth == 1).sum(), abs=8)
    assert (page.inner_text("#count"), set(page.locator("#rows .badge").all_inner_texts())) == (
        f"1 to 15 of {count}",
        {"1"},
    )
    page.select_option("#colour", label="half")
    page.locator("#legend button").first.press("Enter")
    assert page.inner_text("#count") == "1 to 15 of 300"
    page.locator("[data-clear]").first.click()
    assert page.inner_text("#count") == "1 to 15 of 600"


def test_a_row_is_shown_whole_with_its_reasons(opened, blobs):
    frame = blobs[0].assign(
        story=[f"Row {row} " + "and so on " * 40 + "Chelsea" * (row % 10 == 7) for row in range(600)]
    )
    page = opened(umbel.cluster(frame.assign(link="https://example.org/a")))
    page.fill("#search", "chelsea")
    assert page.inner_text("#count") == "1 to 15 of 60"
    assert page.locator("#rows mark").first.inner_text() == "Chelsea"
    assert page.locator("#rows a").first.get_attribute("target") == "_blank"
    page.get_by_label("Open row 8", exact=True).press("Enter")
    assert frame.story[7] in page.inner_text("dialog")
    # Only b parts the first blob from both the others.
    assert page.locator("dialog table", has_text="Speaks for it").locator("td").first.inner_text() == "b"
    page.keyboard.press("Escape")
    assert not page.is_visible("dialog")


def test_feeds_show_their_headlines(opened):
    page = opened(umbel.texts(EXAMPLES / "feeds", embed="none"))
    headline = page.locator(".headline").first.inner_text()
    page.fill("#search", headline)
    page.locator("#rows tbody button").first.click()
    assert headline in page.inner_text("dialog")
    assert page.locator("a:not([target=_blank])").count() == 0


def test_the_neighbour_map_keeps_neighbours():
    points = load_digits().data[:800]
    assert trustworthiness(points, neighbour_map(points)) > 0.96


def test_profiles_of_many_clusters(opened):
    random = np.random.default_rng(0)
    groups = np.arange(4000) % 20
    frame = pd.DataFrame(10 * random.normal(size=(20, 28))[groups] + random.normal(size=(4000, 28))).add_prefix("x")
    frame = frame.assign(member=np.where(groups < 5, "yes", "no"), flag=groups % 2, idle=np.arange(4000) // 20 % 2)
    page = opened(umbel.cluster(frame, method="kmeans", k=20, columns=[*frame.columns[:28], "flag"]))
    assert page.input_value("#show") == "0" and "Neighbour map" in page.locator("#show option").first.inner_text()
    table = page.locator(".profiles").first
    for heading in ("member: yes", "flag: 1"):
        assert table.locator("tr", has_text=heading).locator("td").count() == 21
    assert "idle" in page.locator("#alike").text_content() and "idle" not in table.inner_text()
    table.locator("..").evaluate("box => { box.scrollIntoView({ block: 'end' }); box.scrollTo(9999, 9999) }")
    box, last = table.locator("..").bounding_box(), table.locator("thead th").nth(20).bounding_box()
    assert last["y"] == pytest.approx(box["y"], abs=2) and last["x"] < box["x"] + box["width"]
    assert table.locator("tbody th").last.bounding_box()["x"] == pytest.approx(box["x"], abs=2)


def test_a_rule_with_hebrew_names_reads_from_left_to_right(opened, blobs):
    page = opened(umbel.cluster(blobs[0].set_axis(["גיל", "שכר חודשי", "ותק"], axis=1)))
    lefts = page.locator("[data-part=clusters] code").evaluate_all(
        """rules => rules.map(rule => [...rule.childNodes].map(part => {
             const range = document.createRange();
             range.selectNodeContents(part);
             return range.getBoundingClientRect().left }))"""
    )
    assert all(len(own) > 1 and own == sorted(own) for own in lefts)


@pytest.mark.slow
def test_no_page_overflows_a_phone_or_paper(opened, penguins, penguin_clusters):
    wide = penguins.assign(**{f"a_rather_long_name_{place}": penguins.body_mass_g * place for place in range(1, 9)})
    results = [
        penguin_clusters,
        umbel.profile(wide),
        umbel.regions(STATES),
        umbel.texts(EXAMPLES / "feeds", embed="none"),
        umbel.views(penguins, view={"bill": "bill*", "body": "flip*,body*"}),
        umbel.compare(penguins, labels="species,island,sex"),
        umbel.baskets(EXAMPLES / "baskets.csv"),
        umbel.outliers(wide),
        umbel.regress(wide, target="bill_length_mm", method="tree", folds=2),
    ]
    for result in results:
        page = opened(result, 390)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert page.locator(".scroll").evaluate_all(
            """boxes => boxes.every(box => !box.checkVisibility() || box.scrollWidth <= box.clientWidth + 1
                 || (box.previousElementSibling.matches(".sideways") && box.tabIndex === 0))"""
        )
        page.set_viewport_size({"width": 720, "height": 1000})
        page.emulate_media(media="print")
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert page.locator("main table:visible").evaluate_all(
            "all => all.every(own => own.getBoundingClientRect().right <= 721)"
        )
        assert page.locator("main button:visible:not(#rows *, .legend *, #dendrogram *, .plot *)").count() == 0
        page.close()
