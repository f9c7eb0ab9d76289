"""Tells a server's address from a file's name."""

import os
import re

_POSTGRESQL = re.compile(r"(?i)postgres(?:ql)?(?:\+\w+)?:/")


def is_postgresql(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and bool(_POSTGRESQL.match(os.fspath(source)))
