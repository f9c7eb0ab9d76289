"""Keeps a password out of whatever is shown or saved."""

import re

# A password may hold an unescaped @ or /, so the last @ in the word ends it.
_IN_FRONT = re.compile(r"(?i)(\b[a-z][a-z0-9+]{0,30}://[^:/@\s]{0,200}):(?:\S*|[^@\n]*)@")
_AS_A_SETTING = re.compile(r"(?i)([?&;])(?:ssl)?password=[^&;\s'\"]*[&;]?")


def without_passwords(text: str) -> str:
    """An address that is left still works, with the password in PGPASSWORD or .pgpass."""
    if "://" not in text:
        return text
    return _IN_FRONT.sub(_without_front, _AS_A_SETTING.sub(lambda found: found[1] * (found[0][-1] in "&;"), text))


def _without_front(found: re.Match[str]) -> str:
    is_port = re.match(r":\d{1,5}(?:[/?]\S*)?\s|:\d{1,5}/[^@]*\?", found[0][len(found[1]) :])
    return found[0] if is_port else f"{found[1]}@"
