import shlex

import numpy as np
import pandas as pd

from tests.test_docs import blocks
from umbel.cli.main import run
from umbel.lazy.peek import tables_in


def test_the_postgresql_commands_and_queries_run(postgres, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random, kinds = np.random.default_rng(0), np.arange(600) % 3
    rows = {
        "id": range(600),
        "age": random.normal(25 + 20 * kinds, 2),
        "income": random.normal(50 + 30 * (kinds == 1), 3),
    }
    postgres.put("customers", pd.DataFrame(rows), key="id")
    postgres.run("DROP TABLE IF EXISTS segments, model")
    lines = [*blocks("databases.md", "sh")[1].splitlines(), "umbel db install postgresql://me@host/shop"]
    assert [
        one for one in lines if run(shlex.split(one.replace("postgresql://me@host/shop", postgres.url()))[1:])
    ] == []
    answers = [postgres.run(line) for line in blocks("databases.md", "sql")[0].splitlines()]
    postgres.run("DROP TABLE customers, segments, model")
    assert [len(one) for one in answers[1:]] == [3, 600]


def test_the_tables_are_listed(postgres):
    postgres.put("listed", pd.DataFrame({"a": [1]}))
    assert "listed" in tables_in(postgres.url())
    postgres.run("DROP TABLE listed")
