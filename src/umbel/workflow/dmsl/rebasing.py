"""Moves a workflow to another folder, so that it still finds what it reads."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from umbel.core.errors import UmbelError
from umbel.core.paths import relative_path
from umbel.core.ports import Access
from umbel.core.registry import registry
from umbel.workflow.graph import Node, Workflow
from umbel.workflow.locations import Location, located, map_leaves


def rebased(workflow: Workflow, path: Path) -> Workflow:
    """The workflow as a file at `path` should have it. What it writes moves with it, since it writes only there."""
    old, new = (Path(os.path.realpath(file.absolute().parent)) for file in (workflow.path, path))
    nodes = {name: node if old == new else _node(node, old, new) for name, node in workflow.nodes.items()}
    return replace(workflow, nodes=nodes, path=path.absolute())


def _node(node: Node, old: Path, new: Path) -> Node:
    step, options = registry().steps.get(node.step), dict(node.options)
    for name, option in step.options.items() if step else ():
        if name in options and option.access in (Access.READS, Access.MAY_READ):
            options[name] = map_leaves(options[name], partial(_moved, access=option.access, old=old, new=new))
    return replace(node, options=options)


def _moved(given: Any, access: Access, old: Path, new: Path) -> Any:
    with suppress(UmbelError):  # What is not a path is refused when the workflow is checked.
        found = located(given, access, [old])
        if isinstance(found, Location) and found.path and found.is_relative:
            return found.prefix + relative_path(found.path, new).as_posix()
    return given
