"""Keeps the target and the preparation apart: the one is not filled or scaled, and the other does not tell of it."""

from collections.abc import Collection

from umbel.core.errors import UmbelError, listing, shorten
from umbel.core.hints import Hint
from umbel.core.selecting import UNSUPERVISED
from umbel.lazy import sql
from umbel.lazy.plans.grouping import Aggregate
from umbel.lazy.plans.operations import Compute, Lookup, Select
from umbel.lazy.plans.plan import Operation, Plan, Stage
from umbel.lazy.table import LazyTable
from umbel.results.evaluation.row_sets import writes

# These take every column unless they are told otherwise.
_SWEEPING = ("impute", "scale", "smooth")


def sparing(stage: Stage, target: str) -> Stage:
    if stage.step not in _SWEEPING or not writes(stage, target):
        return stage
    operations = list(stage.operations)
    for index, operation in enumerate(operations):
        if isinstance(operation, Compute):
            others = {name: text for name, text in operation.columns.items() if name != target}
            operations[index] = operation.model_copy(update={"columns": others})
    return stage.model_copy(update={"operations": operations})


def with_target_spared(table: LazyTable, target: str) -> tuple[LazyTable, list[str]]:
    stages = [sparing(stage, target) for stage in table.plan.stages]
    if not (steps := [new.step for old, new in zip(table.plan.stages, stages, strict=True) if new is not old]):
        return table, []
    note = f"The target is taken as it was before {' and '.join(dict.fromkeys(steps))}."
    return LazyTable(Plan(source=table.plan.source, stages=stages), table.sources), [note]


def with_target_as_before(refitted: Stage, original: Stage, target: str) -> Stage:
    """A step that makes the classes must make the same in every fold."""
    if not writes(original, target):
        return sparing(refitted, target)
    match original.operations, refitted.operations:
        case [Compute() as old], [Compute() as new] if target in new.columns:
            pinned = new.model_copy(update={"columns": new.columns | {target: old.columns[target]}})
            return refitted.model_copy(update={"operations": [pinned]})
    return original


def made_from(plan: Plan, target: str) -> dict[str, str]:
    """The columns that a step computed from the target, and that step.

    The target may have had another name, or have been recoded from one column, which then counts as the target too.
    """
    names, made, recoded = _earlier_names(plan, target), dict[str, str](), set[str]()
    operations = [(stage.step, operation) for stage in plan.stages for operation in stage.operations]
    for (step, operation), name, next_name in zip(operations, names, names[1:], strict=False):
        before = dict(made)
        for column, read in _sources(operation).items():
            # What the target was recoded from is the user's to predict from, but no guide to filling other columns.
            guides = {name, *(recoded if step in _SWEEPING else ())} - {column}
            steps = [before[source] for source in read if source in before]
            steps += [step for source in read if source in guides]
            if steps and column != next_name:
                made[column] = steps[0]
            else:
                made.pop(column, None)
        recoded |= {name} - {next_name}
    return made


def _sources(operation: Operation) -> dict[str, list[str]]:
    """Each column that it makes, and those that it is made from."""
    match operation:
        case Compute(columns=columns):
            return {name: sql.columns_in(text) for name, text in columns.items()}
        case Lookup(columns=looked_up, on=key):
            return {name: sql.columns_in(key) for name in looked_up}
        case Select(columns=renamed):
            return {new: [old] for new, old in renamed.items()}
        case Aggregate(columns=summaries):
            return {name: sql.columns_in(text) for name, (_, text) in summaries.items()}
    return {}


def _earlier_names(plan: Plan, target: str) -> list[str]:
    """The column that the target comes from, before each operation, and last the target."""
    names = [target]
    for operation in reversed([operation for stage in plan.stages for operation in stage.operations]):
        read = _sources(operation).get(names[-1], [])
        names.append(read[0] if len(read) == 1 else names[-1])
    return names[::-1]


def fills_from_target(made: dict[str, str]) -> list[str]:
    """Of `made_from`'s columns, the user's own ones, whose cells now tell the class."""
    return [name for name, step in made.items() if step in _SWEEPING]


def refuse_fills(made: dict[str, str], target: str) -> None:
    if filled := fills_from_target(made):
        raise UmbelError(
            f"{made[filled[0]]} used the target '{shorten(target)}' to fill {listing(filled, 6)}, so those cells"
            " give it away, as they cannot for new rows.",
            "target",
            remedy=Hint("Leave the target out of that step's {by}, {using} or {on}."),
        )


def earlier_stages(plan: Plan) -> list[Stage]:
    """Those before a step that cannot be replayed, such as `cluster`. They cannot be fitted again."""
    earlier = plan.source.earlier
    return [*earlier_stages(earlier), *earlier.stages] if earlier else []


def guide_of(stage: Stage) -> str | None:
    """The column by whose classes the stage chose its bins or its columns."""
    options = stage.options or {}
    if not stage.learned or stage.step not in ("discretise", "features"):
        return None
    is_blind = options.get("method") in ("width", "frequency") and not options.get("group")
    return None if is_blind or options.get("criterion") in UNSUPERVISED else options.get("target")


def steps_guided_by(plan: Plan, target: str) -> list[str]:
    names = {name.casefold() for name in _earlier_names(plan, target)}
    return [stage.step for stage in plan.stages if (guide_of(stage) or "").casefold() in names]


def refuse_earlier_use(plan: Plan, target: str) -> None:
    """Stops if the target went into a step that cannot be fitted again without the rows that are to be scored."""
    _refuse_picked_rows(plan, target)
    if not (stages := earlier_stages(plan)):
        return
    before, name = Plan(source=plan.source, stages=stages), _earlier_names(plan, target)[0]
    if steps := [*steps_guided_by(before, name), *made_from(before, name).values()]:
        maker = plan.source.made_by
        raise UmbelError(
            f"{steps[0]} used the target '{shorten(target)}', and cannot be fitted again in each fold because"
            f" {maker} came after it. The score would be far better than on new rows.",
            "target",
            remedy=f"Run {maker} before {steps[0]}.",
        )


def _refuse_picked_rows(plan: Plan, target: str) -> None:
    names = {name.casefold() for name in _earlier_names(plan, target)}
    for options in (stage.options or {} for stage in (*earlier_stages(plan), *plan.stages) if stage.step == "sample"):
        if (pick := options.get("pick", "random")) != "random" and names & {
            *map(str.casefold, options.get("by") or ())
        }:
            raise UmbelError(
                f"sample kept only the rows that are {pick} of their '{shorten(target)}', so a score on them would"
                " not hold for new rows.",
                "target",
                remedy="Draw a random sample, or use all the rows.",
            )


def refuse_leaks(plan: Plan | None, target: str, inputs: Collection[str]) -> None:
    """For a step that scores how well these columns predict the target."""
    if plan:
        refuse_earlier_use(plan, target)
        refuse_fills({name: step for name, step in made_from(plan, target).items() if name in inputs}, target)


def refuse_split(plan: Plan) -> None:
    """Stops if the test rows' cells would keep what a step learned from all the rows."""
    for stage in earlier_stages(plan):
        if guide_of(stage) or (stage.learned and stage.step in ("impute", "smooth")):
            raise UmbelError(
                f"{stage.step} learned from all the rows, and cannot be fitted again on the training rows because"
                f" {plan.source.made_by} came after it.",
                remedy=f"Split before {plan.source.made_by}, and assign the test rows.",
            )


def guidance_note(what: str, target: str) -> str:
    return (
        f"The {what} were chosen by '{shorten(target)}'. Do not predict it from a file of these rows: the score would "
        "be far better than on new rows. Chain classify or regress after this step, in Python or a workflow."
    )
