"""Places the nodes that have no position."""

from dataclasses import replace
from statistics import fmean

from umbel.app.edges import edges_of
from umbel.workflow.graph import Workflow

COLUMN_WIDTH, ROW_HEIGHT, _WIDEST = 250, 140, 1000


def auto_layout(workflow: Workflow) -> Workflow:
    """Each goes to the right of the nodes that it needs, in the nearest free row. A long chain wraps."""
    positions, waiting = dict(workflow.positions), [name for name in workflow.nodes if name not in workflow.positions]
    needs: dict[str, list[str]] = {name: [] for name in waiting}
    for edge in edges_of(workflow):
        needs.get(edge.target, []).append(edge.source)
    while waiting:
        # In a cycle none is ready.
        name = next((node for node in waiting if all(need in positions for need in needs[node])), waiting[0])
        before = [positions[need] for need in needs[name] if need in positions]
        x, y = (max(x for x, _ in before) + COLUMN_WIDTH, fmean(y for _, y in before)) if before else (0, 0)
        positions[name] = free_spot(positions, x, y)
        waiting.remove(name)
    return replace(workflow, positions=positions)


def free_spot(positions: dict[str, tuple[float, float]], x: float, y: float) -> tuple[float, float]:
    x, y = (x, y) if x < _WIDEST else (0, y + ROW_HEIGHT)
    for taken in sorted(other for across, other in positions.values() if abs(across - x) < 0.8 * COLUMN_WIDTH):
        if abs(taken - y) < 0.9 * ROW_HEIGHT:
            y = taken + ROW_HEIGHT
    return round(x), round(y)
