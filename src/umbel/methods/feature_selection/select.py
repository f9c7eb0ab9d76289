"""Chooses columns: by their ranks, or by a search. Unless it is given, the evidence sets their number."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from umbel.core.arrays import Bools, Floats
from umbel.core.errors import UmbelError, counted
from umbel.core.selecting import UNSUPERVISED, SelectionOptions
from umbel.methods.compiling import serial_blas
from umbel.methods.feature_selection import searches
from umbel.methods.feature_selection.filters import OF_TABLES, ContingencyTable, Correlations, JointTables, coded
from umbel.methods.feature_selection.relief import relief_weights
from umbel.methods.feature_selection.searches import Subset, SubsetSearch
from umbel.methods.feature_selection.unsupervised import ClusterWrapper
from umbel.methods.feature_selection.wrappers import Accuracy
from umbel.methods.training_set import TrainingSet

MOST_COLUMNS_CLUSTERED = 300
_FALSE_ALARMS = 0.05
_CHEAP_TRIALS, _CHEAP_FITS = 1000, 250
_PATIENCE, _LARGEST_AT_RANDOM, _OUTER_FOLDS = 4, 12, 3
_ROWS_FOR_BAYES, _ROWS_FOR_MODELS, _ROWS_FOR_CLUSTERS = 20_000, 3000, 1000
_ROWS_FOR_TABLES, _ROWS_FOR_RELIEF, _RELIEF_QUERIES = 100_000, 50_000, 5000


@dataclass(frozen=True)
class FeatureSelection:
    kept: Subset  # empty if no column is of use
    scores: Floats  # of each column alone
    ranking: list[int]
    rows: int  # that the criterion saw
    records: dict[Subset, float] = field(default_factory=dict)  # the best subset of each size, the smallest first
    trials: int = 0
    baseline: float | None = None  # the accuracy with no column
    is_balanced: bool = False  # in the accuracy, each class counted alike
    clusters: int | None = None


def select_features(examples: TrainingSet, options: SelectionOptions) -> FeatureSelection:
    """`options` is settled."""
    if options.keep and options.keep > examples.width:
        raise UmbelError(f"Cannot keep {options.keep:,} of {counted(examples.width, 'column')}.", "keep")
    with serial_blas():
        if options.criterion in UNSUPERVISED:
            return _for_clusters(examples.sample(_ROWS_FOR_CLUSTERS, options.seed), options)
        if options.criterion == "accuracy":
            return _by_accuracy(sample_for_accuracy(examples, options), options)
        if options.criterion == "relief":
            examples = examples.sample(_ROWS_FOR_RELIEF, options.seed)
            scores = relief_weights(examples, options.neighbours, _RELIEF_QUERIES, options.seed)
            return _by_rank(scores, above_noise(scores), options, len(examples))
        sampled = examples if options.search == "rank" else examples.sample(_ROWS_FOR_TABLES, options.seed)
        return _by_filter(sampled, options)


def sample_for_accuracy(examples: TrainingSet, options: SelectionOptions) -> TrainingSet:
    return examples.sample(_ROWS_FOR_BAYES if options.model == "bayes" else _ROWS_FOR_MODELS, options.seed)


def nested_accuracy(examples: TrainingSet, options: SelectionOptions) -> float | None:
    """Each third of the rows is scored by the columns that the search chooses without it. None if they are too few.

    The search's own best score is the luckiest of many, and is high even on noise.
    """
    examples = sample_for_accuracy(examples, options)
    folds = examples.folds(_OUTER_FOLDS, options.seed + 1)
    if len(np.unique(folds)) < _OUTER_FOLDS:
        return None
    with serial_blas():
        outer = Accuracy(examples, options.model, _OUTER_FOLDS, options.seed, options.balance, folds)
        inner, total = replace(options, balance="yes" if outer.is_balanced else "no"), 0.0
        for is_test in (folds == fold for fold in range(_OUTER_FOLDS)):
            total += outer.hits(_by_accuracy(examples.rows(~is_test), inner).kept, is_test)
    return total


def above_noise(weights: Floats) -> Bools:
    """Useless columns scatter around 0, so the lowest ReliefF weight shows how high they can get."""
    return np.asarray(weights > max(-weights.min(), weights.max() / 10, 1e-12))


def tables_of(examples: TrainingSet) -> list[ContingencyTable]:
    columns = (coded(examples, column) for column in range(examples.width))
    return [ContingencyTable.of(codes, examples.classes, examples.weights) for codes in columns]


def _by_rank(scores: Floats, useful: Bools, options: SelectionOptions, rows: int) -> FeatureSelection:
    ranking = np.argsort(_sign(options) * -np.round(scores, 12), kind="stable").tolist()
    kept = ranking[: options.keep] if options.keep else np.flatnonzero(useful).tolist()
    return FeatureSelection(tuple(sorted(kept)), scores, ranking, rows)


def _sign(options: SelectionOptions) -> int:
    return -1 if options.criterion == "entropy" else 1


def _by_filter(examples: TrainingSet, options: SelectionOptions) -> FeatureSelection:
    criterion = str(options.criterion)
    if criterion in OF_TABLES:
        scores, p = np.array([(getattr(table, criterion), table.p) for table in tables_of(examples)]).T
    else:
        scores, p = (correlations := Correlations(examples)).with_target.T
    alone = _by_rank(scores, p < _FALSE_ALARMS / len(p), options, len(examples))
    if options.search == "rank":
        return alone
    # A category with nearly a value for each row fits any classes, and would be in every subset.
    usable = np.flatnonzero([not _is_too_fine(examples, column, p[column]) for column in range(examples.width)])
    if (options.keep or 1) <= len(usable) < examples.width:
        narrowed = _by_filter(examples.columns(usable), options)
        records = {tuple(usable[list(subset)].tolist()): score for subset, score in narrowed.records.items()}
        return replace(alone, kept=tuple(usable[list(narrowed.kept)].tolist()), records=records, trials=narrowed.trials)
    if criterion not in OF_TABLES:
        return _by_search(alone, options, correlations.merit, correlations.merit, 0.0 if alone.kept else np.inf)
    joint = JointTables(examples)
    # These scores only grow with each column, so the size comes from the evidence that a subset's table holds.
    # Each column was picked from many, which has a price too.
    return _by_search(
        alone,
        options,
        lambda subset: _sign(options) * getattr(joint.table(subset), criterion),
        lambda subset: joint.table(subset).evidence - len(subset) * (1 + np.log(examples.width)),
        0.0,
    )


def _is_too_fine(examples: TrainingSet, column: int, p: float) -> bool:
    if not examples.is_category[column]:
        return False
    levels = len(np.unique(examples.values[:, column]))
    return bool(levels > max(len(examples) / 10, 20) or (levels > 20 and p > _FALSE_ALARMS))


def _by_accuracy(examples: TrainingSet, options: SelectionOptions) -> FeatureSelection:
    accuracy = Accuracy(examples, options.model, options.folds, options.seed, options.balance)
    scores, bar = np.array([accuracy((column,)) for column in range(examples.width)]), accuracy.baseline
    # The best of many noise columns has this.
    luck = accuracy.error_of(bar) * (0.5 + np.sqrt(2 * np.log(examples.width)))
    choice = _by_rank(scores, scores > bar + luck, options, len(examples))
    if options.search != "rank":
        choice = _by_search(choice, options, accuracy, None, bar + luck - accuracy.error_of(bar), accuracy.error_of)
    return replace(choice, baseline=bar, is_balanced=accuracy.is_balanced)


def _by_search(
    alone: FeatureSelection,
    options: SelectionOptions,
    criterion: Callable[[Subset], float],
    worth: Callable[[Subset], float] | None,
    worth_of_none: float,
    slack: Callable[[float], float] = lambda _: 0.0,
) -> FeatureSelection:
    """The fewest columns whose worth, by default their score, is within the slack of the best."""
    width = len(alone.scores)
    search, worths = SubsetSearch(criterion, width), dict[Subset, float]({(): worth_of_none})

    def chosen() -> Subset:
        subsets = [(), *(search.records[size] for size in sorted(search.records))]
        worths.update({subset: (worth or search.score)(subset) for subset in subsets if subset not in worths})
        best = max(worths[subset] for subset in subsets)
        return next(subset for subset in subsets if worths[subset] >= best - slack(best))

    def is_enough() -> bool:
        is_cheap = len(search.scores) < (_CHEAP_TRIALS if options.model == "bayes" else _CHEAP_FITS)
        return not options.keep and not is_cheap and len(search.records) >= len(chosen()) + _PATIENCE

    moves = {"forward": (1, 0), "backward": (0, 1), "floating-backward": (0, 1)}
    add, drop = moves.get(str(options.search), (options.add, options.drop))
    size = options.keep or (width if add > drop else 1)
    backward_trials = (width**2 - size**2) // 2 if add < drop else 0
    if (width * size if options.keep and add > drop else backward_trials) > searches.MOST_TRIALS:
        raise searches.too_many_trials()
    if options.search == "random":
        sizes = range(size, size + 1) if options.keep else range(1, min(width, _LARGEST_AT_RANDOM) + 1)
        search.at_random(sizes, options.trials, options.seed)
    elif options.search in ("floating", "floating-backward", "adaptive"):
        search.floating(size, add > drop, is_enough)
        if options.search == "adaptive":
            search.adaptive(options.keep or len(chosen()) or 1)
    else:
        search.stepwise(size, add, drop, is_enough)
    records = {subset: _sign(options) * search.scores[subset] for _, subset in sorted(search.records.items())}
    kept = search.records[options.keep] if options.keep else chosen()
    return FeatureSelection(kept, alone.scores, alone.ranking, alone.rows, records, len(search.scores))


def _for_clusters(examples: TrainingSet, options: SelectionOptions) -> FeatureSelection:
    if examples.width > MOST_COLUMNS_CLUSTERED or examples.is_category.any():
        cause = f"Selecting for clusters takes up to {MOST_COLUMNS_CLUSTERED} columns, all numbers."
        raise UmbelError(cause, "columns")
    wrapper = ClusterWrapper(examples, str(options.criterion), options.k, options.seed)
    singles, path, worthy = wrapper.forward(1 if options.search == "rank" else options.keep)
    scores = np.array([fit.score for fit in singles])
    alone = _by_rank(scores, scores > 0, options, len(examples))
    if options.search == "rank":
        return alone
    best = path[size - 1] if (size := options.keep or worthy) else None
    records, trials = {fit.subset: fit.score for fit in path}, wrapper.trials
    kept, clusters = (best.subset, best.memberships.shape[1]) if best else ((), None)
    return FeatureSelection(kept, scores, alone.ranking, len(examples), records, trials, clusters=clusters)
