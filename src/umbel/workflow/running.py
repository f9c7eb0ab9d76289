"""`umbel.run`."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from umbel.workflow.checks import check
from umbel.workflow.file import load
from umbel.workflow.graph import Workflow
from umbel.workflow.outcomes import Listener, Printer
from umbel.workflow.overrides import Overrides
from umbel.workflow.problems import WorkflowError

Place = str | os.PathLike[str]


def run(
    workflow: Place | Workflow,
    set: Overrides = (),
    *,
    only: str | Iterable[str] = (),
    allow_write: Place | Iterable[Place] = (),
    cache: bool = True,
    threads: int | None = None,
    quiet: bool = False,
) -> dict[str, Any]:
    """Run a workflow, and return each node's result by its name.

    Parameters
    ----------
    workflow
        The path of its file.
    set
        Options for this run: {"segments.k": 3}, or words as `--set` takes them. A source may be a data frame.
    only
        Run these nodes and what they need. By default all.
    allow_write
        Folders, besides its own, in which the workflow may write.
    cache
        Whether to use and keep finished work.

    Raises
    ------
    WorkflowError
        With every problem that the checks found, or else with every node that failed.
    """
    from umbel.workflow.runner import Want, execute

    checked = check(opened(workflow), set, only=several(only), allow_write=several(allow_write))
    outcomes = execute(checked, Want.RESULTS, Listener() if quiet else Printer(), cache=cache, threads=threads)
    if failed := [outcome for outcome in outcomes.values() if outcome.problem]:
        raise WorkflowError(outcome.problem for outcome in failed if outcome.problem) from failed[0].error
    return {name: outcome.result for name, outcome in outcomes.items()}


def opened(workflow: Place | Workflow) -> Workflow:
    return workflow if isinstance(workflow, Workflow) else load(Path(os.path.expanduser(workflow)))  # noqa: PTH111


def several(given: Place | Iterable[Place]) -> list[str]:
    return [os.fspath(one) for one in ([given] if isinstance(given, str | os.PathLike) else given)]
