"""From texts to their clustering, with every decision recorded."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from umbel.columns.roles import ColumnUsage, describing_roles
from umbel.core import progress
from umbel.core.arrays import Ints
from umbel.core.errors import counted, listing
from umbel.core.kinds import MIN_GROUP_SIZE, Kind, Role
from umbel.core.wording import percent
from umbel.methods.hierarchy.tree import Tree
from umbel.methods.text.languages import NO_LANGUAGE
from umbel.methods.text.vocabulary import Vocabulary
from umbel.methods.text.words import WordCounts
from umbel.results.build import FittedClusters, build_clustering
from umbel.results.clustering import Clustering
from umbel.results.description import Description
from umbel.results.levels import USUAL_LEVELS
from umbel.results.privacy import WITHHELD_RULE, agreement_notes
from umbel.results.summary import Level, OtherK
from umbel.steps.texts.corpus import Corpus, plural
from umbel.steps.texts.description import dendrogram_of, topic_names, topics_of
from umbel.steps.texts.documents.lists import opml_of
from umbel.steps.texts.hierarchy import CutTree, cut_tree
from umbel.steps.texts.meaning import VectorSource
from umbel.steps.texts.model import TextModel, labels_of
from umbel.steps.texts.options import TopicOptions
from umbel.steps.texts.page import texts_layout
from umbel.steps.texts.summary import FeedStatus, TextSummary, Topic
from umbel.steps.texts.terms import ComparedTexts, compared_texts
from umbel.steps.texts.topics import PlacedTexts, TopicLevels, placed, require_texts

OPML_NAME = "feeds.opml"
_BY_WORDS = "TF-IDF, k-means on its main axes, and then each text to its likeliest cluster"
_BY_MEANING = "the default one on sentence vectors, and then each text to its likeliest cluster by meaning and words"


@dataclass(frozen=True)
class _Findings:
    """What a search or a hierarchy says of its clusters."""

    how: str
    scores: dict[int, float]
    tree: Tree | None = None
    doubt: str = ""  # why they are weak, or why there are none
    stability: Sequence[float] = ()
    levels: Sequence[Level] = ()


def fit_texts(corpus: Corpus, settings: TopicOptions, missing: list[str]) -> Clustering:
    texts = compared_texts(corpus, settings)
    if not settings.builds_a_tree:
        return _at_level(texts, TopicLevels(texts, settings, missing), settings, missing, settings.k)
    require_texts(texts, settings.k)
    cut = cut_tree(texts, settings)
    return _at_cut(texts, cut, settings, missing, cut.k)


def _at_cut(texts: ComparedTexts, cut: CutTree, settings: TopicOptions, missing: list[str], k: int) -> Clustering:
    require_texts(texts, k)
    findings = _Findings(cut.how, cut.scores, cut.tree) if k == cut.k else _Findings(cut.merging, {}, cut.tree)
    result = _clustering(texts, placed(texts, cut.tree.cut(k), settings, missing), findings, settings, missing)
    result.other_level = partial(_at_cut, texts, cut, settings, missing)
    return result


def _at_level(
    texts: ComparedTexts, found: TopicLevels, settings: TopicOptions, missing: list[str], asked_k: int | None
) -> Clustering:
    search, k, by_meaning = found.search, asked_k or found.natural_k, texts.meanings is not None
    clusters, levels, doubt = found.at(k), found.levels(k), ""
    if found.level(k).weak and asked_k != 1:
        no_pattern = "no gap parts their meanings" if by_meaning else "they share too few words to show topics"
        doubt = no_pattern if search.is_chance else "other topics come up when a fifth of the texts is left out"
        if found.level(k).stability is None and not search.is_chance:
            doubt = "the texts are too few to show that so many topics hold"
    how = _BY_MEANING if by_meaning else _BY_WORDS
    findings = _Findings(how, search.scores, None, doubt, found.stability(k).tolist(), levels)
    result = _clustering(texts, clusters, findings, settings, missing)
    result.other_level = partial(_at_level, texts, found, settings, missing)
    return result


def _clustering(
    texts: ComparedTexts, clusters: PlacedTexts, findings: _Findings, settings: TopicOptions, missing: list[str]
) -> Clustering:
    progress.stage("Describing the clusters")
    corpus, seed, topics = texts.corpus, settings.seed, topics_of(texts, clusters.labels)
    labels, model = np.append(clusters.labels + 1, 0)[texts.copies], clusters.model
    is_open = corpus.noun == "feed"
    rules = [topic.rule for topic in topics] if is_open else _without_rare_words(topics, texts.vocabulary, model)
    names = topic_names(topics, model, is_open)
    stability = [None if np.isnan(own) else own for own in findings.stability] or [None] * len(topics)

    def with_traits(description: Description) -> list[Topic]:
        return [
            replace(topic, name=name, stability=own, traits=description.traits(label) if topic.words else [])
            for label, (topic, name, own) in enumerate(zip(topics, names, stability, strict=True))
        ]

    make_summary = partial(
        TextSummary,
        answer=_answer(plural(corpus.noun, int((labels > 0).sum())), len(topics), findings.doubt),
        weak=bool(findings.doubt) and len(topics) > 1,
        other_k=_other_k(findings.scores, len(topics)),
        levels=list(findings.levels),
        noun=corpus.noun,
        how=[_compared_by(texts), findings.how],
        scores=findings.scores,
        feeds=[FeedStatus(feed.source, feed.title, feed.status, len(feed.entries)) for feed in corpus.feeds],
    )
    notes = [*agreement_notes(clusters.agreement), *texts.notes]
    usages, model = _column_usages(corpus, texts.vocabulary, texts.source), replace(model, rules=rules)
    shuffled = np.random.default_rng(seed).permutation(len(corpus.table))
    fitted = FittedClusters(
        corpus.table, usages, labels_of(corpus, labels), model, shuffled, None, missing, seed, notes
    )
    dendrogram = partial(dendrogram_of, texts, clusters.labels, findings.tree, seed)
    result = build_clustering(
        fitted, make_summary, texts_layout(texts, dendrogram, USUAL_LEVELS if findings.tree else ()), with_traits
    )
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


def _answer(texts: str, k: int, doubt: str) -> str:
    if k > 1:
        return f"The {texts} fall into {k:,} clusters." + (f" The split is weak: {doubt}." if doubt else "")
    return f"There are no clear clusters among the {texts}: {doubt}." if doubt else f"All {texts} are in one cluster."


def _other_k(scores: dict[int, float], k: int) -> list[OtherK]:
    close = [other for other in scores if other != k and scores[other] >= 0.85 * scores.get(k, 0) > 0]
    best = sorted(sorted(close, key=lambda other: -scores[other])[:3])
    return [
        OtherK(n, f"{'broader' if n < k else 'finer'} topics, with {percent(scores[n] / scores[k])} of the score")
        for n in best
    ]


def _compared_by(texts: ComparedTexts) -> str:
    terms, source = counted(texts.counts.shape[1], "word"), texts.source
    languages = [code for code in texts.vocabulary.languages if code != NO_LANGUAGE]
    stemmed = f", after stop words and stemming ({listing(languages)})" if languages else ""
    meaning = f"their meaning, from the {source.kind} {source.name}, and " if source else ""
    return f"{meaning}{terms}{stemmed}"


def _subscriptions(corpus: Corpus, topics: list[Topic], labels: Ints) -> str:
    names = ["No cluster"]
    names += [f"{topic.cluster}: {', '.join(word.word for word in topic.words[:3])}".rstrip(": ") for topic in topics]
    folders: dict[str, list[tuple[str, str, str]]] = {name: [] for name in (*names[1:], names[0])}
    for feed, label in zip(corpus.feeds, labels.tolist(), strict=True):
        folders[names[label]].append((feed.title or feed.source, feed.address or feed.source, feed.link))
    return opml_of(f"Clusters in {corpus.table.name}", {name: feeds for name, feeds in folders.items() if feeds})
