"""From the subjects to their clusters, described once in each view."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from umbel.columns.encoding import encode
from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import counted
from umbel.core.kinds import Role
from umbel.methods.compiling import serial_blas
from umbel.methods.explain.conditions import Steps
from umbel.methods.metrics.agreement import normalised_information
from umbel.methods.multiview.cotraining import shared_axes
from umbel.methods.multiview.fit import Fit, Settings, ViewFit, fit_views
from umbel.methods.multiview.redescriptions import Query, redescribe
from umbel.report.plot_data import Axis, Scatter
from umbel.results.assignment import Assignment
from umbel.results.clustering import Clustering
from umbel.results.description import Description, Feature, features_of, rule_text
from umbel.results.explanation import Asked, examples_of, explanation_of, including, values_of
from umbel.results.figures import RowFigures
from umbel.results.privacy import model_fields
from umbel.results.row_listing import cell_texts, listed_rows, row_named
from umbel.results.summarise import common_facts, largest_first
from umbel.steps.views.model import KnownView, ViewModel
from umbel.steps.views.page import views_page
from umbel.steps.views.subjects import Subjects
from umbel.steps.views.summary import InAView, Redescribed, Rival, ViewCluster, ViewFacts, ViewSummary

_METHODS = {
    "pipeline": "a consensus of the views' clusters",
    "multilayer": "multilayer clustering",
    "co-spectral": "co-regularised spectral clustering",
    "co-em": "co-EM",
}
_LEAST_SEEN = 0.1
_COLUMNS_FOR_RULES, _COLUMNS_EXPLAINED, _ROWS_EXPLAINED, _VIEWS_REDESCRIBED, _REDESCRIPTIONS = 40, 12, 2000, 4, 12


@dataclass(frozen=True)
class Shown:
    row: str | None
    contributions: str
    depth: int


@dataclass(frozen=True)
class _Described:
    name: str
    fit: ViewFit
    names: list[str]
    features: list[Feature]  # the more telling ones, the most first
    labels: Ints  # from 0; -1 for a subject that the view lacks
    description: Description


def find_shared_clusters(subjects: Subjects, settings: Settings, shown: Shown, missing: list[str]) -> Clustering:
    table, parts, id = subjects.table, dict(subjects.parts), subjects.table.by_name.get(subjects.id or "")
    inputs = {view: [one for name in names if (one := parts[name].input)] for view, names in subjects.views.items()}
    row_named(table, id, shown.row, np.zeros(len(table), np.intp))
    fit = fit_views([encode(table, own).data.take(subjects.order) for own in inputs.values()], settings)
    known = []
    for (view, own), found in zip(inputs.items(), fit.views, strict=True):
        kept = list(itertools.compress(own, found.kept))
        known += (
            [KnownView(view, kept, [subjects.own_names[one.name] for one in kept], found.space, found.points)]
            if found.space
            else []
        )
        why = "does not support the groups that the other views see" if fit.are_linked else "has no clear clusters"
        parts |= {one.name: replace(parts[one.name], role=Role.DESCRIBED, reason=why) for one in own if one not in kept}
    model = ViewModel(known, fit.labels, subjects.id)
    progress.stage("Placing every subject")
    first, k = model.label(table), int(fit.labels.max()) + 1
    in_order = first.labels[subjects.order]
    numbers = np.append(largest_first(in_order[in_order > 0] - 1, k), -1)
    labels, sample = numbers[first.labels - 1], subjects.order[fit.sample]
    model = replace(model, example_clusters=numbers[fit.labels])
    progress.stage("Describing the clusters")
    shuffled = subjects.order[np.random.default_rng(settings.seed).permutation(len(table))]
    views = [_described(view, found, subjects, labels, shuffled) for view, found in zip(inputs, fit.views, strict=True)]
    telling = {one.input.name for view in views for one in view.features} | {
        name for name in parts if not any(name in own for own in subjects.views.values())
    }
    whole = Description(
        features_of(parts[name] for name in parts if name in telling), RowFigures(labels, None, shuffled, k)
    )
    clusters = _clusters(whole, views, k)
    model = replace(model, **model_fields(table, missing, clusters, parts)).summarised(table, labels)
    rows = Assignment(model, table, replace(first, labels=labels + 1))
    with serial_blas():
        shared, correlations = shared_axes([view.points for view in fit.views if view.space or len(known) < 2])
    chosen, asked = row_named(table, id, shown.row, labels), Asked(shown.contributions, seed=settings.seed)
    summary = ViewSummary(
        **common_facts(rows, parts, list(clusters), whole.profiles),
        answer=_answer(fit, [one.name for one in known], int((labels >= 0).sum()), len(labels), k, settings),
        weak=k > 1 and not fit.are_linked and len(known) > 1,
        other_k=[],
        notes=[
            *rows.notes,
            *[f"The clusters were formed on a sample of {len(sample):,}, who then voted on the rest."]
            * bool(len(sample) < (labels >= 0).sum()),
        ],
        seed=settings.seed,
        method=settings.method,
        how=_METHODS[settings.method] + ", on the columns that mvReliefF keeps" * (settings.selects and fit.are_linked),
        views=[_facts(view, labels[sample], shuffled, chosen, asked) for view in views],
        agreement=[[normalised_information(one.alone, other.alone) for other in fit.views] for one in fit.views],
        concatenated=_rival(fit.concatenated, labels[sample]),
        canonical_correlations=correlations,
        redescriptions=_redescriptions(views, shuffled, shown.depth, settings.seed),
    )
    places = cell_texts(id, sample) if id else [table.place(row) for row in sample]
    ranked = whole.ranked
    return Clustering(
        rows,
        summary,
        lambda: views_page(summary, _scatter(shared, labels[sample], places), listed_rows(rows, shuffled, ranked, id)),
    )


def _described(name: str, fit: ViewFit, subjects: Subjects, labels: Ints, shuffled: Ints) -> _Described:
    names = subjects.views[name]
    features = features_of(subjects.parts[one] for one in names)
    is_here = np.any([one.part.column.values.is_valid().to_numpy(zero_copy_only=False) for one in features], axis=0)
    own = np.where(is_here, labels, -1)
    figures = RowFigures(own, None, shuffled, int(labels.max()) + 1)
    best = np.lexsort((-fit.weights, ~fit.kept))[: min(int(fit.kept.sum()) or len(names), _COLUMNS_FOR_RULES)]
    description = Description([features[one] for one in best], figures)
    return _Described(name, fit, names, description.features, own, description)


def _clusters(whole: Description, views: list[_Described], k: int) -> list[ViewCluster]:
    each = {view.name: view.description.clusters([None] * k) for view in views}
    sizes = np.max([[one.size for one in own] for own in each.values()], axis=0)
    for own in each.values():
        for place in np.flatnonzero([one.size for one in own] < _LEAST_SEEN * sizes).tolist():
            own[place] = replace(own[place], rule="too few subjects", precision=0.0, recall=0.0, traits=[])
    return [
        ViewCluster(
            **vars(one),
            rules={name: own[place].rule for name, own in each.items()},
            in_views={
                name: InAView(
                    own[place].precision, own[place].recall, [trait.headline for trait in own[place].traits[:3]]
                )
                for name, own in each.items()
            },
        )
        for place, one in enumerate(whole.clusters([None] * k))
    ]


def _rival(theirs: Ints, labels: Ints) -> Rival:
    return Rival(
        normalised_information(theirs, labels), sorted(np.bincount(theirs[theirs >= 0]).tolist(), reverse=True)
    )


def _facts(view: _Described, sampled: Ints, shuffled: Ints, chosen: tuple[int, str], asked: Asked) -> ViewFacts:
    progress.stage(f"Explaining {view.name}")
    rows, row = shuffled[view.labels[shuffled] >= 0][:_ROWS_EXPLAINED], None
    if view.labels[chosen[0]] >= 0:
        rows, place = including(rows, chosen[0])
        row = place, chosen[1]
    features, explanation = view.features[:_COLUMNS_EXPLAINED], None
    if len(np.unique(view.labels[rows])) > 1:
        names = [str(one + 1) for one in range(view.labels.max() + 1)]
        explanation = explanation_of(examples_of(features, rows, view.labels[rows]), features, names, None, row, asked)
    order = np.argsort(-view.fit.weights, kind="stable").tolist()
    weights, kept = (
        {view.names[one]: float(view.fit.weights[one]) for one in order},
        [view.names[one] for one in order if view.fit.kept[one]],
    )
    return ViewFacts(
        view.name,
        int((view.labels >= 0).sum()),
        len(order),
        kept,
        weights,
        _rival(view.fit.alone, sampled),
        explanation,
    )


def _redescriptions(views: list[_Described], shuffled: Ints, depth: int, seed: int) -> list[Redescribed]:
    progress.stage("Seeking redescriptions")
    found, best = [], sorted(views, key=lambda view: -view.fit.weights.max())[:_VIEWS_REDESCRIBED]
    for pair in itertools.combinations([view for view in views if any(view is one for one in best)], 2):
        rows = shuffled[np.all([view.labels[shuffled] >= 0 for view in pair], axis=0)][:_ROWS_EXPLAINED]
        sides = [
            Steps(values_of(view.features, rows), np.array([one.input.type == "category" for one in view.features]))
            for view in pair
        ]
        for one in redescribe(sides[0], sides[1], depth, seed) if len(rows) > 1 else ():
            queries, counts = (
                [_query_text(*own) for own in zip((one.left, one.right), pair, strict=True)],
                one.agreement,
            )
            described = Redescribed(
                [view.name for view in pair],
                queries,
                counts.jaccard,
                counts.both,
                counts.left_only,
                counts.right_only,
                counts.neither,
                counts.p_value,
            )
            found.append((one.merit, described))
    return [one for _, one in sorted(found, key=lambda pair: -pair[0])[:_REDESCRIPTIONS]]


def _query_text(query: Query, view: _Described) -> str:
    texts = [rule_text(rule, view.features) for rule in query]
    return " or ".join(
        f"({text})" if len(rule) > 1 < len(query) else text for text, rule in zip(texts, query, strict=True)
    )


def _answer(fit: Fit, used: list[str], count: int, size: int, k: int, settings: Settings) -> str:
    subjects = counted(count, "subject") + f" of {size:,}" * (count < size)
    if k == 1:
        return (
            f"All {subjects} are in one cluster, as asked."
            if settings.k
            else f"There are no clear clusters among the {subjects}."
        )
    opening = f"The {subjects} fall into {k} clusters."
    if fit.are_linked:
        return f"{opening} They rest on {'every view' if len(used) == len(fit.views) else ', '.join(used)}."
    if len(used) == 1:
        return f"{opening} The views share no groups, so these are those of {used[0]}, whose own are the clearest."
    return f"{opening} The split is weak: the views share no groups."


def _scatter(shared: Floats, labels: Ints, places: list[str]) -> Scatter:
    axes = Axis("first shared axis"), Axis("second shared axis")
    kept = np.flatnonzero(labels >= 0)
    x, y = shared[kept].round(3).T.tolist()
    return Scatter("", *axes, x, y, (labels[kept] + 1).tolist(), [False] * len(kept), [places[one] for one in kept], [])
