"""Build the request, send it, keep the answer, and judge it by its status."""

import asyncio
import html
import json
import logging
import os
import re
import socket
import ssl
from base64 import b64encode
from collections.abc import Callable
from contextlib import aclosing
from contextvars import ContextVar
from functools import cached_property, partial
from urllib.parse import quote, quote_plus

import httpx

from runbell.model import web
from runbell.model.actions import Http
from runbell.model.durations import describe_duration
from runbell.model.errors import InputError, RunbellError
from runbell.model.references import Filling, Spell, with_stand_ins
from runbell.model.run import Outcome, RunState
from runbell.model.secrets import ANY_REFERENCE, REFERENCE, Keep
from runbell.model.wording import sentence, shortened
from runbell.runners.capture import Capture
from runbell.runners.http import places
from runbell.runners.http.answer import take_answer
from runbell.runners.http.credentials import LOGIN, without_passwords
from runbell.runners.http.proxies import ProxyingTransport
from runbell.runners.job import Job, Runner
from runbell.secrets.masking import Masking
from runbell.system.tls import tls_context

# httpx logs each URL, secrets and all. The program's own requests are still logged.
is_our_request = ContextVar("is_our_request", default=False)
logging.getLogger("httpx").addFilter(lambda _: not is_our_request.get())

MOST_REDIRECTS = 10

# Any other header may be a credential, whatever its name. httpx drops only the usual ones.
_HARMLESS_HEADERS = frozenset(
    {"accept", "accept-encoding", "content-length", "content-type", "host", "user-agent"}
)

_JSON = "application/json"
_FORM_BODY = re.compile(r"[^\s=&]+=[^\s&]*(?:&[^\s=&]+=[^\s&]*)*")
_USUAL_HEADERS = {"Accept": "*/*", "Accept-Encoding": "identity", "User-Agent": "Runbell"}


class HttpRunner(Runner[Http]):
    def resolved(self, action: Http) -> Http:
        _check_url(action.url)
        return action

    def without_passwords(self, action: Http, keep: Keep) -> Http:
        return without_passwords(action, keep)

    def make_ready(self) -> None:
        _ = self._tls

    def run(self, action: Http, job: Job, output: Capture) -> Outcome:
        request = build_request(
            action, output.secrets, job.filling if action.needs_filling else None
        )
        try:
            # Only a coroutine can be stopped in the middle of a read.
            return asyncio.run(self._within_time(action, request, job, output))
        except asyncio.CancelledError:
            return job.stopped()
        except TimeoutError:
            limit = describe_duration(web.DEFAULT_TIMEOUT)
            return Outcome(RunState.TIMED_OUT, f"It was stopped after the default {limit}.")
        except httpx.RequestError as error:
            said = output.secrets.mask(describe_error(error))
            return Outcome(RunState.FAILED, sentence(shortened(said, 300)))

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return tls_context()

    async def _within_time(
        self, action: Http, request: httpx.Request, job: Job, output: Capture
    ) -> Outcome:
        is_our_request.set(True)
        seconds = None if job.task.timeout else web.DEFAULT_TIMEOUT.total_seconds()
        with job.cancelling_this_task():
            transport = ProxyingTransport(self._tls, output.secrets)
            async with asyncio.timeout(seconds), httpx.AsyncClient(transport=transport) as client:
                request.extensions["timeout"] = httpx.Timeout(None).as_dict()
                return await _exchange(client, action, request, job, output)


async def _exchange(
    client: httpx.AsyncClient, action: Http, request: httpx.Request, job: Job, output: Capture
) -> Outcome:
    expected = web.expected_statuses(action.expect)
    for _ in range(MOST_REDIRECTS + 1):
        async with aclosing(await client.send(request, stream=True)) as response:
            status = f"{response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}"
            status = status.strip()
            if response.next_request and response.status_code not in expected:
                output.print(f"{status}: {_shown(response.next_request.url)}")
                request = safe_redirect(action, response, response.next_request)
                continue
            output.print(f"{status}\n")
            values = await take_answer(response, job, output)
        if response.status_code in expected:
            return Outcome(RunState.SUCCEEDED, f"The answer was {status}.", values=values)
        return Outcome(
            RunState.FAILED, f"The answer was {status}, not {action.expect}.", values=values
        )
    raise RunbellError(f"It was redirected more than {MOST_REDIRECTS} times.")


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


def safe_redirect(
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


def _check_url(typed: str) -> None:
    """A URL that starts with a reference cannot be checked until that is known."""
    if ANY_REFERENCE.match(typed):
        return
    places.check_url(typed)
    _parsed(ANY_REFERENCE.sub("1", typed))
    # In me:p@ss/word@example.org, a part of the password would be taken for the host.
    login = LOGIN.match(typed)
    if login and login["password"] and "@" in typed[login.end() :]:
        raise InputError(
            "The URL has another @ after its login, so it is not clear where the password ends. "
            "Write %40 for each @ but the one before the host."
        )


def build_request(action: Http, secrets: Masking, filling: Filling | None = None) -> httpx.Request:
    def filled(typed: str, spell: Spell, escape_secret: Callable[[str], str] = str) -> str:
        reveal = partial(secrets.reveal, escape=escape_secret)
        return filling.text(typed, spell, reveal) if filling else reveal(typed)

    # Secrets are escaped there, so they bring no reference in.
    address = _revealed_url(action.url, secrets)
    url = _parsed(places.filled_url(address, filling) if filling else address)
    headers = httpx.Headers(_USUAL_HEADERS, encoding="utf-8")
    if url.userinfo:
        login = b64encode(f"{url.username}:{url.password}".encode()).decode()
        secrets.hide(login)
        secrets.hide(url.password or url.username or login)
        headers["Authorization"] = f"Basic {login}"
    # A secret that is the whole body stands inside nothing that it could be escaped for.
    is_all_secret = bool(REFERENCE.fullmatch((action.body or "").strip()))
    body = action.body and (secrets.reveal(action.body) if is_all_secret else action.body)
    if body:
        headers["Content-Type"] = _content_type(with_stand_ins(body))
    own = [
        (name, filled(typed, places.in_header).strip()) for name, typed in action.headers.items()
    ]
    for name, value in own:
        web.check_header(name, value)
    # These replace the usual ones, but not each other: of "X-Tag" and "x-tag", both are sent.
    headers.update(httpx.Headers(own, encoding="utf-8"))
    if body and not is_all_secret:
        kind = headers["Content-Type"]
        body = filled(body, places.in_body(body, kind), _escape_for(kind))
    return httpx.Request(action.method, url.copy_with(userinfo=b""), headers=headers, content=body)


def _revealed_url(typed: str, secrets: Masking) -> str:
    whole = partial(quote, safe="")
    if first := REFERENCE.match(typed):
        start, rest = secrets.reveal(first[0], _as_start), typed[first.end() :]
    elif login := LOGIN.match(typed):
        start, rest = secrets.reveal(login[0], whole), typed[login.end() :]
    else:
        start, rest = "", typed
    path, mark, query = ("", "", rest) if "?" in start else rest.partition("?")
    # A token may stand for several parts of a path, or for a host and its port.
    path = secrets.reveal(path, partial(quote, safe="/:"))
    return start + path + mark + secrets.reveal(query, whole)


def _as_start(secret: str) -> str:
    return secret.strip().replace("${", "$%7B")


def _parsed(text: str) -> httpx.URL:
    """The URL is never quoted, because it may hold a password."""
    if not re.match(r"(?i)https?://", text):
        raise InputError("The URL must start with https:// or http://.")
    try:
        url = httpx.URL(text)
        if url.host and (url.port or 0) < 65_536 and not re.search(r"\s|%20", url.host):
            return url
    except (httpx.InvalidURL, UnicodeError):
        pass
    raise InputError(
        "The URL cannot be read. Write one as https://example.org:8443/path, with %2F, %3F and "
        "%23 for any /, ? and # in a password."
    )


def _content_type(body: str) -> str:
    if body.lstrip().startswith(("{", "[")):
        return _JSON
    return places.FORM if _FORM_BODY.fullmatch(body) else "text/plain; charset=utf-8"


def _escape_for(content_type: str) -> Callable[[str], str]:
    if "json" in content_type.lower():
        return lambda value: json.dumps(value, ensure_ascii=False)[1:-1]
    if re.search(r"(?i)xml|html", content_type):
        return html.escape
    return quote_plus if places.FORM in content_type.lower() else str
