"""The workflows that the start screen makes."""

from pathlib import Path
from typing import Any, NamedTuple

from umbel.app.layout import auto_layout
from umbel.app.project import Project
from umbel.core.output import write_text
from umbel.workflow.file import text_of
from umbel.workflow.graph import Node, Workflow


class StarterExample(NamedTuple):
    about: str
    file: str
    step: str
    options: dict[str, Any]


_PENGUIN_VIEWS = {"bill": "bill_*", "body": "flipper*,body*"}
EXAMPLES = {
    "table": StarterExample("Groups among 344 penguins", "penguins.csv", "cluster", {"ignore": ["species"]}),
    "map": StarterExample("Regions of alike US states", "us_states.geojson", "regions", {}),
    "feeds": StarterExample("Topics of nine made-up feeds", "feeds", "texts", {}),
    "views": StarterExample("What bills and bodies agree on", "penguins.csv", "views", {"view": _PENGUIN_VIEWS}),
}


def for_example(project: Project, name: str) -> Path:
    example = EXAMPLES[name]
    return _save(project, f"{name}-example", project.copy_of_example(example.file), example.step, example.options)


def for_data(project: Project, source: Path) -> Path:
    from umbel.steps.texts.documents.gathering import is_documents

    return _save(project, source.name.partition(".")[0], source, "texts" if is_documents(source) else "cluster", {})


def _save(project: Project, stem: str, source: Path, step: str, options: dict[str, Any]) -> Path:
    path, name = project.unused_path(stem, ".toml"), project.name_of(source)
    if step == "texts":
        nodes = {"groups": Node(step, {}, {"source": [name]})}
    else:
        nodes = {"data": Node("read", {}, {"source": name}), "groups": Node(step, {"source": "data"}, options)}
    nodes["report"] = Node("report", {"result": "groups"}, {"out": project.unused_path(path.stem + "-umbel").name})
    write_text(path, text_of(auto_layout(Workflow(nodes, path))))
    return path
