"""The published recipe, against the slow and obvious way."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

import umbel
from benchmarks.feeds import rss
from umbel.methods.text.count_metrics import midpoint_tree


def merges(counts, metric="correlation"):
    """After each merge: 1 less its distance, and the labels."""
    vectors, labels, steps = dict(enumerate(counts.astype(float))), np.arange(len(counts)), []
    while len(vectors) > 1:
        names, correlations = list(vectors), 1 - cdist(*[list(vectors.values())] * 2, metric)
        np.fill_diagonal(correlations, -np.inf)
        one, other = (names[place] for place in np.unravel_index(correlations.argmax(), correlations.shape))
        vectors[one] = (vectors[one] + vectors.pop(other)) / 2
        steps.append((correlations.max(), labels := np.where(labels == other, one, labels)))
    return steps


@pytest.mark.parametrize("metric", ["correlation", "cosine", "euclidean", "manhattan"])
@pytest.mark.parametrize("seed", range(4))
def test_midpoint_merging(seed, metric):
    counts = np.random.default_rng(seed).gamma(0.4, 5, (40, 12))
    tree, steps = (
        midpoint_tree(sparse.csr_array(counts), metric),
        merges(counts, metric.replace("manhattan", "cityblock")),
    )
    np.testing.assert_allclose(1 - tree.matrix[:, 2], [correlation for correlation, _ in steps], atol=1e-10)
    assert all(adjusted_rand_score(tree.cut(k), steps[-k][1]) == 1 for k in range(1, 39))


@pytest.mark.parametrize(("metric", "by"), [("cosine", 0), ("euclidean", 1), ("manhattan", 1)])
def test_the_metric_decides_whether_length_counts(metric, by, tmp_path):
    """Two mixes of words, in short and long texts. The clusters are of unequal sizes, so sums would misplace them."""
    kinds = np.repeat([(0, 0), (1, 0), (0, 1), (1, 1)], [30, 30, 6, 6], axis=0)
    means = np.array([[3, 3, 3, 2, 2, 2], [2, 2, 2, 3, 3, 3]])[kinds[:, 0]] * np.array([200, 2000])[kinds[:, 1:]]
    counts = pd.DataFrame(np.random.default_rng(0).poisson(means), columns=list("abcdef")).assign(g=0).add_prefix("w")
    result = umbel.texts(counts, recipe="counts", metric=metric, k=2, max_share=1, out=tmp_path / "out")
    assert adjusted_rand_score(kinds[:, by], result.labels) == 1
    assert (umbel.assign(tmp_path / "out", counts).labels == result.labels).all()


def test_a_metric_is_refused_where_it_means_nothing(feeds):
    with pytest.raises(umbel.UmbelError, match="only to"):
        umbel.texts(feeds, metric="cosine")
    with pytest.raises(umbel.UmbelError, match="is a distance"):
        umbel.texts(feeds, recipe="counts", metric="euclidean", similarity=0.3)


def test_blogdata_with_each_cut(public_data):
    path = public_data / "blogdata/blogdata.txt"
    counts = pd.read_csv(path, sep="\t", quoting=3, index_col=0)
    steps = merges(counts.loc[:, (counts > 0).mean().between(0.15, 0.5)].to_numpy())
    lowest = np.minimum.accumulate([correlation for correlation, _ in steps])
    cuts = [({"k": k}, -k) for k in (2, 5, 20)]
    cuts += [({"similarity": 0.3}, (lowest >= 0.3).sum() - 1)]
    usable = [len(steps) - k for k in range(2, 31) if np.unique(steps[-k][1], return_counts=True)[1].max() <= 66]
    cuts += [({"cut": "gap"}, min(usable, key=lambda step: lowest[step + 1] - lowest[step]))]
    for options, step in cuts:
        assert adjusted_rand_score(umbel.texts(path, recipe="counts", **options).labels, steps[step][1]) == 1


def test_it_counts_only_the_summaries_within_the_band(tmp_path):
    texts = [["The cats, cats2dogs"], ["the <b>cats</b>", "the <b>cats</b>"], ["the cat"], ["the"], [""], ["x"], ["y"]]
    for place, own in enumerate(texts):
        (tmp_path / f"{place}.xml").write_bytes(rss("Feed", [*own, "."]))
    assert umbel.words(tmp_path, recipe="counts").to_pandas().iloc[:, 1:].to_dict("list") == {
        "cats": [2, 2, 0, 0, 0, 0, 0]
    }


def test_a_similarity_cuts_the_average_linkage(feeds):
    vectors = umbel.words(feeds, values="tfidf").to_pandas().iloc[:, 1:]
    expected = fcluster(linkage(vectors, "average", "cosine"), 0.72, "distance")
    assert 3 < expected.max() < 9
    assert adjusted_rand_score(umbel.texts(feeds, similarity=0.28).labels, expected) == 1
