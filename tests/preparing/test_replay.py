import json
import shutil

import numpy as np
import pandas as pd
import pytest

import umbel
from tests.preparing.checks import rows, same
from umbel import UmbelError

STEPS = {
    "scale": lambda table: umbel.scale(table, method="robust"),
    "log": lambda table: umbel.log(table, columns="body_mass_g"),
    "impute": lambda table: umbel.impute(table, by="island"),
    "model": lambda table: umbel.impute(table, method="model"),
    "clean": lambda table: umbel.clean(table, outlier_if="z 2", on_outlier="clip"),
    "smooth": umbel.smooth,
    "encode": umbel.encode,
    "frequency": lambda table: umbel.encode(table, method="frequency"),
    "pca": umbel.pca,
    "factors": umbel.factors,
}


def tree(table, **options):
    return umbel.cluster(table, method="ward", k=3, quiet=True, **options)


@pytest.mark.parametrize("name", STEPS)
def test_new_rows_teach_nothing(penguins, name):
    """Prepared alone, or among wild strangers, rows come out as they did among all."""
    table, few = STEPS[name](penguins), [3, 8, 200, 271]
    wild = penguins[:50].assign(body_mass_g=9e4, bill_length_mm=1.0, island="Dream")
    new = pd.concat([penguins.iloc[few], wild], ignore_index=True)
    found = rows(umbel.replay(new, table))[: len(few)]
    pd.testing.assert_frame_equal(found, rows(table).iloc[few].reset_index(drop=True), check_dtype=False)


@pytest.mark.parametrize("name", STEPS)
def test_a_saved_model_labels_raw_rows(penguins, penguins_path, tmp_path, name):
    result = tree(STEPS[name](umbel.select(penguins_path, drop="species")), out=tmp_path)
    assigned = umbel.assign(tmp_path / "model.json", penguins_path)
    np.testing.assert_array_equal(assigned.labels, result.labels)
    assert list(assigned.to_pandas())[: len(penguins.columns)] == list(penguins)


@pytest.fixture
def shop(tmp_path, customers, orders):
    (tmp_path / "old").mkdir()
    customers.to_csv(tmp_path / "old/customers.csv", index=False)
    orders.to_csv(tmp_path / "old/orders.csv", index=False)
    joined = umbel.join(tmp_path / "old/customers.csv", tmp_path / "old/orders.csv", aggregate={"amount": "sum"})
    return tree(umbel.scale(joined), columns="count,amount_sum", out=tmp_path / "old/model")


def test_related_tables_are_found_beside_the_new_rows(shop, tmp_path, orders):
    shutil.copytree(tmp_path / "old", tmp_path / "moved")
    shutil.rmtree(tmp_path / "old")
    model = tmp_path / "moved/model/model.json"
    assert str(tmp_path) not in model.read_text()
    pd.DataFrame({"Customer": [10, 11]}).to_csv(tmp_path / "two.csv", index=False)
    before = umbel.assign(model, tmp_path / "two.csv").labels
    np.testing.assert_array_equal(before, shop.to_pandas().set_index("customer").cluster[[10, 11]])
    orders[orders.customer > 11].to_csv(tmp_path / "orders.csv", index=False)
    idle = shop.to_pandas().query("count == 0").cluster.iloc[0]
    assert umbel.assign(model, tmp_path / "two.csv").labels.tolist() == [idle, idle] != before.tolist()
    np.testing.assert_array_equal(umbel.assign(model, tmp_path / "two.csv", related={"orders": orders}).labels, before)


def test_a_related_table_that_is_gone_is_asked_for(shop, tmp_path, customers):
    (tmp_path / "old/orders.csv").unlink()
    with pytest.raises(UmbelError, match="--related orders=FILE"):
        umbel.assign(tmp_path / "old/model", customers)


def test_filtered_rows_come_back_with_a_note(penguins):
    result = tree(umbel.filter(penguins, where="year > 2007"), ignore="species")
    assigned = result.assign(penguins)
    np.testing.assert_array_equal(assigned.labels[penguins.year > 2007], result.labels)
    assert set(assigned.note[penguins.year == 2007]) == {"left out by filter"}
    wide = tree(umbel.filter(penguins, where="year > 2007", fitting_only=True), ignore="species")
    assert (wide.assign(penguins).labels[:3] > 0).all()


def test_samples_and_splits_choose_only_the_rows_to_fit_on(penguins):
    train, test = umbel.split(umbel.scale(penguins.dropna().reset_index(drop=True)))
    result = tree(umbel.sample(train, rows=100), ignore="species")
    raw = result.assign(penguins.dropna().reset_index(drop=True))
    assert (raw.labels > 0).all()
    held_out = result.assign(test).to_pandas().merge(raw.to_pandas(), on=list(penguins))
    assert len(held_out) == len(test)
    assert (held_out.cluster_x == held_out.cluster_y).all()


def test_rows_scaled_by_their_own_figures_are_refused(penguins):
    result = tree(umbel.scale(penguins[::2]), ignore="species")
    with pytest.raises(UmbelError, match="figures of their own"):
        result.assign(umbel.scale(penguins[1::2]))


def test_partial_rows_vote(penguins):
    result = umbel.cluster(umbel.impute(penguins, method={"sex": "partial"}), ignore="species", k=3, quiet=True)
    assert len(result.labels) == len(penguins) + penguins.sex.isna().sum()
    assert len(result.assign(penguins)) == len(penguins)


def test_an_aggregating_model_labels_groups(orders):
    result = tree(umbel.pivot(orders, by="customer", names="item"), id="customer")
    assigned = result.assign(orders)
    np.testing.assert_array_equal(assigned.labels, result.labels)


def test_only_needed_columns_must_be_there(penguins):
    result = tree(umbel.derive(penguins, columns={"kg": "body_mass_g / 1000", "s": "lower(sex)"}), columns="kg")
    np.testing.assert_array_equal(result.assign(penguins[["body_mass_g"]]).labels, result.labels)
    with pytest.raises(UmbelError, match="needs the column 'body_mass_g'"):
        result.assign(penguins[["sex"]])


def test_unseen_values_are_noted(penguins):
    result = tree(umbel.encode(penguins.drop(columns="species")))
    assert result.assign(penguins[:2].assign(island=["Mars", "dream"])).note.tolist() == ["unseen value of island", ""]


def test_sql_in_a_model_file_is_checked(penguins, tmp_path):
    tree(umbel.derive(penguins, columns={"kg": "body_mass_g / 1000"}), out=tmp_path)
    stored = json.loads((tmp_path / "model.json").read_text())
    stored["preparation"]["stages"][0]["operations"][0]["columns"]["kg"] = "(SELECT 1 FROM read_text('x'))"
    (tmp_path / "model.json").write_text(json.dumps(stored))
    with pytest.raises(UmbelError, match=r"damaged.*not allowed"):
        umbel.assign(tmp_path, penguins)


def test_draws_are_skipped_before_a_step_that_sums_up(orders):
    train, _ = umbel.split(orders, group="customer")
    same(umbel.replay(orders, umbel.aggregate(train, by="customer")), rows(umbel.aggregate(orders, by="customer")))
    train, test = umbel.split({"t": np.arange(20.0), "x": np.arange(20.0) ** 2}, order="t")
    assert rows(umbel.replay(test, umbel.windows(train, columns="x", width=2))).x_lag1.tolist() == [225, 256, 289, 324]


def test_figures_of_a_tables_own_groups_are_not_learned_again(penguins, tmp_path):
    frame = penguins.assign(day=pd.to_datetime(penguins.year.astype(str), format="%Y"), big=penguins.body_mass_g > 4000)
    train, test = umbel.split(frame)
    figures = {"body_mass_g": "mean", "day": "min", "big": "mode"}
    joined = umbel.join(train, umbel.aggregate(train, by="species", columns=figures), on="species")
    means = rows(train).groupby("species").body_mass_g.mean()
    tree(joined, out=tmp_path)
    for like in (joined, tmp_path / "model.json"):
        found = rows(umbel.replay(test, like))
        np.testing.assert_allclose(found.body_mass_g_mean, found.species.map(means))


def test_new_rows_take_the_steps_of_the_stacked_table_that_they_are_like(tmp_path):
    for name, text in {"kg": "mass\n1.5\n2.5", "g": "mass\n700\n800", "old": "weight\n600\n900"}.items():
        (tmp_path / f"{name}.csv").write_text(text)
    parts = [
        umbel.derive(tmp_path / "kg.csv", columns="mass=mass * 1000"),
        umbel.select(tmp_path / "old.csv", rename="weight=mass"),
    ]
    table = umbel.derive(umbel.union([*parts, tmp_path / "g.csv"]), columns="twice=2 * mass")
    with pytest.raises(UmbelError, match="kg, g were prepared in different ways"):
        umbel.replay({"mass": [3]}, table)
    assert [rows(umbel.replay({"mass": [3]}, table, resembles=one)).twice[0] for one in ("kg", "g")] == [6000, 6]
    assert rows(umbel.replay({"weight": [4]}, table)).twice[0] == 8


@pytest.mark.parametrize("told", [{}, {"decimal": ","}])
def test_new_files_are_read_as_the_old_one_was_only_if_saved_alike(tmp_path, told):
    (tmp_path / "old.csv").write_text("x;day\n1,5;25/03/2024\n2,25;01/04/2024\n")
    table = umbel.derive(tmp_path / "old.csv", columns="month=month(day)", **told)
    for text, x in (("x;day\n1.250;03/04/2024\n", 1250), ("x,day\n1.250,03/04/2024\n", 1.25)):
        (tmp_path / "new.csv").write_text(text)
        assert rows(umbel.replay(tmp_path / "new.csv", table))[["x", "month"]].to_numpy().tolist() == [[x, 4]]


def test_replay_of_a_union_takes_one_table(penguins):
    table = umbel.scale(umbel.union([penguins[:100], penguins[100:].reset_index(drop=True)]))
    same(umbel.replay(penguins, table), rows(table))
