"""From the subjects to their clusters, described once in each view."""

import itertools
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from umbel.columns.encoding import encode
from umbel.core import progress
from umbel.core.arrays import Ints
from umbel.core.errors import counted
from umbel.core.kinds import Role
from umbel.methods.compiling import serial_blas
from umbel.methods.explain.conditions import BinnedColumns
from umbel.methods.metrics.agreement import normalised_information
from umbel.methods.multiview.cotraining import shared_axes
from umbel.methods.multiview.fit import MultiViewFit, MultiViewOptions, ViewFit, fit_views
from umbel.methods.multiview.redescriptions import Query, redescribe
from umbel.results.build import FittedClusters, build_clustering, largest_first
from umbel.results.clustering import Clustering
from umbel.results.description import Description, Feature, features_of, rule_text
from umbel.results.explanation import ExplainOptions, are_categories, examples_of, explanation_of, including, values_of
from umbel.results.figures import RowStatistics
from umbel.results.row_listing import row_named
from umbel.steps.views.model import KnownView, ViewModel
from umbel.steps.views.page import views_layout
from umbel.steps.views.subjects import AlignedViews
from umbel.steps.views.summary import (
    BaselineClustering,
    ClusterInView,
    RedescriptionSummary,
    ViewCluster,
    ViewFacts,
    ViewSummary,
)

_METHODS = {
    "table": "the default one, on the views side by side",
    "consensus": "a consensus of the views' clusters",
    "fusion": "the default one, with its borders drawn on a graph of all the views",
    "multilayer": "multilayer clustering",
    "co-spectral": "co-regularised spectral clustering",
    "co-em": "co-EM",
}
_LEAST_SEEN = 0.1
_COLUMNS_FOR_RULES, _COLUMNS_EXPLAINED, _ROWS_EXPLAINED, _VIEWS_REDESCRIBED, _REDESCRIPTIONS = 40, 12, 2000, 4, 12


@dataclass(frozen=True)
class ViewReportOptions:
    row: str | None
    contributions: str
    depth: int


@dataclass(frozen=True)
class _ViewDescription:
    name: str
    fit: ViewFit
    names: list[str]
    features: list[Feature]  # the more telling ones, the most first
    labels: Ints  # from 0; -1 for a subject that the view lacks
    description: Description


def fit_shared_clusters(
    subjects: AlignedViews, settings: MultiViewOptions, report: ViewReportOptions, missing: list[str]
) -> Clustering:
    table, usages, id = subjects.table, dict(subjects.usages), subjects.table.by_name.get(subjects.id or "")
    inputs = {
        view: [input for name in names if (input := usages[name].input)] for view, names in subjects.views.items()
    }
    row_named(table, id, report.row, np.zeros(len(table), np.intp))
    fit = fit_views([encode(table, columns).data.take(subjects.order) for columns in inputs.values()], settings)
    known = []
    for (view, columns), view_fit in zip(inputs.items(), fit.views, strict=True):
        kept = list(itertools.compress(columns, view_fit.kept))
        if view_fit.space:
            own_names = [subjects.own_names[column.name] for column in kept]
            known.append(KnownView(view, kept, own_names, view_fit.space, view_fit.points))
        why = "does not support the groups that the other views see" if fit.are_linked else "has no clear clusters"
        for name in (column.name for column in columns if column not in kept):
            usages[name] = replace(usages[name], role=Role.DESCRIBED, reason=why)
    answers = [own for own in subjects.answers if any(view.name == own.view for view in known)]
    model = ViewModel(known, fit.labels, subjects.id, answers=answers)
    progress.stage("Placing every subject")
    first, k = model.label(table), int(fit.labels.max()) + 1
    in_order = first.labels[subjects.order]
    numbers = np.append(largest_first(in_order[in_order > 0] - 1, k), -1)
    labels, sample = numbers[first.labels - 1], subjects.order[fit.sample]
    model = replace(model, example_clusters=numbers[fit.labels])
    progress.stage("Describing the clusters")
    shuffled = subjects.order[np.random.default_rng(settings.seed).permutation(len(table))]
    views = [_describe_view(*view, subjects, labels, shuffled) for view in zip(inputs, fit.views, strict=True)]
    telling = {feature.input.name for view in views for feature in view.features}
    telling |= usages.keys() - itertools.chain(*subjects.views.values())
    with serial_blas():
        shared, correlations = shared_axes([view.points for view in fit.views if view.space or len(known) < 2])
    chosen = row_named(table, id, report.row, labels)
    explain_options = ExplainOptions(report.contributions, seed=settings.seed)
    facts = [_facts(view, labels[sample], shuffled, chosen, explain_options) for view in views]
    redescriptions = _redescriptions(views, shuffled, report.depth, settings.seed)
    selection = ", on the columns that mvReliefF keeps" if settings.selects and fit.are_linked else ""
    make_summary = partial(
        ViewSummary,
        answer=_answer(fit, [view.name for view in known], int((labels >= 0).sum()), len(labels), k, settings),
        weak=k > 1 and fit.is_weak,
        other_k=[],
        method=settings.method,
        how=_METHODS[fit.method] + selection,
        views=facts,
        agreement=[[normalised_information(view.alone, other.alone) for other in fit.views] for view in fit.views],
        concatenated=_baseline(fit.concatenated, labels[sample]),
        canonical_correlations=correlations,
        redescriptions=redescriptions,
    )
    notes = []
    if len(sample) < (labels >= 0).sum():
        notes.append(f"The clusters were formed on a sample of {len(sample):,}, who then voted on the rest.")
    model, final = model.with_prototypes(table, labels), replace(first, labels=labels + 1)
    fitted = FittedClusters(table, usages, final, model, shuffled, id, missing, settings.seed, notes, None, k, telling)
    return build_clustering(fitted, make_summary, views_layout(shared, correlations, sample), partial(_clusters, views))


def _describe_view(name: str, fit: ViewFit, subjects: AlignedViews, labels: Ints, shuffled: Ints) -> _ViewDescription:
    names = subjects.views[name]
    features = features_of(subjects.usages[column] for column in names)
    is_known = [feature.usage.column.values.is_valid().to_numpy(zero_copy_only=False) for feature in features]
    is_here = np.any(is_known, axis=0)
    view_labels = np.where(is_here, labels, -1)
    figures = RowStatistics(view_labels, None, shuffled, int(labels.max()) + 1)
    best = np.lexsort((-fit.weights, ~fit.kept))[: min(int(fit.kept.sum()) or len(names), _COLUMNS_FOR_RULES)]
    description = Description([features[column] for column in best], figures)
    return _ViewDescription(name, fit, names, description.features, view_labels, description)


def _clusters(views: list[_ViewDescription], overall: Description) -> list[ViewCluster]:
    by_view, clusters = [view.description.clusters() for view in views], []
    for cluster, *in_each in zip(overall.clusters(), *by_view, strict=True):
        rules, in_views, largest = {}, {}, max(seen.size for seen in in_each)
        for view, seen in zip(views, in_each, strict=True):
            if seen.size < _LEAST_SEEN * largest:
                seen = replace(seen, rule="too few subjects", precision=0.0, recall=0.0, traits=[])
            rules[view.name] = seen.rule
            headlines = [trait.headline for trait in seen.traits[:3]]
            in_views[view.name] = ClusterInView(seen.precision, seen.recall, headlines)
        clusters.append(ViewCluster(**vars(cluster), rules=rules, in_views=in_views))
    return clusters


def _baseline(theirs: Ints, labels: Ints) -> BaselineClustering:
    sizes = sorted(np.bincount(theirs[theirs >= 0]).tolist(), reverse=True)
    return BaselineClustering(normalised_information(theirs, labels), sizes)


def _facts(
    view: _ViewDescription, sampled: Ints, shuffled: Ints, chosen: tuple[int, str], explain_options: ExplainOptions
) -> ViewFacts:
    progress.stage(f"Explaining {view.name}")
    rows, row = shuffled[view.labels[shuffled] >= 0][:_ROWS_EXPLAINED], None
    if view.labels[chosen[0]] >= 0:
        rows, index = including(rows, chosen[0])
        row = index, chosen[1]
    features, explanation = view.features[:_COLUMNS_EXPLAINED], None
    if len(np.unique(view.labels[rows])) > 1:
        names = [str(label + 1) for label in range(view.labels.max() + 1)]
        examples = examples_of(features, rows, view.labels[rows])
        explanation = explanation_of(examples, features, names, None, row, explain_options)
    order = np.argsort(-view.fit.weights, kind="stable").tolist()
    weights = {view.names[column]: float(view.fit.weights[column]) for column in order}
    kept = [view.names[column] for column in order if view.fit.kept[column]]
    subjects = int((view.labels >= 0).sum())
    return ViewFacts(view.name, subjects, len(order), kept, weights, _baseline(view.fit.alone, sampled), explanation)


def _redescriptions(views: list[_ViewDescription], shuffled: Ints, depth: int, seed: int) -> list[RedescriptionSummary]:
    progress.stage("Seeking redescriptions")
    by_merit, best = [], sorted(views, key=lambda view: -view.fit.weights.max())[:_VIEWS_REDESCRIBED]
    for pair in itertools.combinations([view for view in views if any(view is chosen for chosen in best)], 2):
        rows = shuffled[np.all([view.labels[shuffled] >= 0 for view in pair], axis=0)][:_ROWS_EXPLAINED]
        sides = [BinnedColumns(values_of(view.features, rows), are_categories(view.features)) for view in pair]
        for redescription in redescribe(sides[0], sides[1], depth, seed) if len(rows) > 1 else ():
            queries = [_query_text(redescription.left, pair[0]), _query_text(redescription.right, pair[1])]
            counts, names = redescription.agreement, [view.name for view in pair]
            cells = counts.both, counts.left_only, counts.right_only, counts.neither
            described = RedescriptionSummary(names, queries, counts.jaccard, *cells, counts.p_value)
            by_merit.append((redescription.merit, described))
    return [described for _, described in sorted(by_merit, key=lambda pair: -pair[0])[:_REDESCRIPTIONS]]


def _query_text(query: Query, view: _ViewDescription) -> str:
    texts = [rule_text(rule, view.features) for rule in query]
    return " or ".join(
        f"({text})" if len(rule) > 1 < len(query) else text for text, rule in zip(texts, query, strict=True)
    )


def _answer(fit: MultiViewFit, used: list[str], count: int, size: int, k: int, settings: MultiViewOptions) -> str:
    subjects = counted(count, "subject") + (f" of {size:,}" if count < size else "")
    if k == 1 and settings.k:
        return f"All {subjects} are in one cluster, as asked."
    if k == 1:
        return f"There are no clear clusters among the {subjects}."
    opening = f"The {subjects} fall into {k} clusters."
    weak = " The split is weak: no clear gaps part them." if fit.is_weak else ""
    if fit.are_linked:
        return f"{opening} They rest on {'every view' if len(used) == len(fit.views) else ', '.join(used)}.{weak}"
    whose = f"{used[0]}, whose own are the clearest" if len(used) == 1 else "the views side by side"
    return f"{opening} The views share no groups, so these are those of {whose}.{weak}"
