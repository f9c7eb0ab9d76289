from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import umbel
from benchmarks.texts import made_up


@pytest.fixture(scope="module")
def survey():
    """The numbers tell the three groups apart only roughly."""
    texts, truth = made_up(300, 3, words_in_a_text=12, own_share=0.9, vocabulary=300)
    numbers = 2.2 * np.eye(3)[truth] + np.random.default_rng(1).normal(size=(300, 3))
    frame = pd.DataFrame(numbers, columns=["spend", "visits", "age"]).assign(comment=texts)
    frame.loc[:9, "comment"] = None
    return frame.assign(id=[f"p{row}" for row in range(300)]), truth


@pytest.fixture(scope="module")
def fitted(survey, tmp_path_factory):
    return umbel.views(survey[0], embed="none", out=(folder := tmp_path_factory.mktemp("survey") / "out")), folder


def test_the_texts_sharpen_what_the_numbers_show(survey, fitted):
    (frame, truth), result = survey, fitted[0]
    alone = adjusted_rand_score(truth, umbel.cluster(frame, k=3).labels)
    assert adjusted_rand_score(truth, result.labels) > alone + 0.1
    assert result.labels.all()
    assert all("comment about" in cluster["rules"]["comment"] for cluster in result.summary["clusters"])


def test_a_stored_model_reads_new_texts(survey, fitted):
    (frame, truth), (result, folder) = survey, fitted
    assert (umbel.assign(folder, frame).labels == result.labels).mean() >= 0.99
    assert (umbel.assign(folder, folder / "clusters.csv").labels == result.assign(frame).labels).all()
    by_text = umbel.assign(folder, frame[["comment"]].rename(columns=str.upper)[10:]).labels
    assert adjusted_rand_score(truth[10:], by_text) > 0.8


def test_a_stored_model_with_texts_still_opens(survey):
    path = Path(__file__).parent / "stored" / "survey.format-2.json"
    assert "".join(map(str, umbel.assign(path, survey[0]))) == path.with_suffix(".labels.txt").read_text().strip()


def test_a_text_can_be_named_or_be_a_table_of_its_own(survey, fitted):
    frame, result = survey[0], fitted[0]
    named = umbel.views(frame, view={"habits": "spend,visits,age", "said": "comment"}, embed="none")
    tables = {"habits": frame.drop(columns="comment"), "said": frame[["id", "comment"]][::-1]}
    for other in (named, apart := umbel.views(tables, embed="none")):
        assert adjusted_rand_score(result.labels, other.labels) > 0.9
    assert (apart.assign(tables).labels == apart.labels).mean() >= 0.99
