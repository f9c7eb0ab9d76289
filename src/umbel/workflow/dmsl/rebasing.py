"""Moves a workflow to another folder, so that it still finds what it reads."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from umbel.core.errors import UmbelError
from umbel.core.paths import real_path
from umbel.core.ports import Access
from umbel.core.registry import registry
from umbel.workflow.graph import Node, Workflow
from umbel.workflow.locations import Location, locate_paths, map_leaves


def rebase(workflow: Workflow, path: Path) -> Workflow:
    """The workflow as a file at `path` should have it. What it writes moves with it, since it writes only there."""
    old, new = (real_path(file.absolute().parent) for file in (workflow.path, path))
    nodes = {name: node if old == new else _node(node, old, new) for name, node in workflow.nodes.items()}
    return replace(workflow, nodes=nodes, path=path.absolute())


def _node(node: Node, old: Path, new: Path) -> Node:
    step, options = registry().steps.get(node.step), dict(node.options)
    for name, option in step.options.items() if step else ():
        if name in options and option.access in (Access.READS, Access.MAY_READ):
            options[name] = map_leaves(options[name], partial(_moved, access=option.access, old=old, new=new))
    return replace(node, options=options)


def _moved(given: object, access: Access, old: Path, new: Path) -> object:
    with suppress(UmbelError):  # What is not a path is refused when the workflow is checked.
        found = locate_paths(given, access, [old])
        if isinstance(found, Location):
            return found.relative_to(new) or given
    return given
