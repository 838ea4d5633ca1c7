"""Wake by a timer of the user's systemd, and stay awake by asking logind and the desktop."""

import hashlib
import logging
import os
import re
import selectors
import shutil
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from secrets import token_hex
from typing import BinaryIO
from weakref import WeakSet

from runbell.system.dbus import GNOME_IDLE, LOGIND, Bus, BusError, Interface

assert sys.platform != "win32"

logger = logging.getLogger(__name__)

_SYSTEMD = Interface(
    "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"
)
_GNOME = Interface(
    "org.gnome.SessionManager", "/org/gnome/SessionManager", "org.gnome.SessionManager"
)
_KDE = Interface(
    "org.kde.Solid.PowerManagement",
    "/org/kde/Solid/PowerManagement/PolicyAgent",
    "org.kde.Solid.PowerManagement.PolicyAgent",
)
_GNOME_SUSPEND = 4
_GNOME_AWAY_MILLISECONDS = 30_000
_KDE_INTERRUPT_SESSION = 1

_NO_SUCH_UNIT = "org.freedesktop.systemd1.NoSuchUnit"
_FIRST_TO_WAKE = 254
"""The version of systemd from which a user's manager has CAP_WAKE_ALARM."""
_SECONDS_TO_START = 5

_WHO, _WHY = "Runbell", "A task is running"


class WakeTimer:
    """A home's one alarm. If Runbell dies, it still rings for one time, and starts nothing."""

    def __init__(self, home: Path) -> None:
        self._prefix = f"runbell-wake-{hashlib.sha256(os.fsencode(home)).hexdigest()[:12]}"
        self._unit: str | None = None

    def set(self, moments: Sequence[datetime]) -> None:
        """In place of any earlier times. It is known to be set when this returns."""
        with Bus("SESSION") as bus:
            earlier = self._units(bus)
            # A unit's name is not free again at once, so each has a new one.
            self._unit = f"{self._prefix}-{token_hex(4)}.timer"
            try:
                _start_timer(bus, self._unit, moments)
            finally:
                for name in earlier:
                    _stop(bus, name)

    def clear(self) -> None:
        """Its own or, if it has set none, that which a crash has left."""
        with Bus("SESSION") as bus:
            for name in [self._unit] if self._unit else self._units(bus):
                _stop(bus, name)
        self._unit = None

    def _units(self, bus: Bus) -> list[str]:
        (units,) = bus.call(
            _SYSTEMD, "ListUnitsByPatterns", "asas", [], [f"{self._prefix}-*.timer"]
        )
        return [name for name, *_ in units]


def why_no_waking() -> str | None:
    """A sentence, if this computer would not be woken. It finds out by trying."""
    unit = f"runbell-trial-{token_hex(4)}.timer"
    try:
        with Bus("SESSION") as bus:
            if not bus.has(_SYSTEMD.service):
                raise BusError("systemd runs no manager for this user")
            # So far ahead that it does no harm if it is left behind.
            _start_timer(bus, unit, [datetime.now(UTC) + timedelta(days=3650)])
            _stop(bus, unit)
    except BusError as error:
        return f"This computer cannot be woken from here: {str(error).rstrip('.')}."
    return None


def _start_timer(bus: Bus, unit: str, moments: Sequence[datetime]) -> None:
    times = [("OnCalendar", f"{moment.astimezone(UTC):%F %T} UTC") for moment in moments]
    true = shutil.which("true") or "/bin/true"
    common = [
        ("Description", ("s", "Wake the computer for Runbell")),
        ("CollectMode", ("s", "inactive-or-failed")),
    ]
    timer = [
        ("TimersCalendar", ("a(ss)", times)),
        ("WakeSystem", ("b", True)),
        ("AccuracyUSec", ("t", 100_000)),
        ("RemainAfterElapse", ("b", False)),
    ]
    nothing = [("ExecStart", ("a(sasb)", [(true, [true], False)]))]
    service = f"{unit.removesuffix('.timer')}.service", common + nothing
    signature = "ssa(sv)a(sa(sv))"
    bus.call(_SYSTEMD, "StartTransientUnit", signature, unit, "fail", common + timer, [service])
    if not _has_started(bus, unit):
        version = re.search(r"\d+", bus.get(_SYSTEMD, "Version"))
        if version and int(version[0]) < _FIRST_TO_WAKE:
            raise BusError(
                f"systemd {version[0]} lets no ordinary user set a timer that wakes it, "
                f"as {_FIRST_TO_WAKE} and later do"
            )
        raise BusError("systemd could not start a timer that wakes it")


def _has_started(bus: Bus, unit: str) -> bool:
    """systemd accepts a timer that it has no right to set, and lets it fail a moment later."""
    give_up = time.monotonic() + _SECONDS_TO_START
    try:
        (path,) = bus.call(_SYSTEMD, "GetUnit", "s", unit)
    except BusError as error:
        if error.name == _NO_SUCH_UNIT:
            return False
        raise
    timer = Interface(_SYSTEMD.service, path, "org.freedesktop.systemd1.Unit")
    while bus.get(timer, "Job")[0] and time.monotonic() < give_up:
        time.sleep(0.02)
    return bool(bus.get(timer, "SubState") == "waiting")


def _stop(bus: Bus, unit: str) -> None:
    try:
        bus.call(_SYSTEMD, "StopUnit", "ss", unit, "replace")
    except BusError as error:
        # One that has elapsed or failed is gone.
        if error.name != _NO_SUCH_UNIT:
            raise


class SleepWatch:
    """Calls back, on a thread of its own, until it is closed. Sleep waits a moment for `before`."""

    def __init__(self, before: Callable[[], None], after: Callable[[], None]) -> None:
        self._before, self._after = before, after
        self._open, closed = socket.socketpair()
        threading.Thread(
            target=self._watch, args=(closed,), name="runbell-sleep-watch", daemon=True
        ).start()

    def close(self) -> None:
        self._open.close()

    def _watch(self, closed: socket.socket) -> None:
        with closed, _if_possible(), Bus("SYSTEM") as bus, ExitStack() as delay:
            bus.subscribe(LOGIND, "PrepareForSleep")
            _delay_sleep(bus, delay)
            for begins in _announcements(bus, closed):
                if begins:
                    self._before()
                    delay.close()
                else:
                    self._after()
                    _delay_sleep(bus, delay)


def _delay_sleep(bus: Bus, delay: ExitStack) -> None:
    # It is refused while a sleep is beginning.
    with _if_possible():
        delay.enter_context(_inhibit(bus, "sleep", "To set the alarm for a task", "delay"))


def _announcements(bus: Bus, closed: socket.socket) -> Iterator[bool]:
    """True as each sleep begins, and False as it ends."""
    with selectors.DefaultSelector() as selector:
        selector.register(bus, selectors.EVENT_READ)
        selector.register(closed, selectors.EVENT_READ)
        while True:
            while signals := bus.signals():
                yield from (signal.values[0] for signal in signals)
            if any(key.fileobj is closed for key, _ in selector.select()):
                return


class Inhibitor:
    """Keeps the computer from idle sleep until it is closed, or this process ends.

    All its calls must come from one thread. What cannot be had is done without.
    """

    def __init__(self) -> None:
        self._held = ExitStack()
        self._system: Bus | None = None
        self._gnome: Bus | None = None
        self._cookie: int | None = None
        self._lid: BinaryIO | None = None
        self._lid_was_open = False
        is_kde = False
        with _if_possible():
            session = self._held.enter_context(Bus("SESSION"))
            if session.has(_KDE.service):
                session.call(_KDE, "AddInhibition", "uss", _KDE_INTERRUPT_SESSION, _WHO, _WHY)
                is_kde = True
            elif session.has(_GNOME.service):
                self._gnome = session
        with _if_possible():
            self._system = self._held.enter_context(Bus("SYSTEM"))
            # KDE would keep the screen lit for this one.
            if not is_kde:
                self._held.enter_context(_inhibit(self._system, "idle", _WHY, "block"))

    def refresh(self, *, was_woken: bool) -> None:
        """Call it at once, and every few seconds. `was_woken` is for work that an alarm began."""
        if self._gnome:
            with _if_possible():
                self._follow_gnome(self._gnome)
        if self._system:
            with _if_possible():
                self._follow_lid(self._system, was_woken)

    def close(self) -> None:
        """The desktops drop what a connection has asked for when it closes."""
        if self._lid:
            self._lid.close()
        self._held.close()

    def _follow_gnome(self, bus: Bus) -> None:
        """GNOME heeds only its own inhibitor, and makes of that a block of all sleep.

        Since systemd 257 such a block refuses the user too, so it is held only while they are away.
        """
        is_away = True
        with suppress(BusError):
            is_away = bus.call(GNOME_IDLE, "GetIdletime")[0] >= _GNOME_AWAY_MILLISECONDS
        if is_away and self._cookie is None:
            (self._cookie,) = bus.call(_GNOME, "Inhibit", "susu", _WHO, 0, _WHY, _GNOME_SUSPEND)
        elif not is_away and self._cookie is not None:
            cookie, self._cookie = self._cookie, None
            bus.call(_GNOME, "Uninhibit", "u", cookie)

    def _follow_lid(self, bus: Bus, was_woken: bool) -> None:
        """logind suspends again half a minute after a wake, if the lid is still closed."""
        self._lid_was_open = was_woken and (self._lid_was_open or not bus.get(LOGIND, "LidClosed"))
        if was_woken and not self._lid_was_open:
            self._lid = self._lid or _inhibit(bus, "handle-lid-switch", _WHY, "block")
        elif self._lid:
            self._lid.close()
            self._lid = None


def _inhibit(bus: Bus, what: str, why: str, mode: str) -> BinaryIO:
    """It lasts until every copy of the descriptor is closed, so no job may have one."""
    (descriptor,) = bus.call(LOGIND, "Inhibit", "ssss", what, _WHO, why, mode)
    os.set_inheritable(descriptor.fileno(), False)
    file: BinaryIO = descriptor.to_file("wb", buffering=0)
    _inhibitors.add(file)
    return file


_inhibitors = WeakSet[BinaryIO]()


def _close_inhibitors() -> None:
    for file in list(_inhibitors):
        file.close()


# A call may fork, as multiprocessing does, and start no program.
os.register_at_fork(after_in_child=_close_inhibitors)


@contextmanager
def _if_possible() -> Iterator[None]:
    """A server or a container has none of these services, and does not doze off."""
    try:
        yield
    except BusError as error:
        logger.debug("Sleep cannot be held off or followed: %s", error)
