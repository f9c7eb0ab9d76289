"""The fitted forms of a tree and of boosted trees, and how rows go down them."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator

from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.threads import run_in_shares
from umbel.methods.compiling import compiled
from umbel.methods.data import Data
from umbel.methods.explain.rules import Condition
from umbel.methods.predictor import FrozenModel, Predictor, lacks_all

_BLOCK = 256  # rows that go down one tree before the next, so that both stay in the cache


class FittedNode(FrozenModel):
    tally: list[NonNegativeFloat]  # of each class; or if a number is predicted, of all its rows
    condition: Condition | None = None
    blank_meets: bool | None = False  # None if too few blanks came here to tell, so a blank goes both ways
    children: tuple[int, int] = (0, 0)  # for the rows that meet the condition, and for the others


class Tree(Predictor):
    nodes: Annotated[list[FittedNode], Field(min_length=1)]

    @model_validator(mode="after")
    def _leads_down(self) -> Self:
        for index, node in enumerate(self.nodes):
            if node.condition and not index < min(node.children) <= max(node.children) < len(self.nodes):
                raise ValueError("its branches do not lead down")
        return self

    def at_leaves(self, data: Data, outputs: Floats) -> Floats:
        """`outputs` has a row for each node. A row that goes both ways is shared as the training rows were."""
        cells, totals = data.cells(), np.zeros((len(data), outputs.shape[1]))
        reached = {0: (np.arange(len(cells)), np.ones(len(cells)))}
        for index, node in enumerate(self.nodes):
            rows, parts = reached.pop(index)
            if not node.condition:
                totals[rows] += parts[:, None] * outputs[index]
                continue
            asked, sizes = cells[rows, node.condition.column], [sum(self.nodes[child].tally) for child in node.children]
            of_a_blank = sizes[0] / (sum(sizes) or 1) if node.blank_meets is None else float(node.blank_meets)
            meeting = np.where(np.isnan(asked), of_a_blank, node.condition.holds(asked))
            for child, share in zip(node.children, (meeting, 1 - meeting), strict=True):
                reached[child] = rows[share > 0], (parts * share)[share > 0]
        return totals

    def has_no_evidence(self, data: Data) -> Bools:
        """Such as a row that cannot answer the first question, nor any about a measurement."""
        first, lacks = self.nodes[0], super().has_no_evidence(data)
        if not first.condition or first.blank_meets is not None:
            return lacks
        conditions = [node.condition for node in self.nodes if node.condition]
        return np.asarray(lacks | (lacks_all(data, [first.condition]) & lacks_all(data, conditions)))


class BoostedTrees(Predictor):
    """Trees whose leaves add up to a row's scores. The trees take the scores in turn, and their nodes lie end to end.

    A node asks whether a measurement is at most its number, or whether a category has that code. If so the row goes
    on to the next node, and otherwise to the node's `other`. A leaf has no other, and its number is added.
    """

    starts: Annotated[list[float], Field(min_length=1)]  # of each score
    roots: list[NonNegativeInt]
    columns: list[NonNegativeInt]
    numbers: list[float]
    others: list[NonNegativeInt]
    blanks_meet: list[NonNegativeInt]  # the nodes at which a blank goes on to the next

    @model_validator(mode="after")
    def _leads_down(self) -> Self:
        """The kernel checks no bounds."""
        size, highest = len(self.numbers), max([*self.roots, *self.others, *self.blanks_meet], default=-1)
        if not len(self.columns) == len(self.others) == size > highest:
            raise ValueError("its lists of nodes do not match")
        if any(0 < other <= index + 1 for index, other in enumerate(self.others)):
            raise ValueError("its branches do not lead down")
        return self

    def scores(self, data: Data) -> Floats:
        if max(self.columns, default=0) >= data.width:
            raise ValueError("the trees do not match the columns")
        cells, totals = np.ascontiguousarray(data.cells(), float), np.tile(self.starts, (len(data), 1))
        roots, columns, others = (np.array(part, np.int64) for part in (self.roots, self.columns, self.others))
        numbers, blank_meets = np.array(self.numbers, float), np.zeros(len(others), bool)
        blank_meets[self.blanks_meet] = True
        lowest = np.where(columns < data.values.shape[1], -np.inf, numbers)

        def add(first: int, stop: int) -> None:
            for rows in (slice(block * _BLOCK, (block + 1) * _BLOCK) for block in range(first, stop)):
                _add_leaves(cells[rows], roots, columns, lowest, numbers, others, blank_meets, totals[rows])

        run_in_shares(add, -(-len(data) // _BLOCK))
        return totals


@compiled
def _add_leaves(
    cells: Floats, roots: Ints, columns: Ints, lowest: Floats, numbers: Floats, others: Ints, blank_meets: Bools,
    totals: Floats,
) -> None:  # fmt: skip
    for tree in range(len(roots)):
        score = tree % totals.shape[1]
        for row in range(len(cells)):
            node = roots[tree]
            while others[node]:
                cell = cells[row, columns[node]]
                meets = (lowest[node] <= cell) & (cell <= numbers[node]) | (cell != cell) & blank_meets[node]
                node = node + 1 if meets else others[node]
            totals[row, score] += numbers[node]
