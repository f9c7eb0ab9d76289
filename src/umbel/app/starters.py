"""The workflows that the start screen makes."""

from pathlib import Path
from typing import Any, NamedTuple

from umbel.app.benches import OpenWorkbenches
from umbel.app.layout import auto_layout
from umbel.app.project import Project, unused_path
from umbel.app.sources import stem_of
from umbel.core.output import write_text
from umbel.workflow.file import text_of
from umbel.workflow.graph import Node, Workflow, unused_name


class StarterExample(NamedTuple):
    about: str
    file: str
    step: str
    options: dict[str, Any]


MAIN_NODE = "groups"
_PENGUIN_VIEWS = {"bill": "bill_*", "body": "flipper*,body*"}
EXAMPLES = {
    "table": StarterExample("Groups among 344 penguins", "penguins.csv", "cluster", {"ignore": ["species"]}),
    "map": StarterExample("Regions of alike US states", "us_states.geojson", "regions", {}),
    "feeds": StarterExample("Topics of nine made-up feeds", "feeds", "texts", {}),
    "views": StarterExample("What bills and bodies agree on", "penguins.csv", "views", {"view": _PENGUIN_VIEWS}),
}


def for_example(benches: OpenWorkbenches, name: str) -> Path:
    example = EXAMPLES[name]
    source = benches.project.copy_of_example(example.file)
    return _save(benches, f"{name}-example", _nodes(benches.project, [source], {}, example.step, example.options))


def for_job(
    benches: OpenWorkbenches,
    chosen: Path,
    sources: list[Path],
    reading: dict[str, str],
    step: str,
    options: dict[str, str],
) -> Path:
    """`sources` are the files of what was `chosen`."""
    stem = chosen.name if chosen.is_dir() else stem_of(chosen.name)
    return _save(benches, stem, _nodes(benches.project, sources, reading, step, options))


def _nodes(
    project: Project, sources: list[Path], reading: dict[str, str], step: str, options: dict[str, Any]
) -> dict[str, Node]:
    from umbel.steps.texts.documents.gathering import is_documents

    names = list(map(project.name_of, sources))
    # These read their files in ways of their own.
    if len(sources) == 1 and (step == "baskets" or (step == "texts" and is_documents(sources[0]))):
        return {MAIN_NODE: Node(step, {}, {"source": names if step == "texts" else names[0], **reading, **options})}
    if step == "views" and len(sources) > 1:
        return {MAIN_NODE: Node(step, {}, {"source": names})}
    data = (
        Node("read", {}, {"source": names[0], **reading}) if len(names) == 1 else Node("union", {}, {"sources": names})
    )
    return {"data": data, MAIN_NODE: Node(step, {"source": "data"}, options)}


def _save(benches: OpenWorkbenches, stem: str, nodes: dict[str, Node]) -> Path:
    project = benches.project
    path = project.folder / unused_name(stem, benches.names(), "-", ".toml")
    path = unused_path(project.folder, path.stem, ".toml")
    nodes["report"] = Node(
        "report", {"result": MAIN_NODE}, {"out": unused_path(project.folder, path.stem + "-umbel").name}
    )
    write_text(path, text_of(auto_layout(Workflow(nodes, path))))
    return path
