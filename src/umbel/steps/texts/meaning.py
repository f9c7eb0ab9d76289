"""Where the texts' sentence vectors come from: a model, or a column of the user's own."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from umbel.columns.vectors import vector_width, vectors_of
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, shorten
from umbel.core.hints import Hint
from umbel.methods.text.weighting import unit_rows
from umbel.steps.texts.corpus import Corpus
from umbel.steps.texts.sentence_models import DEFAULT_MODEL, sentence_model

FEWEST_TEXTS = 30  # The default method needs so many points in hundreds of dimensions.


@dataclass(frozen=True)
class VectorSource:
    kind: Literal["model", "column"]
    name: str
    revision: str | None = None

    def vectors(self, corpus: Corpus, rows: Ints, width: int) -> Floats:
        """Of length 1, or 0 for a blank."""
        if self.kind == "column":
            found = vectors_of(corpus.table, corpus.table.column(self.name), width)[rows]
            return unit_rows(np.nan_to_num(found)).astype(np.float32)
        if not isinstance(corpus.content, list):
            raise UmbelError("These topics were fitted on the texts' meaning, so counts of words cannot be placed.")
        model, texts = sentence_model(self.name, revision=self.revision), [corpus.content[row] for row in rows]
        if (vectors := model.vectors(texts)).shape[1] != width:
            raise UmbelError(f"The vectors of {shorten(self.name, 80)} do not match the topics' centres.")
        return _blanked(vectors, texts)


class Meanings(NamedTuple):
    source: VectorSource
    vectors: Floats


def meanings_of(corpus: Corpus, rows: Ints, embed: str, language: str, offline: bool) -> tuple[Meanings | None, str]:
    """Those of the `rows`, or why there are none if the user could do something about it."""
    table, is_auto = corpus.table, embed == "auto"
    lists = [column for column in table.columns if vector_width(column) > 1] if corpus.noun == "text" else []
    if len(rows) < FEWEST_TEXTS:
        if is_auto:
            return None, ""
        raise UmbelError(Hint("{embed} needs at least {} different texts.", FEWEST_TEXTS), "embed")
    if own := [column for column in lists if column.name.casefold() == embed.casefold() or is_auto]:
        source = VectorSource("column", own[0].name)
        return Meanings(source, source.vectors(corpus, rows, vector_width(own[0]))), ""
    if embed in table.by_name:
        raise UmbelError(f"Column '{shorten(embed)}' does not hold a list of numbers in each cell.", "embed")
    if not isinstance(corpus.content, list):
        if is_auto:
            return None, ""
        raise UmbelError(Hint("{embed} needs the texts, and these are counts of words."), "embed")
    if is_auto and corpus.noun == "feed":  # A model reads only a feed's first entry.
        return None, ""
    name, texts = DEFAULT_MODEL if is_auto else embed, [corpus.content[row] for row in rows]
    try:
        model = sentence_model(name, offline) if language == "en" or name != DEFAULT_MODEL else None
        if not model or (name == DEFAULT_MODEL and not model.knows_the_words_of(texts)):
            remedy = Hint("Name a multilingual model with {embed}.")
            raise UmbelError("The default sentence model is for English, which these texts are not.", "embed", remedy)
        return Meanings(VectorSource("model", name, model.revision), _blanked(model.vectors(texts), texts)), ""
    except UmbelError as error:
        if is_auto:
            return None, error.message
        raise


def _blanked(vectors: Floats, texts: list[str]) -> Floats:
    return np.asarray(vectors * np.array([any(map(str.isalnum, text)) for text in texts], bool)[:, None])
