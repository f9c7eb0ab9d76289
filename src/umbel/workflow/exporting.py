"""`umbel.export`."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from umbel.core import progress
from umbel.core.errors import UmbelError, pick_name
from umbel.core.output import check_targets, text_writer, write_together
from umbel.core.paths import real_path, relative_path
from umbel.core.secrets import without_passwords
from umbel.workflow.checks import Checked, check
from umbel.workflow.graph import Node, Workflow
from umbel.workflow.locations import Location, map_leaves
from umbel.workflow.outcomes import Listener, Printer
from umbel.workflow.overrides import Overrides
from umbel.workflow.problems import Problems
from umbel.workflow.running import Place, opened, several
from umbel.workflow.script import script_text
from umbel.workflow.tasks import needed_by

Language = Literal["python", "dmsl"]


def export(
    workflow: Place | Workflow,
    to: Language,
    out: Place,
    set: Overrides = (),
    *,
    unfitted: bool = False,
    allow_write: Place | Iterable[Place] = (),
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
    path = Path(os.path.expanduser(out))  # noqa: PTH111
    if not path.name or (is_script and path.name.lower() == "umbel.py"):
        raise UmbelError(
            f"Cannot write {path}: {'it would import itself' if path.name else 'it names no file'}.", "out"
        )
    checked = check(opened(workflow), set, allow_write=several(allow_write), needs_files=False)
    checked.problems.raise_any()
    check_targets(path.parent, [path.name], checked.guard.inputs)
    listener = None if unfitted else Listener() if quiet else Printer()
    text = exported_text(checked, is_script, path.parent, listener, cache)
    write_together(path.parent, {path.name: text_writer(text)}, checked.guard.inputs)
    return path


def exported_text(
    checked: Checked, is_script: bool, folder: Path, listener: Listener | None, cache: bool = True
) -> str:
    """For a file in `folder`. With no listener, nothing is fitted."""
    if is_script:
        return script_text(checked, real_path(folder))
    from umbel.workflow.dmsl.exporting import dmsl_text
    from umbel.workflow.dmsl.rebasing import rebased

    results = _fitted(checked, listener, cache) if listener else {}
    return dmsl_text(rebased(_with_settled_paths(checked), folder / checked.workflow.path.name), results)


def _fitted(checked: Checked, listener: Listener, cache: bool) -> dict[str, object]:
    """Each `cluster` node's result, or the error that stopped it. No node's `out` is written."""
    from umbel.workflow.runner import Want, execute

    names = [name for name, task in checked.tasks.items() if task.step_name == "cluster"]
    needed = needed_by(names, checked.tasks)
    tasks = {name: task.without_out() for name, task in checked.tasks.items() if name in needed}
    outcomes = execute(replace(checked, tasks=tasks, problems=Problems()), Want.ANALYSES, listener, cache=cache)
    results: dict[str, object] = {}
    for name in names:
        before = needed_by([name], tasks)
        problem = next((one.problem for one in outcomes.values() if one.problem and one.node in before), None)
        results[name] = UmbelError(str(problem)) if problem else outcomes[name].result
        if problem:
            with progress.listening(listener):
                progress.note(f"Note: '{name}' is exported with no fitted model. {problem}")
    return results


def _with_settled_paths(checked: Checked) -> Workflow:
    """A path from `--set` starts at the current folder, and one in a workflow at its own."""

    def settled(leaf: Any) -> Any:
        if isinstance(leaf, Location) and leaf.path and leaf.is_relative:
            return leaf.prefix + relative_path(leaf.path, checked.guard.bounds.home).as_posix()
        return leaf.text if isinstance(leaf, Location) else leaf

    nodes = {}
    for name, node in checked.workflow.nodes.items():
        task = checked.tasks[name]
        own = {
            option: map_leaves(value, settled) for option, value in task.options.items() if option in task.set_by_user
        }
        options = map_leaves(
            node.options | own, lambda leaf: without_passwords(leaf) if isinstance(leaf, str) else leaf
        )
        nodes[name] = Node(node.step, node.inputs, options)
    return replace(checked.workflow, nodes=nodes)
