"""The page of `texts`."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from umbel.core.arrays import Ints
from umbel.report import plots
from umbel.results.explorer.layout import PageLayout
from umbel.steps.texts.corpus import Corpus
from umbel.steps.texts.summary import TextDendrogram, TextSummary
from umbel.steps.texts.terms import ComparedTexts


def texts_layout(
    texts: ComparedTexts, dendrogram: Callable[[Mapping[int, Ints]], TextDendrogram], more_levels: Sequence[int]
) -> PageLayout:
    def details(summary: TextSummary, levels: Mapping[int, Ints]) -> dict[str, Any]:
        tree = dendrogram(levels)
        return {"tree": tree, "data": tree, "plots": plots.scores_of_k(summary.scores, "score", summary.k)}

    vectors = texts.vectors if texts.meanings is None else texts.meanings
    return PageLayout(
        "steps/texts/templates/texts.html",
        "Topic",
        details,
        most_rows_for_levels=20_000,
        points=lambda rows: vectors[texts.copies[rows]],
        further_cells=partial(_contents, texts.corpus),
        names=lambda rows: list(map(texts.corpus.title, rows.tolist())),
        more_levels=more_levels,
    )


def _contents(corpus: Corpus, rows: Ints) -> dict[str, list[str]]:
    """What was read, where the table has only its address."""
    if corpus.noun == "feed":
        return {"headlines": ["\n".join(entry.title for entry in corpus.feeds[row].entries) for row in rows]}
    return (
        {"text": [corpus.content[row] for row in rows]}
        if corpus.noun == "file" and isinstance(corpus.content, list)
        else {}
    )
