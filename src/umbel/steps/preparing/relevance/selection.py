"""Chooses a table's columns, and says why."""

from dataclasses import replace

from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.selecting import TITLES, UNSUPERVISED, Selecting
from umbel.lazy.notes import lazy_source
from umbel.lazy.plans.operations import Compute
from umbel.lazy.plans.plan import Stage
from umbel.lazy.table import LazyTable
from umbel.methods.examples import Examples
from umbel.methods.feature_selection.filters import OF_TABLES, Correlations
from umbel.methods.feature_selection.relief import relief_weights
from umbel.methods.feature_selection.select import Choice, choose, nested_accuracy, sample_for_accuracy, tables_of
from umbel.results.evaluation.groups import grouping_of
from umbel.results.evaluation.refit import is_refitting
from umbel.results.evaluation.subjects import find_subjects, is_off
from umbel.results.evaluation.target import guidance_note, refuse_leaks, steps_guided_by
from umbel.results.reported_table import ReportedTable
from umbel.steps.preparing.cleaning.fills import is_category
from umbel.steps.preparing.relevance import training_data
from umbel.steps.preparing.relevance.page import selection_page
from umbel.steps.preparing.relevance.summary import RankedColumn, SelectionSummary, Subset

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
    how: Selecting,
    target: str | None,
    columns: list[str] | None,
    ignore: list[str],
    weight: str | None,
    group: str | None,
) -> ReportedTable:
    aim, mass = (table.field(name) if name else None for name in (target, weight))
    ignored, for_clusters = table.outline.pick_all(ignore), how.criterion in UNSUPERVISED
    fields, left = training_data.candidates(table, columns, [*ignored, *(one.name for one in (aim, mass) if one)])
    is_grouped = how.criterion == "accuracy" and not is_off(group, table.columns)
    subjects = find_subjects(table, group, but=[aim.name]) if aim and is_grouped else None
    if subjects and not subjects.may_be_input and columns is None and subjects.name in (one.name for one in fields):
        fields, left[subjects.name] = [one for one in fields if one.name != subjects.name], "names the subjects"
    left |= dict.fromkeys(ignored, "in --ignore")
    if for_clusters and columns is None:
        left |= {one.name: f"a {kind}" for one in fields if (kind := table.kinds[one.name]) != "measurement"}
        fields = [one for one in fields if one.name not in left]
    if not fields:
        causes = listing((f"{shorten(name, 24)} is {why}" for name, why in left.items()), 6)
        raise UmbelError(f"There is no column to choose from{f': {causes}' * bool(left)}.", "columns")
    if aim and not for_clusters:
        refuse_leaks(table.plan, aim.name, {one.name for one in fields})
    categories = [one for one in fields if is_category(table, one) and not (for_clusters and one.is_number)]
    allows_amounts = how.criterion == "correlation" and bool(aim and aim.is_number)
    fetched = training_data.fetch(
        table, fields, categories, None if for_clusters else aim, mass, how.seed, False, allows_amounts
    )
    examples, names, notes = fetched.examples, [one.name for one in fields], fetched.notes
    if aim and is_grouped:
        examples = sample_for_accuracy(replace(examples, origins=fetched.origins), how)
        assert examples.origins is not None
        grouping = grouping_of(table, subjects, examples.origins, examples.classes, [aim.name, *ignored])
        examples = replace(examples, origins=grouping.of(examples.origins))
        notes += grouping.notes
    choice, is_reported = choose(examples, how), not is_refitting.get()
    is_scored = how.criterion == "accuracy" and how.search != "rank" and choice.kept and is_reported
    if aim and is_scored and (guided := steps_guided_by(table.plan, aim.name)):
        is_scored = False
        notes.append(f"No accuracy is given, since {guided[0]} has seen every row's class. classify gives a fair one.")
    accuracy = nested_accuracy(examples, how) if is_scored else None
    if choice.rows < len(fetched.examples):
        notes.append(f"The columns were scored on a random sample of {choice.rows:,} rows.")
    kept = [names[place] for place in choice.ranking if place in choice.kept]
    dropped = [name for name in names if kept and name not in kept]
    if aim and dropped and not for_clusters:
        notes.append(guidance_note("columns", aim.name))
    purpose = "for clustering" if for_clusters or not aim else f"for {shorten(aim.name)}"
    answer = f"Kept {len(kept):,} of {counted(len(names), 'column')} {purpose}: {listing(kept, 8)}."
    if not kept:
        answer = f"No column is of clear use {purpose}, so none was dropped."
    stage = Stage(
        step="features", account=answer, operations=[Compute(columns={}, drop=dropped)], learned=True, notes=notes
    )
    chosen, filters = table.then(stage), _other_filters(examples, how) if is_reported else {}
    summary = SelectionSummary(
        answer=answer,
        how=_how(how, choice, accuracy),
        rows=len(table),
        target=aim.name if aim else None,
        criterion=str(how.criterion),
        search=str(how.search),
        kept=kept,
        ranking=[
            RankedColumn(
                names[one], one in choice.kept, float(choice.scores[one]), {key: filters[key][one] for key in filters}
            )
            for one in choice.ranking
        ],
        subsets=[
            Subset(len(subset), [names[one] for one in subset], score) for subset, score in choice.records.items()
        ],
        accuracy=accuracy,
        baseline=choice.baseline,
        not_considered=left,
        notes=chosen.notes,
        source=lazy_source(table),
    )
    return ReportedTable(chosen, summary, lambda: selection_page(summary))


def _other_filters(examples: Examples, how: Selecting) -> dict[str, list[float]]:
    if examples.class_count < 2:
        return {}
    examples = examples.sample(_ROWS_FOR_OTHER_FILTERS, how.seed)
    tables = tables_of(examples)
    scores = {name: [getattr(table, name) for table in tables] for name in OF_TABLES}
    scores["correlation"] = Correlations(examples).with_target[:, 0].tolist()
    scores["relief"] = relief_weights(examples.sample(_ROWS_FOR_RELIEF, how.seed), 10, _ROWS_FOR_RELIEF, 0).tolist()
    return {name: found for name, found in scores.items() if name != how.criterion}


def _how(how: Selecting, choice: Choice, accuracy: float | None) -> str:
    measure = TITLES[str(how.criterion)]
    if how.criterion == "accuracy":
        measure = f"the accuracy of {_MODELS[how.model]} over {how.folds} folds"
        measure += ", with each class counting alike" * choice.is_balanced
    if how.search == "rank":
        return f"Each column was scored alone, by {measure}." + " Those that stand out from chance were kept." * (
            not how.keep
        )
    words = f"{_SEARCHES[str(how.search)]} tried {counted(choice.trials, 'subset')}, by {measure}."
    if choice.baseline is not None and choice.kept and not how.keep:
        words += " The choice is the smallest within a standard error of the best."
    if accuracy is not None:
        words += f" On rows that took no part in it, the search scores {accuracy:.1%}"
        words += f", against {choice.baseline:.1%} with no column."
    return words + (f" The chosen columns hold {counted(choice.clusters, 'cluster')}." if choice.clusters else "")
