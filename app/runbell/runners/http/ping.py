"""Send one ping, through the proxies and with the authorities that web tasks use.

It uses no event loop, whose look-ups of names fail once the program has begun to exit.
"""

from typing import NamedTuple
from uuid import NAMESPACE_URL, uuid5

import httpx
from socksio import SOCKSError

from runbell.model.errors import RunbellError
from runbell.model.pings import Signal, check_address
from runbell.model.secrets import REFERENCE
from runbell.model.wording import sentence, shortened
from runbell.runners.http.proxies import NOT_SOCKS, proxy_for
from runbell.runners.http.sending import describe_error, describe_status, is_our_request
from runbell.secrets.masking import Masking
from runbell.secrets.vault import Vault
from runbell.system.tls import SYSTEM_VERIFIES, tls_context

TIMEOUT_SECONDS = 10
START_ANSWER_SECONDS = 1.5
"""The verdict waits behind a start, and a process that exits has little time for both."""

_HEADERS = {"Accept-Encoding": "identity", "User-Agent": "Runbell"}

_TLS = tls_context()


class Failure(NamedTuple):
    reason: str
    may_pass: bool
    """Whether the same ping may be taken a little later."""
    has_left: bool = False
    """Whether it was sent, and only the answer is missing."""


def send(address: str, signal: Signal, identity: str | None, vault: Vault) -> Failure | None:
    """Pings with the same `identity` are the start and the end of one piece of work."""
    secrets, revealed = Masking(vault), ""
    try:
        revealed = reveal(address, vault)
        failure = _exchange(_url(revealed, signal, identity), signal, secrets)
    except RunbellError as error:
        failure = Failure(str(error), may_pass=False)
    except (httpx.InvalidURL, UnicodeError):
        failure = Failure("The ping's address cannot be read", may_pass=False)
    except httpx.RequestError as error:
        failure = Failure(describe_error(error), True, isinstance(error, httpx.ReadTimeout))
    except SOCKSError:
        failure = Failure(NOT_SOCKS, may_pass=True)
    if failure is None:
        return None
    # Only now, since it takes longer than the ping.
    secrets.hide_with_parts(*filter(None, [revealed]))
    return failure._replace(reason=sentence(shortened(secrets.mask(failure.reason), 300)))


def reveal(address: str, vault: Vault) -> str:
    return REFERENCE.sub(lambda found: vault.fetch(found[1]).strip(), address)


def _url(address: str, signal: Signal, identity: str | None) -> httpx.URL:
    check_address(address)
    url = httpx.URL(address)
    # Healthchecks takes no slash after a slug, nor two before a signal.
    path = url.raw_path.partition(b"?")[0].decode().rstrip("/") + signal
    url = url.copy_with(path=path or "/")
    return url.copy_set_param("rid", str(uuid5(NAMESPACE_URL, identity))) if identity else url


def _exchange(url: httpx.URL, signal: Signal, secrets: Masking) -> Failure | None:
    is_our_request.set(True)
    proxy, via = None, proxy_for(url)
    # There a context shakes hands with one server at a time, so a silent one would delay the rest.
    tls = tls_context() if SYSTEM_VERIFIES else _TLS
    if via:
        proxy = httpx.Proxy(via, ssl_context=tls if via.scheme == "https" else None)
    for password in filter(None, (url.password, via.password if via else "")):
        secrets.hide(password)
    transport = httpx.HTTPTransport(tls, proxy=proxy)
    noted = {"proxy": via and via.netloc.decode()}
    to_answer = START_ANSWER_SECONDS if signal is Signal.START else TIMEOUT_SECONDS
    timeout = httpx.Timeout(TIMEOUT_SECONDS, read=to_answer)
    with (
        httpx.Client(transport=transport, timeout=timeout, headers=_HEADERS) as client,
        # A check can be set to ignore any other method.
        client.stream("POST", url, extensions=noted) as response,
    ):
        return _judged(response.status_code, next(response.iter_raw(64), b""))


def _judged(status: int, body: bytes) -> Failure | None:
    """For a UUID, the hosted service answers 200 even to a ping that it ignores."""
    if status == httpx.codes.NOT_FOUND or body.startswith(b"OK (not found)"):
        return Failure("The service knows no check at that address", may_pass=False)
    if status == httpx.codes.TOO_MANY_REQUESTS or body.startswith(b"OK (rate limited)"):
        return Failure("The service says that the pings come too often", may_pass=True)
    if httpx.codes.is_success(status):
        return None
    if httpx.codes.is_redirect(status):
        return Failure("The service has moved. Give Runbell its new address", may_pass=False)
    return Failure(
        f"The answer was {describe_status(status)}",
        may_pass=httpx.codes.is_server_error(status) or status == httpx.codes.REQUEST_TIMEOUT,
    )
