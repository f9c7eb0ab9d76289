"""Fetches many addresses at once, each within its limits, and keeps what came for the next time."""

import asyncio
import hashlib
import json
import os
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import platformdirs

from umbel.core import progress
from umbel.core.errors import shorten
from umbel.core.secrets import without_passwords
from umbel.steps.texts.documents.proxies import client_with, connection_hint

MOST_BYTES, MOST_REDIRECTS = 32 * 1024**2, 5
_AT_ONCE, _AT_ONCE_ON_A_HOST, _TRIES, _FIRST_WAIT = 48, 16, 3, 0.25
_PASSING = (408, 429, 500, 502, 503, 504)
_KEPT_HEADERS = {"etag": "if-none-match", "last-modified": "if-modified-since", "content-type": ""}
_PACKINGS = ("gzip", "deflate", "br", "zstd", "compress", "bzip2")
_DAYS_KEPT = 90


@dataclass(frozen=True)
class FetchResult:
    body: bytes | None = None
    headers: dict[str, str] = field(default_factory=dict)
    remark: str = ""  # why there is no body, or why it is an old one
    is_new: bool = False


class _Failure(Exception):
    def __init__(self, cause: str, may_pass: bool = False, wait: float | None = None) -> None:
        super().__init__(cause)
        self.may_pass, self.wait = may_pass, wait


def fetch_all(addresses: Sequence[str], seconds: float, offline: bool) -> list[FetchResult]:
    if offline or not addresses:
        return [_cached_or_failed(address, "offline") for address in addresses]
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:  # A notebook's own thread already runs a loop.
        try:
            return pool.submit(copy_context().run, lambda: asyncio.run(_until(stop, addresses, seconds))).result()
        finally:
            stop.set()


async def _until(stop: threading.Event, addresses: Sequence[str], seconds: float) -> list[FetchResult]:
    work = asyncio.create_task(_fetch_all(addresses, seconds))
    while not work.done() and not stop.is_set():
        await asyncio.wait([work], timeout=0.1)
    return work.result() if work.done() else []


async def _fetch_all(addresses: Sequence[str], seconds: float) -> list[FetchResult]:
    overall, done = asyncio.Semaphore(_AT_ONCE), 0
    of_host = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(_AT_ONCE_ON_A_HOST))
    headers = {"user-agent": f"Umbel/{version('umbel')}", "accept-encoding": "gzip"}

    async def fetch_address(address: str) -> FetchResult:
        nonlocal done
        async with of_host[address.partition("//")[2].partition("/")[0].lower()], overall:
            fetched = await _with_retries(client, address, seconds)
        progress.stage(f"Fetched {(done := done + 1):,} of {len(addresses):,}")
        return fetched

    async with client_with(headers) as client:
        return await asyncio.gather(*map(fetch_address, addresses))


async def _with_retries(client: httpx.AsyncClient, address: str, seconds: float) -> FetchResult:
    deadline, tries = time.monotonic() + seconds, 0
    while True:
        try:
            async with asyncio.timeout(deadline - time.monotonic()):
                return await _fetch(client, address)
        except TimeoutError:
            failure = _Failure(f"timed out after {seconds:g} s", may_pass=True, wait=seconds)
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, ValueError, OverflowError, ExceptionGroup):
            failure = _Failure("not a valid address")
        except (httpx.HTTPError, OSError) as error:
            verb = "cannot connect" if isinstance(error, httpx.ConnectError) else "the transfer failed"
            cause = shorten(str(error) or type(error).__name__, 120)
            failure = _Failure(f"{verb}: {cause}{connection_hint(address, error)}", may_pass=True)
        except _Failure as error:
            failure = error
        wait, tries = _FIRST_WAIT * 2**tries if failure.wait is None else failure.wait, tries + 1
        if not failure.may_pass:
            return FetchResult(remark=str(failure))
        if tries == _TRIES or time.monotonic() + wait >= deadline:
            return _cached_or_failed(address, str(failure))
        await asyncio.sleep(wait)


async def _fetch(client: httpx.AsyncClient, address: str) -> FetchResult:
    urlsplit(address)  # Raises for some faults that httpx would pass on to a look-up.
    old = _cached(address)
    conditions = {_KEPT_HEADERS[name]: text for name, text in old.headers.items() if _KEPT_HEADERS.get(name)}
    request = client.build_request("GET", address, headers=conditions)
    # One redirect at a time: httpx would read the body of each, however long.
    for _ in range(MOST_REDIRECTS + 1):
        if request.url.scheme not in ("http", "https"):
            raise _Failure("it redirects to an address that is not http or https")
        response = await client.send(request, stream=True)
        try:
            if response.status_code == httpx.codes.NOT_MODIFIED and old.body is not None:
                return replace(old, is_new=True)
            if response.next_request is None:
                headers = {name: text for name in _KEPT_HEADERS if (text := response.headers.get(name, "")).isascii()}
                headers["content-location"] = without_passwords(str(response.url))
                present = {name: value for name, value in headers.items() if value}
                return FetchResult(await _body(response), present, is_new=True)
            request = response.next_request
        finally:
            await response.aclose()
    raise _Failure(f"more than {MOST_REDIRECTS} redirects")


async def _body(response: httpx.Response) -> bytes:
    if not response.is_success:
        wait = _asked_wait(response.headers.get("retry-after", ""))
        cause = f"HTTP {response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}".strip()
        raise _Failure(cause + (f", retry after {wait:.0f} s" if wait else ""), response.status_code in _PASSING, wait)
    # Servers also put a character set or "none" in this header.
    named = (name.lower().removeprefix("x-") for name in response.headers.get_list("content-encoding", True))
    packings = [name for name in named if name in _PACKINGS]
    # A piece that is packed twice can unpack to gigabytes at once.
    if packings not in ([], ["gzip"], ["deflate"]):
        raise _Failure("it is compressed in a way that was not asked for")
    response.headers["content-encoding"] = "".join(packings)
    body = bytearray()
    async for piece in response.aiter_bytes():
        body += piece
        if len(body) > MOST_BYTES:
            raise _Failure(f"larger than {MOST_BYTES // 1024**2} MB")
    return bytes(body)


def _asked_wait(text: str) -> float | None:
    with suppress(ValueError, OverflowError):
        return float(text) if text.isdecimal() else max(parsedate_to_datetime(text).timestamp() - time.time(), 0.0)
    return None


def cache_folder(name: str) -> Path:
    return Path(os.environ.get("UMBEL_CACHE") or platformdirs.user_cache_path("umbel"), name)


def _file(address: str) -> Path:
    return cache_folder("feeds") / hashlib.sha256(address.encode(errors="replace")).hexdigest()


def _cached(address: str) -> FetchResult:
    with suppress(OSError, ValueError):
        head, _, body = _file(address).read_bytes().partition(b"\n")
        return FetchResult(body, dict(json.loads(head)))
    return FetchResult()


def _cached_or_failed(address: str, cause: str) -> FetchResult:
    if (old := _cached(address)).body is None:
        return FetchResult(remark=cause + (", and not in the cache" if cause == "offline" else ""))
    return replace(old, remark=f"from the cache of {old.headers.get('fetched')} ({cause})")


def keep(address: str, fetched: FetchResult) -> None:
    """For what proved to be a feed or a list, so that a login page never takes its place."""
    if fetched.is_new and fetched.body is not None:
        file, head = _file(address), fetched.headers | {"fetched": time.strftime("%Y-%m-%d %H:%M")}
        with suppress(OSError):  # Without a cache the next run only takes longer.
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            (new := file.with_suffix(f".{os.getpid()}")).write_bytes(json.dumps(head).encode() + b"\n" + fetched.body)
            new.replace(file)


def forget_old() -> None:
    with suppress(OSError):
        for file in cache_folder("feeds").glob("[0-9a-f]" * 64 + "*"):
            if file.stat().st_mtime < time.time() - _DAYS_KEPT * 86_400:
                file.unlink()
