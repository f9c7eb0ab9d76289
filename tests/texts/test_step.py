import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import umbel
from benchmarks.feeds import rss
from benchmarks.texts import made_up, real_scores
from tests.workflow.flows import node, saved
from umbel import UmbelError
from umbel.cli.main import run
from umbel.steps.texts.documents.lists import listed_in

TOPICS = [0, 1, 1, 2, 1, 0, 0, 2, 2]  # of the example feeds, by name


@pytest.fixture(scope="module")
def corpus():
    return made_up(90, 3, 60, own_share=0.6, vocabulary=2000)


def test_the_example_feeds(feeds, feed_clusters, tmp_path):
    assert adjusted_rand_score(TOPICS, feed_clusters.labels) == 1
    feed_clusters.save(tmp_path)
    assert pd.read_csv(tmp_path / "clusters.csv").source.tolist() == sorted(file.name for file in feeds.iterdir())
    assert {one["words"][0]["word"] for one in feed_clusters.summary["clusters"]} == {"moon", "tyres", "dough"}
    by_cluster = feed_clusters.to_pandas().sort_values("cluster", kind="stable").source.tolist()
    assert listed_in((tmp_path / "feeds.opml").read_bytes()) == by_cluster
    new = umbel.assign(tmp_path, ["Planets and stars", "Baking cakes", "Nothing known here"])
    assert new.labels.tolist() == [feed_clusters.labels[0], feed_clusters.labels[3], 0]
    assert umbel.assign(tmp_path, feeds).labels.tolist() == feed_clusters.labels.tolist()


@pytest.mark.slow
@pytest.mark.parametrize(("name", "targets"), [("feeds_nyt", (0.7, 0.6)), ("bbc_news", (0.9, 0.8))])
def test_real_topics(public_data, name, targets):
    assert (np.array(real_scores(name)) >= targets).all()


@pytest.mark.parametrize(("count", "k", "length"), [(30, 1, 300), (600, 1, 20), (40, 4, 200), (5000, 6, 25)])
def test_the_number_of_topics(count, k, length):
    texts, truth = made_up(count, k, length)
    result = umbel.texts(texts)
    assert result.k == k
    assert adjusted_rand_score(truth, result.labels) > 0.85
    assert (result.assign(texts).labels == result.labels).all()


@pytest.mark.parametrize("form", ["table", "series", "lines", "txt", "html", "counts"])
def test_every_form_of_source(corpus, tmp_path, form):
    (texts, truth), source = corpus, tmp_path
    if form == "table":
        frame = pd.DataFrame({"url": [f"https://a.example/{'x' * 900}{n}" for n in range(90)], "Body": texts})
        frame.to_csv(source := tmp_path / "rows.csv", sep=";", index=False, encoding="utf-16")
    elif form == "lines":
        (source := tmp_path / "lines.txt").write_text("\n\n".join(text.replace(" ", ", ", 2) for text in texts))
    elif form in ("txt", "html"):
        for place, text in enumerate(texts):
            page = f"<html><nav>{texts[place % 2]}</nav><p>{text}</p></html>"
            (tmp_path / f"{place:02}.{form}").write_text(page if form == "html" else text)
    else:
        source = pd.Series(texts) if form == "series" else umbel.words(texts)
    assert adjusted_rand_score(truth, umbel.texts(source).labels) == 1


def test_a_rule_scores_as_it_says():
    texts, _ = made_up(300, 3, 25)
    result = umbel.texts([*texts, *texts[:40], ""], k=3, language="none")
    assert (result.labels[300:340] == result.labels[:40]).all() and result.labels[-1] == 0
    for one in result.summary["clusters"]:
        test = re.sub(r"\b(?!and\b|or\b|not\b)(\w+)", r"('\1' in words)", one["rule"])
        met = np.array([eval(test, {"words": text.split()}) for text in [*texts, *texts[:40]]])
        own = result.labels[:-1] == one["cluster"]
        assert (one["precision"], one["recall"]) == pytest.approx((own[met].mean(), met[own].mean()))


def test_entries_are_clustered_once_each(feeds, tmp_path):
    shutil.copy(feeds / "sweet-oven.xml", tmp_path / "again.xml")
    rows = umbel.texts([feeds, tmp_path / "again.xml"], by="entry", k=3).to_pandas()
    assert len(rows) == 36
    assert adjusted_rand_score(np.repeat(TOPICS, 4), rows.cluster) > 0.7


def test_in_a_workflow(feeds, tmp_path, capsys):
    shutil.copytree(feeds, tmp_path / "feeds")
    (tmp_path / "feeds/list.txt").write_text("\n".join(sorted(file.name for file in feeds.iterdir())))
    nodes = {
        "topics": node("texts", source="feeds/list.txt", out="topics"),
        "words": node("words", source="feeds/list.txt"),
    }
    flow = saved(tmp_path, **nodes, few=node("select", "words", columns=["source", "dough"]))
    assert umbel.run(flow, quiet=True)["few"].to_pandas().dough.sum() == 7
    (tmp_path / "feeds/hill-riders.xml").write_bytes(rss("Now baking", ["More dough"]))
    assert umbel.run(flow, quiet=True)["few"].to_pandas().dough.sum() > 7
    assert run(["assign", str(tmp_path / "topics"), str(feeds), "--out", str(tmp_path / "new.csv"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["rows"] == 9


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ({"a": [1.5, 2.5], "b": [3, 4]}, {}, "no column of texts"),
        ({"a": [1.5, 2.5], "b": ["x y", "z w"]}, {"text": "a"}, "holds numbers"),
        (["same words", "same words"], {}, "1 different text"),
        (["1 2", "3 4"], {}, "no words"),
        (["red fox", "red hen"], {"k": 3}, "Cannot form 3"),
        (["red fox", "red hen"], {"language": "elvish"}, "--language takes"),
        (["red fox", "red hen"], {"by": "feed"}, "only to feeds"),
        ("absent.xml", {}, "no such file"),
    ],
)
def test_refusals(source, options, cause):
    with pytest.raises(UmbelError, match=cause):
        umbel.texts(source, **options)


def test_the_comments_of_a_survey_are_its_texts():
    random = np.random.default_rng(0)
    frame = (
        pd.DataFrame(random.integers(5, size=(200, 6))).add_prefix("q").assign(name=[f"Ann Lee{n}" for n in range(200)])
    )
    comments = ["the food was cold", "cold food again", "slow and rude staff", "the staff were rude"]
    frame["comment"] = random.choice([*comments, *[None] * 30], 200)
    assert [name for name, role in umbel.texts(frame, k=2).summary["columns"].items() if role == "used"] == ["comment"]


def test_entries_that_only_look_alike_stay(tmp_path):
    date, link = "<pubDate>Mon, 01 Jan 0001 00:00:00 GMT</pubDate>", "<link>https://a.example/</link>"
    items = "".join(
        f"<item><title>News</title>{date}{link}<description>{text}</description></item>"
        for text in ("red fox", "red hen", "red hen")
    )
    (tmp_path / "a.xml").write_text(f'<rss version="2.0"><channel>{items}</channel></rss>')
    assert len(umbel.texts(tmp_path / "a.xml").labels) == 2


def test_a_model_of_files_takes_a_file_whole(corpus, tmp_path):
    for place, text in enumerate(corpus[0]):
        (tmp_path / f"{place:02}.txt").write_text(text.replace(" ", "\n", 5))
    result = umbel.texts(tmp_path)
    assert result.assign(tmp_path / "07.txt").labels.tolist() == [result.labels[7]]
    assert umbel.explain(umbel.words(tmp_path), model=result).summary["explanation"]["rule_set"]["fidelity"] > 0.7


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("name,url\nA,http://a.example/1\nB,http://a.example/2", ["http://a.example/1", "http://a.example/2"]),
        (
            "http://a.example/1,A\nhttp://a.example/?x=1,y=2  # mine",
            ["http://a.example/1", "http://a.example/?x=1,y=2"],
        ),
        ("a.example/0\n" + "http://a.example/1\n" * 3, ["a.example/0", *["http://a.example/1"] * 3]),
        ("url,text\nhttp://a.example/1,北京大学\nhttp://a.example/2,上海", None),
    ],
)
def test_lists_and_tables_are_told_apart(text, expected):
    assert listed_in(text.encode()) == expected
