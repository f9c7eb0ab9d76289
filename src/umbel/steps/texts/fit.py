"""From texts to their clustering, with every decision recorded."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from umbel.columns.roles import ColumnUsage, describing_roles
from umbel.core import progress
from umbel.core.arrays import Ints
from umbel.core.errors import counted, listing
from umbel.core.hints import Hint
from umbel.core.kinds import MIN_GROUP_SIZE, Kind, Role
from umbel.core.wording import percent
from umbel.methods.text import weighting
from umbel.methods.text.languages import NO_LANGUAGE, known_language
from umbel.methods.text.vocabulary import Vocabulary, fit_vocabulary
from umbel.methods.text.words import WordCounts
from umbel.results.build import FittedClusters, build_clustering, largest_first
from umbel.results.clustering import Clustering
from umbel.results.description import Description
from umbel.results.model import origins
from umbel.results.naming import distinct_names
from umbel.results.privacy import WITHHELD_RULE, agreement_notes
from umbel.results.summary import OtherK
from umbel.steps.texts.corpus import Corpus, plural
from umbel.steps.texts.description import dendrogram_of, first_rows, topics_of
from umbel.steps.texts.documents.lists import opml_of
from umbel.steps.texts.meaning import VectorSource, meanings_of
from umbel.steps.texts.model import TextModel, centres_of, labels_of, mean_vectors_of
from umbel.steps.texts.page import texts_page
from umbel.steps.texts.summary import FeedStatus, TextSummary, Topic
from umbel.steps.texts.topics import TopicFit, TopicOptions, comparable, fit_topics

OPML_NAME = "feeds.opml"
_SHORT = 40  # terms in a text
_WORDS_ALONE = "Only the words were compared, and short texts are grouped better by meaning. {}"
_ALIKE = 0.95  # If the stored model agrees on so many texts, the rest were held only by their rare words.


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


def fit_texts(corpus: Corpus, settings: TopicOptions, missing: list[str]) -> Clustering:
    vocabulary, counts, copies = terms_of(corpus, settings)
    found, obstacle = None, ""
    if settings.takes_meanings:
        language = vocabulary.languages[0]
        found, obstacle = meanings_of(corpus, first_rows(copies), settings.embed, language, settings.offline)
    is_usable = comparable(counts, settings.recipe) | (found.vectors.any(axis=1) if found else False)
    rarities, usable = weighting.rarities(counts), np.flatnonzero(is_usable)
    source, meanings = (found.source, found.vectors[usable]) if found else (None, None)
    are_short = counts.nnz < _SHORT * counts.shape[0]
    positions = np.full(counts.shape[0] + 1, -1)
    positions[usable] = np.arange(len(usable))
    copies = positions[copies]
    counts = counts[usable]
    vectors = weighting.tf_idf(counts, rarities)
    fit = fit_topics(counts, vectors, meanings, settings)
    progress.stage("Describing the clusters")
    size, table = int(fit.labels.max()) + 1, corpus.table
    sums = weighting.membership(fit.labels, size) @ (counts if settings.recipe == "counts" else vectors)
    by = None if corpus.noun == "text" else corpus.noun
    columns = corpus.used if not corpus.feeds and isinstance(corpus.content, list) else []
    centres, costs = centres_of(sums, settings.recipe)
    model = TextModel(settings.recipe, by, columns, vocabulary, rarities, centres, costs, **origins(table, missing))
    model = replace(model, meaning=source, mean_vectors=mean_vectors_of(meanings, fit.labels, size))
    text_labels = fit.labels
    if fit.tree is None and len(np.unique(by_model := model.nearest(counts, meanings))) == size:
        text_labels = by_model  # So that `assign` gives these texts the same clusters.
    agreement = 1.0
    if corpus.noun != "feed":  # A feed is published, and its counts already sum up its entries.
        model, by_model = model.without_small_groups(counts, meanings, text_labels)
        if (by_model == text_labels).mean() >= _ALIKE and fit.tree is None and set(text_labels) <= set(by_model):
            text_labels = np.where(by_model < 0, text_labels, by_model)
        agreement = float((by_model == text_labels).mean())
    numbers = largest_first(text_labels[copies[copies >= 0]], size)
    text_labels, model = numbers[text_labels], model.renumbered(np.argsort(numbers))
    labels = np.append(text_labels + 1, 0)[copies]
    topics = topics_of(corpus, vocabulary.words, counts, vectors, meanings, copies, text_labels)
    rules = [topic.rule for topic in topics]
    model = replace(model, rules=rules if corpus.noun == "feed" else _without_rare_words(topics, vocabulary, model))
    shuffled = np.random.default_rng(settings.seed).permutation(len(table))

    kept = set(model.vocabulary.words)  # A model keeps the names, so they have no rare word.
    is_open = [corpus.noun == "feed" or topic.size >= MIN_GROUP_SIZE for topic in topics]
    phrases = [[word.word for word in topic.words if word.word in kept] for topic in topics]
    names = distinct_names([own if is_told else [] for own, is_told in zip(phrases, is_open, strict=True)], 3)

    def with_traits(description: Description) -> list[Topic]:
        return [
            replace(topic, name=name, traits=description.traits(topic.cluster - 1) if topic.words else [])
            for topic, name in zip(topics, names, strict=True)
        ]

    make_summary = partial(
        TextSummary,
        answer=_answer(corpus.noun, int((labels > 0).sum()), size, fit, settings, found is not None),
        weak=fit.is_chance and size > 1,
        other_k=_other_k(fit.scores, size),
        noun=corpus.noun,
        how=_how(vocabulary, source, counts, fit),
        scores=fit.scores,
        feeds=[FeedStatus(feed.source, feed.title, feed.status, len(feed.entries)) for feed in corpus.feeds],
    )
    usages, notes, all_labels = (
        _column_usages(corpus, vocabulary, source),
        [*agreement_notes(agreement), *([Hint(_WORDS_ALONE, obstacle)] if obstacle and are_short else [])],
        labels_of(corpus, labels),
    )
    fitted = FittedClusters(table, usages, all_labels, model, shuffled, None, missing, settings.seed, notes)
    dendrogram = partial(
        dendrogram_of, corpus, vocabulary.words, vectors, meanings, copies, text_labels, fit.tree, settings.seed
    )
    result = build_clustering(fitted, make_summary, partial(texts_page, dendrogram), with_traits)
    if corpus.noun == "feed":
        result.other_files[OPML_NAME] = _subscriptions(corpus, topics, labels)
    return result


def _without_rare_words(topics: list[Topic], vocabulary: Vocabulary, model: TextModel) -> list[str]:
    rare = set(vocabulary.words) - set(model.vocabulary.words)
    return [
        WITHHELD_RULE if topic.size < MIN_GROUP_SIZE or rare & set(re.split(r"[ ()]", topic.rule)) else topic.rule
        for topic in topics
    ]


def _column_usages(corpus: Corpus, vocabulary: Vocabulary, source: VectorSource | None) -> dict[str, ColumnUsage]:
    ignored = {"source": "its name"} if corpus.noun in ("feed", "file") else {}
    if is_counted := isinstance(corpus.content, WordCounts):
        each = WordCounts(sparse.eye_array(len(corpus.used), format="csr"), corpus.used)
        terms = vocabulary.counts(each).sum(axis=1)
        unused = (name for name, count in zip(corpus.used, terms, strict=True) if not count)
        ignored = dict.fromkeys(unused, "a stop word, or outside the band")
    used = [*corpus.used, source.name] if source and source.kind == "column" else corpus.used
    usages = describing_roles(corpus.table, dict.fromkeys(used, Kind.MEASUREMENT if is_counted else Kind.TEXT))
    for name, why in ignored.items():
        usages[name] = replace(usages[name], role=Role.IGNORED, reason=why, input=None)
    return usages


def _answer(noun: str, count: int, k: int, fit: TopicFit, settings: TopicOptions, by_meaning: bool) -> str:
    texts = plural(noun, count)
    reason = "no gap parts their meanings" if by_meaning else "they share too few words to show topics"
    if k > 1:
        weak = f" The split is weak: {reason}." if fit.is_chance else ""
        return f"The {texts} fall into {k:,} clusters.{weak}"
    if fit.is_chance and not settings.k:
        return f"There are no clear clusters among the {texts}: {reason}."
    return f"All {texts} are in one cluster."


def _other_k(scores: dict[int, float], k: int) -> list[OtherK]:
    close = [other for other in scores if other != k and scores[other] >= 0.85 * scores.get(k, 0) > 0]
    best = sorted(sorted(close, key=lambda other: -scores[other])[:3])
    return [
        OtherK(n, f"{'broader' if n < k else 'finer'} topics, with {percent(scores[n] / scores[k])} of the score")
        for n in best
    ]


def _how(vocabulary: Vocabulary, source: VectorSource | None, counts: sparse.csr_array, fit: TopicFit) -> list[str]:
    terms = counted(counts.shape[1], "word")
    languages = [code for code in vocabulary.languages if code != NO_LANGUAGE]
    stemmed = f", after stop words and stemming ({listing(languages)})" if languages else ""
    meaning = f"their meaning, from the {source.kind} {source.name}, and " if source else ""
    return [f"{meaning}{terms}{stemmed}", fit.how]


def _subscriptions(corpus: Corpus, topics: list[Topic], labels: Ints) -> str:
    names = ["No cluster"]
    names += [f"{topic.cluster}: {', '.join(word.word for word in topic.words[:3])}".rstrip(": ") for topic in topics]
    folders: dict[str, list[tuple[str, str, str]]] = {name: [] for name in (*names[1:], names[0])}
    for feed, label in zip(corpus.feeds, labels.tolist(), strict=True):
        folders[names[label]].append((feed.title or feed.source, feed.address or feed.source, feed.link))
    return opml_of(f"Clusters in {corpus.table.name}", {name: feeds for name, feeds in folders.items() if feeds})
