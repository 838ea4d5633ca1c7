"""Fetch one document, with the care that a task's request gets."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from datetime import timedelta

import httpx

from runbell.model.actions import Http
from runbell.model.durations import describe_duration
from runbell.model.errors import InputError, RunbellError
from runbell.model.wording import sentence, shortened
from runbell.runners.http.body import body_of
from runbell.runners.http.proxies import ProxyingTransport
from runbell.runners.http.runner import (
    MOST_REDIRECTS,
    build_request,
    describe_error,
    is_our_request,
    safe_redirect,
)
from runbell.secrets.masking import Masking
from runbell.system.tls import tls_context


def download(url: str, secrets: Masking, most_bytes: int, time_limit: timedelta) -> bytes:
    """No more than its first `most_bytes`. An InputError says why it cannot be had."""
    try:
        # The caller's thread may be running an event loop already.
        with ThreadPoolExecutor(1) as thread:
            exchange = _download(Http(url), secrets, most_bytes, time_limit)
            return thread.submit(asyncio.run, exchange).result()
    except TimeoutError:
        problem = f"The address did not answer in full within {describe_duration(time_limit)}."
    except httpx.RequestError as error:
        problem = describe_error(error)
    except RunbellError as error:
        problem = str(error)
    raise InputError(sentence(shortened(secrets.mask(problem), 300)))


async def _download(
    action: Http, secrets: Masking, most_bytes: int, time_limit: timedelta
) -> bytes:
    is_our_request.set(True)
    request = build_request(action, secrets)
    request.extensions["timeout"] = httpx.Timeout(None).as_dict()
    client = httpx.AsyncClient(transport=ProxyingTransport(tls_context(), secrets))
    async with asyncio.timeout(time_limit.total_seconds()), client:
        for _ in range(MOST_REDIRECTS + 1):
            async with aclosing(await client.send(request, stream=True)) as response:
                if not response.next_request:
                    return await _body(response, most_bytes)
                request = safe_redirect(action, response, response.next_request)
    raise RunbellError(f"It was redirected more than {MOST_REDIRECTS} times.")


async def _body(response: httpx.Response, most_bytes: int) -> bytes:
    if response.status_code != httpx.codes.OK:
        status = f"{response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}"
        raise RunbellError(f"The address answered {status.strip()}.")
    body = bytearray()
    async for data in body_of(response):
        body += data
        if len(body) >= most_bytes:
            break
    return bytes(body[:most_bytes])
