"""From a corpus to what its texts are compared by: their terms, and any sentence vectors."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from umbel.core import progress
from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.hints import Hint
from umbel.methods.text import weighting
from umbel.methods.text.languages import NO_LANGUAGE, known_language
from umbel.methods.text.vocabulary import Vocabulary, fit_vocabulary
from umbel.methods.text.words import WordCounts
from umbel.steps.texts.corpus import Corpus, first_rows
from umbel.steps.texts.meaning import VectorSource, meanings_of
from umbel.steps.texts.options import TopicOptions

_SHORT = 40  # terms in a text


@dataclass(frozen=True)
class ComparedTexts:
    """The different texts that have anything to compare."""

    corpus: Corpus
    copies: Ints  # each row's place among them, or -1
    vocabulary: Vocabulary
    rarities: Floats
    counts: sparse.csr_array
    vectors: sparse.csr_array  # TF-IDF
    source: VectorSource | None
    meanings: Floats | None
    obstacle: str  # to having meanings, if the user could remove it

    def __len__(self) -> int:
        return int(self.counts.shape[0])

    @property
    def notes(self) -> list[str]:
        if not self.obstacle or self.counts.nnz >= _SHORT * len(self):
            return []
        return [Hint("Only the words were compared, and short texts are grouped better by meaning. {}", self.obstacle)]

    @property
    def repeats(self) -> Ints:
        """How many rows have each."""
        return np.bincount(self.copies[self.copies >= 0], minlength=len(self))


def terms_of(corpus: Corpus, settings: TopicOptions) -> tuple[Vocabulary, sparse.csr_array, Ints]:
    """The counts of each different text, and each row's place among those; -1 if it could not be read."""
    progress.stage("Counting words")
    word_counts, copies = corpus.counted(settings.recipe)
    for rows in corpus.problems.values():
        copies[rows] = -1
    read, positions = np.unique(np.append(copies, -1), return_inverse=True)
    word_counts = WordCounts(word_counts.counts[read[1:]], word_counts.words)
    language = known_language(settings.language) if settings.language else None
    language = language or (NO_LANGUAGE if settings.recipe == "counts" else None)
    return *fit_vocabulary(word_counts, language, settings.band(word_counts), settings.stop_words), positions[:-1] - 1


def compared_texts(corpus: Corpus, settings: TopicOptions) -> ComparedTexts:
    vocabulary, counts, copies = terms_of(corpus, settings)
    found, obstacle = None, ""
    if settings.takes_meanings:
        language = vocabulary.languages[0]
        found, obstacle = meanings_of(corpus, first_rows(copies), settings.embed, language, settings.offline)
    is_usable = _are_comparable(counts, settings) | (found.vectors.any(axis=1) if found else False)
    rarities, usable = weighting.rarities(counts), np.flatnonzero(is_usable)
    source, meanings = (found.source, found.vectors[usable]) if found else (None, None)
    positions = np.full(counts.shape[0] + 1, -1)
    positions[usable] = np.arange(len(usable))
    vectors = weighting.tf_idf(counts := counts[usable], rarities)
    return ComparedTexts(corpus, positions[copies], vocabulary, rarities, counts, vectors, source, meanings, obstacle)


def _are_comparable(counts: sparse.csr_array, settings: TopicOptions) -> Bools:
    """A correlation needs counts that vary."""
    if settings.count_metric != "correlation":
        return np.asarray(np.diff(counts.indptr) > 0)
    return np.asarray(counts.max(axis=1).toarray() > counts.min(axis=1).toarray())
