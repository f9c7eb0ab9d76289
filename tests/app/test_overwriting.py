"""On the canvas, a node replaces the workflow's own output, and asks before it replaces anything else."""

import time

import pytest

from umbel.app.validation import validate
from umbel.app.worker_client import WorkerClient
from umbel.workflow.graph import Node, Workflow


@pytest.fixture
def write(project):
    """Runs a write node, and gives the problem that it met."""

    def run(out, rows=5, file="flow.toml", **options):
        nodes = {
            "some": Node("sample", {}, {"source": "penguins.csv", "rows": rows}),
            "write": Node("write", {"source": "some"}, {"out": out, **options}),
        }
        workflow = Workflow(nodes, project.folder / file)
        found = validate(project, workflow)
        assert not found.checked.problems
        runs.start(workflow, {"some": 1, "write": 2}, found, ["write"], [])
        while runs.is_busy:
            runs.listen()
            time.sleep(0.02)
        return runs.updates[2].problem

    runs = WorkerClient(project)
    yield run
    runs.close()


def test_a_write_node_asks_first(write, folder):
    (other := folder / "other.csv").write_text("mine\n1\n")
    problem = write("other.csv")
    assert (problem.field, other.read_text()) == ("replace", "mine\n1\n")
    assert "tick replace" in problem.message
    for rows in (5, 7):
        assert write("own.csv", rows) is None
        assert len((folder / "own.csv").read_text().splitlines()) == rows + 1
    assert write("own.csv", file="another.toml").field == "replace"
    (folder / "own.csv").write_text("edited\n1\n")
    assert write("own.csv", 9).field == "replace"
    assert write("other.csv", replace=True) is None
    assert write("other.csv", 7) is None
    assert len(other.read_text().splitlines()) == 8
