"""The declarations of the `texts` and `words` steps."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias, Unpack

from pydantic import BeforeValidator, Field

from umbel.core.ports import CLUSTERING, TABLE, Access, Port
from umbel.core.step import step
from umbel.steps.options import (
    Count,
    Format,
    Names,
    Pictures,
    Place,
    Prepared,
    Probabilities,
    Seed,
    Shared,
    Text,
    Texts,
    as_list,
    at_most_one,
)

if TYPE_CHECKING:
    from umbel.results.clustering import Clustering

Sources: TypeAlias = Annotated[
    list[Any],
    BeforeValidator(as_list),
    Field(min_length=1),
    Port(TABLE, many=True, documents=True),
    "Feeds (addresses or files), OPML or plain lists of them, text or HTML files, or folders of those. Or one table, "
    "of texts or of word counts. In Python also a list of texts.",
]
TextColumns: TypeAlias = Annotated[Texts | None, "A table's columns of text. By default the wordiest, and its title."]
Name: TypeAlias = Annotated[Text | None, "A table's column that names each text."]
By: TypeAlias = Annotated[
    Literal["feed", "entry"] | None, "Whether a row is a whole feed or one entry. By default entries only for one feed."
]
Recipe: TypeAlias = Annotated[
    Literal["tfidf", "counts"], "'counts' is the published method: plain counts, Pearson's distance, midpoint merging."
]
Language: TypeAlias = Annotated[
    Text | None, "For stop words and stems: a code such as en or ru, or none. By default each text's own."
]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]
MinShare: TypeAlias = Annotated[
    Share | None, "Keep words that are in this share of the texts or more. For counts 0.15."
]
MaxShare: TypeAlias = Annotated[Share | None, "Keep words that are in at most this share of the texts. For counts 0.5."]
StopWords: TypeAlias = Annotated[Texts | None, "Further words to leave out: a,b."]
Timeout: TypeAlias = Annotated[float, Field(gt=0, le=3600), "The seconds that each feed may take, retries included."]
Offline: TypeAlias = Annotated[bool, "Fetch nothing, and take the feeds and any sentence model from the cache."]


_SECTIONS = {
    "Results": "out replace format names probabilities pictures",
    "Words and meaning": "embed language min_share max_share stop_words",
    "The method": "recipe metric similarity cut seed",
    "Fetching": "timeout offline",
}


@step(group="Analysis", sections=_SECTIONS)
def texts(
    source: Sources,
    *,
    k: Count | None = None,
    text: TextColumns = None,
    id: Name = None,
    by: By = None,
    out: Place | None = None,
    format: Format = None,
    names: Names = None,
    probabilities: Probabilities = False,
    pictures: Pictures = None,
    embed: Annotated[Text, Access.MAY_READ] = "auto",
    recipe: Recipe = "tfidf",
    metric: Literal["correlation", "cosine", "euclidean", "manhattan"] | None = None,
    similarity: Annotated[float, Field(ge=-1, le=1)] | None = None,
    cut: Literal["auto", "gap"] = "auto",
    language: Language = None,
    min_share: MinShare = None,
    max_share: MaxShare = None,
    stop_words: StopWords = None,
    timeout: Timeout = 20,
    offline: Offline = False,
    seed: Seed = 0,
    **options: Unpack[Shared],
) -> Annotated["Clustering", CLUSTERING]:
    """Group feeds or texts by topic, and name each group.

    Parameters
    ----------
    k
        The number of clusters. By default the evidence decides.
    out
        The folder for report.html, clusters.csv and model.json, and for feeds also feeds.opml.
    embed
        The sentence model: a hub's name, a folder, or a column of your own vectors. 'none' uses the words alone.
    metric
        For the recipe 'counts', the distance between texts. By default correlation.
    similarity
        Build a hierarchy, and keep the merges that are at least this similar.
    cut
        With 'gap', build a hierarchy and cut it at the largest gap between merges.
    seed
        Sets the sample and the starts.
    """
    at_most_one(k=k, similarity=similarity, cut=None if cut == "auto" else cut)
    from umbel.results.files import check_folder
    from umbel.steps.texts.corpus import CorpusOptions
    from umbel.steps.texts.fit import fit_texts
    from umbel.steps.texts.options import TopicOptions
    from umbel.steps.texts.reading import corpus_of

    settings = TopicOptions(
        recipe, language, min_share, max_share, _words(stop_words), k, similarity, cut, seed, embed, offline, metric
    )
    corpus = corpus_of(source, CorpusOptions(recipe, by, text, id, timeout, offline), options)
    if out is not None:
        check_folder(Path(out), corpus.table, format)
    result = fit_texts(corpus, settings, options.get("missing", []))
    return result.presented(names, probabilities, pictures).saved_to(out, format)


@step(group="Transforming")
def words(
    source: Sources,
    *,
    text: TextColumns = None,
    id: Name = None,
    by: By = None,
    values: Literal["counts", "tfidf"] = "counts",
    most: Annotated[int, Field(ge=1, le=5000)] = 1000,
    recipe: Recipe = "tfidf",
    language: Language = None,
    min_share: MinShare = None,
    max_share: MaxShare = None,
    stop_words: StopWords = None,
    timeout: Timeout = 20,
    offline: Offline = False,
    **options: Unpack[Shared],
) -> Prepared:
    """Make a table with a row for each text and a column for each word.

    Parameters
    ----------
    values
        What the cells hold.
    most
        Keep so many words: those that are in the most texts.
    """
    from umbel.steps.texts.corpus import CorpusOptions
    from umbel.steps.texts.options import TopicOptions
    from umbel.steps.texts.reading import corpus_of
    from umbel.steps.texts.word_table import word_table

    corpus = corpus_of(source, CorpusOptions(recipe, by, text, id, timeout, offline), options)
    settings = TopicOptions(recipe, language, min_share, max_share, _words(stop_words))
    return word_table(corpus, settings, values, most, id)


def _words(given: list[str] | None) -> list[str]:
    return [word.strip() for words in given or () for word in words.split(",")]
