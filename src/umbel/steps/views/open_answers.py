"""A column of texts as a view: its topics are found, and each becomes a column of how close a text is to it."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from umbel.core.errors import UmbelError, shorten
from umbel.results.model import Stored
from umbel.tables.table import Column, Table

if TYPE_CHECKING:  # Views without texts need not load what reads them.
    from umbel.steps.texts.corpus import Corpus
    from umbel.steps.texts.model import TextModel


@dataclass(frozen=True)
class AnswerOptions:
    embed: str
    offline: bool
    seed: int


class StoredAnswers(Stored):
    view: str
    column: str
    own_name: str
    topics: list[str]
    model: dict[str, Any]


@dataclass(frozen=True)
class OpenAnswers:
    view: str
    column: str
    own_name: str  # in a table of its own
    topics: list[str]  # the names of the columns that it makes
    model: "TextModel"

    @classmethod
    def fitted(
        cls, table: Table, view: str, column: str, own_name: str, options: AnswerOptions
    ) -> tuple[Self, list[str]]:
        """With any notes."""
        from umbel.steps.texts.description import topic_names, topics_of
        from umbel.steps.texts.options import TopicOptions
        from umbel.steps.texts.terms import compared_texts
        from umbel.steps.texts.topics import TopicLevels

        settings = TopicOptions(seed=options.seed, embed=options.embed, offline=options.offline)
        texts = compared_texts(_corpus_of(table, column, options.embed), settings)
        levels = TopicLevels(texts, settings, [])
        found = levels.at(levels.search.recommended_k or 2)
        if found.model.is_withheld:
            raise UmbelError(f"The texts in '{shorten(column)}' share too few words to serve as a view.", "view")
        names = topic_names(topics_of(texts, found.labels), found.model, words=1)
        return cls(view, column, own_name, [f"{column} about {name}" for name in names], found.model), texts.notes

    def added_to(self, table: Table, column: str) -> Table:
        """With the topics' columns, from the texts in that one."""
        vectors = self.model.meaning.name if self.model.meaning else ""
        counts, meanings, copies = self.model.compared(_corpus_of(table, column, vectors))
        closeness = self.model.closeness(counts, meanings)[copies].astype(float).round(3)
        arrays = (pa.array(own, mask=np.isnan(own)) for own in closeness.T)
        made = [Column(name, array, array) for name, array in zip(self.topics, arrays, strict=True)]
        return replace(table, columns=[*(own for own in table.columns if own.name not in self.topics), *made])

    def stored(self) -> StoredAnswers:
        return StoredAnswers.model_validate(vars(self) | {"model": self.model.stored().model_dump()})

    @classmethod
    def restored(cls, file: StoredAnswers) -> Self:
        from umbel.steps.texts.model import TextModel

        return cls(file.view, file.column, file.own_name, file.topics, TextModel.restored(file.model, len(file.topics)))


def _corpus_of(table: Table, column: str, vectors: str) -> "Corpus":
    """Of the table's columns of vectors, only one that is named can stand for these texts."""
    from umbel.steps.texts.corpus import Corpus
    from umbel.steps.texts.table_texts import texts_in

    needed = [own for own in table.columns if own.name == column or own.name.casefold() == vectors.casefold()]
    return Corpus(replace(table, columns=needed), texts_in(table, [column]), "text", [column])
