"""A tree's branches in the user's words."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.trees.models import Tree
from umbel.results.description import Feature, rule_text


class Branch(NamedTuple):
    node: int
    depth: int
    condition: str
    rows: Ints  # that get there
    is_leaf: bool


def branches_of(tree: Tree, features: Sequence[Feature], cells: Floats) -> Iterator[Branch]:
    """Depth first."""
    stack = [(0, 0, "all rows", np.arange(len(cells)))]
    while stack:
        index, depth, text, rows = stack.pop()
        node = tree.nodes[index]
        yield Branch(index, depth, text, rows, node.condition is None)
        if split := node.condition:
            is_blank = np.isnan(values := cells[rows, split.column])
            rest = tuple(set(range(len(features[split.column].input.levels))) - set(split.levels))
            other = replace(split, levels=rest) if split.test == "in" else replace(split, test=">")
            first, second = (sum(tree.nodes[child].tally) for child in node.children)
            # A blank that goes both ways is counted where most of it goes.
            blank_meets = first >= second if node.blank_meets is None else node.blank_meets
            meets = split.holds(values) | (is_blank & blank_meets)
            for child, condition, side in ((node.children[1], other, ~meets), (node.children[0], split, meets)):
                takes_blanks = node.blank_meets is not None and (is_blank & side).any()
                words = rule_text([condition], features) + (" or blank" if takes_blanks else "")
                stack.append((child, depth + 1, words, rows[side]))
