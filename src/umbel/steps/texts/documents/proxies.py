"""Makes an HTTP client under the environment's proxies and certificates, and says which of them is at fault."""

import os
import ssl
from collections.abc import Mapping
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx

from umbel.core.errors import UmbelError, shorten

_PROXY_SCHEMES = ("http", "https", "all")


def client_with(headers: Mapping[str, str]) -> httpx.AsyncClient:
    try:
        certificates = httpx.create_ssl_context()
    except OSError as error:
        name = "SSLKEYLOGFILE" if error.filename else "SSL_CERT_FILE"
        cause = "it holds no certificates" if isinstance(error, ssl.SSLError) else error.strerror
        raise UmbelError(
            f"Cannot use {os.environ.get(name)}, which {name} names: {cause}.",
            remedy="Correct that variable, or unset it.",
        ) from error
    limits = httpx.Limits(max_connections=None)
    try:
        return httpx.AsyncClient(headers=dict(headers), timeout=None, limits=limits, verify=certificates)
    except (httpx.InvalidURL, ValueError, ImportError) as error:
        raise UmbelError(_proxy_fault(error)) from None


def _proxy_fault(error: Exception) -> str:
    """Never with a proxy's address, which may hold a password."""
    proxies = getproxies()
    for scheme in filter(proxies.get, _PROXY_SCHEMES):
        address, name = proxies[scheme], f"{scheme.upper()}_PROXY"
        try:
            httpx.AsyncHTTPTransport(proxy=address if "://" in address else f"http://{address}", verify=False)
        except ImportError:
            return f'{name} names a SOCKS proxy, which needs: pip install "httpx[socks]". Or unset that variable.'
        except (httpx.InvalidURL, ValueError):
            return (
                f"{name} is not the address of a proxy that Umbel can use. "
                "It should be like http://host:port, or start with https://, socks5:// or socks5h://."
            )
    return (
        f"NO_PROXY cannot be read ({shorten(str(error))}). It should list hosts with commas between, "
        "and IPv6 addresses with no brackets, port or mask, such as ::1."
    )


def connection_hint(address: str, error: Exception) -> str:
    """The setting that may be why a connection failed."""
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        name = next(filter(os.environ.get, ("SSL_CERT_FILE", "SSL_CERT_DIR")), None)
        return f"; only the certificates in {name} are trusted" if name else "; SSL_CERT_FILE can name one to trust"
    parts = urlsplit(address)
    scheme = next(filter(getproxies().get, (parts.scheme, "all")), None)
    return f"; through the proxy in {scheme.upper()}_PROXY" if scheme and not proxy_bypass(parts.hostname or "") else ""
