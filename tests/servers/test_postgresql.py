"""Writing back, faults, and secrets."""

import signal
import subprocess
import sys
import threading
import time
from functools import partial

import pandas as pd
import pytest

import umbel
from benchmarks.servers import PASSWORD
from tests.workflow.flows import node, saved
from umbel import UmbelError
from umbel.cli.main import run
from umbel.steps.mixture.in_place.sql_statistics import SqlSource

ODD = 'x"; DROP TABLE birds; -- %s'
SLOW = "SELECT n, pg_sleep(60)::text AS rest FROM generate_series(1, 9) n"


@pytest.fixture
def url(postgres, penguins, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    postgres.put("birds", penguins.drop(columns="species").assign(ring=penguins.index * 7 - 50), key="ring")
    postgres.run("DROP TABLE IF EXISTS labels")
    return postgres.url()


def _tables(postgres):
    return {name for (name,) in postgres.run("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")}


def _sleepers(postgres):
    found = "SELECT pid FROM pg_stat_activity WHERE application_name = 'umbel' AND wait_event = 'PgSleep'"
    return [pid for (pid,) in postgres.run(found, role="owner")]


def _eventually(condition):
    deadline = time.monotonic() + 50
    while not (found := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return found


def test_labels_go_back_by_key(postgres, url, penguin_clusters, tmp_path):
    assert run(["cluster", url, "--table", "birds", "--into", "labels"]) == 0
    labels = umbel.read(url, query="SELECT * FROM labels ORDER BY ring").to_pandas()
    assert labels.columns.tolist() == ["ring", "cluster", "cluster_name", "probability", "note"]
    assert labels.ring.tolist() == list(range(-50, 344 * 7 - 50, 7))
    assert (labels.cluster.fillna(0) == penguin_clusters.labels).mean() > 0.99
    assert sorted(file.name for file in (tmp_path / "birds-umbel").iterdir()) == [
        ".umbel.json",
        "model.json",
        "report.html",
    ]
    assert run(["assign", "birds-umbel", url, "--table", "birds", "--into", "again", "--replace"]) == 0
    assert postgres.run("TABLE labels EXCEPT TABLE again") == []
    assert run(["cluster", url, "--table", "birds", "--format", "csv"]) == 0
    assert pd.read_csv("birds-umbel/clusters.csv").cluster.equals(labels.cluster)


@pytest.mark.parametrize("method", ["auto", "ward"])
def test_a_table_is_replaced_only_on_request(postgres, url, method):
    postgres.run("CREATE TABLE labels AS SELECT 1 AS mine")
    options = {"table": "birds", "k": 2, "method": method}
    with pytest.raises(UmbelError, match="--replace"):
        umbel.cluster(url, into="labels", **options)
    with pytest.raises(UmbelError, match="would replace the input"):
        umbel.cluster(url, into="birds", replace=True, **options)
    assert postgres.run("TABLE labels") == [(1,)]
    umbel.cluster(url, into="labels", replace=True, **options)
    assert postgres.run("SELECT COUNT(DISTINCT ring) FROM labels") == [(344,)]


def test_a_failed_write_leaves_the_old_table(postgres, url):
    postgres.run("CREATE TABLE labels AS SELECT 1 AS mine")
    failing = umbel.read(url, query="SELECT 1 / (n - 50) AS x FROM generate_series(1, 99) n")
    with pytest.raises(UmbelError, match="division by zero"):
        umbel.write(failing, out=url, into="labels", replace=True)
    assert postgres.run("TABLE labels") == [(1,)]


def test_one_snapshot_is_read_and_labelled(postgres, url, monkeypatch):
    one_pass = SqlSource.statistics

    def meddling(self, mixture):
        postgres.run("DELETE FROM birds WHERE ring > 100")
        return one_pass(self, mixture)

    monkeypatch.setattr(SqlSource, "statistics", meddling)
    summary = umbel.cluster(url, table="birds", into="labels").summary
    assert sum(one["size"] for one in summary["clusters"]) == 342
    assert postgres.run("SELECT (SELECT COUNT(*) FROM labels), (SELECT COUNT(*) FROM birds)") == [(344, 22)]


def test_names_and_values_stay_so(postgres, url, penguins):
    rows = penguins.rename(columns={"body_mass_g": ODD, "sex": "umbel_row"}).assign(**{"k'": penguins.index})
    rows["island"] += "'); DROP TABLE birds; --\\"
    postgres.put(ODD, rows, key="k'")
    columns = [ODD, "bill_length_mm", "island", "umbel_row"]
    result = umbel.cluster(url, table=ODD, k=3, columns=columns, into=f"{ODD}2", replace=True)
    assert {"birds", f"{ODD}2"} <= _tables(postgres)
    written = umbel.read(url, table=f"{ODD}2").to_pandas().sort_values("k'")
    assert written.cluster.tolist() == result.assign(rows).labels.tolist()


def test_every_type_of_column(url):
    cells = """39.1::real a, 2.50::numeric(5, 2) b, 7::numeric(9) c, 'NaN'::float8 d, 3::money e, interval '1 hour' f,
        timestamptz '2024-01-01 09:00+09' g, date 'infinity' h, ARRAY[1] i,
        '{}'::jsonb j, ''::varchar k, 'a'::char(3) l"""
    table = umbel.read(url, query=f"SELECT {cells};")
    midnight, values = pd.Timestamp("2024-01-01"), table.query.fetch().to_pylist()[0]
    assert list(values.values()) == [39.1, 2.5, 7, None, 3, 3600, midnight, None, "{1}", "{}", None, "a"]
    *numbers, nan, money, span, zoned, day, _, _, empty, _ = table.to_arrow().to_pylist()[0].values()
    assert (numbers, str(nan), money, span) == ([39.1, 2.5, 7], "nan", "$3.00", "01:00:00")
    assert (zoned, day, empty) == (midnight.tz_localize("UTC"), "infinity", "")


@pytest.mark.parametrize(
    ("role", "password", "words", "cause"),
    [
        ("analyst", "wr0ng'pw", ["--table", "birds"], "password authentication failed"),
        ("analyst", "", ["--table", "birds"], "PGPASSWORD"),
        ("analyst", PASSWORD, ["--table", "brids"], "'birds'"),
        ("analyst", PASSWORD, ["--table", "hidden"], "permission denied"),
        ("analyst", PASSWORD, ["--query", "SELECT nothing FROM birds"], '"nothing" does not exist'),
        (
            "analyst",
            PASSWORD,
            ["--query", "SELECT 1) a; DROP TABLE birds; SELECT * FROM (SELECT 1"],
            "multiple commands",
        ),
        ("analyst", PASSWORD, ["--query", "SELECT * FROM birds WHERE false"], "No row"),
        ("analyst", PASSWORD, ["--query", "TABLE birds", "--into", "labels"], "--id"),
        ("reader", PASSWORD, ["--table", "birds", "--into", "labels"], "no permission"),
    ],
)
def test_a_fault_is_named(postgres, url, capsys, tmp_path, role, password, words, cause):
    postgres.run("CREATE TABLE IF NOT EXISTS hidden AS SELECT 1 AS x", role="owner")
    before = _tables(postgres)
    assert run(["cluster", postgres.url(role, password), *words]) == 2
    message = " ".join(capsys.readouterr().err.split())
    assert cause in message
    assert "s3cr" not in message and "wr0ng" not in message
    assert (_tables(postgres), list(tmp_path.iterdir())) == (before, [])


def test_a_lost_connection(postgres, url):
    def cut():
        postgres.run("SELECT pg_terminate_backend(%s)", _eventually(lambda: _sleepers(postgres)), role="owner")

    (cutter := threading.Thread(target=cut)).start()
    with pytest.raises(UmbelError, match="Lost the connection"):
        umbel.write(umbel.read(url, query=SLOW), out=url, into="labels")
    cutter.join()
    assert "labels" not in _tables(postgres)


def test_ctrl_c_cancels_the_query(postgres, url):
    command = [sys.executable, "-m", "umbel", "cluster", url, "--query", SLOW]
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A background job inherits an ignored SIGINT.
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heeding) as process:
        assert _eventually(lambda: _sleepers(postgres))
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == 130
    assert "canceling statement due to user request" in (postgres.folder / "log").read_text()
    assert not _sleepers(postgres)


def test_passwords_come_from_the_usual_places(postgres, url, tmp_path, monkeypatch):
    (passwords := tmp_path / "pgpass").write_text(f"*:*:*:reader:{PASSWORD}\n")
    passwords.chmod(0o600)
    monkeypatch.setenv("PGPASSFILE", str(passwords))
    assert len(umbel.read(postgres.url("reader", ""), table="birds")) == 344
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert len(umbel.read(postgres.url("analyst", ""), table="birds")) == 344


@pytest.mark.slow
@pytest.mark.parametrize("form", ["{0}", "{1}?password=s3cr%40t%2Fpw", "{2}"])
def test_no_password_is_shown_or_saved(postgres, url, tmp_path, capsys, form):
    address = form.format(url, postgres.url(password=""), url.replace("%40", "@").replace("%2F", "/"))
    nodes = {"data": node("read", source=address, table="birds"), "scaled": node("scale", "data")}
    flow = saved(tmp_path, **nodes, found=node("cluster", "scaled", k=2, out="found"))
    given = ["--set", f"data.source={address}"]
    assert run(["run", str(flow), *given, "--json"]) == 0
    assert run(["export", str(flow), "--to", "python", "--out", "flow.py"]) == 0
    assert run(["export", str(flow), "--to", "dmsl", "--out", "flow.xml", "--unfitted"]) == 0
    assert run(["profile", address, "--table", "birds", "--json"]) == 0
    assert run(["cluster", address, "--tabel", address]) == 2
    texts = [file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()]
    assert len(texts) > 5
    assert not any(b"s3cr" in text for text in [*texts, "".join(capsys.readouterr()).encode()])


def test_a_workflow_writes_to_a_server_only_by_leave(postgres, url, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    address = postgres.url(password="")
    data = node("read", source=address, table="birds")
    flow = saved(tmp_path, data=data, found=node("cluster", "data", k=2, into="labels", replace=True))
    assert run(["run", str(flow)]) == 2
    assert "--allow-write" in capsys.readouterr().err
    assert "labels" not in _tables(postgres)
    for rows in (344, 22):  # The second run must see that the table has changed.
        assert run(["run", str(flow), "--allow-write", address]) == 0
        assert postgres.run("SELECT COUNT(*) FROM labels") == [(rows,)]
        postgres.run("DELETE FROM birds WHERE ring > 100")
