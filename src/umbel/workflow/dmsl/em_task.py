"""DMSL's EMClusterAnalysis element, and the `cluster` node that it stands for."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any
from xml.etree.ElementTree import Element

from umbel.core.errors import UmbelError
from umbel.steps.cluster import cluster
from umbel.workflow.dmsl.elements import add, children, count, discard_if_empty, number, quoted, take_value
from umbel.workflow.graph import Node

_MIXTURES = ("auto", "gaussian")
_TOO_MANY = 10**18


@dataclass(frozen=True)
class EmTask:
    """What is not stated is empty or None."""

    matrix: str = ""
    primary_key: str = ""
    clusters: int | None = None
    iterations: int | None = None
    percent: float | None = None  # EM stops when the likelihood changes by less


def is_em(node: Node) -> bool:
    return node.step == "cluster" and (node.options.get("method") or "auto") in _MIXTURES


def task_of(node: Node, matrices: Mapping[str, str]) -> EmTask:
    """`matrices` has the matrix that each node gives. A tolerance that is an amount cannot be put as a percentage."""
    source = node.inputs.get("source")
    if isinstance(source, str):
        matrix = matrices.get(source, source)
    else:
        matrix = _option(node, "table") or PurePosixPath(str(node.options.get("source") or "")).stem
    counts = (_option(node, name) for name in ("k", "max_iter"))
    clusters, iterations = (value if value and value < _TOO_MANY else None for value in counts)
    percent = _option(node, "tol") if _option(node, "stop") == "percent" else None
    return EmTask(matrix.strip(), (_option(node, "id") or "").strip(), clusters, iterations, percent)


def with_changes(options: Mapping[str, Any], before: EmTask, after: EmTask) -> dict[str, Any]:
    """The options of a node that stood for one task, so that it stands for another."""
    changes: dict[str, Any] = {}
    if after.clusters != before.clusters:
        changes["k"] = after.clusters
    if after.primary_key != before.primary_key:
        changes["id"] = after.primary_key or None
    if after.iterations != before.iterations:
        changes["max_iter"] = after.iterations
    if after.percent != before.percent:
        changes |= {"tol": after.percent, "stop": None if after.percent is None else "percent"}
    return {name: value for name, value in {**options, **changes}.items() if value is not None}


def add_task(parent: Element, task: EmTask) -> None:
    analysis = add(parent, "EMClusterAnalysis")
    add(analysis, "UseMatrix", task.matrix)
    add(analysis, "PrimaryKey", task.primary_key)
    settings = add(analysis, "AlgorithmInfo")
    add(settings, "clusters", task.clusters)
    add(settings, "maxiterations", task.iterations)
    add(settings, "LtoL", task.percent)


def take_task(analysis: Element) -> EmTask:
    settings = children(analysis, "AlgorithmInfo")
    names = "UseMatrix", "PrimaryKey", "clusters", "maxiterations", "LtoL"
    matrix, primary_key, clusters, iterations, change = (take_value([analysis, *settings], name) for name in names)
    for element in settings:
        discard_if_empty(analysis, element)
    percent = number(change.removesuffix("%").rstrip(), "LtoL") if change else None
    if percent is not None and percent < 0:
        raise UmbelError(f"<LtoL> should be a percentage from 0, not {quoted(change)}.")
    n_clusters = count(clusters, "clusters") if clusters else None
    max_iter = count(iterations, "maxiterations") if iterations else None
    return EmTask(matrix, primary_key, n_clusters, max_iter, percent)


def _option(node: Node, name: str) -> Any:
    """As the step would take it. A value that it would refuse is stated only in the free-form element."""
    try:
        return cluster.checked({name: node.options.get(name)}).get(name, cluster.options[name].default)
    except UmbelError:
        return None
