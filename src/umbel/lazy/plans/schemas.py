"""The columns that a plan makes."""

import pyarrow as pa

from umbel.lazy.fields import ARROW_TYPES, Field
from umbel.lazy.plans.plan import Plan, applied
from umbel.lazy.query import Query
from umbel.lazy.source_queries import relation_of


def schema_of(plan: Plan) -> Query:
    """The plan on tables with no rows. This opens no file."""
    name, relation = relation_of({name: pa.array([], ARROW_TYPES[kind]) for name, kind in plan.source.types.items()})
    fields = {name: Field(name, kind) for name, kind in plan.source.types.items()}
    query = Query(f"SELECT * FROM {name}", fields, 1, {name: relation})
    for operation in plan.operations():
        query = applied(operation, query, schema_of)
    return query
