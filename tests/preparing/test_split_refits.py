"""The steps before a split are fitted on its training rows."""

import numpy as np
import pandas as pd
import pytest

import umbel
from umbel import UmbelError


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.lognormal(size=(200, 3)), columns=["a", "b", "c"])
    rows["y"] = np.where(rows.a + random.normal(0, 0.3, 200) > 1, "high", "low")
    rows["town"] = random.choice(["Bled", "Kranj", "Piran"], 200)
    return rows.mask(random.random(rows.shape) < [0.1, 0.1, 0, 0, 0.1]).assign(row_id=range(200))


STEPS = {
    "impute": umbel.impute,
    "partial": lambda rows: umbel.impute(rows, method="town=partial"),
    "scale": lambda rows: umbel.scale(umbel.impute(rows, method="mean")),
    "discretise": lambda rows: umbel.discretise(rows, target="y", columns="a,b"),
    "fuzzy": lambda rows: umbel.discretise(rows, target="y", method="fuzzy", columns="a"),
    "features": lambda rows: umbel.features(rows, target="y", criterion="correlation", keep=2),
    "encode": lambda rows: umbel.encode(rows, columns="town", method="frequency"),
    "pca": lambda rows: umbel.pca(rows, components=2),
    "clean": lambda rows: umbel.clean(rows, on_outlier="drop"),
    "smooth": umbel.smooth,
    "derive": lambda rows: umbel.derive(umbel.scale(rows), columns={"d": "a * b"}),
}


@pytest.mark.slow
@pytest.mark.parametrize("by", [None, "y"])
@pytest.mark.parametrize("step", STEPS)
def test_preparing_and_splitting_is_splitting_and_replaying(table, step, by):
    raw_train, raw_test = umbel.split(table, by=by)
    fitted = STEPS[step](raw_train)
    train, test = umbel.split(STEPS[step](table), by=by)
    pd.testing.assert_frame_equal(train.to_pandas(), fitted.to_pandas())
    pd.testing.assert_frame_equal(test.to_pandas(), umbel.replay(raw_test, fitted).to_pandas())


def test_a_split_in_time_by_a_scaled_column(table):
    train, test = (side.to_pandas() for side in umbel.split(umbel.scale(table), order="c"))
    early = table.nsmallest(150, "c").sort_index()
    np.testing.assert_allclose(train.c, (early.c - early.c.mean()) / early.c.std(ddof=0))
    assert len(test) == 50


def test_a_second_split_leaves_out_both_test_sets(table):
    train, _ = umbel.split(umbel.split(umbel.scale(table), by="y").train)
    assert (len(train), train.to_pandas().c.mean()) == (112, pytest.approx(0))


def test_through_steps_that_make_other_rows(table):
    table = table.assign(lot=table.row_id // 4 * 1.5)
    summed = umbel.aggregate(umbel.scale(table, columns="c"), by="lot", columns={"c": "mean"})
    stacked = umbel.union([umbel.scale(table[:100]), umbel.scale(table[100:])])
    long = umbel.unpivot(umbel.scale(table[["row_id", "c"]]), columns="c")
    lagged = umbel.windows(umbel.scale(table), columns="b", width=2)
    assert umbel.split(summed).train.to_pandas().c_mean.mean() == pytest.approx(0)
    train = umbel.split(stacked).train.to_pandas()
    assert train.groupby(train.row_id < 100).c.mean().tolist() == pytest.approx([0, 0])
    assert umbel.split(long).train.to_pandas().value.mean() == pytest.approx(0)
    train, test = (side.to_pandas() for side in umbel.split(lagged))
    seen = table.c.drop(test.row_id)
    np.testing.assert_allclose(train.c, (table.c[train.row_id] - seen.mean()) / seen.std(ddof=0))


@pytest.mark.parametrize("is_opened_once", [True, False])
def test_figures_of_a_tables_own_groups(table, is_opened_once):
    table = umbel.impute(table) if is_opened_once else table
    joined = umbel.join(table, umbel.aggregate(table, by="y", columns={"c": "mean"}), on="y")
    train, test = (side.to_pandas() for side in umbel.split(joined))
    np.testing.assert_allclose(test.c_mean, test.y.map(train.groupby("y").c.mean()))


def test_the_model_takes_raw_rows_as_the_test_rows_were(table, tmp_path):
    train, test = umbel.split(umbel.scale(umbel.impute(table)), by="y")
    found = umbel.classify(train, target="y", test=test, method="bayes", folds=2, out=tmp_path).summary
    right = umbel.assign(tmp_path, table.loc[test.to_pandas().row_id]).to_pandas().eval("prediction == y")
    assert found["held_out"]["accuracy"] == pytest.approx(right.mean())
    assert umbel.assign(tmp_path, test).to_pandas().eval("prediction == y").mean() == pytest.approx(right.mean())


def test_replayed_rows_are_not_fitted_again(table):
    replayed = umbel.replay(table[100:], umbel.scale(table[:100]))
    found = pd.concat([side.to_pandas() for side in umbel.split(replayed)]).sort_values("row_id")
    np.testing.assert_allclose(found.c, replayed.to_pandas().c)


def test_a_step_that_names_a_bin_of_all_the_rows_is_refused(table):
    bins = umbel.discretise(table, columns="c", bins=3)
    marked = umbel.derive(bins, columns={"low": f"c = '{bins.summary['columns'][0]['bins'][1]['name']}'"})
    with pytest.raises(UmbelError, match=r"training rows alone.*names the bin"):
        umbel.split(marked)
