"""Whether a line resembles the rows of a table. It is the evidence by which a line is kept or set aside."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from umbel.tables.inference.spelling import is_blank, is_value, rough_number
from umbel.tables.layout.header_words import is_common_name

MAX_SAMPLED_COLUMNS = 200
_FEWEST_TO_JUDGE = 4
_CODED = re.compile(r"9|@|://")


def shape_of(cell: str) -> str:
    """`Aa 9` for `Room 101`."""
    start = cell[:40]
    kinds = ("9" if char.isdigit() else "A" if char.isupper() else "a" if char.isalpha() else char for char in start)
    return re.sub(r"(.)\1+", r"\1", "".join(kinds))


class ColumnSample:
    """The cells that some rows have in one column."""

    def __init__(self, written: list[str]) -> None:
        self._written = [cell for cell in written if not is_blank(cell)]
        self.cells = Counter(cell.strip() for cell in self._written)

    @cached_property
    def holds_values(self) -> bool:
        values = sum(count for cell, count in self.cells.items() if is_value(cell))
        return bool(self.cells) and values >= 0.7 * len(self._written)

    @cached_property
    def is_categorical(self) -> bool:
        return _is_closed(self.cells)

    @cached_property
    def shapes(self) -> Counter[str]:
        return Counter(map(shape_of, self.cells.elements()))

    def recognises(self, cell: str) -> bool:
        """Whether it has this word too, or holds codes of this very shape."""
        if cell in self.cells:
            return True
        shape = shape_of(cell)
        return bool(_CODED.search(shape)) and not is_value(cell) and self.shapes[shape] > 0.8 * len(self._written) > 1

    def rejects(self, cell: str) -> bool:
        """Whether a row would hardly have this cell."""
        if is_blank(cell) or cell in self.cells:
            return False
        if self.holds_values:
            return not is_value(cell) or self._is_far(rough_number(cell))
        if is_common_name(cell) or (self.is_categorical and not self.recognises(cell)):
            return True
        shape, initials = shape_of(cell), Counter(shape[0] for shape in self.shapes.elements())
        has_new_shape = shape not in self.shapes and _is_closed(self.shapes)
        return has_new_shape or (shape[0] not in initials and _is_closed(initials))

    def _is_far(self, number: float | None) -> bool:
        others = [other for cell in self.cells if (other := rough_number(cell)) is not None]
        if number is None or len(others) < 2:
            return False
        return abs(number - others[0]) > 10 * (max(others) - min(others))


class RecordSample:
    def __init__(self, rows: Sequence[Sequence[str]]) -> None:
        self._rows = rows
        self._columns: dict[int, ColumnSample] = {}

    def __getitem__(self, column: int) -> ColumnSample:
        if column not in self._columns:
            self._columns[column] = ColumnSample([row[column] for row in self._rows if column < len(row)])
        return self._columns[column]

    def paired(self, record: Sequence[str]) -> list[tuple[str, ColumnSample]]:
        """Each cell of a record that is not blank, with its column."""
        cells = enumerate(record[:MAX_SAMPLED_COLUMNS])
        return [(cell.strip(), self[column]) for column, cell in cells if not is_blank(cell)]

    def recognises(self, record: Sequence[str]) -> bool:
        """Whether some word of the record belongs in its column."""
        return any(not is_value(cell) and column.recognises(cell) for cell, column in self.paired(record))

    def rejections(self, record: Sequence[str]) -> int:
        return sum(column.rejects(cell) for cell, column in self.paired(record))

    def unspaced(self, record: Sequence[str]) -> list[str]:
        """The record without the pieces of a sentence that its own commas cut off."""
        cells = enumerate(record[:MAX_SAMPLED_COLUMNS])
        return ["" if index and cell[:1] == " " and not self._is_spaced else cell for index, cell in cells]

    @cached_property
    def _is_spaced(self) -> bool:
        """Whether the rows too have a space after a separator."""
        spaced = sum(any(cell[:1] == " " for cell in row[1:MAX_SAMPLED_COLUMNS]) for row in self._rows)
        return 3 * spaced > len(self._rows)

    def is_shifted(self, record: Sequence[str]) -> bool:
        """Whether a separator inside a cell seems to have pushed the later cells along."""
        if any(map(str.strip, set(record[:MAX_SAMPLED_COLUMNS]) - set(self.unspaced(record)))):
            return True
        return any(
            not column.cells or (column.holds_values and not is_value(cell) and cell not in column.cells)
            for cell, column in self.paired(record)
        )


def _is_closed(counts: Counter[str]) -> bool:
    """Whether something new would be a surprise. Its chance is about the share of those seen once (Good, 1953)."""
    return counts.total() >= _FEWEST_TO_JUDGE and list(counts.values()).count(1) <= 0.1 * counts.total()
