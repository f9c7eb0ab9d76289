"""Ordinal latent classes beside StepMix's categorical ones, on planted classes. Usage: python -m benchmarks.surveys."""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.metrics import adjusted_rand_score

import umbel
from benchmarks.timing import best_of, verdict

SIZES = ((500, 8, 3), (3000, 20, 4), (50_000, 25, 5))  # rows, questions, classes
STARTS = 4


def planted_classes(seed, rows, questions, k):
    """Answers from 1 to 5, cut from a logistic opinion. That is not the model that either program fits."""
    random = np.random.default_rng(seed)
    truth = random.choice(k, rows, p=softmax(random.normal(0, 0.3, k)))
    opinions = random.permuted(np.tile(np.linspace(-2.2, 2.2, k), (questions, 1)), axis=1).T
    answers = np.searchsorted([-2.4, -0.8, 0.8, 2.4], opinions[truth] + random.logistic(size=(rows, questions)))
    return pd.DataFrame(answers + 1).add_prefix("q"), truth


def ours(frame, k):
    result = umbel.cluster(frame, method="latent-classes", k=k, quiet=True)
    return result.labels, result.summary["model"]["entropy"]


def stepmix(frame, ks):
    """With as many starts as Umbel takes, and the k of the lowest BIC."""
    from stepmix import StepMix

    codes, options = frame.to_numpy() - 1, {"n_init": STARTS, "random_state": 0, "verbose": 0, "progress_bar": 0}
    with warnings.catch_warnings(action="ignore"):
        fits = [StepMix(k, measurement="categorical", **options).fit(codes) for k in ks]
    best = min(fits, key=lambda fit: fit.bic(codes))
    return best.predict(codes), best.relative_entropy(codes)


def compared():
    ours(planted_classes(0, 100, 5, 2)[0], 2)
    for rows, questions, k in SIZES:
        frame, truth = planted_classes(100 + k, rows, questions, k)
        for told, ks in ((k, [k]), (None, range(1, k + 3))):
            timed = best_of(2 if rows < 10_000 else 1, partial(ours, frame, told), partial(stepmix, frame, ks))
            ratio, (first, second) = (
                timed[0][0] / timed[1][0],
                (
                    f"{seconds:.2f} s, index {adjusted_rand_score(truth, labels):.3f}, entropy {entropy:.3f}"
                    for seconds, (labels, entropy) in timed
                ),
            )
            task = f"{rows:,} by {questions}, {'told' if told else 'finding'} k={k}"
            print(
                f"{task}: Umbel {first}; StepMix {second}; {ratio:.2f} (target 0.5) {verdict(ratio <= 0.5)}", flush=True
            )
            yield ratio <= 0.5


if __name__ == "__main__":
    sys.exit(not all(list(compared())))
