"""Says how a score was measured."""

from umbel.core.errors import shorten


def by_folds(folds: int, group: str | None) -> str:
    grouped = f", with each {shorten(group, 40)} in one fold" if group else ""
    return f"That is by {folds}-fold cross-validation{grouped}."


def tested_rows(rows: int, were_given: bool) -> str:
    return f"the {rows:,} test rows" if were_given else f"{rows:,} held-out rows"
