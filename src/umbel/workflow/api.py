"""`umbel.run` and `umbel.export`."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from umbel.core import progress
from umbel.core.errors import UmbelError, pick_name
from umbel.core.output import check_targets, write_text
from umbel.core.paths import expand_user, real_path
from umbel.core.secrets import without_passwords
from umbel.workflow.checks import CheckedWorkflow, check
from umbel.workflow.file import load
from umbel.workflow.graph import Workflow
from umbel.workflow.locations import Location, map_leaves
from umbel.workflow.outcomes import NodeListener, NodePrinter
from umbel.workflow.overrides import Overrides
from umbel.workflow.problems import Problems, WorkflowError
from umbel.workflow.script import script_text
from umbel.workflow.tasks import needed_by

Language = Literal["python", "dmsl"]
PathName = str | os.PathLike[str]


def run(
    workflow: PathName | Workflow,
    set: Overrides = (),
    *,
    only: str | Iterable[str] = (),
    allow_write: PathName | Iterable[PathName] = (),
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
    from umbel.workflow.runner import Include, execute

    checked = check(open_workflow(workflow), set, only=_as_names(only), allow_write=_as_names(allow_write))
    listener = NodeListener() if quiet else NodePrinter()
    outcomes = execute(checked, Include.RESULTS, listener, cache=cache, threads=threads)
    if failed := [outcome for outcome in outcomes.values() if outcome.problem]:
        raise WorkflowError(outcome.problem for outcome in failed if outcome.problem) from failed[0].error
    return {name: outcome.result for name, outcome in outcomes.items()}


def open_workflow(workflow: PathName | Workflow) -> Workflow:
    return workflow if isinstance(workflow, Workflow) else load(expand_user(workflow))


def _as_names(given: PathName | Iterable[PathName]) -> list[str]:
    return [os.fspath(name) for name in ([given] if isinstance(given, str | os.PathLike) else given)]


def export(
    workflow: PathName | Workflow,
    to: Language,
    out: PathName,
    set: Overrides = (),
    *,
    unfitted: bool = False,
    allow_write: PathName | Iterable[PathName] = (),
    cache: bool = True,
    quiet: bool = False,
) -> Path:
    """Write a workflow as a Python script or as DMSL, and return the file's path.

    Parameters
    ----------
    set
        Options to change first, as for `run`.
    unfitted
        Leave the fitted mixtures out of the DMSL, and read no rows.
    allow_write
        Folders, besides the workflow's own, in which the script may write.
    """
    is_script = pick_name(to, ("python", "dmsl"), "language") == "python"
    if is_script and unfitted:
        raise UmbelError("--unfitted applies only to --to dmsl.", "unfitted")
    path = expand_user(out)
    if not path.name or (is_script and path.name.lower() == "umbel.py"):
        reason = "it would import itself" if path.name else "it names no file"
        raise UmbelError(f"Cannot write {path}: {reason}.", "out")
    checked = check(open_workflow(workflow), set, allow_write=_as_names(allow_write), needs_files=False)
    checked.problems.raise_any()
    check_targets(path.parent, [path.name], checked.guard.inputs)
    listener = None if unfitted else NodeListener() if quiet else NodePrinter()
    write_text(path, exported_text(checked, is_script, path.parent, listener, cache), checked.guard.inputs)
    return path


def exported_text(
    checked: CheckedWorkflow, is_script: bool, folder: Path, listener: NodeListener | None, cache: bool = True
) -> str:
    """For a file in `folder`. With no listener, nothing is fitted."""
    if is_script:
        return script_text(checked, real_path(folder))
    from umbel.workflow.dmsl.exporting import dmsl_text
    from umbel.workflow.dmsl.rebasing import rebase

    results = _fit_mixtures(checked, listener, cache) if listener else {}
    return dmsl_text(rebase(_with_resolved_paths(checked), folder / checked.workflow.path.name), results)


def _fit_mixtures(checked: CheckedWorkflow, listener: NodeListener, cache: bool) -> dict[str, object]:
    """Each `cluster` node's result, or the error that stopped it. No node's `out` is written."""
    from umbel.workflow.runner import Include, execute

    names = [name for name, task in checked.tasks.items() if task.step_name == "cluster"]
    needed = needed_by(names, checked.tasks)
    tasks = {name: task.without_out() for name, task in checked.tasks.items() if name in needed}
    outcomes = execute(replace(checked, tasks=tasks, problems=Problems()), Include.ANALYSES, listener, cache=cache)
    results: dict[str, object] = {}
    for name in names:
        before = needed_by([name], tasks)
        problem = next(filter(None, (outcome.problem for node, outcome in outcomes.items() if node in before)), None)
        results[name] = UmbelError(str(problem)) if problem else outcomes[name].result
        if problem:
            with progress.listening(listener):
                progress.note(f"Note: '{name}' is exported with no fitted model. {problem}")
    return results


def _with_resolved_paths(checked: CheckedWorkflow) -> Workflow:
    """A path from `--set` starts at the current folder, and one in a workflow at its own."""

    def resolve(leaf: object) -> object:
        if isinstance(leaf, Location):
            leaf = leaf.relative_to(checked.guard.bounds.home) or leaf.text
        return without_passwords(leaf) if isinstance(leaf, str) else leaf

    nodes = {}
    for name, node in checked.workflow.nodes.items():
        task = checked.tasks[name]
        overrides = {option: value for option, value in task.options.items() if option in task.set_by_user}
        nodes[name] = replace(node, options=map_leaves(node.options | overrides, resolve))
    return replace(checked.workflow, nodes=nodes)
