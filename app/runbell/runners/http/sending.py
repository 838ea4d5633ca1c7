"""Send a request, follow its redirects safely, and say what went wrong."""

import asyncio
import logging
import os
import socket
import ssl
from collections.abc import AsyncIterator, Callable, Container
from contextlib import aclosing, asynccontextmanager
from contextvars import ContextVar

import httpx

from runbell.model.actions import Http
from runbell.model.errors import RunbellError
from runbell.model.secrets import REFERENCE
from runbell.runners.http.proxies import ProxyingTransport

# httpx logs each URL, secrets and all. The program's own requests are still logged.
is_our_request = ContextVar("is_our_request", default=False)
logging.getLogger("httpx").addFilter(lambda _: not is_our_request.get())

_MOST_REDIRECTS = 10

# Any other header may be a credential, whatever its name. httpx drops only the usual ones.
_HARMLESS_HEADERS = frozenset(
    {"accept", "accept-encoding", "content-length", "content-type", "host", "user-agent"}
)


@asynccontextmanager
async def answer_to(
    action: Http,
    request: httpx.Request,
    transport: ProxyingTransport,
    seconds: float | None,
    expected: Container[int] = (),
    note_redirect: Callable[[str], None] = lambda _: None,
) -> AsyncIterator[httpx.Response]:
    """The first that is `expected` or is no redirect. The `seconds` include reading it."""
    is_our_request.set(True)
    request.extensions["timeout"] = httpx.Timeout(None).as_dict()
    async with asyncio.timeout(seconds), httpx.AsyncClient(transport=transport) as client:
        for _ in range(_MOST_REDIRECTS + 1):
            async with aclosing(await client.send(request, stream=True)) as response:
                following, status = response.next_request, response.status_code
                if not following or status in expected:
                    yield response
                    return
                note_redirect(f"{describe_status(status)}: {_shown(following.url)}")
                request = _safe_redirect(action, response, following)
    raise RunbellError(f"It was redirected more than {_MOST_REDIRECTS} times.")


def describe_status(status: int) -> str:
    return f"{status} {httpx.codes.get_reason_phrase(status)}".strip()


def describe_error(error: httpx.RequestError) -> str:
    host = error.request.url.netloc.decode()
    if proxy := error.request.extensions.get("proxy"):
        host += f" (through the proxy {proxy})"
    cause: BaseException = error
    while deeper := cause.__cause__ or cause.__context__:
        cause = deeper.exceptions[0] if isinstance(deeper, BaseExceptionGroup) else deeper
        if isinstance(cause, ssl.SSLCertVerificationError):
            why = getattr(cause, "verify_message", cause)
            return f"The certificate of {host} is not trusted: {why}"
        if isinstance(cause, socket.gaierror):
            missing = f"proxy {proxy}" if proxy else f"host {host}"
            return f"The {missing} was not found: {cause.strerror}"
    detail = str(error) or str(cause) or type(error).__name__
    if isinstance(cause, OSError) and cause.errno and not isinstance(cause, ssl.SSLError):
        # asyncio puts its own words in `strerror`. But Windows has codes that no errno stands for.
        is_from_windows = getattr(cause, "winerror", None)
        detail = str(cause.strerror) if is_from_windows else os.strerror(cause.errno)
    if isinstance(error, httpx.ConnectError | httpx.ProxyError):
        return f"{host} could not be reached: {detail}"
    return f"The exchange with {host} broke off: {detail}"


def _safe_redirect(
    action: Http, response: httpx.Response, following: httpx.Request
) -> httpx.Request:
    """The request that httpx would send next, made safe. Raise RunbellError if it cannot be."""
    sent, target = response.request, following.url
    moved = response.status_code == httpx.codes.MOVED_PERMANENTLY or (
        target != sent.url and target.path.rstrip("/") == sent.url.path.rstrip("/")
    )
    if following.method != sent.method and moved and not target.query.removeprefix(sent.url.query):
        raise RunbellError(
            f"The address has moved to {_shown(target)}, and a redirect there would turn the "
            f"{sent.method} into a GET. Give the task the new address."
        )
    if _is_same_site(sent.url, target):
        if "cookie" in sent.headers:
            following.headers.setdefault("Cookie", sent.headers["cookie"])
        return following
    if following.method == action.method and REFERENCE.search(action.body or ""):
        raise RunbellError(
            f"It was redirected to {_shown(target)}, but a body with a secret goes only to the "
            "task's own host. If you trust that address, give it to the task."
        )
    for name in set(following.headers) - _HARMLESS_HEADERS:
        del following.headers[name]
    return following


def _shown(url: httpx.URL) -> str:
    """Without the parts in which a server may have put a credential of its own."""
    return str(url.copy_with(userinfo=b"", query=None, fragment=None))


def _is_same_site(old: httpx.URL, new: httpx.URL) -> bool:
    upgraded = (old.scheme, new.scheme, old.port) == ("http", "https", None)
    return (old.host, old.port) == (new.host, new.port) and (old.scheme == new.scheme or upgraded)
