"""The reports, opened in headless Chromium with the network blocked."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

import umbel
from benchmarks.texts import made_up

COLOURED_PIXELS = """canvases => canvases.reduce((sum, canvas) => {
  const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
  for (let i = 0; i < pixels.length; i += 4) sum += Math.abs(pixels[i] - pixels[i + 2]) > 20 && pixels[i + 3] > 100;
  return sum;
}, 0)"""
MARKUP = "</script><img src=x onerror=window.ran=1><script>window.ran=1</script>"


def drawn_plots(page):
    return [plot.locator("canvas").evaluate_all(COLOURED_PIXELS) > 100 for plot in page.locator(".plot").all()]


def test_the_penguin_report(opened, penguin_clusters):
    page = opened(penguin_clusters)
    assert page.locator("h1").inner_text() == "The 344 rows fall into 3 clusters."
    assert drawn_plots(page) == [True]
    assert page.locator("#levels tbody tr").count() == 7
    for one in penguin_clusters.summary["clusters"]:
        assert page.get_by_text(one["rule"], exact=True).is_visible()
    page.fill("#search", "torgersen FEMALE")
    assert page.locator("#count").inner_text() == "1 to 15 of 24"
    page.fill("#search", "")
    page.select_option("#only", "2")
    for _ in range(2):
        page.locator("#rows th", has_text="body_mass_g").click()
    assert "6300" in page.locator("#rows tbody tr").first.inner_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "plots"),
    [
        ({"columns": "flipper_length_mm"}, 1),
        ({"columns": "island,species,sex"}, 1),
        ({"k": 1}, 1),
        ({"k": 12}, 1),
        ({"method": "gaussian"}, 3),
    ],
)
def test_other_shapes_of_answer(opened, penguins, options, plots):
    assert drawn_plots(opened(umbel.cluster(penguins, **options))) == [True] * plots


@pytest.mark.parametrize("step", [umbel.cluster, umbel.profile], ids=lambda step: step.name)
def test_users_text_stays_text(opened, blobs, step):
    frame, truth = blobs
    frame = frame.set_axis([MARKUP, "$$\\frac{1}{0}$$", "{{ 7 * 7 }} <!--"], axis=1)
    page = opened(step(frame.assign(kind=np.array(["", MARKUP, "<b>bold</b>", "&amp;"])[truth])))
    text = page.locator("main").inner_text()
    assert all(words in text for words in (MARKUP[:28], "<b>bold</b>", "&amp;", "{{ 7 * 7 }} <!--", "$$\\frac"))
    assert page.evaluate("window.ran") is None
    assert page.locator("main img").count() == 0


def test_a_large_tables_report_is_small_and_says_where_it_shows_a_sample(opened, tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.standard_normal((20_000, 2)) + 8 * (np.arange(20_000) % 2)[:, None])
    notes = {f"text{place}": [f"{row} <語> " * 20 for row in range(20_000)] for place in range(12)}
    page = opened(umbel.cluster(frame.assign(**notes)))
    assert (tmp_path / "report.html").stat().st_size < 8e6
    assert page.locator("main").inner_text().count("sample of") >= 2
    assert page.locator("#csv").count() == 0


def map_state(page):
    """The picture of the first map, and the clusters of its places by name."""
    page.wait_for_function("() => 'ready' in document.body.dataset")
    page.wait_for_timeout(400)
    clusters = page.evaluate(
        """() => Object.fromEntries(["own-areas", "own-dots"].flatMap(name => {
          const {data} = Bokeh.documents.map(one => one.get_model_by_name(name)).find(Boolean);
          return Array.from(data.name, (place, row) => [place, data.cluster[row]]);
        }))"""
    )
    return page.locator("#maps canvas").first.evaluate("canvas => canvas.toDataURL()"), clusters


def test_dragging_the_slider_recolours_the_map_as_the_tree_is_cut(opened):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.random((120, 4)), columns=["x", "y", "a", "b"])
    frame = frame.assign(a=frame.a + 5 * (frame.x > 0.5), name=[f"{MARKUP[:40]} {row}" for row in range(120)])
    result = umbel.regions(frame, id="name")
    page = opened(result)
    picture, clusters = map_state(page)
    assert [clusters[name] for name in frame.name] == result.labels.tolist()
    assert page.input_value("#k") == str(result.k)
    assert page.locator("#maps canvas").evaluate_all(COLOURED_PIXELS) > 50_000

    box = page.locator("#slider").bounding_box()
    page.mouse.move(box["x"] + 20, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.15, box["y"] + box["height"] / 2, steps=5)
    page.mouse.up()
    k, (new_picture, clusters) = int(page.input_value("#k")), map_state(page)
    assert k > result.k
    assert new_picture != picture
    assert [clusters[name] for name in frame.name] == umbel.regions(frame, k=k).labels.tolist()
    assert page.locator("#rows .badge").all_inner_texts() == [str(clusters[name]) for name in frame.name[:15]]

    page.select_option("#view", label="Points")
    assert map_state(page)[1] == clusters
    assert map_state(page)[0] != new_picture
    page.click("#chosen")
    assert page.input_value("#k") == str(result.k)
    assert page.evaluate("window.ran") is None


def test_a_dendrogram_of_many_texts_folds_and_finds(opened):
    texts = made_up(1500, 3, 40)[0]
    titles, links = [f"Story {place}" for place in range(1499)], ["javascript:window.ran=1", "https://a.example/"] * 750
    page = opened(umbel.texts({"title": [MARKUP, *titles], "link": links, "text": texts}, k=3))
    lines = page.locator("#dendrogram div div")
    assert lines.count() == 49
    lines.locator("button").first.click()
    assert lines.count() > 49
    for words, found, linked in (("onerror", MARKUP, 0), ("story 1498", "Story 1498", 1)):
        page.fill("#find", words)
        assert found in page.locator(".marked").inner_text()
        assert page.locator(".marked a").count() == linked
    assert page.locator("a:not([href^=http])").count() == 0
    assert page.evaluate("window.ran") is None


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["clusters", "regions", "moves"])
def test_every_picture_saves_as_vectors_and_as_pixels(opened, penguin_clusters, penguins_path, kind):
    rows = penguin_clusters.to_pandas().reset_index()
    results = {
        "clusters": lambda: penguin_clusters,
        "regions": lambda: umbel.regions(penguins_path.with_name("us_states.geojson"), k=4),
        "moves": lambda: umbel.compare(rows, rows[50:], id="index"),
    }
    page = opened(results[kind]())

    def saved(button):
        with page.expect_download() as download:
            button.click()
        return download.value.path()

    bars = page.locator(".save").all()
    assert bars
    for bar in bars:
        vectors = ElementTree.parse(saved(bar.get_by_text("SVG")))
        assert len(vectors.findall(".//{*}path")) > 3 and not vectors.findall(".//{*}image")
        pixels = imread(saved(bar.get_by_text("PNG")).open("rb"))
        is_coloured = np.abs(pixels[..., 0] - pixels[..., 2]) > 0.05
        assert pixels.shape[1] > 900 and is_coloured.any(axis=1).mean() > 0.3
