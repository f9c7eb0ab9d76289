import json

import numpy as np
import pandas as pd
import pytest

import umbel
from benchmarks.real import tables
from benchmarks.views import MFEAT, against_one_table, information, made_up, mfeat
from umbel import UmbelError
from umbel.cli.main import run
from umbel.methods.multiview import fit


def noise(width, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(180, width))).add_prefix("n")


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frames, truth = made_up()
    for name, frame in zip(("scores", "scans"), frames, strict=True):
        frame.set_axis([f"P{row}" for row in range(180)]).to_csv(f"{name}.csv", index_label="patient_id")
    return truth


def test_the_command(files, capsys):
    assert run(["views", "scores.csv", "scans.csv", "--json", "--row", "P7"]) == 0
    summary, rows = json.loads(capsys.readouterr().out), pd.read_csv("views-umbel/clusters.csv")
    assert (summary["k"], information(files, rows.cluster)) == (3, pytest.approx(1))
    assert [sorted(view["kept"]) for view in summary["views"]] == [["scores.x0", "scores.x1"], ["scans.x0", "scans.x1"]]
    assert summary["views"][0]["explanation"]["row"]["name"] == "P7"
    for cluster in summary["clusters"]:
        for view, rule in cluster["rules"].items():
            matched = rows.query(rule).cluster == cluster["cluster"]
            assert matched.mean() == pytest.approx(cluster["in_views"][view]["precision"])
    link = summary["redescriptions"][0]
    assert len(rows.query(" and ".join(f"({query})" for query in link["queries"]))) == link["support"]
    for words, least in (
        (["views-umbel/clusters.csv"], 1),
        (["scans.csv", "--related", "scores=scores.csv"], 1),
        (["scans.csv"], 0.97),
    ):
        assert run(["assign", "views-umbel", *words, "--out", "new.csv"]) == 0
        assert (pd.read_csv("new.csv").cluster == rows.cluster).mean() >= least
    with pytest.raises(UmbelError, match="several views"):
        umbel.assign("views-umbel", pd.read_csv("scans.csv"))


@pytest.mark.slow
def test_order_does_not_matter():
    frames = [frame.assign(id=range(1000, 1180)) for frame in made_up(views=3, gap=1.2, private=0)[0]]
    expected = umbel.views(frames, k=3).to_pandas().set_index("id").cluster
    for others in (
        frames[::-1],
        [frame.sample(frac=1, random_state=len(frames) - n) for n, frame in enumerate(frames)],
    ):
        assert umbel.views(others, k=3).to_pandas().set_index("id").cluster.sort_index().equals(expected)


@pytest.mark.parametrize("others", [[noise(6), noise(6, 1)], [noise(50)]])
def test_the_one_view_with_a_signal_decides(others):
    (good, _), truth = made_up(private=0, noise=0)
    result = umbel.views({**{f"noise{place}": one for place, one in enumerate(others)}, "good": good})
    assert information(truth, result.labels) >= information(truth, umbel.cluster(good).labels) - 0.05
    assert "those of good" in result.summary["answer"]


def test_unrelated_noise_has_no_clusters():
    result = umbel.views(noise(4), noise(4, 1))
    assert result.k == 1
    assert "no clear clusters" in result.report()


@pytest.mark.slow
def test_selection_helps():
    def score(seed, **options):
        frames, truth = made_up(private=3, noise=20, seed=seed)
        return information(truth, umbel.views(frames, k=3, **options).labels)

    assert np.mean([score(seed) - score(seed, all_columns=True) for seed in range(3)]) > 0.1


@pytest.mark.parametrize("method", ["pipeline", "co-spectral", "co-em", "multilayer"])
def test_blanks_text_and_absent_subjects(method):
    (one, other), truth = made_up(240, private=0)
    one = one.mask(np.random.default_rng(0).random(one.shape) < 0.05).assign(kind=np.array(list("abc"))[truth])
    tables = {"one": one.assign(id=range(240))[:220], "other": other.assign(ID=[f"{n:04}" for n in range(240)])[15:]}
    result = umbel.views(tables, method=method, contributions="explain")
    clustered = result.labels > 0
    purity = pd.crosstab(result.labels[clustered], truth[clustered]).max(axis=1).sum() / clustered.sum()
    assert purity > (0.93 if method == "multilayer" else 0.97) and clustered.mean() > 0.8
    assert result.k == 3
    assert any(note.startswith("other lacks 15 subjects: 0, 1, 2") for note in result.notes)


@pytest.mark.parametrize("k", [None, 3, 5])
def test_multilayer_gives_whole_groups(k):
    frames, truth = made_up(300, private=0)
    result = umbel.views(frames, method="multilayer", k=k)
    assert result.k == (k or 3) and pd.crosstab(result.labels, truth).max(axis=1).sum() >= 295


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("has_blobs", [True, False])
def test_columns_that_matter_only_together_are_kept(seed, has_blobs):
    random = np.random.default_rng(seed)
    pair = (
        random.choice([-3, 3], (300, 2)) + random.normal(size=(300, 2))
        if has_blobs
        else random.uniform(-1, 1, (300, 2))
    )
    truth = pair.prod(axis=1) > 0
    one = pd.DataFrame(np.hstack([pair, random.normal(size=(300, 5))])).add_prefix("a")
    other = pd.DataFrame(5 * truth[:, None] + random.normal(size=(300, 2))).add_prefix("b")
    result = umbel.views(one, other, k=2)
    assert sorted(result.summary["views"][0]["kept"]) == ["a0", "a1"]
    assert information(truth, result.labels) > 0.9


@pytest.mark.sweep
@pytest.mark.parametrize("name", ["iris", "wine", "breast cancer", "penguins"])
def test_views_are_not_clearly_worse_than_one_table(name):
    frame, truth = tables()[name]
    one, *several = against_one_table(frame, truth, splits=2)
    assert min(several) > one - 0.05


def test_groups_of_one_table(penguins):
    result = umbel.views(penguins, view={"bill": "bill_*", "body": ["flipper_length_mm", "body_mass_g"]}, k=3)
    assert information(penguins.species, result.labels) > 0.75
    assert result.summary["columns"]["species"] == "described"
    assert (result.assign(penguins).labels == result.labels).all()


def test_more_subjects_than_the_sample(monkeypatch):
    monkeypatch.setitem(fit._SUBJECTS, "pipeline", 200)
    frames, truth = made_up(1500)
    assert information(truth, umbel.views(frames).labels) > 0.98


@pytest.mark.slow
def test_the_digits(public_data):
    views, truth = mfeat(MFEAT[:2], 0)
    assert information(truth, umbel.views(views, k=10).labels) >= 0.82


def test_the_mice(public_data):
    result = umbel.views([public_data / f"nutrimouse/{name}.csv" for name in ("gene", "lipid")], k=2)
    assert information(pd.read_csv(public_data / "nutrimouse/genotype.csv").iloc[:, 0], result.labels) > 0.6


@pytest.mark.parametrize(
    ("sources", "options", "cause"),
    [
        ([noise(2), noise(2)[:9]], {}, "share no id"),
        ([noise(2).assign(id=range(180)), noise(2).assign(id=[*range(179), 5])], {}, "1 repeated value: 5"),
        ([noise(2).assign(id=range(180)), noise(2).assign(id=range(200, 380))], {}, "No id of view1"),
        ([noise(2).assign(id=range(180)), noise(2)], {"id": "id"}, "In view2"),
        ([noise(2), noise(2, 1)[::-1]], {}, "different orders"),
        ([noise(2)], {}, "--view"),
        ([noise(2)], {"view": {"a": "n0", "b": "n*"}}, "is in both"),
        ([noise(2), noise(2, 1)], {"row": 181}, "--row"),
        ([noise(2)[:3], noise(2, 1)[:3]], {}, "5 subjects"),
    ],
)
def test_refusals(sources, options, cause):
    with pytest.raises(UmbelError, match=cause):
        umbel.views(sources, **options)


IDS = {
    "a number under any name": lambda ids: ({"MRN": ids * 37 + 10**6}, {"mrn": ids * 37 + 10**6}),
    "two names": lambda ids: ({"patient_id": ids + 500}, {"PatientNo_ID": ids + 500}),
    "text under two names": lambda ids: (
        {"who": [f"José {n}" for n in ids]},
        {"case": [f"Jose\u0301 {n}" for n in ids]},
    ),
    "dates": lambda ids: ({"day": pd.to_datetime(ids, unit="D")},) * 2,
}


@pytest.mark.parametrize("kind", IDS)
def test_the_id_is_found_beside_a_row_number(kind):
    (one, other), truth = made_up()
    own, theirs = IDS[kind](np.arange(180))
    tables = [one.assign(**own), other.assign(**theirs).sample(frac=1, random_state=0, ignore_index=True)]
    result = umbel.views([table.assign(id=range(180)) for table in tables], k=3)
    assert information(truth, result.labels) > 0.99
    assert "every view" in result.summary["answer"]


def test_a_repeated_column_is_no_agreement():
    (good, _), truth = made_up(private=0, noise=0)
    sex = np.random.default_rng(1).choice(["f", "m"], 180)
    assert information(truth, umbel.views(good.assign(sex=sex), noise(3).assign(Sex=sex)).labels) > 0.9


def test_a_group_that_one_view_lacks():
    frames, truth = made_up(private=0)
    one, other = (frame.assign(id=range(1000, 1180)) for frame in frames)
    result = umbel.views(one, other[truth > 0])
    assert information(truth, result.labels) > 0.9
    assert [own["rules"]["view2"] for own in result.summary["clusters"]].count("too few subjects") == 1


def test_the_chosen_row_leaves_the_rules_alone(penguins):
    views = {"bill": "bill_*", "body": "flipper*,body*"}
    first, other = (umbel.views(penguins, view=views, k=3, row=row).summary["views"] for row in (1, 300))
    assert [one["explanation"]["rule_set"] for one in first] == [one["explanation"]["rule_set"] for one in other]
