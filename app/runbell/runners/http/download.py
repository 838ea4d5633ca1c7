"""Fetch one document, with the care that a task's request gets."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx

from runbell.model.actions import Http
from runbell.model.durations import describe_duration
from runbell.model.errors import InputError, RunbellError
from runbell.model.wording import sentence, shortened
from runbell.runners.http.body import body_of
from runbell.runners.http.proxies import ProxyingTransport
from runbell.runners.http.runner import build_request
from runbell.runners.http.sending import answer_to, describe_error, describe_status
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
    request, body = build_request(action, secrets), bytearray()
    transport = ProxyingTransport(tls_context(), secrets)
    async with answer_to(action, request, transport, time_limit.total_seconds()) as response:
        if response.status_code != httpx.codes.OK:
            raise RunbellError(f"The address answered {describe_status(response.status_code)}.")
        async for data in body_of(response):
            body += data
            if len(body) >= most_bytes:
                break
    return bytes(body[:most_bytes])
