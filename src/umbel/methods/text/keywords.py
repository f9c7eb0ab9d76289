"""The words that set a group of texts apart, and a rule of words that picks it out."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.hierarchy.tree import Tree

_CANDIDATES, _PAIRED, _MOST_WORDS, _WORTH_A_WORD = 80, 25, 6, 0.012
_ROWS_FOR_RULES, _TERMS_FOR_BRANCHES = 20_000, 3000


@dataclass(frozen=True)
class WordRule:
    """A text meets it if it has all the terms of any one part, and none of `unless`."""

    parts: tuple[tuple[int, ...], ...] = ()
    unless: tuple[int, ...] = ()

    def met_by(self, present: sparse.csc_array) -> Bools:
        def counted(terms: tuple[int, ...]) -> Ints:
            return np.asarray(present[:, list(terms)].sum(axis=1))

        has_part = np.any([counted(part) == len(part) for part in self.parts], axis=0) if self.parts else True
        return np.asarray(has_part & (counted(self.unless) == 0))

    def text(self, words: list[str]) -> str:
        is_alone = len(self.parts) == 1
        parts = [" and ".join(words[term] for term in part) for part in self.parts]
        either = " or ".join(f"({part})" if " and " in part and not is_alone else part for part in parts)
        unless = "".join(f" and not {words[term]}" for term in self.unless)
        return (f"({either})" if unless and not is_alone else either) + unless or "any text"


def distinguishing(inside: Floats, outside: Floats, most: int) -> Ints:
    """The terms whose mean weight most exceeds that elsewhere."""
    gains = inside - 1.5 * outside
    best = np.argsort(-gains.round(7), kind="stable")[:most]
    return best[gains[best] > 0]


def rows_for_rules(count: int) -> slice:
    return slice(None, None, 1 + count // _ROWS_FOR_RULES)


def rule_for(present: sparse.csc_array, members: Bools, telling: Ints) -> WordRule:
    """Greedy, for the best F-measure. Of equally good words the more telling one wins.

    `present` has only the `rows_for_rules`.
    """
    # Among many words, one would pick out a few texts by chance.
    terms, positives = telling[: min(_CANDIDATES, 6 + 2 * int(members.sum()))], members[rows_for_rules(len(members))]
    has, rule, met, best = present[:, terms].toarray() > 0, WordRule(), np.zeros(len(positives), bool), 0.0
    used = 0

    def scores(right: Floats, matched: Floats) -> Floats:
        return np.asarray(2 * right / np.maximum(matched + positives.sum(), 1))

    while len(terms) and used < _MOST_WORDS:
        fresh, hits = has[~met].astype(np.float32), positives[~met].astype(np.float32)
        right, matched, few = (met & positives).sum(), met.sum(), fresh[:, :_PAIRED]
        singles = scores(right + hits @ fresh, matched + fresh.sum(axis=0))
        pairs = scores(right + few.T @ (few * hits[:, None]), matched + few.T @ few) - _WORTH_A_WORD
        is_pair = pairs.max() > singles.max() and used + 2 <= _MOST_WORDS
        part = [*map(int, np.unravel_index(pairs.argmax(), pairs.shape))] if is_pair else [int(singles.argmax())]
        if (pairs.max() if is_pair else singles.max()) <= best + _WORTH_A_WORD * bool(used):
            break
        met, used = met | has[:, part].all(axis=1), used + len(part)
        rule = WordRule((*rule.parts, tuple(terms[part].tolist())))
        best = float(scores((met & positives).sum(), met.sum()))
    if not rule.parts:
        return rule
    lost, dropped = ((marks.astype(np.float32) @ present) for marks in (met & positives, met))
    without = scores((met & positives).sum() - lost, met.sum() - dropped)
    # One stray text could be shut out by any of its words, which would say nothing.
    is_worth_it = without.max() > best + 2 * _WORTH_A_WORD and (dropped - lost)[without.argmax()] >= 3
    return WordRule(rule.parts, (int(without.argmax()),)) if is_worth_it else rule


def words_of_branches(tree: Tree, vectors: sparse.csr_array, most: int) -> list[list[int]]:
    """For each merge, the terms that set its texts apart from all."""
    means = vectors.mean(axis=0)
    terms = np.argsort(-means, kind="stable")[:_TERMS_FOR_BRANCHES]
    common, sums, found = sparse.csr_array(vectors[:, terms]), dict[int, Floats](), []

    def taken(node: int) -> Floats:
        if node >= tree.size:
            return sums.pop(node)
        row, cells = np.zeros(len(terms), np.float32), slice(*common.indptr[node : node + 2])
        row[common.indices[cells]] = common.data[cells]
        return row

    for merge, (child, other, _, count) in enumerate(tree.matrix):
        sums[tree.size + merge] = total = taken(int(child)) + taken(int(other))
        gains = total / count - 0.9 * means[terms]
        best = np.argpartition(-gains, min(most, len(terms) - 1))[:most]
        found.append(terms[best[np.argsort(-gains[best])]].tolist())
    return found
