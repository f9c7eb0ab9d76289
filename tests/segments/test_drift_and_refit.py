import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency
from sklearn.metrics import adjusted_rand_score

import umbel
from umbel import UmbelError
from umbel.methods.metrics.proportions import deviance

STORED = Path(__file__).parents[1] / "steps" / "stored"
CENTRES = np.array([[3, 1, 2], [5, 1, 4], [4, 3.5, 1], [8, 6, 7]])


def shoppers(seed, rows=900, shares=(0.5, 0.3, 0.2)):
    random = np.random.default_rng(seed)
    truth = random.choice(len(shares), rows, p=shares)
    frame = pd.DataFrame(np.exp(random.normal(CENTRES[truth], 0.35)), columns=["spend", "visits", "returns"])
    frame["channel"] = np.array(["web", "shop", "phone", "web"])[np.where(random.random(rows) < 0.8, truth, 0)]
    return frame.assign(id=np.arange(rows) + 10_000 * seed), truth


@pytest.fixture(scope="module", params=["auto", "gaussian", "kmeans", "ward"])
def earlier(request):
    scale = {"scale": "log"} if request.param in ("kmeans", "ward") else {}
    return umbel.cluster(shoppers(0)[0], k=3, method=request.param, names="1=Light,2=Premium,3=Frequent", **scale)


def test_the_deviance_is_scipys():
    expected = chi2_contingency([[30, 170], [21, 49]], lambda_="log-likelihood").statistic
    assert deviance(*np.array([[30.0], [200], [21], [70]])) == pytest.approx(expected)


def test_drift_is_found_where_there_is_some_and_rarely_elsewhere(earlier):
    alarms = [
        earlier.assign(shoppers(seed, (50, 400, 5000)[seed % 3])[0]).summary["drift"]["changed"]
        for seed in range(1, 61)
    ]
    assert sum(alarms) <= 3
    frame = shoppers(1, 300)[0]
    drift = earlier.assign(frame.assign(spend=2 * frame.spend)).summary["drift"]
    assert drift["changed"] is True and "spend" in drift["answer"]
    assert (drift["columns"][0]["column"], drift["columns"][0]["after"]) == (
        "spend",
        pytest.approx(2 * frame.spend.mean(), 0.01),
    )
    assert earlier.assign(frame.assign(visits=frame.visits.mask(frame.id % 3 == 0))).summary["drift"]["changed"]
    shares = earlier.assign(shoppers(1, shares=(0.3, 0.5, 0.2))[0]).summary["drift"]["shares"]
    assert [share["changed"] for share in shares] == [True, True, False]


def test_drift_is_told_in_the_users_units_after_a_preparation(tmp_path):
    umbel.cluster(umbel.scale(shoppers(0)[0], columns="spend,visits"), out=tmp_path)
    frame = shoppers(1)[0]
    assert not umbel.assign(tmp_path, frame).summary["drift"]["changed"]
    first = umbel.assign(tmp_path, frame.assign(spend=2 * frame.spend)).summary["drift"]["columns"][0]
    assert (first["before"], first["after"]) == pytest.approx(
        (shoppers(0)[0].spend.mean(), 2 * frame.spend.mean()), 0.01
    )


def test_an_older_model_says_that_it_lacks_the_figures(penguins):
    assigned = umbel.assign(STORED / "penguins.format-1.json", penguins)
    assert (assigned.summary["drift"]["changed"], assigned.summary["drift"]["checked"]) == (False, False)
    assert "lacks the figures" in str(assigned)
    assert "cluster_name" not in assigned.to_pandas()
    refit = umbel.cluster(penguins, like=STORED / "penguins.format-1.json")
    assert (refit.labels == assigned.labels).mean() > 0.97
    assert "lacks the figures" in refit.summary["refit"]["answer"]


def test_a_refit_keeps_numbers_and_names_when_the_sizes_turn_round(earlier, tmp_path):
    earlier.save(tmp_path)
    frame, truth = shoppers(1, shares=(0.2, 0.3, 0.5))
    refit = umbel.cluster(frame.rename(columns=str.upper).assign(extra=truth * 9.5), like=tmp_path)
    assert refit.names == earlier.names
    assert (refit.labels == truth + 1).mean() > 0.9
    assert refit.summary["columns"]["extra"] == "described"
    assert type(refit.model) is type(earlier.model)
    segments = refit.summary["refit"]["segments"]
    assert [(own["before"], own["after"]) for own in segments[::2]] == [
        pytest.approx(pair, abs=0.06) for pair in ((0.5, 0.2), (0.2, 0.5))
    ]


def test_a_refit_says_what_moved(earlier):
    frame, truth = shoppers(1)
    assert umbel.cluster(frame, like=earlier).summary["refit"]["answer"] == "No cluster's profile has moved."
    refit = umbel.cluster(frame.assign(spend=frame.spend * np.where(truth == 1, 1.5, 1)), like=earlier)
    assert [[shift["column"] for shift in own["shifts"]] for own in refit.summary["refit"]["segments"]] == [
        [],
        ["spend"],
        [],
    ]
    assert "Since the earlier model" in refit.report()


@pytest.mark.parametrize("compute", ["auto", "sql"])
def test_a_new_group_is_reported_and_does_not_pull_the_others(compute):
    earlier = umbel.cluster(shoppers(0)[0])
    frame, truth = shoppers(1, shares=(0.45, 0.27, 0.18, 0.1))
    refit = umbel.cluster(frame, like=earlier, compute=compute)
    assert refit.summary["refit"]["new_group"] == pytest.approx((truth == 3).sum(), abs=5)
    assert "new group" in refit.summary["refit"]["answer"] and "call for 4" in refit.summary["refit"]["answer"]
    assert (refit.labels[truth < 3] == truth[truth < 3] + 1).mean() > 0.98
    assert adjusted_rand_score(truth, refit.at(4).labels) > 0.97


def test_a_group_that_has_gone_keeps_its_number():
    earlier = umbel.cluster(shoppers(0)[0])
    frame, truth = shoppers(1, shares=(0.6, 0.0, 0.4))
    refit = umbel.cluster(frame, like=earlier)
    assert refit.k == 3
    assert (refit.labels == truth + 1).mean() > 0.97
    assert "call for 2" in refit.summary["refit"]["answer"]
    assert (refit.assign(frame).labels == refit.labels).mean() > 0.98
    assert "Since the earlier model" in refit.report()


def test_a_refit_follows_a_rise_in_prices_and_replays_the_preparation():
    earlier = umbel.cluster(
        umbel.derive(shoppers(0)[0], columns={"each": "spend / visits"}), columns="each,visits,returns"
    )
    frame, truth = shoppers(1)
    assert (umbel.cluster(frame.assign(spend=4 * frame.spend), like=earlier).labels == truth + 1).mean() > 0.97


@pytest.mark.slow
@pytest.mark.parametrize("k", [None, 4, 6])
def test_customers_keep_their_segment_between_two_samples(public_data, k):
    frame = pd.read_csv(
        next(public_data.glob("marketing_campaign/*.csv")), sep=None, engine="python", encoding="utf-8-sig"
    )
    first = umbel.cluster(frame.sample(frac=0.95, random_state=1), k=k)
    second = umbel.cluster(frame.sample(frac=0.95, random_state=2), like=first)
    moves = umbel.compare(first, second, id="ID").summary["migration"]
    assert moves["stayed"] / (moves["stayed"] + moves["moved"]) >= 0.95


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"k": 5}, "keeps the model's 3"),
        ({"columns": "spend"}, "leave out --columns"),
        ({"method": "dbscan"}, "kind of method"),
    ],
)
def test_options_that_gainsay_the_model(options, words):
    frame = shoppers(0, 200)[0]
    with pytest.raises(UmbelError, match=words):
        umbel.cluster(frame, like=umbel.cluster(frame, k=3), **options)


def test_the_earlier_model_is_not_replaced(tmp_path):
    frame = shoppers(0, 200)[0]
    umbel.cluster(frame, out=tmp_path)
    with pytest.raises(UmbelError, match="replace"):
        umbel.cluster(frame, like=tmp_path, out=tmp_path)
    with pytest.raises(UmbelError, match="which these rows lack"):
        umbel.cluster(frame.drop(columns="spend"), like=tmp_path)


@pytest.mark.parametrize("damage", [{"names": ["a"]}, {"baseline": {"sizes": [1], "columns": []}}])
def test_a_damaged_model_is_refused(penguin_clusters, penguins, tmp_path, damage):
    penguin_clusters.save(tmp_path)
    (path := tmp_path / "model.json").write_text(json.dumps(json.loads(path.read_text()) | damage))
    with pytest.raises(UmbelError, match="damaged"):
        umbel.assign(tmp_path, penguins)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_refit_on_the_same_rows_moves_nobody(seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.gamma(2, size=(700, 6)) * random.gamma(2, size=(700, 1))).add_prefix("x")
    first = umbel.cluster(frame, k=4)
    assert (umbel.cluster(frame, like=first).labels == first.labels).mean() > 0.995


def test_a_cluster_too_small_to_tell_of_leaves_the_other_shares_right(blobs, tmp_path):
    rows = pd.concat([blobs[0][:20], blobs[0][250:267], blobs[0][-3:] + 30])
    umbel.cluster(rows, method="kmeans", k=3, out=tmp_path)
    drift = umbel.assign(tmp_path, rows).summary["drift"]
    assert ([share["before"] for share in drift["shares"]], drift["changed"]) == ([20 / 40, 17 / 40, None], False)
