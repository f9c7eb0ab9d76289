"""Finds the installed steps. Umbel's own register as plug-ins do, in the entry-point group `umbel.steps`."""

from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import distribution, entry_points

from umbel.core.step import AnyStep, Step

_FIRST_GROUPS = ("Analysis", "Mining", "Files", "Reshaping", "Combining", "Cleaning", "Transforming", "Sampling")


@dataclass(frozen=True)
class Registry:
    steps: dict[str, AnyStep] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)  # an entry point, and why it cannot be used

    @property
    def groups(self) -> dict[str, dict[str, AnyStep]]:
        """The steps under their headings, Umbel's own first."""
        groups: dict[str, dict[str, AnyStep]] = {name: {} for name in _FIRST_GROUPS}
        for name, step in self.steps.items():
            groups.setdefault(step.group, {})[name] = step
        return {name: members for name, members in groups.items() if members}


def own_step(name: str) -> AnyStep | None:
    """One of Umbel's, without loading the others."""
    points = distribution("umbel").entry_points.select(group="umbel.steps", name=name)
    return next((point.load() for point in points), None)


@cache
def registry() -> Registry:
    installed = Registry()
    points = entry_points(group="umbel.steps")
    for point in sorted(points, key=lambda point: (not point.value.startswith("umbel."), point.name)):
        try:
            loaded = point.load()
        except Exception as error:  # A plug-in can fail in any way, and must not take the others with it.
            installed.broken[point.value] = f"{type(error).__name__}: {error}"
            continue
        if not isinstance(loaded, Step):
            installed.broken[point.value] = "it is not declared with @step"
        elif installed.steps.setdefault(point.name, loaded) is not loaded:
            installed.broken[point.value] = f"the name '{point.name}' is taken"
    return installed
