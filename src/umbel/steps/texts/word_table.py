"""The texts' words as a table."""

import numpy as np
import pyarrow as pa

from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.lazy.notes import notes_on
from umbel.lazy.table import LazyTable, free_name
from umbel.methods.text import weighting
from umbel.methods.text.words import texts_with
from umbel.steps.texts.corpus import Corpus
from umbel.steps.texts.options import TopicOptions
from umbel.steps.texts.terms import terms_of
from umbel.tables.table import Column, Reading, Table

_MOST_CELLS = 200_000_000


def word_table(corpus: Corpus, settings: TopicOptions, values: str, most: int, id: str | None) -> LazyTable:
    vocabulary, counts, copies = terms_of(corpus, settings)
    terms, source = np.argsort(-texts_with(counts), kind="stable")[:most], corpus.table
    if len(terms) * len(source) > _MOST_CELLS:
        remedy = Hint("Give {most} {}.", _MOST_CELLS // len(source))
        raise UmbelError(f"The table would have over {_MOST_CELLS:,} cells.", "most", remedy)
    matrix = (weighting.tf_idf(counts, weighting.rarities(counts)) if values == "tfidf" else counts)[:, terms].tocsc()
    are_integers = values != "tfidf" and not (matrix.data % 1).any()
    first = source.column(id) if id else source.by_name["source"] if corpus.noun in ("feed", "file") else None
    titles = first.values if first else pa.array(map(corpus.title, range(len(source))), pa.large_string())
    words = [vocabulary.words[term] for term in terms]
    columns = [Column(key := first.name if first else "title", titles, titles)]
    for index, word in enumerate(words):
        cells = matrix[:, [index]].toarray().ravel().astype(float)[copies]
        array = pa.array(cells.astype(np.int64) if are_integers else cells.round(6), mask=copies < 0)
        columns.append(Column(free_name(word, [key]) if word.casefold() == key.casefold() else word, array, array))
    notes = notes_on(source.reading)
    if counts.shape[1] > most:
        notes.append(f"Kept the {most:,} commonest of {counts.shape[1]:,} words.")
    table = Table(source.name, columns, Reading("table", notes=notes), other_paths=tuple(source.paths))
    return LazyTable.opened(table, "words", {}, made_by="words")
