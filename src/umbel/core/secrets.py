"""Keeps a password out of whatever is shown or saved."""

import re
from urllib.parse import unquote

# An address that was taken for a path has only one slash after the colon.
_SCHEME = r"[a-z][a-z0-9+]{1,30}://?"
_USER = re.compile(rf"(?i)\b(?P<scheme>{_SCHEME})(?:\[[\da-f:.]*\]|[^:/\s]{{0,200}})(?=:)")
_PORT = re.compile(r"(?::\d{1,5}|,[\w.-]+|,\[[\da-fA-F:.]*\])+(?=[/?#]|[.,:;'\")]*(?:\s|$))")
_SETTING = re.compile(r"(?<=[?&;])([\w%]+)=")
_SECRET_SETTINGS = ("password", "sslpassword", "passwd", "pwd", "oauth_client_secret")
_MAY_HOLD_AN_AT = re.compile(r"(?i)user|dbname|host|options|service|passfile|ssl\w+|\w*application_name|password")
_SPARK_TOKEN = re.compile(r"(?i)\b(sc://[^\s]{0,2000}?);token=[^;\s'\"]*")
_AMONG_WORDS = re.compile(r"(?i)\b(?:ssl)?password ?= ?(?:'(?:[^'\\]|\\.)*'|\S*)")


def without_passwords(text: str) -> str:
    """An address that is left still works, with the password in PGPASSWORD or .pgpass."""
    if re.search(r"\b(?:host|dbname) ?=", text) and "://" not in text:
        text = _AMONG_WORDS.sub("", text)
    if ":/" not in text:
        return text
    text = _SPARK_TOKEN.sub(r"\1", text)
    # In a sentence a space ends an address. Where the text is the address, a password may hold one.
    is_address = bool(re.match(rf"(?i){_SCHEME}", text)) and text.count(":/") == 1
    for user in reversed(list(_USER.finditer(text))):
        rest = text[user.end() :]
        text = text[: user.end()] + rest[_length_of_password(rest, user["scheme"].lower(), is_address) :]
    for setting in reversed(list(_SETTING.finditer(text))):
        if _is_secret(setting[1]):
            text = _without_setting(text, setting, is_address)
    return text


def _is_secret(name: str) -> bool:
    return unquote(name).lower() in _SECRET_SETTINGS


def _length_of_password(rest: str, scheme: str, is_address: bool) -> int:
    """`rest` starts at a colon, which leads a password or a port. A password may hold an unescaped @, / or ?."""
    if rest[1:2].isspace():  # The colon is the sentence's.
        return 0
    is_web, port = scheme.startswith("http"), _PORT.match(rest)
    if is_address and re.match(r":\d+\s[^@/]*@[^\s@]+$", rest):  # Digits, a space, and then more of the password.
        port = None
    word = rest if is_address and not port else re.split(r"\s", rest, maxsplit=1)[0]
    if "@" not in word and not (port or is_web):
        word = rest[: rest.partition("\n")[0].find("@") + 1]
    ats = [index for index, character in enumerate(word) if character == "@"]
    # Once there is a host, a later @ may belong to the path or to a setting.
    for end in ([0] if port else []) + ats:
        if not any(index > end and not _is_after_host(word[end:index], is_web) for index in ats):
            return end
    return 0


def _is_after_host(before: str, is_web: bool) -> bool:
    """Whether an @ has a sound place in an address in which this stands between the user and it."""
    path, mark, query = before.partition("?")
    if not mark:
        return is_web and "/" in path
    name, equals, _ = query.rpartition("&")[2].partition("=")
    return bool(equals) and (is_web or bool(_MAY_HOLD_AN_AT.fullmatch(unquote(name))))


def _without_setting(text: str, setting: re.Match[str], is_address: bool) -> str:
    """The value runs to the next setting, since it may hold an unescaped &."""
    start, rest = text[: setting.start()], text[setting.end() :]
    word = rest if is_address else re.split(r"\s", rest, maxsplit=1)[0]
    if following := re.search(r"&(?=\w+=)", word):
        return start + rest[following.end() :]
    return start[:-1] + rest[len(word if is_address else word.rstrip("'\".,:")) :]
