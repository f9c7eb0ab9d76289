"""The `umbel app` command."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from umbel.cli.console import say
from umbel.core.errors import UmbelError


def app(
    workflow: Path = Path(),
    /,
    *,
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65_535))] = 0,
    browser: bool = True,
) -> None:
    """Build, run and explore workflows in a browser.

    Parameters
    ----------
    workflow
        A workflow to open or to start, or a folder. The app reads and writes only under that folder.
    port
        By default any free one.
    browser
        Whether to open the address.
    """
    if find_spec("panel_reactflow") is None:
        raise UmbelError('The canvas needs the app extra. In the clone, run: pip install ".[app]"')
    import asyncio
    import threading
    import webbrowser

    from umbel.app.project import Project
    from umbel.app.server import serve

    def announce(address: str) -> None:
        print(address, flush=True)
        say("Umbel is at that address, which is its key: keep it to yourself. Ctrl-C stops it.")
        if browser:
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    folder, name = (path, None) if (path := workflow.expanduser()).is_dir() else (path.parent, path.name)
    if not folder.is_dir():
        raise UmbelError(f"There is no folder {folder}.")
    try:
        asyncio.run(serve(Project(folder), name, port, announce))
    except PermissionError:
        raise UmbelError(f"Cannot write to {folder}, where the app keeps its drafts.") from None
