import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score

import umbel
from umbel import UmbelError


def grid(side, seed=0, across=None):
    """Places with two smooth columns and skewed people, and their neighbours."""
    random, across = np.random.default_rng(seed), across or side
    y, x = np.divmod(np.arange(side * across), across)
    noise = random.normal(size=(2, len(x)))
    frame = pd.DataFrame({"x": x, "y": y, "a": np.sin(x / 3) + noise[0], "b": y / side + noise[1]})
    frame["people"], frame["name"] = random.lognormal(4, 0.6, len(x)).round(), [f"Town {row}" for row in frame.index]
    return frame, sparse.csr_array(np.abs(x - x[:, None]) + np.abs(y - y[:, None]) == 1)


def are_connected(graph, labels):
    return all(connected_components(graph[labels == own][:, labels == own])[0] == 1 for own in np.unique(labels))


def regions(frame, graph, **options):
    result = umbel.regions(frame, neighbours=graph, columns="a,b", **options)
    assert are_connected(graph, result.labels)
    return result, frame.people.groupby(result.labels).sum()


def within(frame, labels):
    scores = (frame[["a", "b"]] - frame[["a", "b"]].mean()) / frame[["a", "b"]].std()
    return np.square(scores - scores.groupby(labels).transform("mean")).to_numpy().sum()


def partitions(graph, k):
    """Every way to cut a tiny map into k connected regions."""
    size, masks = graph.shape[0], np.arange(2 ** graph.shape[0])
    members = masks[:, None] >> np.arange(size) & 1 == 1
    pieces = [
        mask
        for mask in masks[1:].tolist()
        if are_connected(graph[members[mask]][:, members[mask]], np.zeros(members[mask].sum()))
    ]
    known = set(pieces)
    for some in itertools.combinations(pieces, k - 1):
        if np.bitwise_or.reduce(some) == sum(some) and (rest := masks[-1] - sum(some)) in known and rest > some[-1]:
            yield members[[*some, rest]].argmax(axis=0)


@pytest.fixture(scope="module")
def tiny():
    graph = grid(2, across=4)[1]
    return {k: list(partitions(graph, k)) for k in (2, 3, 4)}


@pytest.mark.parametrize("seed", range(4))
def test_tiny_maps_get_the_best_of_all_partitions(tiny, seed):
    frame, graph = grid(2, seed, across=4)
    floor = frame.people.sum() / 4.4
    allowed = [own for k in tiny for own in tiny[k] if np.bincount(own, frame.people).min() >= floor]
    most = [own for own in allowed if own.max() == max(other.max() for other in allowed)]
    result = regions(frame, graph, k="max", floor={"people": floor}, compactness=0)[0]
    assert result.k == most[0].max() + 1
    assert within(frame, result.labels) == pytest.approx(min(within(frame, own) for own in most))
    refined = regions(frame, graph, k=3, refine=True)[0]
    assert within(frame, refined.labels) == pytest.approx(min(within(frame, own) for own in tiny[3]))


@pytest.mark.parametrize("seed", range(3))
def test_every_bound_is_met(seed):
    frame, graph = grid(14, seed)
    total = frame.people.sum()
    result, totals = regions(frame, graph, k="max", floor={"people": total / 12.6}, min_size=10)
    assert result.k == 12
    assert totals.min() >= total / 12.6
    assert np.bincount(result.labels)[1:].min() >= 10
    assert regions(frame, graph, k=7, ceiling={"people": total / 6.6})[1].max() <= total / 6.6
    result, totals = regions(frame, graph, k=5 + seed, balance="people")
    assert totals.max() <= 1.05 * totals.min()
    assert [cluster["totals"]["people"] for cluster in result.summary["clusters"]] == totals.tolist()
    assert (
        umbel.regions(frame, neighbours=graph, columns="a,b", k=5 + seed, balance="people", threads=1).labels
        == result.labels
    ).all()


def test_a_ceiling_alone_chooses_enough_regions():
    frame, graph = grid(10)
    result, totals = regions(frame, graph, ceiling={"people": (ceiling := frame.people.sum() / 11.5)})
    assert totals.max() <= ceiling
    assert 12 <= result.k <= 15


def test_compactness_trades_likeness_for_short_borders():
    frame, graph = grid(16)
    loose, tight = (regions(frame, graph, k=5, balance="people", compactness=weight)[0].labels for weight in (0, 0.6))
    first, second = graph.nonzero()
    assert (tight[first] != tight[second]).sum() < 0.6 * (loose[first] != loose[second]).sum()
    assert within(frame, loose) < within(frame, tight)


def test_islands_kept_apart_hold_their_own_regions():
    frame, graph = grid(6)
    both = pd.concat([frame, frame.assign(x=frame.x + 20)], ignore_index=True)
    graph = sparse.block_diag([graph, graph], format="csr")
    assert regions(both, graph, k="max", floor={"people": frame.people.sum() / 3.7}, islands="apart")[0].k == 6
    with pytest.raises(UmbelError, match="separate pieces"):
        regions(both, graph, k=3, balance="people", islands="apart")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"k": "max"}, "needs"),
        ({"k": "most"}, "or max"),
        ({"k": "max", "floor": {"people": 1e9}}, "the total is"),
        ({"ceiling": {"people": 500}}, r"Town 7 .* alone has 900"),
        ({"k": 2, "ceiling": {"people": 1000}}, "takes at least"),
        ({"k": 9, "balance": "people"}, r"Town 7 .* alone has 900"),
        ({"floor": {"people": 2000}, "ceiling": {"people": 1000}}, "above its ceiling"),
        ({"k": 2, "balance": "name"}, "name"),
    ],
)
def test_an_impossible_request_says_why(options, cause):
    frame, graph = grid(6)
    frame.loc[7, "people"] = 900
    with pytest.raises(UmbelError, match=cause):
        regions(frame, graph, **options)


@pytest.mark.parametrize("options", [{}, {"min_size": 12}])
def test_a_level_is_what_k_gives(options):
    frame, graph = grid(12)
    result = regions(frame, graph, **options)[0]
    levels = {level["k"]: level for level in result.summary["levels"]}
    assert set(range(2, 9)) <= set(levels)
    assert [k for k in levels if levels[k]["recommended"]] == [result.k]
    told = regions(frame, graph, k=(k := 3 + (result.k == 3)), **options)[0]
    assert (result.at(k).labels == told.labels).all()
    assert result.at(k).summary["clusters"] == told.summary["clusters"]
    assert levels[k]["sizes"] == np.bincount(told.labels)[1:].tolist()


@pytest.mark.parametrize("k", [2, 3, 6])
def test_planted_regions_are_recommended_even_under_noise(k):
    frame, graph = grid(24)
    truth, random = frame.x * k // 24, np.random.default_rng(k)
    columns = pd.DataFrame(3 * np.eye(6)[truth] + random.normal(size=(len(frame), 6))).add_prefix("c")
    assert adjusted_rand_score(truth, umbel.regions(columns.join(frame[["x", "y"]]), neighbours=graph).labels) > 0.9


def test_a_region_is_described_by_its_place_and_members():
    frame, graph = grid(12)
    frame["a"], frame["b"] = 9 * (frame.x > 5) + frame.a / 9, 9 * (frame.y > 5) + frame.b / 9
    frame["shire"] = np.array(["Avon", "Bute", "Cork", "Down"])[2 * (frame.y > 5) + (frame.x > 5)]
    result = regions(frame, graph, k=4, floor={"people": 1})[0]
    north_east = result.summary["clusters"][result.labels[-1] - 1]
    assert north_east["where"] == "in the north-east, all in Down"
    assert north_east["members"] == frame[frame.shire == "Down"].nlargest(3, "people").name.tolist()
    assert north_east["name"].startswith("North-east")


def test_a_rule_that_describes_little_is_not_shown():
    result = regions(*grid(14), k=8, balance="people", compactness=0.9)[0]
    poor = [cluster["rule"] for cluster in result.summary["clusters"] if cluster["precision"] < 0.5]
    assert poor
    assert not any(rule[:30] in str(result) for rule in poor)


def test_a_folder_of_xml_is_a_table(tmp_path):
    (folder := tmp_path / "trade").mkdir()
    random = np.random.default_rng(0)
    values = (random.normal(size=(60, 2)) + 9 * (np.arange(60) % 2)[:, None]).round(2)
    elements = (f'<element id="e{row}" lat="{random.uniform(0, 9):.2f}" lon="{row / 2}"/>' for row in range(60))
    links = (
        f'<link element="e{row}" attribute="v{at}" value="{value}"/>' for (row, at), value in np.ndenumerate(values)
    )
    (folder / "all.xml").write_text(f"<data>{''.join(elements)}{''.join(links)}</data>")
    np.testing.assert_array_equal(umbel.read(folder).to_pandas()[["v0", "v1"]], values)
    for source in (folder, umbel.read(folder)):
        result = umbel.cluster(source)
        assert adjusted_rand_score(np.arange(60) % 2, result.labels) == 1
        assert result.summary["columns"]["lon"] == "described"
    assert (result.assign(folder).labels == result.labels).all()
    (flow := tmp_path / "flow.toml").write_text(
        'format = 1\n[nodes.rows]\nstep = "read"\noptions.source = "trade"\n'
        '[nodes.out]\nstep = "write"\ninputs.source = "rows"\noptions.out = "rows.csv"\n'
    )
    umbel.run(flow)
    (folder / "all.xml").write_text((folder / "all.xml").read_text().replace('"v1"', '"v2"'))
    umbel.run(flow)
    assert "v2" in pd.read_csv(tmp_path / "rows.csv")
