"""A workflow, and what it found, as a DMSL document."""

from collections import Counter
from collections.abc import Mapping
from typing import Any
from xml.etree.ElementTree import Element

from umbel.core.ports import REPORTED_TABLE
from umbel.core.registry import registry
from umbel.workflow.dmsl.document import serialise_xml
from umbel.workflow.dmsl.elements import add
from umbel.workflow.dmsl.em_task import add_task, is_em, task_of
from umbel.workflow.dmsl.free_form import NAMESPACE, PREFIX, StepElement, add_notes, add_own, add_step
from umbel.workflow.graph import Node, Workflow

_LANGUAGE = "XML"


def dmsl_text(workflow: Workflow, results: Mapping[str, object]) -> str:
    """The text of the file, to be saved as UTF-8.

    `results` maps a `cluster` node's name to its Clustering, or to the UmbelError that stopped it.
    """
    root, title = Element("DMSL", {f"xmlns:{PREFIX}": NAMESPACE}), workflow.path.stem
    data = add(root, "DataModel", name=f"{title} data")
    prepared = add(root, "DataMiningModel", name=f"{title} prepared", dataModelRef=f"{title} data")
    add_notes(add(root, "DomainKnowledge", language=_LANGUAGE), workflow.knowledge)
    em_nodes = [name for name, node in workflow.nodes.items() if is_em(node)]
    tasks = {name: add(root, "DataMiningTask", language=_LANGUAGE, name=name) for name in em_nodes or [title]}
    matrices, fields = _matrix_names(workflow), _fields(workflow, results)
    task = next(iter(tasks.values()))
    for order, (name, node) in enumerate(workflow.nodes.items(), 1):
        if is_em(node):
            task = tasks[name]
            add_task(task, task_of(node, matrices))
        holder = task
        if name in matrices:
            section, tag = (data, "DataMatrix") if node.step == "read" else (prepared, "DataMiningMatrix")
            holder = add(section, tag, name=matrices[name])
            for field in fields.get(name, []):
                add_own(holder, "Field", name=field["name"], kind=field["kind"])
        add_step(holder, StepElement(name, node, order, workflow.positions.get(name), is_em(node)))
    fitted = {name: node for name, node in workflow.nodes.items() if name in results and node.step == "cluster"}
    for name, node in fitted.items():
        from umbel.workflow.dmsl.result_sections import add_result  # Only results need the numerical libraries.

        section = add(root, "Knowledge", language=_LANGUAGE, name=name)
        em_task = task_of(node, matrices) if is_em(node) else None
        add_result(section, em_task, results[name], node.options.get("weight"), workflow.path.parent)
    if not fitted:
        add(root, "Knowledge", language=_LANGUAGE, name=title)
    return serialise_xml(root)


def _matrix_names(workflow: Workflow) -> dict[str, str]:
    """The nodes that read or prepare data. A matrix has its table's name, unless that is taken, or else its node's."""
    tables = {
        name: table.strip()
        for name, node in workflow.nodes.items()
        if node.step == "read" and isinstance(table := node.options.get("table"), str) and table.strip()
    }
    uses = Counter(name.strip().casefold() for name in (*workflow.nodes, *tables.values()))
    return {
        name: tables[name] if name in tables and uses[tables[name].casefold()] == 1 else name
        for name, node in workflow.nodes.items()
        if node.step == "read" or _prepares(node)
    }


def _prepares(node: Node) -> bool:
    step = registry().steps.get(node.step)
    return step is not None and (step.gives.is_prepared or step.gives == REPORTED_TABLE)


def _fields(workflow: Workflow, results: Mapping[str, object]) -> dict[str, list[dict[str, Any]]]:
    """The columns of each node whose rows were clustered."""
    return {
        source: getattr(results[name], "summary", {}).get("roles", [])
        for name, node in workflow.nodes.items()
        if name in results
        and not isinstance(results[name], Exception)
        and isinstance(source := node.inputs.get("source"), str)
    }
