"""Alerts: notices sent by mail or chat, through Apprise. Each URL is the secret `alert.NAME`."""

import logging
import re
import socket
from collections import deque
from collections.abc import Sequence
from secrets import token_hex
from typing import TYPE_CHECKING
from urllib.parse import unquote

from msgspec.structs import replace

from runbell.model.errors import InputError, RunbellError, suggestion
from runbell.model.message import Say
from runbell.model.notice import Notice
from runbell.model.secrets import check_secret_name, names_from
from runbell.model.wording import sentence, shortened
from runbell.secrets.masking import Masking
from runbell.secrets.vault import Vault
from runbell.store.protocol import Store
from runbell.system.background_thread import BackgroundThread
from runbell.system.clock import Clock

if TYPE_CHECKING:
    from apprise import Apprise

_PREFIX = "alert."
RETRY_SECONDS = 60
_REST_SECONDS = 2
_MOST_AT_ONCE = 3
_MOST_IN_A_DIGEST = 50


class Alerts:
    def __init__(self, store: Store, vault: Vault, clock: Clock) -> None:
        self._store = store
        self._vault = vault
        self._clock = clock

    def names(self) -> list[str]:
        return alert_names(self._vault)

    def add(self, url: str, name: str | None = None) -> str:
        """Send notices from now on to an Apprise URL, which is kept as a secret. Return its name.

        A name that is given replaces any alert of that name. Adding a URL again changes nothing.
        """
        url = url.strip()
        service_at(url)
        name = name or self._name_for(url)
        check_secret_name(name)
        if name not in self.names():
            self._store.mark_delivered(name)
        self._vault.set(secret_for(name), url)
        return name

    def remove(self, name: str) -> None:
        self._vault.remove(secret_for(self._known(name)))

    def test(self, name: str) -> None:
        """Send a message now, and raise RunbellError if the service does not take it."""
        notice = Notice(self._clock.now(), Say.ALERT_TEST(), Say.ALERTS_ARRIVE_HERE())
        send(self._vault, self._known(name), notice)

    def backlog(self, name: str) -> int:
        """How many notices it has yet to take."""
        return len(self._store.undelivered_notices(self._known(name)))

    def send_backlog(self, name: str) -> None:
        """Send them now, since no scheduler will. Raise RunbellError if they are not taken."""
        for notice in _digested(self._store.undelivered_notices(self._known(name), token_hex(8))):
            send(self._vault, name, notice)
            self._store.mark_delivered(name, notice.id)

    def _name_for(self, url: str) -> str:
        taken = self.names()
        return next(
            name
            for name in names_from(url.partition("://")[0].lower())
            if name not in taken or self._vault.fetch(secret_for(name)) == url
        )

    def _known(self, name: str) -> str:
        if name not in self.names():
            raise InputError(f'No alert is called "{name}".{suggestion(name, self.names())}')
        return name


def secret_for(name: str) -> str:
    return _PREFIX + name


def alert_names(vault: Vault) -> list[str]:
    return [name.removeprefix(_PREFIX) for name in vault.names() if name.startswith(_PREFIX)]


def service_at(url: str) -> "Apprise":
    try:
        from apprise import Apprise, OverflowMode
    except ImportError:
        raise RunbellError(
            'Mail and chat alerts need Apprise. Install it with: pip install "runbell[alerts]"'
        ) from None
    # Its complaints can quote a part of the URL. They are put in our own errors, masked.
    logging.getLogger("apprise").propagate = False
    service = Apprise()
    if not service.add(url) or len(service) != 1:
        raise InputError(
            "That is not one URL that Apprise can use. Write one such as "
            "mailtos://user:password@example.org or ntfys://topic."
        )
    # A service refuses a message that is too long for it, which would hold up all later ones.
    if service[0].overflow_mode is OverflowMode.UPSTREAM:
        service[0].overflow_mode = OverflowMode.SPLIT
    return service


def send(vault: Vault, name: str, notice: Notice) -> None:
    from runbell.notifications.alert_tls import trusting_the_system

    url = vault.fetch(secret_for(name))
    service = service_at(url)
    with trusting_the_system():
        result = service.notify(
            body=notice.body or notice.title,
            title=f"{notice.title} (on {socket.gethostname()})",
            notify_type="failure" if notice.trouble else "info",
            body_format="text",
        )
    with result:
        if not result:
            masking = Masking(vault)
            for part in re.findall(r"[^/:@?&=]{6,}", url.partition("://")[2]):
                masking.hide(unquote(part))
            complaint = shortened(masking.mask(" ".join(e.message for e in result.logs())), 300)
            raise RunbellError(
                sentence(f'The alert "{name}" could not be sent. {complaint}'.strip())
            )


class AlertSenders:
    """Each alert has a thread and its own place in the store, so a dead one delays no other."""

    def __init__(self, store: Store, vault: Vault) -> None:
        self._store = store
        self._vault = vault
        self._senders: dict[str, _Sender] = {}

    def carry(self, unstored: Sequence[Notice]) -> None:
        """Send what is new in the store, and these that could not be stored. It does not wait."""
        names = alert_names(self._vault)
        for name in self._senders.keys() - names:
            self._senders.pop(name).thread.end(timeout=0)
        for name in names:
            if name not in self._senders:
                self._senders[name] = _Sender(self._store, self._vault, name)
            self._senders[name].unstored += unstored
            self._senders[name].thread.poke()

    def end(self) -> None:
        """What a service has not taken by now waits for the next start."""
        for each in list(self._senders.values()):
            each.thread.end(timeout=0.5)


class _Sender:
    def __init__(self, store: Store, vault: Vault, name: str) -> None:
        self.unstored = deque[Notice]()
        self.thread = BackgroundThread(
            "alerts", self._deliver, every=RETRY_SECONDS, rest=_REST_SECONDS
        )
        self._store = store
        self._vault = vault
        self._name = name
        self._token = token_hex(8)
        self._delivered = 0
        """Keeps a store that cannot be written from causing the same mail each minute."""
        self.thread.start()

    def _deliver(self) -> None:
        store, vault = self._store, self._vault
        while self.unstored:
            send(vault, self._name, self.unstored[0])
            self.unstored.popleft()
        notices = [
            n for n in store.undelivered_notices(self._name, self._token) if n.id > self._delivered
        ]
        if not notices or self._name not in alert_names(vault):
            return
        for notice in _digested(notices):
            send(vault, self._name, notice)
            self._delivered = notice.id
            store.mark_delivered(self._name, notice.id)


def _digested(notices: Sequence[Notice]) -> Sequence[Notice]:
    """A flood or a backlog becomes one message."""
    if len(notices) <= _MOST_AT_ONCE:
        return notices
    latest = notices[-_MOST_IN_A_DIGEST:]
    lines = "\n\n".join(f"{notice.title}: {notice.body}" for notice in latest)
    text = Say.THE_LATEST(count=len(latest), notices=lines) if len(latest) < len(notices) else lines
    title, trouble = Say.MANY_NOTICES(count=len(notices)), any(each.trouble for each in notices)
    return [replace(notices[-1], heading=title, text=text, trouble=trouble)]
