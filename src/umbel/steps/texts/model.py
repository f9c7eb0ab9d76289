"""What a clustering of texts keeps for placing new ones: its terms, and a centre for each cluster."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field
from scipy import sparse

from umbel.core.arrays import Floats, Ints
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.core.shared_options import Shared
from umbel.methods.text import weighting
from umbel.methods.text.count_metrics import ANGLES, distances_between
from umbel.methods.text.reassignment import Likelihoods, blocks_of, nearness
from umbel.methods.text.vocabulary import Vocabulary
from umbel.methods.text.words import texts_with
from umbel.results.model import Labels, Model, Positive, Stored
from umbel.steps.options import as_list
from umbel.steps.texts.corpus import Corpus, CorpusOptions, first_rows
from umbel.steps.texts.meaning import VectorSource
from umbel.steps.texts.options import TopicOptions
from umbel.steps.texts.reading import corpus_of
from umbel.steps.texts.terms import ComparedTexts
from umbel.tables.table import Table

NO_WORDS = "no known word"
_NEVER = 1e30  # the cost of a cluster that is too small to have a centre
_WEIGHTS_KEPT, _FEWEST_KEPT = 400_000, 200


@dataclass(frozen=True)
class TextModel(Model):
    recipe: str
    by: str | None
    columns: list[str]  # that held the text, if a table did
    vocabulary: Vocabulary
    rarities: Floats
    centres: sparse.csr_array  # the clusters' counts, or the weights of their `Likelihoods`
    costs: Floats
    meaning: VectorSource | None = None
    mean_vectors: Floats | None = None  # of the clusters' sentence vectors; 0 for one that is too small
    metric: str = "correlation"  # between plain counts

    @classmethod
    def of(cls, texts: ComparedTexts, labels: Ints, settings: TopicOptions, **origins: Any) -> Self:
        corpus, size, metric = texts.corpus, int(labels.max()) + 1, settings.count_metric
        by = None if corpus.noun == "text" else corpus.noun
        columns = corpus.used if not corpus.feeds and isinstance(corpus.content, list) else []
        centres, costs = _centres_of(texts.counts if metric else texts.vectors, labels, size, metric)
        model = cls(settings.recipe, by, columns, texts.vocabulary, texts.rarities, centres, costs, **origins)
        means = _mean_vectors_of(texts.meanings, labels, size)
        return replace(model, meaning=texts.source, mean_vectors=means, metric=metric or model.metric)

    @property
    def needs(self) -> list[str]:
        return [*self.columns, self.meaning.name] if self.meaning and self.meaning.kind == "column" else self.columns

    def labelled(self, source: object, options: Shared) -> tuple[Table, Labels]:
        reading = CorpusOptions(self.recipe, self.by, self.columns or None, is_explicit=False)
        corpus = corpus_of(as_list(source), reading, options)
        counts, meanings, copies = self.compared(corpus)
        return corpus.table, labels_of(corpus, self.nearest(counts, meanings)[copies] + 1)

    def compared(self, corpus: Corpus) -> tuple[sparse.csr_array, Floats | None, Ints]:
        """The counts of its terms and any sentence vector for each different text, and which of those each row has."""
        word_counts, copies = corpus.counted(self.recipe)
        meanings = None
        if self.meaning and self.mean_vectors is not None and len(copies):
            meanings = self.meaning.vectors(corpus, first_rows(copies), self.mean_vectors.shape[1])
        return self.vocabulary.counts(word_counts), meanings, copies

    def label(self, table: Table) -> Labels:
        return self.labelled(table, {})[1]

    def nearest(self, counts: sparse.csr_array, meanings: Floats | None) -> Ints:
        """-1 for a text with no known word and no sentence vector."""
        if meanings is not None and self.mean_vectors is not None:
            further = np.where(self.mean_vectors.any(axis=1), nearness(meanings, self.mean_vectors), -np.inf)
            further[is_blank := ~meanings.any(axis=1)] = np.where(self.mean_vectors.any(axis=1), 0, -np.inf)
            labels = Likelihoods(self.centres, self.costs).likeliest(weighting.tf_idf(counts, self.rarities), further)
            return np.where(is_blank & (np.diff(counts.indptr) == 0), -1, labels)
        costs = np.where(np.diff(self.centres.indptr) > 0, self.costs, _NEVER)
        if self.recipe == "counts":
            blocks = (counts[rows] for rows in blocks_of(counts.shape[0], self.centres.shape[0]))
            distances = (np.nan_to_num(distances_between(block, self.centres, self.metric), nan=3) for block in blocks)
            labels = np.concatenate([(block + costs).argmin(axis=1) for block in distances])
        else:
            labels = Likelihoods(self.centres, costs).likeliest(weighting.tf_idf(counts, self.rarities))
        return np.where(np.diff(counts.indptr) > 0, labels, -1)

    def closeness(self, counts: sparse.csr_array, meanings: Floats | None) -> Floats:
        """Each text's cosine with each centre; NaN for a text with nothing to compare."""
        if meanings is not None and self.mean_vectors is not None:
            cosines = meanings @ weighting.unit_rows(self.mean_vectors).T
            return np.where(meanings.any(axis=1, keepdims=True), cosines, np.nan)
        distances = distances_between(weighting.tf_idf(counts, self.rarities), self.centres, "cosine")
        return np.where(np.diff(counts.indptr)[:, None] > 0, 1 - distances, np.nan)

    def stored(self) -> Stored:
        cuts = self.centres.indptr[1:-1]
        centres = zip(np.split(self.centres.indices, cuts), np.split(self.centres.data, cuts), strict=True)
        return _StoredTextModel.model_validate(
            vars(self.vocabulary)
            | {"recipe": self.recipe, "by": self.by, "columns": self.columns, "rarities": self.rarities.tolist()}
            | {"costs": self.costs.tolist(), "embedding": self._stored_embedding(), "metric": self.metric}
            | {"centres": [{"terms": terms.tolist(), "weights": weights.tolist()} for terms, weights in centres]}
        )

    def _stored_embedding(self) -> dict[str, object] | None:
        if self.meaning is None or self.mean_vectors is None:
            return None
        return vars(self.meaning) | {"centres": self.mean_vectors.tolist()}

    @classmethod
    def restored(cls, stored: object, clusters: int) -> Self:
        file = _StoredTextModel.model_validate(stored)
        terms, width = [term for centre in file.centres for term in centre.terms], len(file.stems)
        if not width == len(file.words) == len(file.rarities) or max([0, *terms, *file.forms.values()]) >= width:
            raise ValueError("the terms do not match")
        sizes = [len(centre.terms) for centre in file.centres]
        if not len(sizes) == len(file.costs) == clusters or sizes != [len(centre.weights) for centre in file.centres]:
            raise ValueError("the centres do not match the clusters")
        weights = [weight for centre in file.centres for weight in centre.weights]
        centres = sparse.csr_array((weights, np.array(terms, np.int32), np.cumsum([0, *sizes])), (clusters, width))
        vocabulary = Vocabulary(file.languages, file.stems, file.words, file.forms)
        rarities, costs = np.array(file.rarities), np.array(file.costs)
        model = cls(file.recipe, file.by, file.columns, vocabulary, rarities, centres, costs, metric=file.metric)
        if not (own := file.embedding):
            return model
        if (means := np.array(own.centres)).ndim != 2 or len(means) != clusters:
            raise ValueError("the sentence vectors do not match the clusters")
        return replace(model, meaning=VectorSource(own.kind, own.name, own.revision), mean_vectors=means)

    def without_small_groups(
        self, counts: sparse.csr_array, meanings: Floats | None, labels: Ints
    ) -> tuple[Self, Ints]:
        """Fitted again without the small clusters' texts and the rare terms; and the labels that it gives."""
        rows = np.flatnonzero(np.bincount(labels)[labels] >= MIN_GROUP_SIZE)
        terms = np.flatnonzero(texts_with(counts[rows]) >= MIN_GROUP_SIZE)
        if not len(terms):
            return replace(self, is_withheld=True), np.full(len(labels), -1)
        counts = sparse.csr_array(counts[:, terms])
        rarities = weighting.rarities(counts[rows])
        metric = self.metric if self.recipe == "counts" else None
        vectors = counts[rows] if metric else weighting.tf_idf(counts[rows], rarities)
        centres, costs = _centres_of(vectors, labels[rows], len(self.costs), metric)
        model = replace(self, vocabulary=self.vocabulary.only(terms), rarities=rarities, centres=centres, costs=costs)
        if self.mean_vectors is not None:
            model = replace(model, mean_vectors=_mean_vectors_of(meanings, labels, len(costs), MIN_GROUP_SIZE))
        return model, model.nearest(counts, meanings)

    def renumbered(self, order: Ints) -> Self:
        means = None if self.mean_vectors is None else self.mean_vectors[order]
        return replace(self, centres=self.centres[order], costs=self.costs[order], mean_vectors=means)


def _mean_vectors_of(meanings: Floats | None, labels: Ints, size: int, fewest: int = 1) -> Floats | None:
    if meanings is None:
        return None
    sizes = np.bincount(labels, minlength=size)[:, None]
    means = weighting.membership(labels, size) @ meanings / np.maximum(sizes, 1)
    return np.where(sizes >= fewest, means, 0.0).round(4)


def _centres_of(
    vectors: sparse.csr_array, labels: Ints, size: int, metric: str | None
) -> tuple[sparse.csr_array, Floats]:
    """With only their weightier terms, so that the file stays small; and their costs."""
    sums = weighting.membership(labels, size) @ vectors
    if metric and metric not in ANGLES:
        sums = sparse.csr_array(sums / np.maximum(np.bincount(labels, minlength=size), 1)[:, None])
    likelihoods = Likelihoods(sums.astype(float), np.zeros(size)) if metric else Likelihoods.of(sums)
    centres, max_terms, cuts = likelihoods.weights, max(_WEIGHTS_KEPT // size, _FEWEST_KEPT), sums.indptr[1:-1]
    for weights, masses in zip(np.split(centres.data, cuts), np.split(sums.data, cuts), strict=True):
        weights[np.argsort(-weights * masses, kind="stable")[max_terms:]] = 0
    centres.data = centres.data.round(4)
    centres.eliminate_zeros()
    return centres, likelihoods.costs.astype(float)


def labels_of(corpus: Corpus, labels: Ints) -> Labels:
    explained = np.concatenate([np.empty(0, np.intp), *corpus.problems.values()])
    return Labels(labels, None, corpus.problems | {NO_WORDS: np.setdiff1d(np.flatnonzero(labels == 0), explained)})


class _Centre(Stored):
    terms: list[Annotated[int, Field(ge=0)]]
    weights: list[float]


class _Embedding(Stored):
    kind: Literal["model", "column"]
    name: str
    revision: Annotated[str, Field(pattern="^[0-9a-f]{40,64}$")] | None
    centres: list[list[float]]


class _StoredTextModel(Stored):
    recipe: Literal["tfidf", "counts"]
    by: Literal["feed", "entry", "file"] | None
    columns: list[str]
    languages: Annotated[list[Annotated[str, Field(pattern="^[a-z]{2,4}$")]], Field(min_length=1, max_length=100)]
    stems: list[str]
    words: list[str]
    forms: dict[str, Annotated[int, Field(ge=-1)]]
    rarities: list[Positive]
    centres: list[_Centre]
    costs: list[float]
    embedding: _Embedding | None = None
    metric: Literal["correlation", "cosine", "euclidean", "manhattan"] = "correlation"
