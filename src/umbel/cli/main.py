"""The `umbel` command."""

import errno
import gc
import math
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version

from cyclopts import App, CycloptsError, Group, UnusedCliTokensError

from umbel.cli.commands import command_for
from umbel.cli.console import say, set_up_streams
from umbel.core.errors import UmbelError
from umbel.core.formats import FORMATS
from umbel.core.moving import STOP_SIGNALS
from umbel.core.registry import own_step, registry
from umbel.core.wording import printable

_BAD_INPUT, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def application(command_name: str = "") -> App:
    """If one of Umbel's own steps is asked for, it has that command alone, and starts sooner."""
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
    if (step := own_step(command_name)) and step.is_command:
        app.command(command_for(step), name=command_name)
    else:
        _add_every_command(app)
    app["--help"].group = app["--version"].group = Group("About", sort_key=math.inf)
    return app


def _add_every_command(app: App) -> None:
    from umbel.cli import canvas, database, workflows

    groups = {name: Group(name, sort_key=index) for index, name in enumerate((*registry().groups, "Workflows"))}
    for name, step in registry().steps.items():
        if step.is_command:
            app.command(command_for(step), name=name, group=groups[step.group])
    for command in (canvas.app, workflows.run, workflows.export, workflows.import_, steps):
        app.command(command, name=command.__name__.rstrip("_"), group=groups["Workflows"])
    app.command(database.app)
    database.app.group = groups["Workflows"]


def steps() -> None:
    """List the installed steps."""
    from umbel.steps.cluster.methods import METHODS

    for group, members in registry().groups.items():
        print(printable(group))
        for name, step in members.items():
            print(printable(f"  {name:13} {step.summary}"))
    for name, problem in registry().broken.items():
        say(f"Cannot use {name}: {problem}")
    for problem in (*METHODS.broken(), *FORMATS.broken()):
        say(problem)


def run(words: Sequence[str]) -> int:
    """Run a command, and return its exit status."""
    try:
        application(*words[:1])(words)
        sys.stdout.flush()
    except UnusedCliTokensError as error:
        say(f"Error: {' '.join(error.unused_tokens or ())!r} was not expected. An option starts with two dashes.")
        return _BAD_INPUT
    except (UmbelError, CycloptsError) as error:
        say(f"Error: {' '.join(str(error).splitlines())}")
        return _BAD_INPUT
    except KeyboardInterrupt:
        with suppress(OSError):  # The terminal may be gone.
            say("Interrupted.")
        return _INTERRUPTED
    except OSError as error:
        # Windows reports a closed pipe as an invalid argument.
        is_closed = isinstance(error, BrokenPipeError) or (
            sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename
        )
        if not is_closed and error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        # Python would meet the same fault again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if is_closed:
            return _PIPE_CLOSED
        say(f"Error: Cannot write {error.filename or 'the output'}: {error.strerror}.")
        return _BAD_INPUT
    return 0


def main() -> None:
    # Being told to end, or losing the terminal, cleans up as Ctrl-C does. Under nohup the latter stays ignored.
    for number in STOP_SIGNALS:
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    set_up_streams()
    # What the imports make stays to the end. Searching it for garbage, then and at exit, would be in vain.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
