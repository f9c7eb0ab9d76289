"""Turns bytes into text."""

import re

import chardet

from umbel.core.errors import UmbelError, shorten
from umbel.core.hints import Hint

# chardet takes a table of digits with a few accents for Thai more often than for what it is.
_NEVER_GUESSED = ("cp874", "tis-620")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_ACCENTED_WORD = re.compile(r"[A-Za-z]{0,20}[^\x00-\x7f](?:[A-Za-z]|[^\x00-\x7f]){0,20}")
_CHARACTERS_SEARCHED, _WORDS_SHOWN = 10_000, 3


def decode_text(data: bytes, encoding: str | None) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    data = data.removesuffix(b"\x1a")  # DOS marks the end of a file.
    if not encoding:
        # An accent may come on the last line. With none anywhere, the start says all, and ASCII decodes fastest.
        accented = not data.isascii()
        encoding = chardet.detect(
            data,
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            max_bytes=len(data) if accented else chardet.DEFAULT_MAX_BYTES,
            prefer_superset=accented,
            exclude_encodings=_NEVER_GUESSED,
        )["encoding"]
    if not encoding:
        remedy = Hint("If it is text, give {encoding}.")
        raise UmbelError("It is not text, nor in a format that Umbel reads.", remedy=remedy)
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        remedy = Hint("Name its encoding with {encoding}.")
        raise UmbelError(f"It cannot be decoded as {encoding} ({error}).", remedy=remedy) from error
    return text, "ASCII" if text.isascii() and len(text) == len(data) else encoding


def encoding_notes(text: str, encoding: str, requested: str | None) -> list[str]:
    """No detector can be sure of a code page, so its guess is shown to the one who can."""
    if requested or encoding.lower().startswith(("ascii", "utf-8", "utf-16", "utf-32")):
        return []
    first = _NOT_ASCII.search(text)
    start = max(first.start() - 20, 0) if first else 0
    words = _ACCENTED_WORD.findall(text, start, start + _CHARACTERS_SEARCHED) or text[:100].split()
    shown = ", ".join(f"'{shorten(word, 30)}'" for word in list(dict.fromkeys(words))[:_WORDS_SHOWN])
    guess = f"The text is not valid Unicode, so its encoding was guessed: {encoding}, which gives {shown}."
    return [guess + Hint(" If that is wrong, name the encoding with {encoding}.")]
