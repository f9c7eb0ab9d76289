"""Keeps a password out of whatever is shown or saved."""

import re

# A password may hold an unescaped @ or /, so the last @ in the word ends it. A path has only one slash after the colon.
_IN_FRONT = re.compile(r"(?i)(\b(?!https?:)[a-z][a-z0-9+]{1,30}://?[^:/\s]{0,200}):(?:\S*|[^@\n]*)@")
_ON_THE_WEB = re.compile(r"(?i)(\bhttps?://?[^:/\s]{0,200}):[^/\s]*@")
_AS_A_SETTING = re.compile(r"(?i)([?&;])(?:ssl)?password=(?:[^&\s]*&|\S*[^\s'\".,:]|)")
_AMONG_WORDS = re.compile(r"(?i)\b(?:ssl)?password ?= ?(?:'(?:[^'\\]|\\.)*'|\S*)")


def without_passwords(text: str) -> str:
    """An address that is left still works, with the password in PGPASSWORD or .pgpass."""
    if re.search(r"\b(?:host|dbname) ?=", text) and "://" not in text:
        text = _AMONG_WORDS.sub("", text)
    if ":/" not in text:
        return text
    text = _AS_A_SETTING.sub(lambda found: found[1] * found[0].endswith("&"), text)
    return _IN_FRONT.sub(_without_front, _ON_THE_WEB.sub(r"\1@", text))


def _without_front(found: re.Match[str]) -> str:
    is_port = re.match(r":\d{1,5}(?:[/?]\S*)?\s|:\d{1,5}/[^@]*\?", found[0][len(found[1]) :])
    return found[0] if is_port else f"{found[1]}@"
