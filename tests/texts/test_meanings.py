import itertools
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import umbel
from umbel import UmbelError
from umbel.methods.text import reassignment
from umbel.methods.text.words import words_in
from umbel.steps.texts.sentence_models import DEFAULT_MODEL, SentenceModel, sentence_model

SUBJECTS = (
    "apple banana cherry grape lemon mango melon orange peach pear plum strawberry pineapple raspberry",
    "violin piano guitar trumpet flute cello harp saxophone clarinet trombone drum banjo viola accordion",
    "diabetes asthma malaria cancer arthritis pneumonia cholera influenza tuberculosis leukemia stroke fever",
)


@pytest.fixture(scope="module")
def model():
    try:
        return sentence_model(DEFAULT_MODEL)
    except UmbelError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


@pytest.fixture(scope="module")
def phrases():
    pairs = [
        (f"{first} and {other}", topic)
        for topic, words in enumerate(SUBJECTS)
        for first, other in itertools.combinations(words.split(), 2)
    ]
    return pd.DataFrame(pairs, columns=["text", "topic"])


def test_new_texts_are_placed_by_meaning_with_no_word_in_common(model, phrases, tmp_path):
    result = umbel.texts(phrases[["text"]], out=tmp_path / "out")
    assert adjusted_rand_score(phrases.topic, result.labels) == 1
    assert (umbel.assign(tmp_path / "out", phrases).labels == result.labels).all()
    new = umbel.assign(tmp_path / "out", {"text": ["ripe apricots", "a tuba solo", "measles outbreak", "", "?"]})
    assert new.labels.tolist() == [*result.labels[phrases.drop_duplicates("topic").index], 0, 0]
    assert model.revision in (tmp_path / "out" / "model.json").read_text("utf-8")


def test_a_stored_model_with_sentence_vectors_still_opens(model):
    path = Path(__file__).parent / "stored" / "phrases.format-2.json"
    assert umbel.assign(path, {"text": ["ripe apricots", "a tuba solo", "measles outbreak"]}).labels.tolist() == [
        1,
        2,
        3,
    ]


def test_a_vector_depends_on_its_text_alone_and_is_cached(model, phrases, tmp_path, monkeypatch):
    together = model.vectors(texts := phrases.text.tolist()[::9])
    monkeypatch.setenv("UMBEL_CACHE", str(tmp_path / "other"))
    np.testing.assert_array_equal(np.vstack([model.vectors([text]) for text in texts]), together)
    monkeypatch.setattr(SentenceModel, "_embedded", None)
    np.testing.assert_array_equal(model.vectors(texts[::-1]), together[::-1])
    assert b"apple" not in (tmp_path / "other" / "vectors" / "vectors.sqlite").read_bytes()


def test_a_folder_serves_until_its_files_change(model, phrases, tmp_path):
    shutil.copytree(model.folder, folder := tmp_path / "mine")
    result = umbel.texts(phrases[["text"]], embed=str(folder), k=3, out=tmp_path / "out")
    assert adjusted_rand_score(phrases.topic, result.labels) == 1
    (folder / "tokenizer.json").write_text(json.dumps(json.loads((folder / "tokenizer.json").read_bytes())))
    with pytest.raises(UmbelError, match="have changed"):
        umbel.assign(tmp_path / "out", phrases)


@pytest.mark.parametrize("joint", [" und der ", " "])
def test_the_english_model_is_not_used_on_german(model, joint):
    words = "Rechnung Lieferung Zahlung Mahnung Paket Vertrag Kündigung Gutschrift Anschrift Beschwerde"
    texts = [joint.join(pair) for pair in itertools.combinations(words.split(), 3)]
    result = umbel.texts(texts, k=2)
    assert result.model.meaning is None and any("multilingual" in note for note in result.notes)
    with pytest.raises(UmbelError, match="is for English"):
        umbel.texts(texts, embed=DEFAULT_MODEL)


def test_offline_with_no_model_the_words_do_their_best(phrases, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    result = umbel.texts(phrases[["text"]], offline=True, k=3)
    assert adjusted_rand_score(phrases.topic, result.labels) > 0.9
    assert any("has not been downloaded" in note for note in result.notes) and not (tmp_path / "empty").exists()


@pytest.mark.parametrize("form", [list, str])
def test_vectors_of_ones_own(form, tmp_path):
    random = np.random.default_rng(0)
    truth = random.integers(4, size=300)
    vectors = (random.normal(size=(4, 32))[truth] + random.normal(0, 0.5, (300, 32))).round(4).tolist()
    rows = pd.DataFrame({"text": [f"ticket number n{row}" for row in range(300)], "vector": list(map(form, vectors))})
    result = umbel.texts(rows, out=tmp_path / "out")
    assert adjusted_rand_score(truth, result.labels) == 1
    assert (umbel.assign(tmp_path / "out", rows).labels == result.labels).all()
    with pytest.raises(UmbelError, match="vector"):
        umbel.assign(tmp_path / "out", rows[["text"]])


def test_a_text_is_scored_against_its_cluster_without_itself():
    random = np.random.default_rng(0)
    points, labels = random.normal(size=(20, 6)), np.arange(20) % 3
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    others = [np.delete(points, row, 0)[np.delete(labels, row) == labels[row]].mean(axis=0) for row in range(20)]
    expected = np.trace(reassignment.nearness(points, np.array(others)))
    no_words = sparse.csr_array((20, 1), dtype=np.float32)
    assert reassignment.likelihood_without_self(no_words, labels, points) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("chunk", "words"),
    [
        ("C++,", ["C++"]),
        ("(C#)", ["C#"]),
        ("R", ["R"]),
        ("J.", []),
        ("404:", ["404"]),
        ("0x80070057", ["0x80070057"]),
        ("ORA-00942", ["00942", "ORA"]),
        ("2024", []),
        ("$1,250.50", []),
    ],
)
def test_languages_and_error_codes_are_words(chunk, words):
    assert words_in(chunk) == words


def test_texts_that_differ_by_the_language_that_they_name():
    texts = [f"I have a question about {name} today" for name in ("C++", "C#", "R") for _ in range(8)]
    assert adjusted_rand_score(np.repeat(range(3), 8), umbel.texts(texts).labels) == 1


def test_cluster_points_to_texts_where_they_are_the_substance(phrases):
    rows = phrases.assign(text="We have just got " + phrases.text)
    assert any("umbel texts" in note for note in umbel.cluster(rows).notes)
    assert not any("umbel texts" in note for note in umbel.cluster(rows, ignore="text").notes)
    with pytest.raises(UmbelError, match="umbel texts"):
        umbel.cluster(rows[["text"]])
