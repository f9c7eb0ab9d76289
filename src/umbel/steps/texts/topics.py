"""A collection's topics at any level, each with the model that gives the texts their clusters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, counted
from umbel.core.hints import Hint
from umbel.methods.auto.search import SAMPLE_ROWS
from umbel.methods.text.search import TopicSearch
from umbel.results.build import largest_first
from umbel.results.levels import in_proportion
from umbel.results.model import origins
from umbel.results.summary import Level
from umbel.steps.texts.model import TextModel
from umbel.steps.texts.options import TopicOptions
from umbel.steps.texts.terms import ComparedTexts

MOST_CLUSTERS = 500
_ALIKE = 0.95  # If the stored model agrees on so many texts, the rest were held only by their rare words.
_FEW_ANSWERS = 10


@dataclass(frozen=True)
class PlacedTexts:
    labels: Ints  # of the different texts, from 0 for the cluster with the most rows
    model: TextModel
    agreement: float  # of the two


def require_texts(texts: ComparedTexts, k: int | None) -> None:
    if len(texts) < max(k or 2, 2):
        what = f"form {counted(k, 'cluster')} from" if k else "cluster"
        raise UmbelError(f"Cannot {what} {counted(len(texts), 'different text')} with words.", "k" if k else None)


def placed(texts: ComparedTexts, labels: Ints, settings: TopicOptions, missing: list[str]) -> PlacedTexts:
    """The model has the last word, so that `assign` gives these texts the same clusters. A tree's cut stands."""
    model = TextModel.of(texts, labels, settings, **origins(texts.corpus.table, missing))
    size, may_move, agreement = int(labels.max()) + 1, not settings.builds_a_tree, 1.0
    if may_move and len(np.unique(by_model := model.nearest(texts.counts, texts.meanings))) == size:
        labels = by_model
    if texts.corpus.noun != "feed":  # A feed is published, and its counts already sum up its entries.
        model, by_model = model.without_small_groups(texts.counts, texts.meanings, labels)
        if may_move and (by_model == labels).mean() >= _ALIKE and np.isin(np.arange(size), by_model).all():
            labels = np.where(by_model < 0, labels, by_model)
        agreement = float((by_model == labels).mean())
    numbers = largest_first(labels[texts.copies[texts.copies >= 0]], size)
    return PlacedTexts(numbers[labels], model.renumbered(np.argsort(numbers)), agreement)


class TopicLevels:
    def __init__(self, texts: ComparedTexts, settings: TopicOptions, missing: list[str]) -> None:
        self._texts, self._settings, self._missing = texts, settings, missing
        self._check(settings.k)
        self.search = TopicSearch(texts.vectors, texts.meanings, settings.seed)
        self._placed: dict[int, PlacedTexts] = {}

    @cached_property
    def natural_k(self) -> int:
        """A few stock answers, each given again and again, are their own topics."""
        texts, k = self._texts, self.search.natural_k
        if k > 1 or len(texts) >= _FEW_ANSWERS or texts.repeats.min() < 2:
            return k
        return len(np.unique(texts.counts.toarray(), axis=0))

    def at(self, k: int) -> PlacedTexts:
        if k not in self._placed:
            self._check(k)
            self._placed[k] = placed(self._texts, self.search.offering(k).labels(k), self._settings, self._missing)
        return self._placed[k]

    def stability(self, k: int) -> Floats:
        search = self.search.offering(k)
        return search.stability(self.at(k).labels[search.sample], k)

    def level(self, k: int, is_counted: bool = True) -> Level:
        """If it is not counted, it is estimated from a quick partition of the sample."""
        search, repeats = self.search, self._texts.repeats
        if is_counted:
            sizes, stability = np.bincount(self.at(k).labels, repeats), self.stability(k)
        else:
            labels = search.sample_labels(k, thorough=False)
            sizes, stability = np.sort(np.bincount(labels, repeats[search.sample]))[::-1], search.stability(labels, k)
        mean = float(np.nanmean(stability)) if np.isfinite(stability).any() else None
        recommended = self.natural_k if self.natural_k > 1 else search.recommended_k
        is_weak = search.is_weak(mean) and not k == self.natural_k > search.natural_k
        is_weak |= mean is None and k > self.natural_k  # Nothing shows that it holds.
        return Level(k, in_proportion(sizes, int(repeats.sum())), mean, is_weak, k == recommended)

    def levels(self, shown: int) -> list[Level]:
        return [self.level(shown) if level.k == shown else level for level in self._levels]

    @cached_property
    def _levels(self) -> list[Level]:
        ks, are_counted = sorted({*self.search.levels, self.natural_k} - {1}), len(self._texts) <= SAMPLE_ROWS
        self.search.prepare(ks, thorough=are_counted)
        return [self.level(k, are_counted) for k in ks]

    def _check(self, k: int | None) -> None:
        require_texts(self._texts, k)
        if (k or 0) > MOST_CLUSTERS:
            cause = Hint("{k} takes up to {} clusters of texts. {similarity} can make more.", MOST_CLUSTERS)
            raise UmbelError(cause, "k")
