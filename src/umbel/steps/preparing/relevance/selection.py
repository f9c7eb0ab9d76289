"""Chooses a table's columns, and says why."""

from dataclasses import replace

from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import Hint
from umbel.core.selecting import TITLES, UNSUPERVISED, SelectionOptions
from umbel.lazy.plans.operations import Compute
from umbel.lazy.table import LazyTable
from umbel.methods.feature_selection.filters import OF_TABLES, Correlations
from umbel.methods.feature_selection.relief import relief_weights
from umbel.methods.feature_selection.select import (
    FeatureSelection,
    nested_accuracy,
    sample_for_accuracy,
    select_features,
    tables_of,
)
from umbel.methods.training_set import TrainingSet
from umbel.report import plots
from umbel.report.pages import render
from umbel.report.plot_data import Axis
from umbel.results.evaluation.groups import fold_groups_of
from umbel.results.evaluation.refit import is_refitting
from umbel.results.evaluation.subjects import find_subjects, is_off
from umbel.results.evaluation.target import guidance_note, refuse_leaks, steps_guided_by
from umbel.results.reported_table import ReportedTable
from umbel.steps.preparing.cleaning.fills import is_category
from umbel.steps.preparing.relevance import training_data
from umbel.steps.preparing.relevance.summary import RankedColumn, SelectionSummary, Subset, score_text

_ROWS_FOR_OTHER_FILTERS, _ROWS_FOR_RELIEF = 100_000, 2000
_MODELS = {
    "bayes": "naive Bayes",
    "tree": "a tree",
    "neighbours": "5 nearest neighbours",
    "logistic": "logistic regression",
}
_SEARCHES = {
    "forward": "Forward search",
    "backward": "Backward search",
    "stepwise": "Stepwise search",
    "floating": "Floating search",
    "floating-backward": "Backward floating search",
    "adaptive": "Adaptive floating search",
    "random": "Random search",
}


def select_columns(
    table: LazyTable,
    options: SelectionOptions,
    target: str | None,
    columns: list[str] | None,
    ignore: list[str],
    weight: str | None,
    group: str | None,
) -> ReportedTable:
    label, weights = (table.field(name) if name else None for name in (target, weight))
    ignored, for_clusters = table.outline.pick_all(ignore), options.criterion in UNSUPERVISED
    others = [*ignored, *(field.name for field in (label, weights) if field)]
    fields, left = training_data.candidates(table, columns, others)
    is_grouped = options.criterion == "accuracy" and not is_off(group, table.columns)
    subjects = find_subjects(table, group, but=[label.name]) if label and is_grouped else None
    if subjects and not subjects.may_be_input and columns is None and subjects.name in (field.name for field in fields):
        fields, left[subjects.name] = [field for field in fields if field.name != subjects.name], "names the subjects"
    left |= dict.fromkeys(ignored, Hint("in {ignore}"))
    if for_clusters and columns is None:
        left |= {field.name: f"a {kind}" for field in fields if (kind := table.kinds[field.name]) != "measurement"}
        fields = [field for field in fields if field.name not in left]
    if not fields:
        causes = listing((f"{shorten(name, 24)} is " + why for name, why in left.items()), 6)
        raise UmbelError("There is no column to choose from" + (": " + causes if left else "") + ".", "columns")
    if label and not for_clusters:
        refuse_leaks(table.plan, label.name, {field.name for field in fields})
    categories = [field for field in fields if is_category(table, field) and not (for_clusters and field.is_number)]
    allows_amounts = options.criterion == "correlation" and bool(label and label.is_number)
    data = training_data.fetch(
        table, fields, categories, None if for_clusters else label, weights, options.seed, False, allows_amounts
    )
    examples, names, notes = data.examples, [field.name for field in fields], data.notes
    if label and is_grouped:
        examples = sample_for_accuracy(replace(examples, origins=data.origins), options)
        assert examples.origins is not None
        grouping = fold_groups_of(table, subjects, examples.origins, examples.classes, [label.name, *ignored])
        examples = replace(examples, origins=grouping.of(examples.origins))
        notes += grouping.notes
    choice, is_reported = select_features(examples, options), not is_refitting.get()
    is_scored = options.criterion == "accuracy" and options.search != "rank" and choice.kept and is_reported
    if label and is_scored and (guided := steps_guided_by(table.plan, label.name)):
        is_scored = False
        notes.append(f"No accuracy is given, since {guided[0]} has seen every row's class. classify gives a fair one.")
    accuracy = nested_accuracy(examples, options) if is_scored else None
    if choice.rows < len(data.examples):
        notes.append(f"The columns were scored on a random sample of {choice.rows:,} rows.")
    kept = [names[place] for place in choice.ranking if place in choice.kept]
    dropped = [name for name in names if kept and name not in kept]
    if label and dropped and not for_clusters:
        notes.append(guidance_note("columns", label.name))
    purpose = "for clustering" if for_clusters or not label else f"for {shorten(label.name)}"
    answer = f"Kept {len(kept):,} of {counted(len(names), 'column')} {purpose}: {listing(kept, 8)}."
    if not kept:
        answer = f"No column is of clear use {purpose}, so none was dropped."
    chosen = table.with_stage("features", answer, Compute(columns={}, drop=dropped), learned=True, notes=notes)
    filters = _other_filters(examples, options) if is_reported else {}

    def ranked(index: int) -> RankedColumn:
        by_filter = {name: scores[index] for name, scores in filters.items()}
        return RankedColumn(names[index], index in choice.kept, float(choice.scores[index]), by_filter)

    summary = SelectionSummary(
        answer=answer,
        how=_describe_search(options, choice, accuracy),
        rows=len(table),
        target=label.name if label else None,
        criterion=str(options.criterion),
        search=str(options.search),
        kept=kept,
        ranking=[ranked(index) for index in choice.ranking],
        subsets=[
            Subset(len(subset), [names[index] for index in subset], score) for subset, score in choice.records.items()
        ],
        accuracy=accuracy,
        baseline=choice.baseline,
        not_considered=left,
        notes=chosen.notes,
        source=table.source_facts(),
    )
    return ReportedTable(chosen, summary, lambda: _page(summary))


def _other_filters(examples: TrainingSet, options: SelectionOptions) -> dict[str, list[float]]:
    if examples.class_count < 2:
        return {}
    examples = examples.sample(_ROWS_FOR_OTHER_FILTERS, options.seed)
    tables = tables_of(examples)
    scores = {name: [getattr(table, name) for table in tables] for name in OF_TABLES}
    scores["correlation"] = Correlations(examples).with_target[:, 0].tolist()
    sample = examples.sample(_ROWS_FOR_RELIEF, options.seed)
    scores["relief"] = relief_weights(sample, 10, _ROWS_FOR_RELIEF, 0).tolist()
    return {name: values for name, values in scores.items() if name != options.criterion}


def _describe_search(options: SelectionOptions, choice: FeatureSelection, accuracy: float | None) -> str:
    measure = TITLES[str(options.criterion)]
    if options.criterion == "accuracy":
        measure = f"the accuracy of {_MODELS[options.model]} over {options.folds} folds"
        if choice.is_balanced:
            measure += ", with each class counting alike"
    if options.search == "rank":
        kept = "" if options.keep else " Those that stand out from chance were kept."
        return f"Each column was scored alone, by {measure}.{kept}"
    words = f"{_SEARCHES[str(options.search)]} tried {counted(choice.trials, 'subset')}, by {measure}."
    if choice.baseline is not None and choice.kept and not options.keep:
        words += " The choice is the smallest within a standard error of the best."
    if accuracy is not None:
        words += f" On rows that took no part in it, the search scores {accuracy:.1%}"
        words += f", against {choice.baseline:.1%} with no column."
    return words + (f" The chosen columns hold {counted(choice.clusters, 'cluster')}." if choice.clusters else "")


def _page(summary: SelectionSummary) -> str:
    title, size = TITLES[summary.criterion], len(summary.kept)
    points = [(subset.size, subset.score, listing(subset.columns)) for subset in summary.subsets] or [
        (rank, column.score, column.name) for rank, column in enumerate(summary.ranking[:1000], 1)
    ]
    x_axis = Axis("columns in the subset" if summary.subsets else "rank")
    curve = plots.marked_curve(points, x_axis, Axis(title), size, summary.baseline)
    return render(
        "steps/preparing/relevance/templates/selection.html",
        summary=summary,
        title=title,
        shown=lambda score: score_text(summary, score),
        plots={"curve": curve},
    )
