"""Graphs of steps: the file, its checks, the runner and its cache, and exports."""

from umbel.workflow.exporting import export
from umbel.workflow.problems import WorkflowError
from umbel.workflow.running import run

__all__ = ["WorkflowError", "export", "run"]
