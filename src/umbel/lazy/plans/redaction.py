"""Takes out of a plan what rests on too few rows for a model to keep. The steps mark that as they learn it."""

from collections.abc import Mapping, Sequence

from umbel.lazy.cells import Cell
from umbel.lazy.fields import SQL_TYPES
from umbel.lazy.plans.operations import Compute, Lookup
from umbel.lazy.plans.plan import Operation, Plan, PlanSource, Stage, others_of, schema_of, with_others


def redacted(plan: Plan, main: str | None = None) -> Plan:
    """To new rows, a key that was taken out is one that fitting never saw. `main` names the table that they replace."""
    main, stages = main or plan.source.name, list[Stage]()
    for index, stage in enumerate(plan.stages):
        if stage.draws and plan.source.name == main:
            operations: list[Operation] = [_columns_added(plan, index)]
        else:
            operations = [_operation(operation, stage.redactions, main) for operation in stage.operations]
        flags = {note: _replaced(condition, stage.redactions) for note, condition in stage.flags.items()}
        stages.append(stage.model_copy(update={"operations": operations, "flags": flags, "redactions": {}}))
    return Plan(source=_source(plan.source), stages=stages)


def _columns_added(plan: Plan, index: int) -> Compute:
    """New rows pass a draw by, so the model needs none of its strata: only the columns that later stages may name."""
    before, after = (schema_of(plan.until(end)) for end in (index, index + 1))
    types = {name: field.type for name, field in before.fields.items()}
    added = {name: field for name, field in after.fields.items() if types.get(name) != field.type}
    return Compute(
        columns={name: f"CAST(NULL AS {SQL_TYPES[field.type]})" for name, field in added.items()},
        aside={name: field.aside for name, field in added.items() if field.aside},
        weight=after.weight,
    )


def _operation(operation: Operation, redactions: Mapping[str, str], main: str) -> Operation:
    if isinstance(operation, Compute) and redactions:
        columns = {name: _replaced(text, redactions) for name, text in operation.columns.items()}
        return operation.model_copy(update={"columns": columns})
    if isinstance(operation, Lookup) and operation.withheld:
        return _lookup(operation)
    return with_others(operation, [redacted(other, main) for other in others_of(operation)])


def _lookup(lookup: Lookup) -> Lookup:
    """A lookup's types are those of its cells, so it ends with a row that has them and that nothing matches."""
    columns = {name: [*_without(cells, lookup.withheld), _zero(cells)] for name, cells in lookup.columns.items()}
    if keys := _without(lookup.keys, lookup.withheld):
        return lookup.model_copy(update={"keys": [*keys, None], "columns": columns, "withheld": []})
    never = f"CASE WHEN FALSE THEN {lookup.on} END"
    return lookup.model_copy(update={"on": never, "keys": [_zero(lookup.keys)], "columns": columns, "withheld": []})


def _source(source: PlanSource) -> PlanSource:
    if source.earlier:
        names = source.model_fields_set - {"earlier", "subjects"}
        source = PlanSource(**{name: getattr(source, name) for name in names})
    if not (source.rows and source.withheld):
        return source
    rows = {name: _without(cells, source.withheld) for name, cells in source.rows.items()}
    return source.model_copy(update={"rows": rows, "withheld": []})


def _without(cells: Sequence[Cell], indices: Sequence[int]) -> list[Cell]:
    withheld = set(indices)
    return [cell for index, cell in enumerate(cells) if index not in withheld]


def _zero(cells: Sequence[Cell]) -> Cell:
    return next((type(cell)() for cell in cells if cell is not None), None)


def _replaced(text: str, redactions: Mapping[str, str]) -> str:
    for private, shared in redactions.items():
        text = text.replace(private, shared)
    return text
