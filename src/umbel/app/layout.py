"""Places the nodes that have no position."""

from dataclasses import replace
from statistics import fmean

from umbel.app.links import links_of
from umbel.workflow.graph import Workflow

ACROSS, DOWN, _WIDEST = 250, 140, 1000


def laid_out(workflow: Workflow) -> Workflow:
    """Each goes to the right of the nodes that it needs, in the nearest free row. A long chain wraps."""
    positions, waiting = dict(workflow.positions), [name for name in workflow.nodes if name not in workflow.positions]
    needs: dict[str, list[str]] = {name: [] for name in waiting}
    for link in links_of(workflow):
        needs.get(link.target, []).append(link.source)
    while waiting:
        # In a cycle none is ready.
        name = next((one for one in waiting if all(need in positions for need in needs[one])), waiting[0])
        before = [positions[need] for need in needs[name] if need in positions]
        x, y = (max(x for x, _ in before) + ACROSS, fmean(y for _, y in before)) if before else (0, 0)
        positions[name] = free_spot(positions, x, y)
        waiting.remove(name)
    return replace(workflow, positions=positions)


def free_spot(positions: dict[str, tuple[float, float]], x: float, y: float) -> tuple[float, float]:
    x, y = (x, y) if x < _WIDEST else (0, y + DOWN)
    for taken in sorted(other for across, other in positions.values() if abs(across - x) < 0.8 * ACROSS):
        if abs(taken - y) < 0.9 * DOWN:
            y = taken + DOWN
    return round(x), round(y)
