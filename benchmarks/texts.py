"""Topics: their quality on real texts, 100,000 short texts, and 200 slow feeds."""

import os
import sys
import tempfile
import time
from pathlib import Path

import feedparser
import httpx
import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import umbel
from benchmarks.feeds import rss, serving
from benchmarks.real import DATA
from benchmarks.timing import best_of, peak_bytes, verdict
from umbel.steps.texts.documents.gathering import gathered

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
        jobs = [job for job in (quality, many, slow_feeds) if job.__name__ in (sys.argv[1:] or job.__name__)]
        results = [job(Path(scratch)) for job in jobs]
    sys.exit(not all(results))
