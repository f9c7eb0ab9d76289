"""Which of a union's tables new rows are like, where those were prepared in different ways."""

from collections.abc import Collection

from umbel.core.errors import UmbelError, listing, pick_name
from umbel.core.hints import Hint
from umbel.lazy.plans.plan import Plan, Union
from umbel.lazy.replaying.replay import signature


def ways_in(plan: Plan) -> dict[str, Plan]:
    """For each table that was stacked, the plan that starts from it."""
    ways = {plan.source.name: plan}
    for index, stage in enumerate(plan.stages):
        for union in (operation for operation in stage.operations if isinstance(operation, Union)):
            before = plan.until(index)
            swapped = stage.model_copy(update={"operations": [Union(others=[before, *union.others])]})
            for name, way in (pair for other in union.others for pair in ways_in(other).items()):
                stages = [*way.stages, swapped, *plan.stages[index + 1 :]]
                ways.setdefault(name, Plan(source=way.source, stages=stages))
    return ways


def way_for(plan: Plan, columns: Collection[str], named: str | None) -> Plan:
    """The columns decide, if they fit some tables better than others."""
    ways = ways_in(plan)
    if named:
        return ways[pick_name(named, ways, "stacked table")]
    have = {name.casefold() for name in columns}
    misfits = {name: len(have ^ set(map(str.casefold, way.source.types))) for name, way in ways.items()}
    best = {name: way for name, way in ways.items() if misfits[name] == min(misfits.values())}
    if len({repr(_steps(way)) for way in ways.values()}) == 1:
        return plan
    if len({repr(_steps(way)) for way in best.values()}) > 1:
        cause = f"The tables {listing(best)} were prepared in different ways, and then stacked."
        raise UmbelError(cause, "resembles", remedy=Hint("Say which one the new rows are like, with {resembles} NAME."))
    return next(iter(best.values()))


def _steps(plan: Plan) -> list[object]:
    return [
        signature(stage) for stage in plan.stages if not (stage.step == "union" or stage.draws or stage.fitting_only)
    ]
