"""From texts to their clustering, with every decision recorded."""

import re
from dataclasses import replace

import numpy as np
from scipy import sparse

from umbel.columns.roles import Part, describing_parts
from umbel.core import progress
from umbel.core.arrays import Ints
from umbel.core.errors import counted, listing
from umbel.core.kinds import MIN_GROUP_SIZE, Kind, Role
from umbel.core.wording import percent
from umbel.methods.text import weighting
from umbel.methods.text.languages import NO_LANGUAGE, known_language
from umbel.methods.text.vocabulary import Vocabulary, fit_vocabulary
from umbel.methods.text.words import WordCounts
from umbel.results.assignment import Assignment
from umbel.results.clustering import Clustering
from umbel.results.description import Description, features_of
from umbel.results.figures import RowFigures
from umbel.results.model import origins
from umbel.results.privacy import WITHHELD_RULE, agreement_notes
from umbel.results.row_listing import listed_rows
from umbel.results.summarise import common_facts, largest_first
from umbel.results.summary import OtherK
from umbel.steps.texts.corpus import Corpus, plural
from umbel.steps.texts.description import dendrogram_of, topics_of
from umbel.steps.texts.documents.lists import opml_of
from umbel.steps.texts.model import TextModel, centres_of, labels_of
from umbel.steps.texts.page import texts_page
from umbel.steps.texts.summary import FeedStatus, TextSummary, Topic
from umbel.steps.texts.topics import Grouping, Settings, comparable, grouped

OPML_NAME = "feeds.opml"
_ALIKE = 0.95  # If the stored model agrees on so many texts, the rest were held only by their rare words.


def terms_of(corpus: Corpus, settings: Settings) -> tuple[Vocabulary, sparse.csr_array, Ints]:
    """The counts of each different text, and each row's place among those; -1 if it could not be read."""
    progress.stage("Counting words")
    found, copies = corpus.counted(settings.recipe)
    for rows in corpus.problems.values():
        copies[rows] = -1
    read, places = np.unique(np.append(copies, -1), return_inverse=True)
    found = WordCounts(found.counts[read[1:]], found.words)
    language = known_language(settings.language) if settings.language else None
    language = language or (NO_LANGUAGE if settings.recipe == "counts" else None)
    return *fit_vocabulary(found, language, settings.band(found), settings.stop_words), places[:-1] - 1


def find_text_clusters(corpus: Corpus, settings: Settings, missing: list[str]) -> Clustering:
    vocabulary, counts, copies = terms_of(corpus, settings)
    rarities, kept = weighting.rarities(counts), np.flatnonzero(comparable(counts, settings.recipe))
    places = np.full(counts.shape[0] + 1, -1)
    places[kept] = np.arange(len(kept))
    copies = places[copies]
    counts = counts[kept]
    vectors = weighting.tf_idf(counts, rarities)
    found = grouped(counts, vectors, settings)
    progress.stage("Describing the clusters")
    size, table = int(found.labels.max()) + 1, corpus.table
    sums = weighting.membership(found.labels, size) @ (counts if settings.recipe == "counts" else vectors)
    by, columns = (
        None if corpus.noun == "text" else corpus.noun,
        corpus.used * (not corpus.feeds and isinstance(corpus.content, list)),
    )
    model = TextModel(
        settings.recipe,
        by,
        columns,
        vocabulary,
        rarities,
        *centres_of(sums, settings.recipe),
        **origins(table, missing),
    )
    own = found.labels
    if found.tree is None and len(np.unique(by_model := model.nearest(counts))) == size:
        own = by_model  # So that `assign` gives these texts the same clusters.
    agreement = 1.0
    if corpus.noun != "feed":  # A feed is published, and its counts already sum up its entries.
        model, by_model = model.summarised(counts, own)
        if (by_model == own).mean() >= _ALIKE and found.tree is None and set(own) <= set(by_model):
            own = np.where(by_model < 0, own, by_model)
        agreement = float((by_model == own).mean())
    numbers = largest_first(own[copies[copies >= 0]], size)
    own, model = numbers[own], model.renumbered(np.argsort(numbers))
    labels = np.append(own + 1, 0)[copies]
    topics = topics_of(corpus, vocabulary.words, counts, vectors, copies, own)
    rules = [one.rule for one in topics]
    model = replace(model, rules=rules if corpus.noun == "feed" else _without_rare_words(topics, vocabulary, model))
    rows = Assignment(model, table, labels_of(corpus, labels))
    shuffled = np.random.default_rng(settings.seed).permutation(len(table))
    parts = _parts(corpus, vocabulary)
    description = Description(features_of(parts.values()), RowFigures(labels - 1, None, shuffled))
    topics = [replace(one, traits=description.traits(one.cluster - 1)) if one.words else one for one in topics]
    summary = TextSummary(
        **common_facts(rows, parts, list(topics), description.profiles),
        answer=_answer(corpus.noun, int((labels > 0).sum()), size, found, settings),
        weak=found.is_chance and size > 1,
        other_k=_other_k(found.scores, size),
        notes=[*rows.notes, *agreement_notes(agreement)],
        seed=settings.seed,
        noun=corpus.noun,
        how=_how(vocabulary, settings, counts, found),
        scores=found.scores,
        feeds=[FeedStatus(one.source, one.title, one.status, len(one.entries)) for one in corpus.feeds],
    )

    def page() -> str:
        tree = dendrogram_of(corpus, vocabulary.words, vectors, copies, own, found.tree, settings.seed)
        return texts_page(summary, tree, listed_rows(rows, shuffled, [], None))

    result = Clustering(rows, summary, page)
    if corpus.noun == "feed":
        result.other_files[OPML_NAME] = _subscriptions(corpus, topics, labels)
    return result


def _without_rare_words(topics: list[Topic], vocabulary: Vocabulary, model: TextModel) -> list[str]:
    rare = set(vocabulary.words) - set(model.vocabulary.words)
    return [
        WITHHELD_RULE if topic.size < MIN_GROUP_SIZE or rare & set(re.split(r"[ ()]", topic.rule)) else topic.rule
        for topic in topics
    ]


def _parts(corpus: Corpus, vocabulary: Vocabulary) -> dict[str, Part]:
    ignored = {"source": "its name"} if corpus.noun in ("feed", "file") else {}
    if is_counted := isinstance(corpus.content, WordCounts):
        each = WordCounts(sparse.eye_array(len(corpus.used), format="csr"), corpus.used)
        terms = vocabulary.counts(each).sum(axis=1)
        ignored = {
            name: "a stop word, or outside the band" for name, one in zip(corpus.used, terms, strict=True) if not one
        }
    parts = describing_parts(corpus.table, dict.fromkeys(corpus.used, Kind.MEASUREMENT if is_counted else Kind.TEXT))
    return parts | {
        name: replace(parts[name], role=Role.IGNORED, reason=why, input=None) for name, why in ignored.items()
    }


def _answer(noun: str, count: int, k: int, found: Grouping, settings: Settings) -> str:
    texts = plural(noun, count)
    if k > 1:
        weak = " The split is weak: their words go together no more than by chance." * found.is_chance
        return f"The {texts} fall into {k:,} clusters.{weak}"
    if found.is_chance and not settings.k:
        return f"There are no clear clusters. The words of the {texts} go together no more than by chance."
    return f"All {texts} are in one cluster."


def _other_k(scores: dict[int, float], k: int) -> list[OtherK]:
    close = [one for one in scores if one != k and scores[one] >= 0.85 * scores.get(k, 0) > 0]
    best = sorted(sorted(close, key=lambda one: -scores[one])[:3])
    return [
        OtherK(one, f"{'broader' if one < k else 'finer'} topics, with {percent(scores[one] / scores[k])} of the score")
        for one in best
    ]


def _how(vocabulary: Vocabulary, settings: Settings, counts: sparse.csr_array, found: Grouping) -> list[str]:
    terms = counted(counts.shape[1], "word")
    languages = [code for code in vocabulary.languages if code != NO_LANGUAGE]
    stemmed = f", after stop words and stemming ({listing(languages)})" * bool(languages)
    return [f"{terms}{stemmed}", found.how]


def _subscriptions(corpus: Corpus, topics: list[Topic], labels: Ints) -> str:
    names = [
        "No cluster",
        *(f"{one.cluster}: {', '.join(word.word for word in one.words[:3])}".rstrip(": ") for one in topics),
    ]
    folders: dict[str, list[tuple[str, str, str]]] = {name: [] for name in (*names[1:], names[0])}
    for feed, label in zip(corpus.feeds, labels.tolist(), strict=True):
        folders[names[label]].append((feed.title or feed.source, feed.address or feed.source, feed.link))
    return opml_of(f"Clusters in {corpus.table.name}", {name: own for name, own in folders.items() if own})
