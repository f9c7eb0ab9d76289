"""Fits the judge's networks by Adam. The main loss is over a table's list of candidates, which scikit-learn lacks."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

from umbel.methods.auto.judge import ACCURACY, CLARITY, FENCE, MERIT, SUPPORT, Judge, activations

HIDDEN, EPOCHS, TABLES_IN_A_STEP, RATE, DECAY, NOISE = (64, 32), 20, 24, 4e-3, 0.2, 0.15
SHARPNESS = 0.06  # A candidate that trails the best by this share of its index is e times less wanted.
MATCHING, PARSIMONY, USE = 0.8, 0.45, 0.25
FALSE_ALARM = 1.5  # How much worse it is to find clusters in noise than to miss real ones.
PUBLIC = 6  # Real tables are few, so each counts so many times.
HOPELESS, FOUND, CLEAR, WHOLE = 0.12, 0.3, 0.85, 0.88


def _softmax(values, starts, lengths):
    powers = np.exp(values - np.maximum.reduceat(values, starts).repeat(lengths))
    return powers / np.add.reduceat(powers, starts).repeat(lengths)


def _targets(example, is_public):
    """For each candidate: its share of the best index, whether it has the true k, and each other output's target."""
    best, ones = example.scores.max(), np.ones(len(example.ks))
    has_clusters = example.true_k > 1
    is_settled = (best > FOUND or (is_public and best > HOPELESS)) if has_clusters else FALSE_ALARM
    is_clear = has_clusters * (best > CLEAR) * (example.recalls > WHOLE) * (example.scores > 0.1)
    # The index hardly sees a small cluster too many or too few, and a reader does.
    worth = example.scores * (1 - MATCHING * best * (1 - example.matches))
    shares, weight = worth / max(worth.max(), 0.25), min(best + 0.3, 1)
    if not has_clusters:  # With nothing to find, the best partition is an even one that explains much in few parts.
        explained, balance = (example.measures[:, example.names.index(name)] for name in ("mean column", "balance"))
        use = explained * balance / example.ks**PARSIMONY
        shares, weight = (use / max(use.max(), 1e-6)) ** 0.5, USE
    weight *= not has_clusters or best > HOPELESS
    parts = shares, example.ks == example.true_k, example.scores * has_clusters
    return np.column_stack([*parts, has_clusters * ones, is_settled * ones, is_clear, weight * ones]).astype(np.float32)


def _gradient(outputs, targets, lengths):
    shares, has_true_k, scores, has_clusters, is_settled, is_clear, weights = targets.T
    starts, merits, gradient = lengths.cumsum() - lengths, outputs[:, MERIT], np.empty_like(outputs)
    chances = _softmax(merits, starts, lengths)
    expected = np.add.reduceat(chances * shares, starts).repeat(lengths)
    aside, is_told = 60 * (has_true_k - 1), np.maximum.reduceat(has_true_k, starts).repeat(lengths)
    told = _softmax(merits + aside, starts, lengths) - _softmax(shares / SHARPNESS + aside, starts, lengths)
    untold = chances - _softmax(shares / SHARPNESS, starts, lengths)
    gradient[:, MERIT] = weights * (untold + 0.5 * is_told * told + 3 * chances * (expected - shares))
    # The other outputs matter most for the candidates that would be chosen.
    even = 1 / lengths.repeat(lengths)
    gradient[:, ACCURACY] = 3 * (chances + even) * (expit(outputs[:, ACCURACY]) - scores.clip(0, 1))
    gradient[:, SUPPORT] = 2 * (chances + 0.3 * even) * is_settled * (expit(outputs[:, SUPPORT]) - has_clusters)
    gradient[:, CLARITY] = (chances + even) * (expit(outputs[:, CLARITY]) - is_clear)
    return gradient / len(lengths)


def _network(inputs, targets, seed):
    random, sizes = np.random.default_rng(seed), (inputs[0].shape[1], *HIDDEN, 4)
    network = [
        random.normal(0, rows**-0.5, (rows + 1, columns)).astype(np.float32) for rows, columns in pairwise(sizes)
    ]
    means, squares = ([np.zeros_like(matrix) for matrix in network] for _ in range(2))
    order = np.concatenate([random.permutation(len(inputs)) for _ in range(EPOCHS)])
    steps = np.array_split(order, len(order) // TABLES_IN_A_STEP)
    for step, tables in enumerate(steps, 1):
        lengths = np.array([len(inputs[table]) for table in tables])
        # A table's measures shift together, so that the network cannot know it by them.
        shifts = random.normal(0, NOISE, (len(tables), sizes[0])).astype(np.float32).repeat(lengths, axis=0)
        layers = activations(network, np.vstack([inputs[table] for table in tables]) + shifts)
        gradient = _gradient(layers[-1], np.vstack([targets[table] for table in tables]), lengths)
        rate = RATE * min(step / 50, 1 - step / (len(steps) + 1))
        for depth in reversed(range(len(network))):
            slopes = np.vstack([layers[depth].T @ gradient, gradient.sum(axis=0)])
            if depth:
                gradient = gradient @ network[depth][:-1].T * (layers[depth] > 0)
            means[depth] += 0.1 * (slopes - means[depth])
            squares[depth] += 0.01 * (slopes**2 - squares[depth])
            scaled = means[depth] / (1 - 0.9**step) / (np.sqrt(squares[depth] / (1 - 0.99**step)) + 1e-7)
            network[depth] -= rate * (scaled + DECAY * network[depth])
    return network


def fit_judge(examples, public, networks):
    """`public` are the collections that are not generated."""
    some = np.vstack([example.measures[::7] for example in examples])
    centres, spreads = some.mean(axis=0), np.maximum(some.std(axis=0), 0.05)
    inputs = [np.clip((example.measures - centres) / spreads, -FENCE, FENCE) for example in examples]
    targets = [_targets(example, example.collection in public) for example in examples]
    tables = [place for place, own in enumerate(examples) for _ in range(PUBLIC if own.collection in public else 1)]
    fit = partial(_network, [inputs[table] for table in tables], [targets[table] for table in tables])
    with threadpool_limits(1), ThreadPoolExecutor(os.cpu_count()) as threads:
        return Judge(examples[0].names, centres, spreads, list(threads.map(fit, range(networks))))
