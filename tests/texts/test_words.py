from collections import Counter

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

import umbel
from umbel import UmbelError
from umbel.methods.text import reassignment, weighting
from umbel.methods.text.vocabulary import FrequencyBand, fit_vocabulary
from umbel.methods.text.words import count_words, words_in
from umbel.steps.texts.documents.gathering import gathered
from umbel.steps.texts.documents.lists import listed_in
from umbel.steps.texts.documents.markup import page_of, plain, without_boilerplate


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("l'état, mp3 2024 e-mail https://x.example/news me@x.example", "état mp3 mail"),
        ("cafe\u0301 ﬁne हिन्दी", "café fine हिन्दी"),
        ("北京大学iPhone です", "北京 京大 大学 iPhone"),
        ("ภาษา", "ภาษ าษา"),
    ],
)
def test_words_in_any_script(text, expected):
    assert count_words([text]).words == expected.split()


def test_counts_equal_the_obvious_ones():
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(["ab", "ab,cd", "Cd!", "x", "中文字"], random.integers(9))) for _ in range(4100)]
    found = count_words(texts)
    for text, row in zip(texts[::41], found.counts[::41].toarray(), strict=True):
        assert {word: n for word, n in zip(found.words, row, strict=True) if n} == Counter(words_in(text))
    rarities = weighting.rarities(found.counts)
    expected = TfidfTransformer(sublinear_tf=True).fit_transform(found.counts)
    np.testing.assert_allclose(weighting.tf_idf(found.counts, rarities).toarray(), expected.toarray(), atol=1e-5)


def test_each_text_is_stemmed_in_its_own_language():
    texts = [
        "The runners were running to the houses, and all of them had been running since the morning",
        "Die Häuser und das Haus sind nicht für uns, aber wir haben auch einen Garten mit dem Haus",
        "Он был в этих городах и уже не видел, что она тоже была в городе",
    ]
    vocabulary, counts = fit_vocabulary(found := count_words(texts), None, FrequencyBand(0, 1))
    assert sorted(vocabulary.languages) == ["de", "en", "ru"]
    totals = dict(zip(vocabulary.words, counts.sum(axis=0), strict=True))
    assert (totals["running"], totals["Haus"], totals["городах"]) == (2, 3, 2)
    assert not {"the", "und", "что"} & set(totals)
    assert (vocabulary.counts(found) != counts).nnz == 0


def test_a_text_is_scored_without_itself():
    random = np.random.default_rng(0)
    counts = sparse.csr_array(random.poisson(0.5, (30, 25)) + np.eye(30, 25))
    vectors, labels = weighting.tf_idf(counts, np.ones(25)), np.arange(30) % 3
    rows, expected = vectors.toarray().astype(float), []
    for place, row in enumerate(rows):
        sums = np.array([rows[(labels == one) & (np.arange(30) != place)].sum(axis=0) for one in range(3)])
        chances = sums + rows.sum(axis=0) * 2 / 3
        likelihoods = np.log(chances / chances.sum(axis=1, keepdims=True)) @ row
        expected.append([likelihoods.argmax(), (weighting.unit_rows(sums) @ row).argmax()])
    found = [way(vectors, labels, 1) for way in (reassignment.by_likelihood, reassignment.by_cosine)]
    assert np.transpose(found).tolist() == np.array(expected).tolist()


def test_markup_and_boilerplate_go():
    assert plain("<p>a&amp;b</p><p>c<b>d</b></p><script>e()</script><!-- f -->") == "a&b\ncd"
    assert plain("x < y and y > z") == "x < y and y > z"
    assert page_of("<title>T</title><nav>Home</nav><p>Body</p><footer>Legal</footer>") == ("T", "Body")
    assert page_of("<div>A long post of many words</div><article>Nice</article>")[1].startswith("A long")
    assert plain("<div>" * 300_000 + "deep</div>") == "deep"
    texts = [f"Story {n}. The post Story {n} appeared first on My Blog.\nShare this. Read more" for n in range(5)]
    assert without_boilerplate(texts) == [f"Story {n}." for n in range(5)]


def test_an_empty_band_is_explained(feeds):
    with pytest.raises(UmbelError, match=r"No word is in 90% to 100% of the 9 texts: \d+ are in fewer"):
        umbel.texts(feeds, min_share=0.9)


def test_the_public_feeds_and_lists_are_read(public_data):
    for folder, count in (("feeds_encodings", 17), ("feeds_blogs", 12), ("feeds_nyt", 33)):
        found = gathered([public_data / folder], 1, True, None).feeds
        assert [feed.status[:4] for feed in found] == ["read"] * count
        assert min(len(feed.entries) for feed in found) >= 10
    lists = {file.stem: len(listed_in(file.read_bytes())) for file in (public_data / "opml").iterdir()}
    assert lists == {"Subs": 207, "Science": 24, "Russia": 13, "Sports": 6}
    same = umbel.words(sorted(public_data.glob("feeds_encodings/aif*"))).to_pandas().drop(columns="source")
    assert (len(same), len(same.drop_duplicates())) == (4, 1)
    assert any("здоров" in word.lower() for word in same)
