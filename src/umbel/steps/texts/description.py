"""Says what each cluster of texts is about, and lays the texts out in a tree."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from umbel.core.arrays import Ints
from umbel.core.errors import shorten
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.methods.compiling import serial_blas
from umbel.methods.hierarchy.tree import Tree
from umbel.methods.text import keywords
from umbel.methods.text.count_metrics import ANGLES
from umbel.methods.text.trees import around_clusters
from umbel.methods.text.weighting import unit_rows
from umbel.results.description import MOST_RULES
from umbel.results.naming import distinct_names
from umbel.steps.texts.corpus import TITLE_LENGTH, Corpus, first_rows
from umbel.steps.texts.documents.lists import is_address
from umbel.steps.texts.model import TextModel
from umbel.steps.texts.summary import Headline, TextDendrogram, Topic, TypicalText, Word
from umbel.steps.texts.terms import ComparedTexts

_WORDS_SHOWN, _WORDS_TRIED, _EXAMPLES, _HEADLINES = 10, 200, 3, 2
_MOST_LEAVES, _AXES, _WORDS_OF_A_BRANCH = 5000, 60, 4


def topics_of(texts: ComparedTexts, labels: Ints) -> list[Topic]:
    """The figures count every row that has a text."""
    corpus, words, copies = texts.corpus, texts.vocabulary.words, texts.copies
    counts, vectors, meanings = texts.counts, texts.vectors, texts.meanings
    clustered, firsts = copies[copies >= 0], first_rows(copies)
    present, of_rows = sparse.csc_array((counts[clustered] > 0).astype(np.float32)), labels[clustered]
    everywhere, total, sizes = present.sum(axis=0), vectors.sum(axis=0), np.bincount(of_rows).tolist()
    topics = [
        Topic(label + 1, size, size / len(of_rows), "", 0.0, 0.0, None, [], [], []) for label, size in enumerate(sizes)
    ]
    sampled = present[keywords.rows_for_rules(len(of_rows))]
    for label, size in enumerate(sizes[:MOST_RULES]):
        in_cluster, members = np.flatnonzero(labels == label), of_rows == label
        summed = vectors[in_cluster].sum(axis=0)
        of_others = (total - summed) / max(len(labels) - len(in_cluster), 1)
        telling = keywords.distinguishing(summed / len(in_cluster), of_others, _WORDS_TRIED)
        rule = keywords.rule_for(sampled, members, telling) if len(sizes) > 1 else keywords.WordRule()
        met, shown = rule.met_by(present), telling[:_WORDS_SHOWN]
        inside, right = members.astype(np.float32) @ present[:, shown], int((met & members).sum())
        outside = (everywhere[shown] - inside) / max(len(of_rows) - size, 1)
        members_vectors = (vectors if meanings is None else meanings)[in_cluster]
        centrality = members_vectors @ members_vectors.sum(axis=0)
        typical = firsts[in_cluster[np.argsort(-centrality, kind="stable")[:_EXAMPLES]]].tolist()
        shares = zip(shown, (inside / size).tolist(), outside.tolist(), strict=True)
        topics[label] = replace(
            topics[label],
            rule=rule.text(words),
            precision=right / max(int(met.sum()), 1),
            recall=right / size,
            words=[Word(words[term], in_topic, elsewhere) for term, in_topic, elsewhere in shares],
            typical=[_typical(corpus, row, [words[term] for term in shown]) for row in typical],
        )
    return topics


def _typical(corpus: Corpus, row: int, words: list[str]) -> TypicalText:
    entries = [entry for entry in corpus.feeds[row].entries if entry.title] if corpus.noun == "feed" else []
    entries.sort(key=lambda entry: -sum(word in entry.title.casefold() for word in words))
    headlines = [
        Headline(shorten(entry.title, 2 * TITLE_LENGTH), entry.link if is_address(entry.link) else "")
        for entry in entries[:_HEADLINES]
    ]
    return TypicalText(row + 1, corpus.title(row), corpus.link(row), headlines)


def topic_names(topics: list[Topic], model: TextModel, is_open: bool = False, words: int = 3) -> list[str]:
    """A model keeps the names, so unless the texts are open to all they have no rare word."""
    kept = set(model.vocabulary.words)
    phrases = [
        [word.word for word in topic.words if word.word in kept] if is_open or topic.size >= MIN_GROUP_SIZE else []
        for topic in topics
    ]
    return distinct_names(phrases, words)


def dendrogram_of(
    texts: ComparedTexts, labels: Ints, tree: Tree | None, seed: int, levels: Mapping[int, Ints]
) -> TextDendrogram:
    """`labels` are of the different texts, and those of the `levels` of the rows."""
    corpus, words, vectors, meanings = texts.corpus, texts.vocabulary.words, texts.vectors, texts.meanings
    leaves, has_axis = np.arange(len(labels)), tree is not None and tree.metric in ANGLES
    if tree is None:
        some = np.random.default_rng(seed).permutation(len(labels))[:_MOST_LEAVES]
        leaves = np.union1d(some, np.unique(labels, return_index=True)[1])
        shown = vectors[leaves][:, np.unique(vectors[leaves].indices)] if meanings is None else meanings[leaves]
        with serial_blas():
            left, strengths, _ = randomized_svd(shown, min(_AXES, *shown.shape), n_iter=2, random_state=0)
        tree = around_clusters(unit_rows(left * strengths), labels[leaves])
    rows = first_rows(texts.copies)[leaves].tolist()
    branch_terms = keywords.words_of_branches(tree, vectors[leaves], _WORDS_OF_A_BRANCH)
    return TextDendrogram(
        titles=[corpus.title(row) for row in rows],
        links=[corpus.link(row) for row in rows],
        clusters={k: own[rows].tolist() for k, own in levels.items()},
        merges=[(int(first), int(other), round(height, 4)) for first, other, height, _ in tree.matrix.tolist()],
        words=[", ".join(words[term] for term in terms) for terms in branch_terms],
        is_similarity=has_axis,
        is_sample=len(leaves) < len(labels),
    )
