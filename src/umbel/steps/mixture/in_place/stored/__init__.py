"""Installs the functions that run wholly on PostgreSQL. Each .sql file in this folder is run, in order of name."""

from importlib.resources import files

from umbel.lazy.servers.addresses import postgresql_at
from umbel.tables.engine import identifier


def script() -> str:
    scripts = {file.name: file for file in files(__name__).iterdir() if file.name.endswith(".sql")}
    return "\n".join(scripts[name].read_text(encoding="utf-8") for name in sorted(scripts))


def install(address: str, schema: str | None = None) -> list[str]:
    """Create or replace the functions, in one transaction, and return their names."""
    with postgresql_at(address).writing() as connection:
        if schema:
            connection.execute("SELECT SET_CONFIG('search_path', %s, TRUE)", [identifier(schema)])
        ((target,),) = connection.execute("SELECT QUOTE_IDENT(CURRENT_SCHEMA())").fetchall()
        # The functions call each other by their schema, so that a user's search path cannot change what they run.
        connection.execute(script().replace("@schema@", target or identifier(schema or "public")))
        listing = (
            "SELECT proname::TEXT FROM pg_proc WHERE pronamespace = %s::REGNAMESPACE AND proname ~ '^umbel_' ORDER BY 1"
        )
        return [f"{target}.{name}" for (name,) in connection.execute(listing, [target]) if "__" not in name]
