"""Each test fetches only from a server that it starts."""

import asyncio
import gzip
import itertools
import socket
import threading
import time

import pytest

import umbel
from benchmarks.feeds import rss, serving
from umbel import UmbelError
from umbel.steps.texts.documents import web
from umbel.steps.texts.documents.gathering import gathered

FEED = rss("Bread", ["Bake the dough", "Knead the dough"])
LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
BOMB = (
    f'<?xml version="1.0"?><!DOCTYPE rss [<!ENTITY e0 "ha">{LAUGHS}]><rss><channel><title>&e9;</title></channel></rss>'
)
ANSWERS = {
    "not a feed: a web page titled 'Sign in'": (200, {}, b"<!DOCTYPE html><html><title>Sign in</title><form>"),
    "not a feed: it is empty": (200, {}, b""),
    "not a feed": (200, {}, b"/etc/hostname"),
    "an empty feed": (200, {}, rss("Nothing", [])),
    "broken XML": (200, {}, FEED[:90]),
    "read, though its XML is broken": (200, {}, FEED.replace(b"Knead", b"R & D")),
    "refused: it defines XML entities": (200, {}, BOMB.encode()),
    "refused: it defines XML ent": (200, {}, BOMB.encode("utf-16")),
    "HTTP 404 Not Found": (404, {}, FEED),
    "HTTP 429 Too Many Requests, retry after 3600 s": (429, {"Retry-After": "3600"}, b""),
    "more than 5 redirects": (302, {"Location": "/"}, b""),
    "it redirects to an address that is not http": (302, {"Location": "file:///etc/hostname"}, b""),
    "larger than 32 MB": (200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(40_000_000), 1)),
    "it is compressed in a way": (200, {"Content-Encoding": "gzip, gzip"}, gzip.compress(gzip.compress(FEED))),
    "read": (200, {"Content-Encoding": "gzip"}, gzip.compress(FEED)),
}


def status(address, seconds=10, offline=False):
    return gathered([address], seconds, offline, None).feeds[0].status


@pytest.mark.parametrize("expected", ANSWERS)
def test_each_answer_has_its_status(expected):
    with serving(lambda request: ANSWERS[expected]) as site:
        assert status(site).startswith(expected)


def test_dead_and_slow_servers_do_not_stop_the_rest(feeds, tmp_path):
    done = threading.Event()

    def answer(request):
        if request.path == "/dripping":
            return 200, {}, (b" " for _ in itertools.takewhile(lambda _: not done.wait(0.05), itertools.count()))
        return 200, {}, (feeds / request.path[1:]).read_bytes()

    with serving(answer) as site, socket.create_server(("127.0.0.1", 0)) as silent, socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        others = [f"http://127.0.0.1:{one.getsockname()[1]}/" for one in (silent, dead)]
        good = [f"{site}/{file.name}" for file in sorted(feeds.iterdir())]
        (tmp_path / "list.txt").write_text("\n".join(["# mine", *others, f"{site}/dripping", *good]))
        result = umbel.texts(tmp_path / "list.txt", timeout=2)
        done.set()
    assert result.k == 3
    assert result.labels[:3].tolist() == [0, 0, 0] and result.labels[3:].all()
    assert [note.partition(":")[0] for note in result.note[:3]] == [
        "timed out after 2 s",
        "cannot connect",
        "timed out after 2 s",
    ]
    assert result.to_pandas().source.tolist()[3:] == good


def test_a_retry_waits_as_it_is_told():
    times = []

    def answer(request):
        times.append(time.monotonic())
        return (503, {"Retry-After": "1"}, b"") if len(times) == 1 else (200, {}, FEED)

    with serving(answer) as site:
        assert status(site) == "read"
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize(("mark", "question"), [("ETag", "If-None-Match"), ("Last-Modified", "If-Modified-Since")])
def test_the_cache(mark, question):
    asked, value = [], "Wed, 01 Jan 2025 00:00:00 GMT"

    def answer(request):
        asked.append(request.headers[question])
        return [(200, {mark: value}, FEED), (304, {}, b""), (200, {}, b"<html>Sign in")][len(asked) - 1]

    with serving(answer) as site:
        assert status(site, offline=True) == "offline, and not in the cache"
        assert [status(site)[:10] for _ in range(3)] == ["read", "read", "not a feed"]
        assert status(site, offline=True).startswith("read from the cache of 2")
    assert asked == [None, value, value]
    assert "cannot connect" in status(site) and status(site).startswith("read from the cache")


def test_feeds_are_fetched_at_once():
    together = threading.Barrier(web._AT_ONCE_ON_A_HOST, timeout=20)
    with serving(lambda request: (200 + 0 * together.wait(), {}, FEED)) as site:
        found = gathered([f"{site}/{place}" for place in range(together.parties)], 30, False, None)
    assert {feed.status for feed in found.feeds} == {"read"}


def test_under_a_running_loop_and_with_a_password(tmp_path):
    async def in_a_notebook(address):
        return umbel.texts(address, k=2, out=tmp_path / "out")

    with serving(lambda request: (200 if request.headers["Authorization"] else 401, {}, FEED)) as site:
        assert asyncio.run(in_a_notebook(site.replace("//", "//me:hunter2@"))).k == 2
    assert not any(b"hunter2" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_a_list_reads_no_file_outside_its_folder(tmp_path):
    (folder := tmp_path / "lists").mkdir()
    for path in (secret := tmp_path / "secret.xml", folder / "own.xml"):
        path.write_bytes(FEED)
    (folder / "link.xml").symlink_to(secret)
    names = ["own.xml", "../secret.xml", str(secret), secret.as_uri(), "link.xml", "ftp://127.0.0.1/a.xml"]
    opml = "<opml><body>{}</body></opml>".format("".join(f'<outline xmlUrl="{name}"/>' for name in names))
    for text in (opml, "\n".join(names)):
        (folder / "list").write_text(text)
        found = gathered([folder / "list"], 5, True, None).feeds
        assert [feed.status[:7] for feed in found] == ["read", *["refused"] * 5]
    with (
        serving(lambda request: (200, {}, opml.encode())) as site,
        pytest.raises(UmbelError, match="cannot name a file"),
    ):
        umbel.texts(site)
