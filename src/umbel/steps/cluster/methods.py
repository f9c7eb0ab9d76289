"""The method table: every choice of `--method`. A plug-in adds one in the entry-point group `umbel.methods`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, get_args

from umbel.core.hints import Hint
from umbel.core.plugins import ExtensibleTable
from umbel.steps.options import Linkage

if TYPE_CHECKING:
    from umbel.core.arrays import Floats, Ints
    from umbel.methods.flat.types import FlatFit, FlatOptions

DISTANCE_OPTIONS = ("scale", "column_weights", "blanks")
_EM_OPTIONS = ("family", "criterion", "starts", "start", "max_iter", "tol", "stop")


@dataclass(frozen=True)
class Method:
    title: str
    fit: "Callable[[Floats, FlatOptions, int], FlatFit | Ints] | str" = ""
    """For a flat method. It takes the scaled rows, the options and a seed; labels count from 0, and noise is -1."""
    options: tuple[str, ...] = ("k", *DISTANCE_OPTIONS)  # of `cluster`, that apply to it
    kind: Literal["flat", "mixture", "hierarchy"] = "flat"
    proper_name: str = ""  # in a report, if not as the option spells it
    finds_noise: bool = False
    remedy: str = ""  # for when every row is noise
    finds_any_shape: bool = False  # so a low silhouette does not make its answer weak
    score: str = "silhouette"  # by which it chooses k
    has_centres: bool = False  # its model can be the clusters' own means or formulas
    is_pairwise: bool = False  # it needs every distance, and so takes a sample that covers the rows
    most_rows: float = math.inf
    cuts_columns: bool = False  # it measures no distance, takes categories as codes, and may stop short of k


def _mixture(title: str) -> Method:
    return Method(title, options=("k", "weight", *_EM_OPTIONS, "compute", "no_fetch"), kind="mixture")


def _density(
    name: str, title: str, fit: str, options: tuple[str, ...], remedy: str, most_rows: float = 20_000_000
) -> Method:
    return Method(
        title,
        fit,
        (*options, *DISTANCE_OPTIONS),
        proper_name=name,
        finds_noise=True,
        remedy=remedy,
        finds_any_shape=True,
        most_rows=most_rows,
    )


def _on_a_graph(name: str, title: str, fit: str, options: tuple[str, ...], score: str, most_rows: int) -> Method:
    return Method(
        title,
        f"umbel.methods.flat.graph_methods:{fit}",
        ("k", *options, *DISTANCE_OPTIONS),
        proper_name=name,
        finds_any_shape=True,
        score=score,
        most_rows=most_rows,
    )


METHODS = ExtensibleTable(
    "umbel.methods",
    Method,
    {
        "auto": _mixture("Find the clusters by the method, the columns and the k that the evidence favours."),
        "gaussian": _mixture("Fit the textbook Gaussian mixture."),
        "latent-classes": _mixture("Fit latent classes, in which ratings are ordinal and the columns independent."),
        **{
            linkage: Method(
                f"Build a hierarchy by {linkage} linkage.",
                options=("k", "metric", "cut", "height", *DISTANCE_OPTIONS),
                kind="hierarchy",
            )
            for linkage in get_args(Linkage)
        },
        "kmeans": Method(
            "Cluster around means.", "umbel.methods.flat.centroids:fit_kmeans", proper_name="k-means", has_centres=True
        ),
        "kmeans-tree": Method(
            "Cluster by splitting one group at a time, as enhanced k-means does.",
            "umbel.methods.flat.centroids:fit_bisecting_kmeans",
            ("k", "split_by", *DISTANCE_OPTIONS),
            proper_name="enhanced k-means",
            has_centres=True,
        ),
        "kmedoids": Method(
            "Cluster around typical rows, by any distance.",
            "umbel.methods.flat.centroids:fit_kmedoids",
            ("k", "metric", *DISTANCE_OPTIONS),
            proper_name="k-medoids",
            is_pairwise=True,
        ),
        "dbscan": _density(
            "DBSCAN",
            "Find dense groups of any shape, and noise, by DBSCAN.",
            "umbel.methods.flat.density:fit_dbscan",
            ("eps", "min_samples", "min_size"),
            Hint("Raise {eps}, or lower {min_samples} or {min_size}."),
        ),
        "optics": _density(
            "OPTICS",
            "Find dense groups by OPTICS, and draw its reachability plot.",
            "umbel.methods.flat.density:fit_optics",
            ("eps", "xi", "min_samples", "min_size"),
            Hint("Raise {eps}, or lower {xi}, {min_samples} or {min_size}."),
            most_rows=5_000_000,
        ),
        "hdbscan": _density(
            "HDBSCAN",
            "Find groups of different densities, and noise, by HDBSCAN.",
            "umbel.methods.flat.density:fit_hdbscan",
            ("min_samples", "min_size"),
            Hint("Lower {min_size} or {min_samples}."),
        ),
        "spectral": _on_a_graph(
            "spectral clustering",
            "Cluster a graph of nearest rows by its spectrum.",
            "fit_spectral",
            ("min_samples",),
            "eigengap",
            2_000_000,
        ),
        "genie": _on_a_graph(
            "Genie",
            "Find groups of any shape by Genie, a single linkage that keeps their sizes from growing too unequal.",
            "fit_genie",
            ("gini",),
            "jump in conductance",
            10_000_000,
        ),
        "leiden": _on_a_graph(
            "Leiden",
            "Find the communities in a graph of nearest rows, by the Leiden method.",
            "fit_leiden",
            ("resolution", "min_samples"),
            "steadiness",
            10_000_000,
        ),
        "denclue": _density(
            "DENCLUE 2.0",
            "Cluster by the peaks of a density estimate, by DENCLUE 2.0.",
            "umbel.methods.flat.denclue:fit_denclue",
            ("bandwidth", "min_density", "min_size"),
            Hint("Raise {bandwidth}, or lower {min_density} or {min_size}."),
            most_rows=math.inf,
        ),
        "ocluster": Method(
            "Cut along the columns at the valleys of their histograms, by O-Cluster.",
            "umbel.methods.flat.ocluster:fit_ocluster",
            ("k", "sensitivity", "scale", "blanks"),
            proper_name="O-Cluster",
            finds_noise=True,
            remedy=Hint("Raise {sensitivity}."),
            finds_any_shape=True,
            has_centres=True,
            cuts_columns=True,
        ),
    },
)
