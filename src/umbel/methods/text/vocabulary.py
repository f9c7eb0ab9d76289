"""The terms that texts are compared by, each of which stands for the words with one stem."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, counted
from umbel.core.hints import Hint
from umbel.core.wording import percent
from umbel.methods.text.languages import NO_LANGUAGE, languages_of_words, stems, stop_words
from umbel.methods.text.words import WordCounts, summed_columns, texts_with

_MOST_TERMS = 30_000


@dataclass(frozen=True)
class FrequencyBand:
    """The shares of the texts that a term must be in."""

    least: float
    most: float
    fewest_texts: int = 1


@dataclass(frozen=True)
class Vocabulary:
    languages: list[str]
    stems: list[str]
    words: list[str]  # each term as it is most often written
    forms: dict[str, int]  # the term of a lower-case word that the first language would stem otherwise; -1 for none

    def only(self, terms: Ints) -> "Vocabulary":
        numbers = {int(term): place for place, term in enumerate(terms)} | {-1: -1}
        forms = {word: numbers[term] for word, term in self.forms.items() if term in numbers}
        stems, words = ([names[term] for term in terms] for names in (self.stems, self.words))
        return Vocabulary(self.languages, stems, words, forms)

    def counts(self, found: WordCounts) -> sparse.csr_array:
        lowered, places = [word.lower() for word in found.words], {stem: term for term, stem in enumerate(self.stems)}
        targets = np.full(len(lowered), -1)
        for language in reversed(self.languages):
            own = np.array([places.get(stem, -1) for stem in stems(lowered, language)], np.intp)
            targets = np.where(own >= 0, own, targets)
        stopped = stop_words(self.languages[0])
        chosen = [
            self.forms.get(word, -1 if word in stopped else term) for word, term in zip(lowered, targets, strict=True)
        ]
        return summed_columns(found.counts, chosen, len(self.stems))


def fit_vocabulary(
    found: WordCounts, language: str | None, band: FrequencyBand, ignored: Sequence[str] = ()
) -> tuple[Vocabulary, sparse.csr_array]:
    """And each text's counts of its terms."""
    places: dict[str, int] = {}
    lower_of = np.array([places.setdefault(word.lower(), len(places)) for word in found.words], np.intp)
    lowered, by_lower = list(places), summed_columns(found.counts, lower_of, len(places))
    if not lowered:
        raise UmbelError("The texts have no words.")
    languages, of_word = (
        ([language], np.zeros(len(lowered), np.intp)) if language else languages_of_words(by_lower, lowered)
    )
    usual = stems(lowered, languages[0])
    stemmed = np.array(usual, object)
    for place, code in enumerate(languages[1:], 1):
        own = np.flatnonzero(of_word == place)
        stemmed[own] = stems([lowered[index] for index in own], code)
    unwanted = {"", *(stem for code in languages for stem in stems([word.lower() for word in ignored], code))}
    every = sorted(set(stemmed) - unwanted)
    numbers = {stem: place for place, stem in enumerate(every)}
    stem_of = np.array([numbers.get(stem, -1) for stem in stemmed], np.intp)
    by_stem = summed_columns(by_lower, stem_of, len(every))
    kept = _within(band, texts_with(by_stem), by_stem.shape[0])
    term_of = np.append(np.full(len(every), -1), -1)
    term_of[kept] = np.arange(len(kept))
    term_of, terms = term_of[stem_of], [every[index] for index in kept]
    forms = {
        word: int(term)
        for word, term, own, other in zip(lowered, term_of, stemmed, usual, strict=True)
        if own != other and (term >= 0 or not own)
    }
    words = _as_written(found.words, term_of[lower_of], found.counts.sum(axis=0), len(kept))
    return Vocabulary(languages or [NO_LANGUAGE], terms, words, forms), sparse.csr_array(by_stem[:, kept])


def _within(band: FrequencyBand, uses: np.ndarray, size: int) -> np.ndarray:
    is_kept = (uses >= max(band.least * size - 1e-9, band.fewest_texts)) & (uses <= band.most * size + 1e-9)
    if not is_kept.any():
        rare = int((uses < max(band.least * size, band.fewest_texts)).sum())
        least = percent(band.least) if band.least * size > band.fewest_texts else f"{band.fewest_texts}"
        cause = f"No word is in {least} to {percent(band.most)} of the {counted(size, 'text')}"
        remedy = Hint("Widen the band with {min_share} and {max_share}.")
        raise UmbelError(f"{cause}: {rare:,} are in fewer, and {len(uses) - rare:,} in more.", "min_share", remedy)
    return np.sort(np.argsort(-uses * is_kept, kind="stable")[: min(_MOST_TERMS, int(is_kept.sum()))])


def _as_written(words: list[str], terms: np.ndarray, uses: Floats, size: int) -> list[str]:
    """Headlines put capitals on every word, so a form in small letters counts for more."""
    scores = uses * np.array([3.0 if word.islower() else 1.0 for word in words])
    order = np.flatnonzero(terms >= 0)
    order = order[np.lexsort((np.array(words, object)[order].astype(str), -scores[order], terms[order]))]
    return [words[index] for index in order[np.searchsorted(terms[order], np.arange(size))]]
