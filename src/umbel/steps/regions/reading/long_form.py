"""How places in long form were made wide, which a model keeps."""

from collections.abc import Sequence

from umbel.core import progress
from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.core.shared_options import Shared
from umbel.results.model import Stored
from umbel.tables.formats.long_form import FORMS, widened
from umbel.tables.read_options import ReadOptions, read_options_of
from umbel.tables.sources import open_table, parse_options_of, path_of
from umbel.tables.table import Table


class LongForm(Stored):
    columns: list[str]  # none for a folder of XML files
    categories: list[str]
    attributes: list[str]

    def widened(self, source: object, options: Shared) -> Table:
        progress.stage("Reading")
        return wide_table(source, read_options_of(options), self.columns or None, self.categories, self.attributes)


def wide_table(
    source: object,
    request: ReadOptions,
    long: Sequence[str] | None,
    categories: Sequence[str],
    attributes: Sequence[str],
) -> Table:
    """The source is a table whose columns `long` names, or a folder of XML files. No choice means all."""
    path = path_of(source)
    if path and path.is_dir():
        if long:
            raise UmbelError(Hint("{long} names the columns of a table; a folder of XML files needs none."))
        return widened(path, parse_options_of(request), (), categories, attributes)
    names = long.split(",") if isinstance(long, str) else list(long or ())
    if len(names) not in (3, 4):
        raise UmbelError(Hint("Name the columns of data in long form with {long} {}.", FORMS))
    return widened(open_table(source, request), parse_options_of(request), names, categories, attributes)
