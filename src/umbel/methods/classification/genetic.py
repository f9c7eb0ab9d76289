"""Rules bred by a genetic algorithm: a reconstruction after Fidelis, Lopes and Freitas (2000)."""

import numpy as np

from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.explain.conditions import BinnedColumns, Rule, rows_meeting, simplified
from umbel.methods.explain.ripper import RuleList
from umbel.methods.explain.rules import Condition
from umbel.methods.training_set import TrainingSet

_POPULATION, _GENERATIONS, _TOURNAMENT, _CROSSING = 50, 50, 3, 0.8
_MOST_NESTED, _ALLELES, _MOST_RULES, _LEAST_PRECISION, _LEAST_POSITIVES = 3, 64, 12, 0.5, 2
_WORTH_A_CONDITION = 0.015


def genetic_rules(examples: TrainingSet, seed: int) -> RuleList:
    """Covers the classes from the rarest up. The commonest is the default."""
    steps, random = BinnedColumns(examples.values, examples.is_category), np.random.default_rng(seed)
    *order, default = np.argsort(np.bincount(examples.classes, examples.weights), kind="stable").tolist()
    alleles = [[steps.at_random(column, random) for _ in range(_ALLELES)] for column in steps.usable().tolist()]
    left, rules = np.ones(len(examples), bool), list[tuple[Rule, int]]()
    if not alleles:
        return RuleList(rules, default)
    # A gene is the place of one of its column's conditions; past them, it is switched off.
    met = ([rows_meeting([condition], steps.values) for condition in own] for own in alleles)
    masks = np.array([[*map(_bits, own), _bits(np.ones_like(left))] for own in met])

    def bred(rows: Bools, is_positive: Bools) -> Rule:
        if (rows & is_positive).sum() < _LEAST_POSITIVES or is_positive[rows].all():
            return ()
        genes = _fittest(masks, _bits(rows & is_positive), _bits(rows & ~is_positive), random)
        conditions = [own[gene] for own, gene in zip(alleles, genes, strict=True) if gene < _ALLELES]
        return _pruned(conditions, steps.values[rows], is_positive[rows])

    for label in order:
        is_positive = examples.classes == label
        for turn in range(_MOST_RULES):
            # For a rare class the fittest rule is broad, and mostly wrong. Rules are then bred within it, to go first.
            chain, rows, is_precise = list[Rule](), left, False
            while not is_precise and len(chain) < (1 if turn else _MOST_NESTED) and (rule := bred(rows, is_positive)):
                chain.append(simplified([*(chain[-1] if chain else ()), *rule]))
                rows = rows & rows_meeting(rule, steps.values)
                is_precise = examples.weights @ (rows & is_positive) > _LEAST_PRECISION * (examples.weights @ rows)
            if not chain or (turn and not is_precise):
                break
            rules += [(rule, label) for rule in reversed(chain)]
            left = left & ~rows_meeting(chain[0], steps.values)
    return RuleList(rules, default)


def _pruned(conditions: list[Condition], values: Floats, is_positive: Bools) -> Rule:
    """Without the conditions that add next to nothing to its fitness."""

    def fitness(rule: list[Condition]) -> float:
        met = rows_meeting(rule, values)
        return float(met[is_positive].mean() * (1 - met[~is_positive].mean()))

    while shorter := [[other for other in conditions if other is not dropped] for dropped in conditions]:
        if fitness(best := max(shorter, key=fitness)) < fitness(conditions) - _WORTH_A_CONDITION:
            break
        conditions = best
    return tuple(conditions)


def _bits(rows: Bools) -> np.ndarray:
    return np.packbits(np.pad(rows, (0, -len(rows) % 64))).view(np.uint64)


def _fittest(masks: np.ndarray, positives: np.ndarray, negatives: np.ndarray, random: np.random.Generator) -> Ints:
    shape, places = (_POPULATION, len(masks)), np.arange(len(masks))

    def drawn(chance_on: float) -> Ints:
        return np.where(random.random(shape) < chance_on, random.integers(_ALLELES, size=shape), _ALLELES)

    def fitness(population: Ints) -> Floats:
        met = np.bitwise_and.reduce(masks[places, population], axis=1)
        right, wrong = (
            np.bitwise_count(met & rows).sum(1) / np.bitwise_count(rows).sum() for rows in (positives, negatives)
        )
        return np.asarray(right * (1 - wrong) - 1e-9 * (population < _ALLELES).sum(axis=1))

    population = drawn(min(0.5, 2 / len(masks)))
    for _ in range(_GENERATIONS):
        scores, rivals = fitness(population), random.integers(_POPULATION, size=(_POPULATION, _TOURNAMENT))
        parents = population[rivals[np.arange(_POPULATION), scores[rivals].argmax(axis=1)]]
        start, stop = np.sort(random.integers(len(masks) + 1, size=(2, _POPULATION, 1)), axis=0)
        swapped = (start <= places) & (places < stop) & (random.random((_POPULATION, 1)) < _CROSSING)
        children = np.where(swapped, parents[::-1], parents)
        children = np.where(random.random(shape) < 1 / len(masks), drawn(0.5), children)
        children[0], population = population[scores.argmax()], children
    return np.asarray(population[fitness(population).argmax()])
