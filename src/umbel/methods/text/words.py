"""Counts the words of texts in any script."""

import itertools
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import regex
from scipy import sparse

_IN_PAIRS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}ー"
_IN_THREES = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_RUNS = regex.compile(
    rf"(?V1)([{_IN_PAIRS}]+)|([[{_IN_THREES}]&&[\p{{L}}\p{{M}}]]+)"
    rf"|([\p{{L}}--[{_IN_PAIRS}{_IN_THREES}]][[\p{{L}}\p{{M}}\p{{Nd}}\u200c\u200d]--[{_IN_PAIRS}{_IN_THREES}]]+)"
)
_ONLY_GRAMMAR = regex.compile(r"[\p{Hiragana}ー]+")
_LETTERS = regex.compile(r"\p{L}[\p{L}\p{M}]*")
_ADDRESS = regex.compile(r"(?i)https?://[!-~]*|\bwww\.[!-~]+|(?<![\w.+-])[a-z0-9_.+-]++@[a-z0-9.-]+|\u00ad")
# C++ and C#; a capital that stands alone and is no initial, as R does; and error codes, which are no years or amounts.
_CODE = regex.compile(
    r"(?<![\w.,'\u2019$£€])(?:[A-Za-z](?:\+\+|#)(?!\d{3})|[B-HJ-Z](?![\w.'\u2019&-])"
    r"|0[xX][0-9a-fA-F]+\b|(?!(?:19|20)\d\d\b)[0-9]{3,8}(?![\w%]|[.,:/-]\d))"
)
_LONGEST_WORD, _TEXTS_IN_A_BLOCK = 40, 2000


@dataclass(frozen=True)
class WordCounts:
    counts: sparse.csr_array  # text, word
    words: list[str]


def words_in(chunk: str) -> list[str]:
    """As written. A script without spaces gives its overlapping pairs or triples of characters."""
    if len(chunk) > 1 and chunk.isascii() and chunk.isalpha():
        return [chunk] if len(chunk) <= _LONGEST_WORD else []
    chunk = _ADDRESS.sub("", unicodedata.normalize("NFKC", chunk))
    found: list[str] = [code for code in _CODE.findall(chunk) if len(code) <= _LONGEST_WORD]
    for paired, tripled, spaced in _RUNS.findall(_CODE.sub(" ", chunk) if found else chunk):
        if spaced:
            found += [spaced] if len(spaced) <= _LONGEST_WORD else []
        else:
            run, size = paired or tripled, 2 if paired else 3
            grams = (run[start : start + size] for start in range(max(len(run) - size + 1, 1)))
            found += [gram for gram in grams if not _ONLY_GRAMMAR.fullmatch(gram)]
    return found


def letters_in(chunk: str) -> list[str]:
    """The published recipe: split at all that is not a letter."""
    return [word.lower() for word in _LETTERS.findall(chunk)]


def count_words(texts: Sequence[str], split: Callable[[str], list[str]] = words_in) -> WordCounts:
    """What lies between spaces repeats often, so each such chunk is split only once."""
    by_chunk, chunks = _counted(text.split() for text in texts)
    in_chunk, words = _counted(map(split, chunks))
    return WordCounts(sparse.csr_array(by_chunk @ in_chunk), words)


def _counted(lists: Iterable[list[str]]) -> tuple[sparse.csr_array, list[str]]:
    places, blocks = defaultdict[str, int](itertools.count().__next__), list[sparse.csr_array]()
    for block in _in_blocks(iter(lists)):
        starts = np.cumsum([0, *map(len, block)], dtype=np.int32)
        columns = np.fromiter(map(places.__getitem__, itertools.chain.from_iterable(block)), np.int32, starts[-1])
        blocks.append(sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), (len(block), len(places))))
        blocks[-1].sum_duplicates()
    for matrix in blocks:
        matrix.resize((matrix.shape[0], len(places)))
    return sparse.vstack(blocks, "csr") if blocks else sparse.csr_array((0, 0), dtype=np.float32), list(places)


def _in_blocks(lists: Iterator[list[str]]) -> Iterator[list[list[str]]]:
    while block := list(itertools.islice(lists, _TEXTS_IN_A_BLOCK)):
        yield block


def summed_columns(counts: sparse.csr_array, targets: Sequence[int] | np.ndarray, width: int) -> sparse.csr_array:
    """Adds each column to its target. A target of -1 drops it."""
    kept = np.flatnonzero((places := np.asarray(targets, np.intp)) >= 0)
    joining = sparse.csr_array((np.ones(len(kept), counts.dtype), (kept, places[kept])), (len(places), width))
    return sparse.csr_array(counts @ joining)


def texts_with(counts: sparse.csr_array) -> np.ndarray:
    """For each column, the number of rows that have it."""
    return np.bincount(counts.indices[counts.data > 0], minlength=counts.shape[1])
