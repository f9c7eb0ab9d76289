import duckdb
import numpy as np
import pandas as pd
import pyreadstat
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.metrics import adjusted_rand_score

import umbel
from benchmarks.surveys import planted_classes
from umbel import UmbelError
from umbel.methods.mixture.ordinal import ordinal_shares
from umbel.tables.answer_scales import usual_order

AGREEMENT = ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"]
OWN_WORDS = ["Ugh", "Meh", "None", "Nice", "Ace"]


def in_words(codes, words):
    return codes.map(lambda code: words[code - 1])


def labelled_file(path, codes):
    """With a declared missing answer, a nominal column, an amount with a missing code, a date and a text."""
    is_spss, questions = path.suffix == ".sav", list(codes)
    refused = 9.0 if is_spss else "a"
    frame = (
        codes.astype(float if is_spss else int)
        .astype(object)
        .assign(sex=1 + codes.index % 2, age=(20.5 + codes.index % 50).astype(object))
    )
    frame.loc[:9, ["q0", "age"]] = refused
    frame = frame.assign(day=pd.Timestamp("2026-03-01").date(), who=[f"é{row}" for row in frame.index])
    labels = dict.fromkeys(questions, dict(enumerate(OWN_WORDS, 1)) | {refused: "Refused"})
    labels |= {"sex": {1: "Woman", 2: "Man"}, "age": {refused: "Refused"}}
    missing = {name: [refused] for name in (*questions, "age")}
    own = {"missing_ranges": missing, "variable_measure": dict.fromkeys(questions, "ordinal")}
    write, own = (pyreadstat.write_sav, own) if is_spss else (pyreadstat.write_dta, {"missing_user_values": missing})
    write(frame, path, column_labels={"q0": "How <nice> was it?"}, variable_value_labels=labels, **own)
    return path


def stored(path):
    return (pyreadstat.read_sav if path.suffix == ".sav" else pyreadstat.read_dta)(path, user_missing=True)


@pytest.mark.parametrize("ending", ["sav", "dta"])
def test_a_survey_is_read_with_its_labels_and_written_back_whole(ending, tmp_path):
    codes, truth = planted_classes(0, 500, 8, 3)
    source = labelled_file(tmp_path / f"survey.{ending}", codes)
    frame = umbel.read(source).to_pandas()
    assert frame.q1.tolist() == in_words(codes.q1, OWN_WORDS).tolist()
    assert frame.q0[:10].isna().all() and frame.age[:10].isna().all() and frame.age[10] == 30.5
    result = umbel.cluster(source, names="1=Fans", format=ending, out=tmp_path / "out")
    assert adjusted_rand_score(truth, result.labels) > 0.8
    assert "How &lt;nice&gt; was it?" in result.report()
    assert next(own for own in result.summary["profiles"] if own["name"] == "q1")["levels"] == OWN_WORDS
    umbel.write(umbel.filter(source, where="sex in ('Woman', 'Man')"), out=(copy := tmp_path / f"copy.{ending}"))
    before, old = stored(source)
    for path in (copy, tmp_path / "out" / f"clusters.{ending}"):
        after, new = stored(path)
        pd.testing.assert_frame_equal(after[before.columns], before, check_dtype=False)
        assert old.variable_value_labels.items() <= new.variable_value_labels.items()
        assert (new.missing_ranges, new.missing_user_values) == (old.missing_ranges, old.missing_user_values)
        assert new.column_names_to_labels["q0"] == "How <nice> was it?"
    assert after.cluster.tolist() == result.labels.tolist()
    assert new.variable_value_labels["cluster"] == result.names
    assert umbel.compare(result, tmp_path / "out", id="who").summary["migration"]["moved"] == 0


@pytest.mark.parametrize(("first", "second"), [("sav", "dta"), ("dta", "sav")])
def test_one_programs_file_becomes_the_others(first, second, tmp_path):
    source = labelled_file(tmp_path / f"a.{first}", planted_classes(0, 60, 4, 2)[0])
    umbel.write(source, out=(other := tmp_path / f"b.{second}"))
    pd.testing.assert_frame_equal(umbel.read(other).to_pandas(), umbel.read(source).to_pandas())


@pytest.mark.parametrize("ending", ["sav", "dta"])
def test_names_that_the_format_forbids_become_labels(ending, tmp_path):
    names = ["net income (€)", "net_income____", "1st", "with", "x" * 70, "x" * 71]
    frame = pd.DataFrame(np.eye(6), columns=names).assign(key=2**60 + np.arange(6), yes=True, text=None)
    umbel.write(frame, out=(path := tmp_path / f"a.{ending}"))
    rows, facts = stored(path)
    assert [label or name for name, label in facts.column_names_to_labels.items()] == frame.columns.tolist()
    assert rows.key.tolist() == frame.key.astype(str).tolist()


@pytest.mark.parametrize("ending", ["sav", "dta"])
@pytest.mark.parametrize("share", [0.02, 0.3, 0.8])
def test_a_cut_file_is_refused(ending, share, tmp_path):
    path = labelled_file(tmp_path / f"a.{ending}", planted_classes(0, 400, 4, 2)[0])
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(UmbelError, match="damaged"):
        umbel.read(path)


@pytest.mark.parametrize("method", ["auto", "kmeans", "ward", "latent-classes"])
def test_ordered_answers_cluster_as_their_codes_do(method, tmp_path):
    codes = planted_classes(1, 400, 8, 3)[0]
    expected = umbel.cluster(codes, method=method, k=3).labels
    ordered = in_words(codes, OWN_WORDS).astype(pd.CategoricalDtype(OWN_WORDS, ordered=True))
    for frame, words in ((in_words(codes, AGREEMENT), AGREEMENT), (ordered, OWN_WORDS)):
        result = umbel.cluster(frame, method=method, k=3, out=tmp_path)
        assert adjusted_rand_score(expected, result.labels) > 0.99
        assert (umbel.assign(tmp_path, frame.astype(str)).labels == result.labels).mean() > 0.9
        assert all(profile["levels"] == words for profile in result.summary["profiles"])
        for cluster in result.summary["clusters"]:
            for part in cluster["rule"].split(" and "):
                met = codes[part.split()[0]][frame.eval(part)]
                assert met.nunique() == met.max() - met.min() + 1
            assert cluster["name"].startswith(("high", "low"))


@pytest.mark.parametrize("options", [{}, {"centre": True}, {"method": "latent-classes"}])
def test_sql_scores_answers_as_memory_does(options):
    answers = in_words(planted_classes(2, 400, 8, 3)[0], AGREEMENT)
    answers.loc[:30, "q1"], answers.loc[20:40, "q2"] = "Don't know", None
    result = umbel.cluster(answers, k=3, **options)
    assert (
        duckdb.sql(umbel.assign(result, sql="duckdb", table="answers")).df().cluster.tolist() == result.labels.tolist()
    )
    assert adjusted_rand_score(result.labels, umbel.cluster(answers, k=3, compute="sql", **options).labels) > 0.9
    assert (umbel.cluster(answers[:380], like=result).labels == result.labels[:380]).mean() > 0.95


@pytest.mark.parametrize(
    "scale",
    [
        AGREEMENT,
        ["Never", "Rarely", "Sometimes", "Often", "Always", "Don't know"],
        ["1 - very dissatisfied", "2 - somewhat dissatisfied", "4 - SATISFIED"],
        ["Disagree strongly", "Disagree a little", "Neutral", "Agree a little", "Agree strongly"],
        ["Very Inaccurate", "Moderately Inaccurate", "Slightly Inaccurate", "Slightly Accurate", "Very Accurate"],
        ["Never", "Less than once a month", "Monthly", "Weekly", "Daily"],
        ["Not at all important", "Slightly important", "Moderately important", "Very important", "Extremely important"],
    ],
)
def test_the_usual_scales(scale):
    assert usual_order(sorted(scale)) == scale
    assert usual_order([*scale, "Blue"]) is None


def test_the_ordinal_step_reaches_the_likeliest_shares():
    tallies, shares = np.random.default_rng(0).uniform(1, 50, (3, 7)), None
    for _ in range(30):
        shares = ordinal_shares(tallies, (5, 2), (True, False), shares)

    def logs(parameters):
        return log_softmax(parameters[:5] + parameters[5:, None] * np.arange(5), axis=1)

    best = minimize(lambda parameters: -(tallies[:, :5] * logs(parameters)).sum(), np.zeros(8), tol=1e-10)
    np.testing.assert_allclose(shares[:, :5], np.exp(logs(best.x)), atol=1e-5)
    np.testing.assert_allclose(shares[:, 5:], tallies[:, 5:] / tallies[:, 5:].sum(axis=1, keepdims=True))


@pytest.mark.parametrize("seed", range(3))
def test_latent_classes_are_found_with_honest_probabilities(seed):
    codes, truth = planted_classes(seed, 1500, 10, 4)
    result = umbel.cluster(codes.mask(np.random.default_rng(0).random(codes.shape) < 0.05), method="latent-classes")
    model, shares = result.summary["model"], result.to_pandas().filter(regex=r"probability_\d").to_numpy()
    assert (result.k, model["parameters"]) == (4, 3 + 10 * (4 + 3))
    right = pd.crosstab(result.labels, truth).max(axis=1).sum() / len(truth)
    assert right > 0.85 and right == pytest.approx(shares.max(axis=1).mean(), abs=0.03)
    assert model["entropy"] == pytest.approx(
        1 + (shares * np.log(shares + 1e-12)).sum(axis=1).mean() / np.log(4), abs=0.002
    )


def test_a_habit_of_answering_high_is_named_and_can_be_centred_away():
    random = np.random.default_rng(0)
    tastes, habits = random.integers(2, size=(2, 900))
    signs = np.where(np.arange(12) < 6, 1, -1) * (2 * tastes[:, None] - 1)
    answers = 4 + 0.5 * signs + 1.4 * (2 * habits[:, None] - 1) + random.normal(0, 0.8, (900, 12))
    frame = pd.DataFrame(answers.round().clip(1, 7).astype(int)).add_prefix("q").assign(age=random.normal(40, 9, 900))
    assert any("--centre" in note for note in umbel.cluster(frame, k=2).notes)
    centred = umbel.cluster(frame, centre=True)
    assert adjusted_rand_score(tastes, centred.labels) > 0.85
    pd.testing.assert_frame_equal(centred.to_pandas()[frame.columns], frame)
    assert not any("--centre" in note for note in umbel.cluster(planted_classes(0, 500, 10, 3)[0]).notes)


def test_extreme_answering_is_named():
    random = np.random.default_rng(0)
    answers = (3 + random.normal(size=(800, 14)) * np.where(np.arange(800) < 300, 4, 0.6)[:, None]).round().clip(1, 5)
    assert any("its ends" in note for note in umbel.cluster(pd.DataFrame(answers), method="gaussian", k=2).notes)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_missing_can_name_columns(ending, tmp_path, monkeypatch):
    frame = pd.DataFrame({"q1": [9, 1], "q2": [9, 2], "age": [9, 99], "a,b": ["x", "y"], "c": ["x", "y"]})
    umbel.write(frame, out=(path := tmp_path / f"a.{ending}"))
    expected = [[True, True, False, True, False], [False, False, True, False, False]]
    for limit in (10**9, 0):
        for name in ("CELLS_IN_MEMORY", "TEXT_BYTES_IN_MEMORY"):
            monkeypatch.setattr(f"umbel.lazy.on_disk.{name}", limit)
        table = umbel.read(path, missing=["Q*=9", "age=99", "a,b=x"])
        assert [
            list(row)
            for row in zip(*(own.values.is_null().to_pylist() for own in table.as_table().columns), strict=True)
        ] == expected
        with pytest.raises(UmbelError, match="Did you mean 'age'"):
            umbel.read(path, missing="q1,agee=9")


def test_a_model_remembers_whose_blanks_they_were(blobs):
    frame = blobs[0].assign(other=9)
    result = umbel.cluster(frame, missing=["a=50", "other=9"])
    new = pd.DataFrame({"a": [50.0], "b": [8.0], "c": [8.0]})
    assert result.assign(new).note.tolist() == [""]
    assert duckdb.sql(umbel.assign(result, sql="duckdb", table="new")).df().note.isna().all()


def test_a_shorter_scale_beside_the_ratings_is_not_centred_with_them():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(1, 7, (600, 6))).add_prefix("q").assign(education=random.integers(1, 6, 600))
    roles = umbel.cluster(frame, centre=True, method="kmeans", k=2).summary["columns"]
    assert [name for name, role in roles.items() if role == "used"] == list(frame.columns[:6])


@pytest.mark.parametrize(("ending", "size"), [("dta", 80), ("sav", 255)])
def test_a_long_question_is_cut_to_the_formats_limit(ending, size, tmp_path):
    umbel.write({(question := "Wie gefällt Ihnen das? " * 20): [1, 2, 3]}, out=(path := tmp_path / f"a.{ending}"))
    (label,) = getattr(pyreadstat, f"read_{ending}")(path)[1].column_labels
    assert size - 2 <= len(label.encode()) <= size and question.startswith(label.removesuffix("..."))


def test_codes_are_refused_by_a_model_that_knows_labels():
    codes = pd.DataFrame(np.random.default_rng(0).integers(3, size=(90, 3))).add_prefix("q")
    result = umbel.cluster(codes.replace({0: "Disagree", 1: "Neutral", 2: "Agree"}), k=2, method="kmeans")
    with pytest.raises(umbel.UmbelError, match="knows its answers by their labels"):
        result.assign(codes)


def test_the_answers_count_towards_the_gaps_between_latent_classes(penguins_path):
    result = umbel.cluster(penguins_path.with_name("survey.csv"), method="latent-classes")
    assert (result.k, result.summary["weak"]) == (3, False)
