"""Rules bred by a genetic algorithm: a reconstruction after Fidelis, Lopes and Freitas (2000)."""

import numpy as np

from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.examples import Examples
from umbel.methods.explain.conditions import Rule, Steps, meeting
from umbel.methods.explain.ripper import RuleList
from umbel.methods.explain.rules import Condition

_POPULATION, _GENERATIONS, _TOURNAMENT, _CROSSING = 50, 50, 3, 0.8
_ALLELES, _MOST_RULES, _LEAST_PRECISION, _LEAST_POSITIVES = 64, 12, 0.5, 2


def bred_rules(examples: Examples, seed: int) -> RuleList:
    """Covers the classes from the rarest up. The commonest is the default."""
    steps, random = Steps(examples.values, examples.is_category), np.random.default_rng(seed)
    *order, default = np.argsort(np.bincount(examples.classes, examples.weights), kind="stable").tolist()
    alleles = [[steps.at_random(column, random) for _ in range(_ALLELES)] for column in steps.usable().tolist()]
    left, rules = np.ones(len(examples), bool), list[tuple[Rule, int]]()
    if not alleles:
        return RuleList(rules, default)
    # A gene is the place of one of its column's conditions; past them, it is switched off.
    masks = np.array(
        [[*(_bits(meeting([one], steps.values)) for one in own), _bits(np.ones_like(left))] for own in alleles]
    )
    for label in order:
        for _ in range(_MOST_RULES):
            wanted = left & (examples.classes == label)
            if wanted.sum() < _LEAST_POSITIVES or (wanted == left).all():
                break
            genes = _fittest(masks, _bits(wanted), _bits(left & ~wanted), random)
            rule = _narrowed([own[gene] for own, gene in zip(alleles, genes, strict=True) if gene < _ALLELES], steps)
            met = left & meeting(rule, steps.values)
            if not rule or examples.weights @ (met & wanted) <= _LEAST_PRECISION * (examples.weights @ met):
                break
            rules.append((rule, label))
            left &= ~met
    return RuleList(rules, default)


def _narrowed(conditions: list[Condition], steps: Steps) -> Rule:
    """Without the conditions that exclude no row that the others let in."""
    size = meeting(conditions, steps.values).sum()
    for one in list(conditions):
        if meeting(others := [other for other in conditions if other is not one], steps.values).sum() == size:
            conditions = others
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
            np.bitwise_count(met & one).sum(1) / np.bitwise_count(one).sum() for one in (positives, negatives)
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
