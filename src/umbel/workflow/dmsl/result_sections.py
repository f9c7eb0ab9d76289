"""Writes what a `cluster` node found as a Knowledge section."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from umbel.columns.encoding import encode
from umbel.core.errors import UmbelError, listing
from umbel.results.clustering import Clustering
from umbel.results.model_file import model_text
from umbel.steps.mixture.model import MixtureModel
from umbel.workflow.dmsl import moments
from umbel.workflow.dmsl.elements import add
from umbel.workflow.dmsl.em_model import EmModel, add_model
from umbel.workflow.dmsl.em_task import EmTask
from umbel.workflow.dmsl.free_form import add_own

MAX_COVARIANCE_CELLS = 250_000


def add_result(section: Element, task: EmTask | None, result: object, weight: object, folder: Path) -> None:
    """`task` is None for a hierarchy, which DMSL has no elements for. `weight` is the node's option."""
    holder = section
    if task:
        section.set("type", "emmodel")
        holder = add(section, "Model")
        add(holder, "ModelSettings", primarykey=task.primary_key, buildtable=task.matrix)
    details = add_own(section, "Result")
    if isinstance(result, UmbelError):
        add(add(holder, "Errors"), "Error", result)
    elif isinstance(result, Clustering):
        summary = result.summary
        details.set("rows", str(summary["rows"]))
        for cluster in summary["clusters"]:
            add_own(details, "Cluster", cluster["rule"], number=str(cluster["cluster"]), size=str(cluster["size"]))
        if isinstance(result.model, MixtureModel):
            _add_mixture(holder, details, result, result.model, weight)
            add_own(details, "ModelFile", f"\n{model_text(result.model, folder)}")


def _add_mixture(holder: Element, details: Element, result: Clustering, model: MixtureModel, weight: object) -> None:
    facts = result.summary["model"]
    names, caveats = facts["measurements"], _caveats(model, facts)
    index_of = {column.name: index for index, column in enumerate(model.inputs)}
    order = np.array([index_of[name] for name in names], np.intp)
    fits = model.clusters.size * len(names) ** 2 <= MAX_COVARIANCE_CELLS
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        if facts["logged"] or model.clusters.space.axes:
            values, column = encode(result.table, model.inputs).data.values, weight or result.table.weight
            weights = result.table.column(str(column)).numbers if column else np.ones(len(values))
            means, covariances = moments.of_rows(values, result.labels, weights, result.k, fits)
        else:
            means, covariances = moments.of_components(model, fits)
    if not fits:
        caveats.append(f"Variances is empty: it would hold more than {MAX_COVARIANCE_CELLS:,} numbers.")
    if not all(np.isfinite(part).all() for part in (means, covariances) if part is not None):
        means, covariances, order = means[:, :0], None, order[:0]
        caveats.append("Means and Variances are empty: a column is blank throughout a cluster, or is too large.")
    # On axes, or with categories, the likelihood is not that of a density over these dimensions.
    is_comparable = model.clusters.space.axes is None and len(model.inputs) == len(names)
    exact = EmModel(
        float(facts["log_likelihood"]) if is_comparable else None,
        facts["iterations"],
        np.bincount(model.clusters.owners, model.clusters.mixture.weights).tolist(),
        means.T[order].tolist(),
        covariances[:, order][:, :, order].tolist() if covariances is not None and names else [],
    )
    add_model(holder, exact)
    details.attrib |= {
        "family": facts["family"],
        "likelihood": str(facts["log_likelihood"]),
        "converged": str(facts["converged"]).lower(),
        "complete": str(not caveats).lower(),
        "digest": exact.digest,
    }
    for name in names:
        add_own(details, "Dimension", name=name, type=model.inputs[index_of[name]].type)
    for caveat in caveats:
        add_own(details, "Caveat", caveat)


def _caveats(model: MixtureModel, facts: dict[str, Any]) -> list[str]:
    """Each way in which the fitted model is more than one Gaussian for each cluster."""
    caveats, clusters = [], model.clusters
    of_rows = "Means and Variances are those of each cluster's rows, in the columns' own units."
    if facts["logged"]:
        caveats.append(f"Fitted on a log scale: {listing(facts['logged'])}. {of_rows}")
    if axes := clusters.space.axes:
        caveats.append(
            f"Fitted on {len(axes.directions)} principal axes. {of_rows} Likelihood is empty, since it is of the axes."
        )
    if degrees := facts["degrees_of_freedom"]:
        caveats.append(
            f"The components are Student's t with {degrees:g} degrees of freedom. "
            "Variances has covariances, and not scale matrices."
        )
    if clusters.mixture.size > clusters.size:
        caveats.append(
            f"The {clusters.mixture.size} components are joined into {clusters.size}. "
            "Each Weight, mean and Variance is that of a whole cluster."
        )
    if noise := facts["noise_weight"]:
        caveats.append(f"A noise component has {noise:.3g} of the weight. Weights shares out the rest.")
    if categories := [column.name for column in model.inputs if column.type == "category"]:
        caveats.append(
            f"Categories also form the clusters, and have no Mean: {listing(categories)}. "
            "Likelihood is empty, since it counts them."
        )
    return caveats
