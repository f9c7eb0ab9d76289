import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import adjusted_rand_score

import umbel
from benchmarks.texts import made_up
from umbel.tables.arrow.conversions import as_text


@pytest.fixture(scope="module", params=["words", "vectors"])
def rows(request):
    texts, truth = made_up(400, 4, own_share=0.7, vocabulary=600)
    frame = pd.DataFrame({"text": texts})
    if request.param == "vectors":
        frame["vector"] = list(np.eye(40)[truth] + np.random.default_rng(0).normal(0, 0.15, (400, 40)))
    return pd.concat([frame, frame[:30]], ignore_index=True)


def test_a_level_is_what_k_gives(rows):
    result = umbel.texts(rows)
    levels = {level["k"]: level for level in result.summary["levels"]}
    assert set(range(2, 9)) <= set(levels)
    assert [k for k, level in levels.items() if level["recommended"]] == [result.k] == [4]
    assert levels[4]["stability"] > 0.9 > levels[8]["stability"]
    for k in (1, 3, 7, 60):
        other, told = result.at(k), umbel.texts(rows, k=k)
        assert (other.labels == told.labels).all()
        assert other.summary == told.summary
        assert k not in levels or levels[k]["sizes"] == np.bincount(told.labels)[1:].tolist()
    assert 'id="levels"' in result.report()


def test_many_texts_get_estimated_levels():
    texts, truth = made_up(4500, 3, own_share=0.7, vocabulary=600)
    result = umbel.texts(texts, embed="none")
    assert adjusted_rand_score(truth, result.labels) > 0.98
    assert all(sum(level["sizes"]) == 4500 for level in result.summary["levels"])
    assert result.summary["levels"][1]["sizes"] == np.bincount(result.labels)[1:].tolist()


def test_long_texts_with_no_topics_still_have_levels():
    result = umbel.texts(made_up(300, 1, words_in_a_text=60, vocabulary=600)[0], embed="none")
    assert result.k == 1
    assert [level["weak"] for level in result.summary["levels"]] == [True] * 7
    assert result.at(3).summary["weak"]


def test_headlines_get_what_their_words_can_give(public_data):
    news = pd.read_csv(public_data / "bbc_news" / "bbc_news.csv.gz")
    result = umbel.texts(news[["title"]], embed="none")
    assert adjusted_rand_score(news.category, result.labels) > 0.1
    assert result.summary["weak"]
    assert "chance" not in result.summary["answer"]


def test_a_hierarchy_is_cut_again_as_k_cuts_it(feeds):
    again, asked = umbel.texts(feeds, recipe="counts").at(4), umbel.texts(feeds, recipe="counts", k=4)
    assert again.labels.tolist() == asked.labels.tolist()


@pytest.mark.parametrize("kind", [pa.list_(pa.float64()), pa.large_list(pa.float64()), pa.list_(pa.float32(), 2)])
@pytest.mark.parametrize("odd", [3.0, None])
def test_vectors_are_spelled_as_json(kind, odd):
    cells = [[9.0, 9.0], [0.5, -1e-20 if kind.value_type == pa.float64() else 0.25], None, [2.0, odd]] * 300
    assert [cell and json.loads(cell) for cell in as_text(pa.array(cells, kind)[1:]).to_pylist()] == cells[1:]
