"""Files that a step reads beside its source: a table to join, a hierarchy, a map."""

from typing import Any

from umbel.core.protocols import has_table
from umbel.core.shared_options import Shared


def side_options(side: Any, options: Shared) -> Shared:
    """The reading options describe the source alone, except --skip-bad-lines, which holds for every file of a run."""
    is_read = has_table(side)
    return {"skip_bad_lines": True} if options.get("skip_bad_lines") and not is_read else {}
