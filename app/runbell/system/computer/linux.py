"""Power, the network and the user on Linux, from UPower, NetworkManager, logind and the desktop."""

import logging
import os
import select
import socket
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from runbell.model.triggers.events import ComputerEvent
from runbell.system.computer.listening import CannotTellError, Listener, News
from runbell.system.dbus import (
    GNOME_IDLE,
    LOGIND,
    PROPERTIES,
    THE_BUS,
    Bus,
    BusError,
    Interface,
    Signal,
)

assert sys.platform == "linux"

from runbell.system.computer.linux_mounts import MOUNT_TABLE  # noqa: E402

logger = logging.getLogger(__name__)

_UPOWER = Interface("org.freedesktop.UPower", "/org/freedesktop/UPower", "org.freedesktop.UPower")
_NETWORK_MANAGER = Interface(
    "org.freedesktop.NetworkManager",
    "/org/freedesktop/NetworkManager",
    "org.freedesktop.NetworkManager",
)
_SESSIONS = Interface(LOGIND.service, "", "org.freedesktop.login1.Session")
_SCREEN_SAVER = Interface(
    "org.freedesktop.ScreenSaver", "/ScreenSaver", "org.freedesktop.ScreenSaver"
)

_POWER_SUPPLIES = Path("/sys/class/power_supply")
_ROUTES = Path("/proc/net")

_STATE_UNKNOWN, _STATE_HAS_DEFAULT_ROUTE = 0, 60
_CONNECTIVITY_PORTAL = 2
_IS_METERED = {1: True, 2: False, 3: True, 4: False}
"""The last two are guesses, as for a phone's hotspot."""

_ROUTE_IS_UP, _ROUTE_REJECTS = 0x1, 0x200
_LINK_AND_ROUTE_GROUPS = 0x1 | 0x10 | 0x40 | 0x400

_SECONDS_TO_RECONNECT = (1, 2, 5, 15, 60)


def is_on_mains() -> bool:
    """A machine with no battery of its own always is."""
    with suppress(BusError), Bus("SYSTEM") as bus:
        return not bus.get(_UPOWER, "OnBattery")
    # Without UPower, its rule. The scope "Device" marks the battery of a mouse or a headset.
    own = [each for each in _POWER_SUPPLIES.glob("*") if _says(each, "scope") != "Device"]
    is_fed = any(_says(each, "online") not in ("", "0") for each in own if not _is_battery(each))
    return is_fed or not any(_says(each, "status") == "Discharging" for each in own)


def _is_battery(supply: Path) -> bool:
    return _says(supply, "type") == "Battery"


def _says(supply: Path, name: str) -> str:
    try:
        return (supply / name).read_text(encoding="ascii", errors="replace").strip()
    except OSError:
        return ""


def is_online() -> bool:
    """Whether there is a route out of this network, and no login page is known to bar it."""
    with suppress(BusError), Bus("SYSTEM") as bus:
        return _is_connected(bus)
    return _has_default_route()


def is_reconnecting() -> bool:
    """Whether what manages the network says that it is down. A lack of routes may be meant."""
    with suppress(OSError), Bus("SYSTEM") as bus:
        return not _is_connected(bus)
    return False


def _is_connected(bus: Bus) -> bool:
    state = bus.get(_NETWORK_MANAGER, "State")
    if state == _STATE_UNKNOWN:
        raise CannotTellError("NetworkManager does not know the state of the network")
    # The highest state is not asked for, since a firewall may bar NetworkManager's test page.
    has_route = bool(state >= _STATE_HAS_DEFAULT_ROUTE)
    return has_route and bus.get(_NETWORK_MANAGER, "Connectivity") != _CONNECTIVITY_PORTAL


def _has_default_route() -> bool:
    try:
        _, *rows = map(bytes.split, (_ROUTES / "route").read_bytes().splitlines())
    except (OSError, ValueError) as error:
        raise CannotTellError("there is no NetworkManager, and no table of routes") from error
    defaults = [(row[0], row[3]) for row in rows if not int(row[7], 16)]
    with suppress(OSError):
        rows = list(map(bytes.split, (_ROUTES / "ipv6_route").read_bytes().splitlines()))
        defaults += [(row[9], row[8]) for row in rows if not int(row[1], 16)]
    return any(
        device != b"lo" and int(flags, 16) & (_ROUTE_IS_UP | _ROUTE_REJECTS) == _ROUTE_IS_UP
        for device, flags in defaults
    )


def is_metered() -> bool:
    """With no network, it is as good as metered."""
    with _asking("NetworkManager, which knows of metered networks, does not answer") as bus:
        if not _is_connected(bus):
            return True
        metered = _IS_METERED.get(bus.get(_NETWORK_MANAGER, "Metered"))
    if metered is None:
        raise CannotTellError("NetworkManager does not know whether this network is metered")
    return metered


def idle_seconds() -> float:
    """Since the last key or move of the mouse, or a part of that time."""
    # GNOME answers the first, and KDE on X11 the second. Both count in milliseconds.
    for desktop, method in ((GNOME_IDLE, "GetIdletime"), (_SCREEN_SAVER, "GetSessionIdleTime")):
        with suppress(BusError), Bus("SESSION") as bus:
            return float(bus.call(desktop, method)[0]) / 1000
    with _asking("neither the desktop nor logind tells how long the user has been idle") as bus:
        sessions = _own_sessions(bus)
        if not all(_keeps_idle_hint(bus, session) for session in sessions):
            raise CannotTellError("this desktop does not tell how long the user has been idle")
        # With no session of the user's, logind speaks for whoever else is there.
        return min(_hinted_seconds(bus, each) for each in sessions or [LOGIND])


def _keeps_idle_hint(bus: Bus, session: Interface) -> bool:
    """For a terminal logind keeps it. Most desktops never set it, which leaves it with no time."""
    kind = bus.get(session, "Type")
    if kind in ("x11", "wayland", "mir"):
        return bool(bus.get(session, "IdleHint") or bus.get(session, "IdleSinceHint"))
    # Under a desktop that was started from a terminal, the terminal is always idle.
    has_desktop = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    is_console = kind == "tty" and bus.get(session, "Active") and not bus.get(session, "Remote")
    return not (has_desktop and is_console)


def _hinted_seconds(bus: Bus, of: Interface) -> float:
    return time.time() - bus.get(of, "IdleSinceHint") / 1e6 if bus.get(of, "IdleHint") else 0


def _own_sessions(bus: Bus) -> list[Interface]:
    (listed,) = bus.call(LOGIND, "ListSessions")
    own = (_SESSIONS._replace(path=path) for _, uid, _, _, path in listed if uid == os.getuid())
    # The others are those of cron, and of the user's service manager.
    return [
        session
        for session in own
        if bus.get(session, "Class").startswith("user") and bus.get(session, "State") != "closing"
    ]


def check_unlocking() -> None:
    """Raise CannotTellError if no unlocking would be heard."""
    with _asking("logind, which tells of it, does not answer") as bus:
        _own_sessions(bus)


@contextmanager
def _asking(why_not: str) -> Iterator[Bus]:
    try:
        with Bus("SYSTEM") as bus:
            yield bus
    except BusError as error:
        raise CannotTellError(why_not) from error


def listen(events: Collection[ComputerEvent], *, mounts: bool) -> Listener:
    return _SignalListener(events, mounts)


class _SignalListener:
    """It sleeps until the bus, the table of mounts or the table of routes has something to say."""

    def __init__(self, events: Collection[ComputerEvent], mounts: bool) -> None:
        self._events = events
        self._bus: Bus | None = None
        self._failures = 0
        self._next_try = 0.0
        self._locked: set[str] = set()
        self._has_network_manager = False
        self._poll = select.poll()
        self._routes = self._mounts = None
        with ExitStack() as stack:
            self._interrupting, self._interrupted = map(stack.enter_context, socket.socketpair())
            self._poll.register(self._interrupted, select.POLLIN)
            if mounts:
                self._mounts = stack.enter_context(MOUNT_TABLE.open("rb"))
                self._poll.register(self._mounts, select.POLLPRI)
            if ComputerEvent.ONLINE in events:
                # A sandbox may allow no such socket, and NetworkManager is heard without it.
                with suppress(OSError):
                    routes = stack.enter_context(socket.socket(socket.AF_NETLINK, socket.SOCK_RAW))
                    routes.bind((0, _LINK_AND_ROUTE_GROUPS))
                    self._poll.register(routes, select.POLLIN)
                    self._routes = routes
            self._opened = stack.pop_all()
        self._is_new = True

    def wait(self, seconds: float | None) -> News:
        is_new, self._is_new = self._is_new, False
        if self._events and self._bus is None:
            until_try = max(self._next_try - time.monotonic(), 0)
            seconds = until_try if seconds is None else min(seconds, until_try)
        ready = dict(self._poll.poll(0 if is_new else seconds and seconds * 1000))
        _drain(self._interrupted)
        states = list(self._hear_bus())
        routes = self._routes
        if routes and (is_new or routes.fileno() in ready):
            _drain(routes)
            # Once NetworkManager has spoken, the routes of its restart are no news.
            if not self._has_network_manager:
                with suppress(CannotTellError):
                    states.append((ComputerEvent.ONLINE, _has_default_route()))
        return News(states, bool(self._mounts and (is_new or self._mounts.fileno() in ready)))

    def interrupt(self) -> None:
        with suppress(OSError):
            self._interrupting.send(b".", socket.MSG_DONTWAIT)

    def close(self) -> None:
        self._hang_up()
        self._opened.close()

    def _hear_bus(self) -> Iterator[tuple[ComputerEvent, bool]]:
        try:
            if self._bus is None and self._events and time.monotonic() >= self._next_try:
                yield from self._connect()
            # A call may take in further signals, which `poll` would not show.
            while self._bus and (signals := self._bus.signals()):
                for signal in signals:
                    yield from self._on_signal(self._bus, signal)
        except BusError as error:
            if not self._failures:
                logger.warning("The system's signals are not heard for now: %s.", error)
            self._hang_up()
            pause = _SECONDS_TO_RECONNECT[min(self._failures, len(_SECONDS_TO_RECONNECT) - 1)]
            self._failures, self._next_try = self._failures + 1, time.monotonic() + pause

    def _connect(self) -> Iterator[tuple[ComputerEvent, bool]]:
        bus = self._bus = Bus("SYSTEM")
        self._poll.register(bus, select.POLLIN)
        bus.subscribe(THE_BUS, "NameOwnerChanged")
        if ComputerEvent.WAKE in self._events:
            bus.subscribe(LOGIND, "PrepareForSleep")
        if ComputerEvent.UNLOCK in self._events:
            bus.subscribe(_SESSIONS, "Unlock")
            bus.subscribe(_SESSIONS._replace(name=PROPERTIES), "PropertiesChanged")
        if ComputerEvent.ONLINE in self._events:
            bus.subscribe(_NETWORK_MANAGER, "StateChanged")
            bus.subscribe(_NETWORK_MANAGER._replace(name=PROPERTIES), "PropertiesChanged")
        self._failures = 0
        self._read_sessions(bus)
        yield from self._read_network(bus)

    def _hang_up(self) -> None:
        if self._bus:
            self._poll.unregister(self._bus)
            self._bus.close()
            self._bus = None

    def _on_signal(self, bus: Bus, signal: Signal) -> Iterator[tuple[ComputerEvent, bool]]:
        match signal:
            case Signal(_, "NameOwnerChanged", (LOGIND.service, *_)):
                self._read_sessions(bus)
            case Signal(_, "NameOwnerChanged", (_NETWORK_MANAGER.service, *_)):
                yield from self._read_network(bus)
            case Signal(_NETWORK_MANAGER.path, "StateChanged", (int(state),)) if (
                _STATE_UNKNOWN < state < _STATE_HAS_DEFAULT_ROUTE
            ):
                # To ask now could miss it, if it is brief.
                yield ComputerEvent.ONLINE, False
            case Signal(_NETWORK_MANAGER.path, _, _):
                yield from self._read_network(bus)
            case Signal(_, "PrepareForSleep", (begins,)):
                yield ComputerEvent.WAKE, False
                yield ComputerEvent.WAKE, not begins
            case _ if self._is_unlocking(bus, signal):
                yield ComputerEvent.UNLOCK, False
                yield ComputerEvent.UNLOCK, True

    def _is_unlocking(self, bus: Bus, signal: Signal) -> bool:
        """GNOME and KDE keep LockedHint. With other lockers, only the request to unlock shows."""
        path, is_unlocking = signal.path, signal.member == "Unlock"
        if signal.member == "PropertiesChanged" and (hint := signal.values[1].get("LockedHint")):
            if hint[1]:
                self._locked.add(path)
            is_unlocking = not hint[1] and path in self._locked
        if is_unlocking:
            self._locked.discard(path)
            with suppress(BusError):
                return any(session.path == path for session in _own_sessions(bus))
        return False

    def _read_sessions(self, bus: Bus) -> None:
        if ComputerEvent.UNLOCK in self._events:
            with suppress(BusError):
                self._locked = {s.path for s in _own_sessions(bus) if bus.get(s, "LockedHint")}

    def _read_network(self, bus: Bus) -> Iterator[tuple[ComputerEvent, bool]]:
        if ComputerEvent.ONLINE in self._events:
            with suppress(BusError, CannotTellError):
                yield ComputerEvent.ONLINE, _is_connected(bus)
                self._has_network_manager = True


def _drain(line: socket.socket) -> None:
    # Netlink also raises an error if it has had to drop messages. What is left ends the next wait.
    with suppress(OSError):
        while line.recv(65_536, socket.MSG_DONTWAIT):
            pass
