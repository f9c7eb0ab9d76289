"""`regress` beside the scikit-learn script that it replaces, and the supervised bins beside MDL's.

The defaults were chosen on other tables than these. It needs the public tables that docs/performance.md names.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_val_score, train_test_split
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import umbel
from benchmarks.real import DATA
from benchmarks.timing import best_of, verdict

TARGETS = {
    "labelled/auto": "mpg",
    "labelled/bdims": "wgt",
    "labelled/prestige": "prestige",
    "labelled/cells": "area_ch_1",
    "business/oj": "LoyalCH",
    "business/creditcard": "income",
    "business/bfi": "age",
}
CLASSED = ["ionosphere", "vowel", "cells", "crx", "auto", "possum", "letter"]


def script(train: pd.DataFrame, target: str) -> GridSearchCV:
    """The same three kinds of model, chosen by the same number of folds."""
    numbers = make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")
    levels = OneHotEncoder(handle_unknown="ignore", max_categories=40, sparse_output=False)
    columns = make_column_transformer(numbers, remainder=levels)
    models = [RidgeCV(), DecisionTreeRegressor(min_samples_leaf=5), HistGradientBoostingRegressor(random_state=0)]
    folds = KFold(10, shuffle=True, random_state=0)
    search = GridSearchCV(Pipeline([("columns", columns), ("model", models[0])]), {"model": models}, cv=folds)
    return search.fit(train.drop(columns=target), train[target])


def regression() -> bool:
    figures = []
    for name, target in TARGETS.items():
        train, test = train_test_split(pd.read_csv(DATA / f"{name}.csv.gz"), test_size=0.3, random_state=0)
        jobs = partial(umbel.regress, train, target=target, quiet=True), partial(script, train, target)
        (seconds, ours), (their_seconds, theirs) = best_of(2, *jobs)
        scores = [r2_score(test[target], own) for own in (np.array(ours.assign(test)), theirs.predict(test))]
        figures.append([*scores, said := ours.summary["r2"], ratio := seconds / their_seconds])
        print(f"{name:22} R² {scores[0]:.3f}  script {scores[1]:.3f}  said {said:.3f}  time {ratio:.2f}")
    ours, theirs, said, ratio = np.mean(figures, axis=0)
    print(f"Mean R² {ours:.3f}, said {said:.3f}, script {theirs:.3f}  {verdict(ours > theirs - 0.005)}")
    print(f"Mean share of the script's time {ratio:.2f} (at most 0.5)  {verdict(ratio <= 0.5)}")
    return bool(ours > theirs - 0.005 and ratio <= 0.5)


def bins() -> bool:
    tables = [pd.read_csv(DATA / f"labelled/{name}.csv.gz").dropna() for name in CLASSED]
    folds, means = StratifiedKFold(5, shuffle=True, random_state=0), {}
    for method in ("mdl", "kex", "hellinger"):
        model = make_pipeline(umbel.Discretizer(method), CategoricalNB(min_categories=200))
        inputs = (table.drop(columns="label").select_dtypes("number") for table in tables)
        scores = [
            cross_val_score(model, X, table.label, cv=folds).mean() for X, table in zip(inputs, tables, strict=True)
        ]
        means[method] = np.mean(scores)
        print(f"Naive Bayes on {method:10} {means[method]:.1%}  {verdict(means[method] > means['mdl'] - 0.02)}")
    return bool(min(means.values()) > means["mdl"] - 0.02)


if __name__ == "__main__":
    sys.exit(not all([regression(), bins()]))
