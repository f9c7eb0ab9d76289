"""Graphs of steps: the file, its checks, the runner and its cache, and exports."""

from umbel.workflow.api import export, run
from umbel.workflow.problems import WorkflowError

__all__ = ["WorkflowError", "export", "run"]
