"""The environment's proxies and certificates. Every server and proxy is the test's own."""

import os
import socket
from importlib.util import find_spec

import pytest

import umbel
from benchmarks.feeds import rss, serving

FEED = rss("Bread", ["Bake the dough", "Knead the dough"])


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith("SSL"):
            monkeypatch.delenv(name)


@pytest.fixture
def site():
    with serving(lambda request: (200, {}, FEED)) as address:
        yield address


@pytest.fixture
def closed_port():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield unheard.getsockname()[1]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("NO_PROXY", "localhost,[::1]"),
        ("ALL_PROXY", "socks5://me:hunter2@127.0.0.1:{port}"),
        ("HTTPS_PROXY", "socks4://me:hunter2@127.0.0.1:{port}"),
        ("HTTP_PROXY", "http://me:hunter2@127.0.0.1:port"),
        ("HTTP_PROXY", "http://me:hunter2@127.0.0.1:{port}"),
        ("SSL_CERT_FILE", "{folder}/absent.pem"),
        ("SSL_CERT_FILE", __file__),
        ("SSL_CERT_FILE", "{folder}"),
    ],
)
def test_a_setting_at_fault_is_named(name, value, site, closed_port, tmp_path, monkeypatch):
    if value.startswith("socks5") and find_spec("socksio"):
        pytest.skip("SOCKS proxies work here")
    monkeypatch.setenv(name, value.format(port=closed_port, folder=tmp_path))
    with pytest.raises(umbel.UmbelError, match=name) as caught:
        umbel.texts(site)
    assert "hunter2" not in str(caught.value)


def test_a_proxy_is_used(closed_port, site, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", site)
    assert len(umbel.texts(f"http://127.0.0.1:{closed_port}/feed", k=2).labels) == 2
