"""The `umbel` command."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version

from cyclopts import App, CycloptsError, Group

from umbel.cli import canvas, database, workflows
from umbel.cli.commands import command_for
from umbel.cli.console import say
from umbel.core.errors import UmbelError
from umbel.core.registry import registry
from umbel.core.wording import printable

_BAD_INPUT, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def application() -> App:
    app = App(
        "umbel",
        "Finds the groups in a table, decides how many there are, and says what each one is.",
        version=lambda: version("umbel"),
        help_format="plaintext",
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
        result_action="return_none",
    )
    groups = {name: Group(name, sort_key=place) for place, name in enumerate((*registry().groups, "Workflows"))}
    for name, step in registry().steps.items():
        if step.is_command:
            app.command(command_for(step), name=name, group=groups[step.group])
    for command in (canvas.app, workflows.run, workflows.export, workflows.import_, steps):
        app.command(command, name=command.__name__.rstrip("_"), group=groups["Workflows"])
    app.command(database.app)
    database.app.group = groups["Workflows"]
    app["--help"].group = app["--version"].group = Group("About", sort_key=len(groups))
    return app


def steps() -> None:
    """List the installed steps."""
    for group, members in registry().groups.items():
        print(printable(group))
        for name, step in members.items():
            print(printable(f"  {name:13} {step.summary}"))
    for name, problem in registry().broken.items():
        say(f"Cannot use {name}: {problem}")


def run(words: Sequence[str]) -> int:
    """Run a command, and return its exit status."""
    try:
        application()(words)
    except (UmbelError, CycloptsError) as error:
        say(f"Error: {' '.join(str(error).splitlines())}")
        return _BAD_INPUT
    except KeyboardInterrupt:
        say("Interrupted.")
        return _INTERRUPTED
    except BrokenPipeError:
        # Python would meet the closed pipe again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    return 0


def main() -> None:
    # Being told to end cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # What the imports make stays to the end. Searching it for garbage, then and at exit, would be in vain.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
