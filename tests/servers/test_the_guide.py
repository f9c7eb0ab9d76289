import shlex

import pandas as pd

from tests.test_docs import blocks
from umbel.cli.main import run
from umbel.lazy.peek import tables_in


def test_the_postgresql_commands_and_queries_run(postgres, penguins_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    postgres.put("customers", pd.read_csv(penguins_path.with_name("customers-2025.csv")))
    postgres.run("DROP TABLE IF EXISTS segments, model")
    lines = [*blocks("databases.md", "sh")[1].splitlines(), "umbel db install postgresql://me@host/shop"]
    assert [
        one for one in lines if run(shlex.split(one.replace("postgresql://me@host/shop", postgres.url()))[1:])
    ] == []
    answers = [postgres.run(line) for line in blocks("databases.md", "sql")[0].splitlines()]
    postgres.run("DROP TABLE customers, segments, model")
    assert [len(one) for one in answers[1:]] == [3, 800]


def test_the_tables_are_listed(postgres):
    postgres.put("listed", pd.DataFrame({"a": [1]}))
    assert "listed" in tables_in(postgres.url())
    postgres.run("DROP TABLE listed")
