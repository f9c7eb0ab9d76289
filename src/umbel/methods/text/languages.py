"""Stop words and stems. A text's language is the one whose stop words it uses most."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np
import Stemmer
import stopwordsiso
from scipy import sparse

from umbel.core.arrays import Ints
from umbel.core.errors import UmbelError, listing
from umbel.core.hints import Hint

NO_LANGUAGE = "none"
# These lists are mostly names, single letters or romanised words, which any text can have.
_NEVER_GUESSED = ("br", "eo", "ha", "la", "so", "st", "yo", "zu")
_LEAST_EVIDENCE, _LEAST_SHARE_OF_TEXTS, _LEAST_SHARE_OF_WORDS = 2.5, 0.01, 0.02
_FUNCTION_WORDS = "said says say like just did does doing don didn doesn isn wasn aren ve ll mr mrs ms"


@cache
def stop_words(language: str) -> frozenset[str]:
    """The collection's English list has over a thousand words, many of which name topics."""
    if language != "en":
        return frozenset(stopwordsiso.stopwords(language))
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return frozenset({*ENGLISH_STOP_WORDS, *_FUNCTION_WORDS.split()} - {"bill", "fire", "interest", "system", "mill"})


def stems(words: Sequence[str], language: str) -> list[str]:
    """Lower-case words as their stems, and stop words as empty text."""
    stopped = stop_words(language)
    found = stemmer.stemWords(words) if (stemmer := _stemmer(language)) else words
    return ["" if word in stopped else stem for word, stem in zip(words, found, strict=True)]


def _stemmer(language: str) -> Stemmer.Stemmer | None:
    try:
        return Stemmer.Stemmer(language, 0)
    except KeyError:
        return None


def known_language(name: str) -> str:
    code = name.strip().lower()
    if code == NO_LANGUAGE or stopwordsiso.has_lang(code) or (len(code) == 2 and _stemmer(code)):
        return code
    codes = listing(sorted(stopwordsiso.langs()), 60)
    raise UmbelError(Hint("{language} takes none, or a code: {}.", codes), "language")


def languages_of_words(counts: sparse.csr_array, words: Sequence[str]) -> tuple[list[str], Ints]:
    """The languages, the commonest first, and for each lower-case word that of the texts which use it most."""
    codes = sorted(stopwordsiso.langs() - set(_NEVER_GUESSED))
    places = {word: place for place, word in enumerate(words)}
    pairs = [(places[word], place) for place, code in enumerate(codes) for word in stop_words(code) if word in places]
    sharing = Counter(word for word, _ in pairs)
    rows, columns = np.reshape(pairs, (-1, 2)).astype(np.intp).T
    marks = sparse.csr_array(
        ([sharing[word] ** -0.5 for word in rows.tolist()], (rows, columns)), (len(words), len(codes))
    )
    evidence = (counts.sqrt() @ marks.astype(np.float32)).toarray()
    # Keywords, or a language with no list.
    if evidence.sum(axis=0).max() < _LEAST_SHARE_OF_WORDS * counts.sqrt().sum():
        return ["en"], np.zeros(len(words), np.intp)
    main, best = int(evidence.sum(axis=0).argmax()), evidence.argmax(axis=1)
    is_sure = evidence.max(axis=1) >= _LEAST_EVIDENCE + 1.3 * evidence[:, main]
    votes = np.bincount(best[is_sure], minlength=len(codes))
    others = np.argsort(-votes, kind="stable")[: np.count_nonzero(votes >= max(_LEAST_SHARE_OF_TEXTS * len(best), 1))]
    present = np.array([main, *others])
    of_text = evidence[:, present].argmax(axis=1)
    members = sparse.csr_array(
        (np.ones(len(best), np.float32), (of_text, np.arange(len(best)))), (len(present), len(best))
    )
    return [codes[index] for index in present], np.asarray((members @ counts).argmax(axis=0))
