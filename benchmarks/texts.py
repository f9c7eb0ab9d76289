"""Topics: their quality on real texts, 100,000 short texts, BERTopic's recipe, and 200 slow feeds."""

import os
import sys
import tempfile
import time
from pathlib import Path

import feedparser
import httpx
import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.metrics import adjusted_rand_score

import umbel
from benchmarks.feeds import rss, serving
from benchmarks.real import DATA
from benchmarks.timing import best_of, peak_bytes, verdict
from umbel.steps.texts.documents.gathering import gathered
from umbel.steps.texts.sentence_models import DEFAULT_MODEL, sentence_model

PEER = """
import sys
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

rows = pd.read_csv(sys.argv[1])
vectors = TfidfVectorizer(sublinear_tf=True, stop_words="english", min_df=2).fit_transform(rows.text)
points = normalize(TruncatedSVD(100, random_state=0).fit_transform(vectors))
rows.assign(cluster=KMeans(int(sys.argv[2]), random_state=0).fit_predict(points)).to_csv(sys.argv[3], index=False)
"""


def made_up(count, topics, words_in_a_text=20, own_share=0.4, vocabulary=30_000, seed=0):
    """Words follow Zipf's law, and each topic has an order of its own for a share of them."""
    random = np.random.default_rng(seed)
    letters = np.array([consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aiou"])
    words = np.array(["".join(parts) for parts in letters[random.integers(len(letters), size=(vocabulary, 4))]])
    chances, truth = 1 / (np.arange(vocabulary) + 3), random.integers(topics, size=count)
    ranks = random.choice(vocabulary, (count, words_in_a_text), p=chances / chances.sum())
    orders = np.array([random.permutation(vocabulary) for _ in range(topics)])
    chosen = np.where(random.random(ranks.shape) < own_share, orders[truth[:, None], ranks], ranks)
    return [" ".join(row) for row in words[chosen]], truth


def real_scores(name, seed=0):
    """The adjusted Rand index with k given, and without."""
    if name == "feeds_nyt":
        source, truth = DATA / name, pd.read_csv(DATA / name / "labels.csv").sort_values("file").topic
    else:
        source = pd.read_csv(DATA / "bbc_news" / "bbc_news.csv.gz")
        truth = source.pop("category")
        source = source[["title"]] if name == "bbc_titles" else source
    results = (umbel.texts(source, k=k, seed=seed, quiet=True) for k in (truth.nunique(), None))
    return [adjusted_rand_score(truth, result.labels) for result in results]


def quality(folder):
    met = True
    every = ("feeds_nyt", (0.7, 0.6)), ("bbc_news", (0.9, 0.8)), ("bbc_titles", (0.65, 0.65))
    for name, targets in every if DATA.is_dir() else ():
        scores = np.array([real_scores(name, seed) for seed in range(5)])
        met &= (is_met := bool((scores.min(axis=0) >= targets).all()))
        print(
            f"{name}: mean {scores.mean(axis=0).round(2)}, "
            f"least {scores.min(axis=0).round(2)} {targets}  {verdict(is_met)}"
        )
    return met


def many(folder):
    texts, truth = made_up(100_000, 12)
    pd.DataFrame({"text": texts}).to_csv(path := folder / "texts.csv", index=False)
    ours = ("-m", "umbel", "texts", path, "--quiet", "--out")
    *runs, (peer, _) = best_of(
        2,
        lambda: peak_bytes(*ours, folder / "told", "-k", 12),
        lambda: peak_bytes(*ours, folder / "free"),
        lambda: peak_bytes("-c", PEER, path, 12, folder / "peer.csv"),
    )
    files = (folder / "told/clusters.csv", folder / "free/clusters.csv", folder / "peer.csv")
    *scores, theirs = (adjusted_rand_score(truth, pd.read_csv(file).cluster.fillna(0)) for file in files)
    met = all(seconds <= 2 * peer and peak < 2e9 for seconds, peak in runs)
    for how, (seconds, peak), score in zip(("with k", "without"), runs, scores, strict=True):
        print(
            f"100,000 texts {how}: {seconds:.1f} s, {seconds / peer:.2f} times (2), "
            f"{peak / 1e9:.2f} GB (2), index {score:.2f}"
        )
    print(f"scikit-learn, with k: {peer:.1f} s, index {theirs:.2f}  {verdict(met)}")
    return met


def passages(count):
    """Overlapping runs of 20 words from the BBC's articles, or their titles if that many are asked for."""
    news = pd.read_csv(DATA / "bbc_news" / "bbc_news.csv.gz")
    if count == len(news):
        return news.title.tolist(), news.category
    runs = [
        (" ".join(words[start : start + 20]), category)
        for words, category in zip(news.text.str.split(), news.category, strict=True)
        for start in range(0, len(words) - 20, 7)
    ]
    return zip(*(runs[place] for place in np.random.default_rng(0).permutation(len(runs))[:count]), strict=True)


def by_umap_and_hdbscan(vectors):
    """BERTopic's settings. A least size of 10 gives hundreds of topics, so the best of three is taken."""
    from hdbscan import HDBSCAN
    from umap import UMAP

    start = time.perf_counter()
    places = UMAP(n_neighbors=15, n_components=5, min_dist=0, metric="cosine").fit_transform(vectors)
    found, seconds = [HDBSCAN(10).fit_predict(places)], time.perf_counter() - start
    return seconds, found + [HDBSCAN(len(places) // part, 10).fit_predict(places) for part in (200, 30)]


def same_vectors(folder):
    met = True
    for count in (2225, 100_000) if DATA.is_dir() else ():
        texts, truth = passages(count)
        start = time.perf_counter()
        vectors = sentence_model(DEFAULT_MODEL).vectors(texts)
        print(f"{count:,} texts: their vectors took {time.perf_counter() - start:.1f} s")
        table = pa.table({"text": texts, "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), 384)})
        umbel.texts(table[:5000], quiet=True), by_umap_and_hdbscan(vectors[:5000])  # Both compile first.
        ((seconds, result),) = best_of(1, lambda table=table: umbel.texts(table, quiet=True))
        peer, theirs = by_umap_and_hdbscan(vectors)
        ours, scores = adjusted_rand_score(truth, result.labels), [adjusted_rand_score(truth, own) for own in theirs]
        met &= (is_met := seconds <= peer / 2 and ours > max(scores))
        print(
            f"{seconds:.1f} s against {peer:.1f} s, {seconds / peer:.2f} (0.5); k = {result.k}, "
            f"index {ours:.2f} against {np.round(scores, 2)}  {verdict(is_met)}"
        )
    return met


def slow_feeds(folder):
    body, os.environ["UMBEL_CACHE"] = rss("A feed", made_up(20, 1)[0]), str(folder)
    with serving(lambda request: time.sleep(0.5) or (200, {}, body)) as site, httpx.Client() as client:
        addresses = [f"{site}/{place}" for place in range(200)]
        (seconds, found), (peer, _) = best_of(
            1,
            lambda: gathered(addresses, 20, False, None),
            lambda: [feedparser.parse(client.get(address).text) for address in addresses],
        )
    met = peer >= 8 * seconds and all(feed.status == "read" for feed in found.feeds)
    print(f"200 slow feeds: {seconds:.1f} s, one by one {peer:.0f} s, {peer / seconds:.1f}x (8x)  {verdict(met)}")
    return met


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        jobs = [
            job for job in (quality, many, same_vectors, slow_feeds) if job.__name__ in (sys.argv[1:] or job.__name__)
        ]
        results = [job(Path(scratch)) for job in jobs]
    sys.exit(not all(results))
