"""Files that a step reads beside its source: a table to join, a hierarchy, a map."""

from umbel.core.protocols import has_table
from umbel.core.shared_options import Shared


def side_options(side: object, options: Shared) -> Shared:
    """The reading options describe the source alone, except --skip-bad-lines, which holds for every file of a run."""
    return {"skip_bad_lines": True} if options.get("skip_bad_lines") and not has_table(side) else {}
