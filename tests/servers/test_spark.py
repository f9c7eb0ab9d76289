import os
import subprocess
import sys
from functools import partial

import pandas as pd
import pytest

import umbel
from benchmarks.servers import spark_connect_server, spark_environment
from umbel import UmbelError
from umbel.cli.main import run
from umbel.core.secrets import without_passwords


def test_labels_come_back_as_a_data_frame(spark, penguins, penguin_clusters):
    frame = spark.createDataFrame(penguins.assign(ring=penguins.index)).repartition(3)  # Its blanks are NaN.
    labelled = umbel.cluster(frame, ignore=["species", "ring"]).to_spark().toPandas().sort_values("ring")
    assert labelled.columns.tolist() == [*frame.columns, "cluster", "cluster_name", "probability", "note"]
    assert (labelled.cluster.fillna(0) == penguin_clusters.labels).mean() > 0.99
    assigned = penguin_clusters.assign(frame).to_spark().toPandas().sort_values("ring")
    assert assigned.cluster.fillna(0).tolist() == penguin_clusters.labels.tolist()


def test_a_table_is_labelled_into_another(spark, blobs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spark.createDataFrame(blobs[0].assign(n=range(600))).write.saveAsTable("points")
    words = ["cluster", "points", "--spark", "local[2]", "--id", "n", "--into", "point_labels"]
    assert run(words) == 0
    assert spark.table("point_labels").toPandas().sort_values("n").cluster.tolist() == blobs[1].tolist()
    assert run(words) == 2


@pytest.mark.parametrize(("source", "cause"), [("absent", "cannot be found"), ("absent.parquet", "no such file")])
def test_a_source_that_is_not_there(spark, source, cause):
    with pytest.raises(UmbelError, match=cause):
        umbel.cluster(source, spark="local[2]")


@pytest.mark.sweep
def test_the_command_on_separate_executors(java, blobs, tmp_path):
    (folder := tmp_path / "points.parquet").mkdir()
    for part in range(3):
        blobs[0][part * 200 : part * 200 + 200].to_parquet(folder / f"{part}.parquet", index=False)
    command = [sys.executable, "-m", "umbel", "cluster", "points.parquet", "--spark", "local-cluster[2,1,1024]"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | spark_environment(), capture_output=True, text=True)
    assert "3 clusters" in done.stdout, done.stderr
    written = pd.read_parquet(tmp_path / "points-umbel" / "clusters.parquet")
    assert written.merge(blobs[0].assign(truth=blobs[1])).eval("cluster == truth").sum() == 600


CONNECTED = """
import sys, umbel
from umbel.cli.main import run
assert not run(["cluster", "points.parquet", "--spark", sys.argv[1], "--id", "n", "--into", "labels", "--quiet"])
assert run(["cluster", "points.parquet", "--spark", sys.argv[1], "--id", "n", "--into", "labels", "--quiet"])
umbel.read("labels", spark=sys.argv[1]).save("labels.csv")
"""


def test_spark_connect(java, blobs, tmp_path):
    blobs[0].assign(n=range(600)).to_parquet(tmp_path / "points.parquet")
    python = partial(subprocess.run, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    with spark_connect_server() as address:
        done = python([sys.executable, "-c", CONNECTED, address])
    assert not done.returncode, done.stderr
    assert pd.read_csv(tmp_path / "labels.csv").sort_values("n").cluster.tolist() == blobs[1].tolist()
    down = python([sys.executable, "-m", "umbel", "cluster", "points.parquet", "--spark", address])
    assert down.returncode == 2
    assert down.stderr.splitlines()[-1].startswith("Error: Spark says")


def test_a_token_is_not_shown():
    assert without_passwords("sc://host:443/;token=abc;user_id=me") == "sc://host:443/;user_id=me"
