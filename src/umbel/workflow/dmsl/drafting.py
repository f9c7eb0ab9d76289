"""The workflow that an import builds up, node by node."""

from dataclasses import dataclass, field, replace

from umbel.core.errors import UmbelError
from umbel.workflow.dmsl.elements import quoted
from umbel.workflow.dmsl.em_task import EmTask, task_of, with_changes
from umbel.workflow.dmsl.free_form import StepElement
from umbel.workflow.file import MAX_NODES
from umbel.workflow.graph import Node, unused_name


@dataclass
class Draft:
    stem: str  # of the workflow's file, which names all that is written
    fields: list[str] = field(default_factory=list)  # a mixture's dimensions, if the user named them
    nodes: dict[str, Node] = field(default_factory=dict)
    exported: set[str] = field(default_factory=set)  # the nodes that the file itself has
    positions: dict[str, tuple[float, float]] = field(default_factory=dict)
    matrices: dict[str, str] = field(default_factory=dict)  # a node, and the file's name for its rows
    unsourced: dict[str, str] = field(default_factory=dict)  # a read node that was added, and its table
    notes: list[str] = field(default_factory=list)

    def add_steps(self, steps: list[StepElement]) -> None:
        for step in sorted(steps, key=lambda step: step.order):
            if step.name in self.nodes:
                raise UmbelError(f"Two nodes have the name {quoted(step.name)}.")
            self.exported.add(self._add(step.name, step.node))
            if step.position is not None:
                self.positions[step.name] = step.position

    def add_task(self, task: EmTask, title: str) -> None:
        # DMSL's EM gives each cluster a covariance matrix of its own.
        plain = {"method": "gaussian", "family": "full", "columns": self.fields or None}
        options = with_changes(plain, EmTask(), task)
        name = self._add("segments", Node("cluster", {"source": self._source(task.matrix)}, options))
        self._add("report", Node("report", {"result": name}, {"out": f"{self.stem}-{name}"}))
        self.notes.append(f"The EM task{f' {quoted(title)}' if title else ''} is the node '{name}'.")

    def add_assignment(self, model_file: str, table: str) -> None:
        name = unused_name("assigned", self.nodes)
        options = {"model": model_file, "out": f"{self.stem}-{name}.csv"}
        self._add(name, Node("assign", {"source": self._source(table)}, options))

    def add_source(self, table: str) -> str:
        name = self._add("data", Node("read", options={"table": table} if table else {}))
        self.matrices[name] = self.unsourced[name] = table
        return name

    def follow(self, name: str, task: EmTask) -> None:
        """Where the exact elements of an export no longer agree with its node, they were edited, and they win."""
        node = self.nodes[name]
        exported = task_of(node, self.matrices)
        options, inputs = with_changes(node.options, exported, task), node.inputs
        changes = [
            f"{option} = {options[option]!r}" if option in options else f"no {option}"
            for option in {**node.options, **options}
            if repr(options.get(option)) != repr(node.options.get(option))
        ]
        if task.matrix != exported.matrix:
            source = self._source(task.matrix)
            inputs = {**inputs, "source": source}
            options = {option: value for option, value in options.items() if option not in ("source", "table", "query")}
            changes.append(f"rows from {quoted(source)}")
        if changes:
            self.nodes[name] = replace(node, inputs=inputs, options=options)
            self.notes.append(f"The node {quoted(name)} follows its edited EMClusterAnalysis: {', '.join(changes)}.")

    def _source(self, matrix: str) -> str:
        exact = [name for name, known in self.matrices.items() if known.strip() == matrix]
        alike = [name for name, known in self.matrices.items() if known.strip().casefold() == matrix.casefold()]
        if exact or alike:
            return (exact or alike)[0]
        if matrix in self.exported or matrix.rpartition(".")[0] in self.exported:  # NODE or NODE.PART
            return matrix
        return self.add_source(matrix)

    def _add(self, name: str, node: Node) -> str:
        if len(self.nodes) >= MAX_NODES:
            raise UmbelError(f"It makes more than {MAX_NODES:,} nodes, the limit for a workflow.")
        name = unused_name(name, self.nodes)
        self.nodes[name] = node
        return name
