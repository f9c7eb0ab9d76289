"""The `umbel db` commands."""

from cyclopts import App

from umbel.cli.console import say

app = App("db", "Work wholly on a PostgreSQL server.")


@app.command
def install(url: str, /, *, schema: str | None = None) -> None:
    """Create the functions umbel_em and umbel_assign, which need no superuser.

    Parameters
    ----------
    url
        The database: postgresql://user@host/name.
    schema
        Where the functions go. By default the first schema in the role's search path.
    """
    from umbel.steps.mixture.in_place.stored import install

    say(f"Installed {', '.join(install(url, schema))}.")
    print("SELECT cluster, weight, means FROM umbel_em('my_table', ARRAY['a', 'b'], 3);")
