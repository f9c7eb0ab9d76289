import numpy as np
import pandas as pd
import pytest

import umbel

METHODS = pytest.mark.parametrize("method", ["mixture", "svm"])


@METHODS
@pytest.mark.parametrize(("rows", "columns"), [(1000, 2), (1000, 8), (25_000, 4)])
def test_planted_outliers_are_found_and_few_others(method, rows, columns):
    random = np.random.default_rng(rows + columns)
    points = random.normal(size=(rows, columns)) + 7 * (random.random((rows, 1)) < 0.4)
    assert umbel.outliers(points, method=method).summary["outliers"] <= rows / 200
    strays = random.uniform(-15, 22, (200, columns))
    strays = strays[np.minimum(*(np.linalg.norm(strays - one, axis=1) for one in (0, 7))) > columns**0.5 + 5][:30]
    flagged = umbel.outliers(np.vstack([points, strays]), method=method).to_pandas().outlier
    assert flagged[rows:].all()
    assert flagged[:rows].mean() < 0.005


@METHODS
def test_the_unusual_columns_are_named(method, penguins, tmp_path):
    penguins.loc[5, "body_mass_g"] *= 10
    penguins.loc[200, "bill_depth_mm"] = 1.5
    result = umbel.outliers(penguins, method=method, out=tmp_path)
    found = pd.read_csv(tmp_path / "outliers.csv")
    assert found.loc[[5, 200], ["outlier", "unusual"]].to_numpy().tolist() == [
        [True, "body_mass_g"],
        [True, "bill_depth_mm"],
    ]
    assert found.score.notna().all()
    assert "body_mass_g is 36,500; rows like it have" in repr(result)
    assert len(umbel.filter(result, where="not outlier")) == (~found.outlier).sum()


def test_a_row_that_is_unusual_only_as_a_whole():
    random = np.random.default_rng(0)
    height = random.normal(170, 10, 500)
    rows = pd.DataFrame(
        {"height": height, "span": height + random.normal(0, 2, 500), "pulse": random.normal(70, 9, 500)}
    )
    rows.loc[0] = 158, 182, 70
    found = umbel.outliers(rows).to_pandas()
    assert (found.score.idxmax(), found.outlier[0]) == (0, True)
    assert "pulse" not in found.unusual[0]


def test_a_value_that_does_not_go_with_the_rest():
    kinds = np.random.default_rng(0).integers(3, size=3000)
    rows = pd.DataFrame({name: [f"{name}{kind}" for kind in kinds] for name in "abcd"})
    rows.loc[7] = "a0", "b0", "c0", "d1"
    assert umbel.outliers(rows).to_pandas().query("outlier").unusual.to_dict() == {7: "d"}


def test_a_share(penguins):
    assert umbel.outliers(penguins, share=0.05).to_pandas().outlier.sum() == 17


@pytest.mark.parametrize("fees", [[10], [10, 20]])
def test_a_wild_number_among_few_values(fees):
    rows = pd.DataFrame({"fee": np.resize(fees, 200), "x": np.random.default_rng(0).normal(size=200)})
    rows.loc[7, "fee"] = 99_999
    assert umbel.outliers(rows).to_pandas().query("outlier").unusual.to_dict() == {7: "fee"}


def test_out_is_a_folder(penguins, tmp_path):
    with pytest.raises(umbel.UmbelError, match="looks like a file"):
        umbel.outliers(penguins, out=tmp_path / "odd.csv")
