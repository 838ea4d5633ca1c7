"""Send each request through the proxy that the environment names for it, if any.

httpx can read these variables too, but then fails every request over a `socks://` or a `[::1]`,
and takes a range of addresses for its first one.
"""

import re
import ssl
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.request import getproxies

import httpx
from socksio import SOCKSError

from runbell.model.errors import RunbellError
from runbell.secrets.masking import Masking

NOT_SOCKS = "The proxy does not answer as a SOCKS 5 server does"

_USUAL_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}
_EXEMPTION = re.compile(
    r"(?:(?P<scheme>https?)://|all://)?"
    r"(?P<host>\[.*\](?:/\d+)?|[^:]*?|.*:.*:.*)(?::(?P<port>\d{1,5}))?/?"
)


class ProxyingTransport(httpx.AsyncBaseTransport):
    """It chooses again after each redirect, and notes its choice in the request's extensions."""

    def __init__(self, tls: ssl.SSLContext, secrets: Masking) -> None:
        self._tls = tls
        self._secrets = secrets
        self._transports: dict[httpx.URL | None, httpx.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url = proxy_for(request.url)
        request.extensions["proxy"] = url and url.netloc.decode()
        if url not in self._transports:
            proxy = self._proxy_at(url) if url else None
            self._transports[url] = httpx.AsyncHTTPTransport(self._tls, proxy=proxy)
        try:
            return await self._transports[url].handle_async_request(request)
        except SOCKSError:
            problem = httpx.ProxyError(NOT_SOCKS)
        raise problem

    async def aclose(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()

    def _proxy_at(self, url: httpx.URL) -> httpx.Proxy:
        if url.password:
            self._secrets.hide(url.password)
        return httpx.Proxy(url, ssl_context=self._tls if url.scheme == "https" else None)


def proxy_for(target: httpx.URL) -> httpx.URL | None:
    settings = getproxies()
    kind = target.scheme if settings.get(target.scheme) else "all"
    exemptions = settings.get("no", "").lower().replace(",", " ").split()
    if not settings.get(kind) or any(_exempts(entry, target) for entry in exemptions):
        return None
    text = settings[kind].strip()
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(text if "://" in text else f"http://{text}")
        # GNOME gives no version.
        scheme = "socks5" if url.scheme == "socks" else url.scheme
        if scheme in _USUAL_PORTS and url.host and (url.port or 0) < 65_536:
            return url.copy_with(scheme=scheme, port=url.port or _USUAL_PORTS[scheme])
    # It is not quoted, because it may hold a password.
    raise RunbellError(
        f"The proxy in {kind}_proxy cannot be used. Write it as http://host:port, "
        "https://host:port or socks5://host:port."
    )


def _exempts(entry: str, target: httpx.URL) -> bool:
    """An entry of no_proxy is a domain, an address or a range, and may name a scheme or a port."""
    parts = _EXEMPTION.fullmatch(entry)
    if not parts or parts["scheme"] not in (None, target.scheme):
        return False
    if parts["port"] and int(parts["port"]) != (target.port or _USUAL_PORTS.get(target.scheme)):
        return False
    host = parts["host"].replace("[", "").replace("]", "")
    with suppress(ValueError):
        return ip_address(target.host) in ip_network(host, strict=False)
    domain = "." + host.lstrip("*").strip(".")
    names = (target.host, target.raw_host.decode())
    return host == "*" or any(f".{name.rstrip('.')}".endswith(domain) for name in names)
