"""Build the request, send it, keep the answer, and judge it by its status."""

import asyncio
import html
import json
import re
import ssl
from base64 import b64encode
from collections.abc import Callable
from functools import cached_property, partial
from urllib.parse import quote, quote_plus

import httpx

from runbell.model import web
from runbell.model.actions import Http
from runbell.model.durations import describe_duration
from runbell.model.errors import InputError
from runbell.model.references import Filling, Spell, with_stand_ins
from runbell.model.run import Outcome, RunState
from runbell.model.secrets import ANY_REFERENCE, REFERENCE, Keep
from runbell.model.wording import sentence, shortened
from runbell.runners.capture import Capture
from runbell.runners.http import places
from runbell.runners.http.answer import take_answer
from runbell.runners.http.credentials import LOGIN, without_passwords
from runbell.runners.http.proxies import ProxyingTransport
from runbell.runners.http.sending import answer_to, describe_error, describe_status
from runbell.runners.job import Job, Runner
from runbell.secrets.masking import Masking
from runbell.system.tls import tls_context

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
            return asyncio.run(self._exchange(action, request, job, output))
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

    async def _exchange(
        self, action: Http, request: httpx.Request, job: Job, output: Capture
    ) -> Outcome:
        seconds = None if job.task.timeout else web.DEFAULT_TIMEOUT.total_seconds()
        expected = web.expected_statuses(action.expect)
        with job.cancelling_this_task():
            transport = ProxyingTransport(self._tls, output.secrets)
            answer = answer_to(action, request, transport, seconds, expected, output.print)
            async with answer as response:
                status = describe_status(response.status_code)
                output.print(f"{status}\n")
                values = await take_answer(response, job, output)
        if response.status_code in expected:
            return Outcome(RunState.SUCCEEDED, f"The answer was {status}.", values=values)
        return Outcome(
            RunState.FAILED, f"The answer was {status}, not {action.expect}.", values=values
        )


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
