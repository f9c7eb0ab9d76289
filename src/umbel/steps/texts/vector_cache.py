"""Keeps texts' vectors on disk, under the texts' digests."""

import hashlib
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

import numpy as np

from umbel.core.arrays import Floats
from umbel.methods.text.weighting import unit_rows
from umbel.steps.texts.documents.web import cache_folder

_KEPT_SECONDS = 90 * 24 * 3600


def remembered(model: str, texts: Sequence[str], embedded: Callable[[Sequence[str]], Floats]) -> Floats:
    """Of length 1, and rounded alike whether or not they were cached. A cache that fails only costs time."""
    keys, found = [hashlib.sha256(f"{model}\n{text}".encode(errors="replace")).digest() for text in texts], {}
    with suppress(OSError, sqlite3.Error), closing(_opened()) as cache:
        for key in keys:
            if row := cache.execute("SELECT vector FROM vectors WHERE key = ?", [key]).fetchone():
                found[key] = row[0]
    if absent := {key: text for key, text in zip(keys, texts, strict=True) if key not in found}:
        vectors = unit_rows(embedded(list(absent.values()))).astype(np.float16)
        found |= {key: vector.tobytes() for key, vector in zip(absent, vectors, strict=True)}
        with suppress(OSError, sqlite3.Error), closing(_opened()) as cache, cache:
            now = int(time.time())
            cache.execute("DELETE FROM vectors WHERE made < ?", [now - _KEPT_SECONDS])
            cache.executemany("REPLACE INTO vectors VALUES (?, ?, ?)", ((key, now, found[key]) for key in absent))
    return np.frombuffer(b"".join(found[key] for key in keys), np.float16).reshape(len(keys), -1).astype(np.float32)


def _opened() -> sqlite3.Connection:
    (folder := cache_folder("vectors")).mkdir(0o700, parents=True, exist_ok=True)
    cache = sqlite3.connect(folder / "vectors.sqlite")
    cache.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, made INTEGER, vector BLOB)")
    return cache
