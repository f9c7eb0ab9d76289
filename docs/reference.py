"""Writes reference.md from the steps' declarations."""

from pathlib import Path
from typing import Literal, get_args, get_origin

from umbel.core.registry import registry

OPENING = """# Reference

Each command is also a Python function and a [workflow](workflows.md) step with the same options: `--max-iter 50` is
`max_iter=50`, and a list is a list or one string with commas. In Python nothing is written unless `out` is given. On
the command line, a step that gives a table writes it to `--out`, and `--json` prints the summary.

Results go to standard output; progress and notes to standard error. The exit status is 0 on success, 2 when the input
or the options are at fault (`umbel.UmbelError` in Python), and 130 after Ctrl-C.

`python docs/reference.py` writes this page.
"""


def option_rows(options, out_name=""):
    yield "\n| Option | Default | Meaning |\n|---|---|---|"
    for option in options:
        flag = ("-" if option.name == "k" else "--") + option.name.replace("_", "-")
        default = out_name.format("NAME") if option.name == "out" else option.default
        shown = "" if default is None or default is False or default == "" else f"`{default}`"
        shown = "required" if option.is_required else shown
        choices = get_args(option.plain_type) if get_origin(option.plain_type) is Literal else ()
        listed = f" One of {', '.join(f'`{choice}`' for choice in choices)}." if choices else ""
        yield f"| `{option.name.upper() if option.is_input else flag}` | {shown} | {option.help}{listed} |"


def page():
    lines, shared = [OPENING.rstrip()], {}
    for group, steps in registry().groups.items():
        lines.append(f"\n## {group}")
        for step in steps.values():
            ports = [f"`{name}` ({one.port.type.name})" for name, one in step.options.items() if one.port]
            title = f"umbel {step.name}" if step.is_command else step.name
            lines.append(f"\n### `{title}`\n\n{step.summary} Ports: {', '.join(ports)}. Gives: {step.gives.name}.")
            lines += option_rows((option for option in step.options.values() if not option.is_shared), step.out_name)
            shared |= {name: option for name, option in step.options.items() if option.is_shared}
    lines.append("\n## Every command\n\n[Files](files.md) says when the reading options are needed.")
    return "\n".join([*lines, *option_rows(shared.values())]) + "\n"


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), encoding="utf-8")
