import csv
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import umbel
from umbel.core.registry import registry
from umbel.tables.writing import writers


def test_every_kind_of_table_gives_the_same_clusters(blobs, tmp_path):
    frame, truth = blobs
    frame.to_parquet(tmp_path / "rows.parquet")
    for source in (frame, frame.to_numpy(), pl.from_pandas(frame), pa.table(frame), tmp_path / "rows.parquet"):
        np.testing.assert_array_equal(umbel.cluster(source).labels, truth)


def test_a_messy_file_gives_the_clusters_of_the_clean_one(penguins, penguin_clusters, tmp_path):
    body = penguins.rename(columns=str.upper).to_csv(sep=";", decimal=",", na_rep="n/a", index=False)
    (path := tmp_path / "messy.csv").write_text(f"Manchots, relevé\n\n{body}\n\n", encoding="utf-16", newline="\r\n")
    result = umbel.cluster(path, ignore="species")
    np.testing.assert_array_equal(result.labels, penguin_clusters.labels)
    source = result.summary["source"]
    assert 1 + result.summary["rows"] + sum(map(len, source["set_aside"].values())) == source["lines"]


def test_the_rows_come_back_in_order_as_they_were_written(penguin_clusters, penguins_path, tmp_path):
    penguin_clusters.save(tmp_path)
    given, written = (
        list(csv.reader(path.read_text().splitlines())) for path in (penguins_path, tmp_path / "clusters.csv")
    )
    assert [row[:-4] for row in written] == given
    assert written[0][-4:] == ["cluster", "cluster_name", "probability", "note"]
    assert [row[-4] for row in written[1:]] == [str(label or "") for label in penguin_clusters.labels]
    assert written[4][-4:] == ["", "", "", "no evidence"]
    assert json.loads((tmp_path / "model.json").read_text())["format"] == 2


def test_a_users_own_cluster_column_is_kept(blobs):
    rows = umbel.cluster(blobs[0].assign(cluster="mine", Note="also mine")).to_pandas()
    assert (rows.cluster_original == "mine").all()
    assert (rows.Note_original == "also mine").all()
    np.testing.assert_array_equal(rows.cluster, blobs[1])


def test_a_rerun_replaces_its_own_files_and_no_others(penguin_clusters, tmp_path):
    (tmp_path / "clusters.xlsx").write_text("the user's own")
    penguin_clusters.save(tmp_path)
    penguin_clusters.save(tmp_path, format="parquet")
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {".umbel.json", "clusters.xlsx", "clusters.parquet", "model.json", "report.html"}
    assert pd.read_parquet(tmp_path / "clusters.parquet").bill_length_mm[0] == 39.1


def test_an_interrupted_run_leaves_the_earlier_results_whole(penguin_clusters, blobs, tmp_path, monkeypatch):
    def interrupted(table, added, file_format, path):
        path.write_text("half a fi")
        raise KeyboardInterrupt

    penguin_clusters.save(tmp_path)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(writers, "write_rows", interrupted)
    with pytest.raises(KeyboardInterrupt):
        umbel.cluster(blobs[0], out=tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_input_is_never_replaced(penguin_clusters, tmp_path):
    penguin_clusters.save(tmp_path)
    rows = tmp_path / "clusters.csv"
    with pytest.raises(umbel.UmbelError, match="replace the input"):
        umbel.cluster(rows, out=tmp_path)
    with pytest.raises(umbel.UmbelError, match="replace the input"):
        umbel.assign(tmp_path, rows, out=rows)


def test_an_ambiguous_date_matters_only_when_it_is_used(blobs, tmp_path):
    days = [f"{1 + row % 12:02}/{1 + row % 11:02}/2024" for row in range(600)]
    blobs[0].assign(day=days).to_csv(path := tmp_path / "rows.csv", index=False)
    assert umbel.cluster(path).k == 3
    with pytest.raises(umbel.UmbelError, match="--dates"):
        umbel.cluster(path, columns="a,day")
    assert umbel.cluster(path, columns="a,day", dates="dmy").summary["columns"]["day"] == "used"


def test_a_column_that_one_cell_keeps_as_text_names_the_cell(blobs, tmp_path):
    frame = blobs[0].assign(d=blobs[0].a.astype(object))
    frame.loc[41, "d"] = "about 5"
    frame.to_csv(path := tmp_path / "rows.csv", index=False)
    assert any("'about 5' (line 43)" in note for note in umbel.cluster(path).notes)


def test_blanks_in_a_tiny_table():
    assert umbel.cluster([0, 1, np.nan, 9, 10], k=2).labels.tolist() in ([1, 1, 0, 2, 2], [2, 2, 0, 1, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ignor": "a"}, "Did you mean 'ignore'"),
        ({"k": 0}, "k cannot be 0"),
        ({"k": 2.5}, "k cannot be 2.5"),
        ({"family": "banana"}, "no covariance family 'banana'"),
        ({"columns": "a", "ignore": "a"}, "'a' is in --columns"),
        ({"weight": "a"}, "is negative"),
    ],
)
def test_bad_options(blobs, options, message):
    with pytest.raises(umbel.UmbelError, match=message):
        umbel.cluster(blobs[0], **options)


@pytest.mark.parametrize("step", registry().steps.values(), ids=lambda step: step.name)
def test_every_step_is_documented_exported_and_can_go_to_another_process(step):
    assert step.summary.endswith(".")
    assert all(option.help.endswith(".") for option in step.options.values())
    assert step is pickle.loads(pickle.dumps(step))
    assert getattr(umbel, step.name) is step or step.name == "report"  # In Python a result has `save`.


def test_the_rows_keep_a_data_frames_index(blobs):
    frame = blobs[0].assign(truth=blobs[1]).sample(frac=0.9, random_state=0)
    result = umbel.cluster(frame, ignore="truth")
    assert (frame.assign(found=result.to_pandas().cluster).found == frame.truth).all()
    assert result.assign(frame[5:9]).to_pandas().index.equals(frame.index[5:9])
