"""The one error that blames the input, and help for wording it."""

from collections.abc import Iterable
from difflib import get_close_matches

from umbel.core.hints import Hint, Spelling, as_flag, excerpt, flag, joined, sentences, worded
from umbel.core.secrets import without_passwords


class UmbelError(ValueError):
    """The input or the options are at fault. The cause and the remedy name options through a `Hint`."""

    def __init__(self, message: str, option: str | None = None, remedy: str | None = None) -> None:
        self.cause = message
        """What is wrong."""
        self.option = option
        """The option at fault, where one is."""
        self.remedy = remedy
        """What the user can do about it, where that is known."""
        super().__init__(self.worded(as_flag))

    @property
    def message(self) -> str:
        return sentences(self.cause, self.remedy)

    def worded(self, spelling: Spelling) -> str:
        """The cause and the remedy, with options spelled as one front end spells them."""
        return without_passwords(worded(self.message, spelling))

    def restated(self, prefix: str = "", option: str | None = None, remedy: str = "") -> "UmbelError":
        """The same fault as a caller sees it, who can say where it lies and which of its own options is to blame."""
        return UmbelError(prefix + self.cause, option, sentences(self.remedy, remedy) or None)


def shorten(text: str, length: int = 60) -> str:
    """Cut a user's text to a length that fits in a message. The end stays, since similar names often differ there."""
    text = without_passwords(text)
    if len(text) <= length:
        return text
    tail = length // 3
    return excerpt(text, 0, length - 1 - tail) + "…" + excerpt(text, len(text) - tail, len(text))


def listing(names: Iterable[str], most: int = 12) -> str:
    """Join names for a sentence, counting those that do not fit."""
    names = list(names)
    shown = joined(", ", (shorten(name) for name in names[:most]))
    return shown if len(names) <= most else shown + f" and {len(names) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def pick_name(wanted: str, names: Iterable[str], what: str) -> str:
    """Find the name that a user typed, in any letter case, or suggest the nearest."""
    names = list(names)
    if wanted in names:
        return wanted
    folded = wanted.strip().casefold()
    alike = [name for name in names if name.strip().casefold() == folded]
    if len(alike) == 1:
        return alike[0]
    by_folded = {name.casefold(): name for name in names}
    nearest = get_close_matches(folded, by_folded, n=1, cutoff=0.5)
    if nearest:
        hint = f"Did you mean '{shorten(by_folded[nearest[0]])}'?"
    else:
        hint = f"The {what}s are: {listing(names)}." if names else f"There are no {what}s."
    raise UmbelError(f"There is no {what} '{shorten(wanted)}'.", remedy=hint)


def unused_option(option: str, partner: str) -> UmbelError:
    return UmbelError(Hint("{} would do nothing here. It goes with {}.", flag(option), partner), option)
