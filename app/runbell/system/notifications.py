"""Desktop notifications over D-Bus, which work with or without a window or a tray."""

import html
import logging
import os
import sys
import threading
from collections.abc import Callable
from queue import Queue
from typing import Any

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 3
_CLICKABLE_KEPT = 200
_SERVICE = "org.freedesktop.Notifications"
_PATH = "/org/freedesktop/Notifications"

OnClick = Callable[[], object]


def has_notification_bus() -> bool:
    return sys.platform == "linux" and "DBUS_SESSION_BUS_ADDRESS" in os.environ


def show_notification(
    title: str, body: str, *, trouble: bool, on_click: OnClick | None = None
) -> None:
    """Show plain text on the desktop, if there is one. `on_click` is called on another thread."""
    if has_notification_bus():
        _desktop.show(title, body, trouble=trouble, on_click=on_click)


class Desktop:
    """Stays connected between notifications, because a click is reported only to the sender."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._router: Any = None
        self._clicks: Queue[Any] = Queue()
        self._on_click: dict[int, OnClick] = {}

    def show(self, title: str, body: str, *, trouble: bool, on_click: OnClick | None) -> None:
        from jeepney import DBusErrorResponse
        from jeepney.io.common import RouterClosed

        with self._lock:
            try:
                if self._router is None:
                    self._connect()
                self._notify(title, body, trouble, on_click)
            except (OSError, ValueError, RuntimeError, DBusErrorResponse, RouterClosed) as error:
                logger.warning("The notification could not be shown: %s", error)
                self.close()

    def close(self) -> None:
        with self._lock:
            router, self._router = self._router, None
            self._on_click.clear()
            if router:
                self._clicks.put(None)
                router.close()
                router.conn.close()

    def _connect(self) -> None:
        from jeepney import MatchRule, message_bus
        from jeepney.io.threading import DBusRouter, open_dbus_connection

        self._router = DBusRouter(open_dbus_connection(auth_timeout=_TIMEOUT_SECONDS))
        self._clicks = Queue()
        rule = MatchRule(type="signal", interface=_SERVICE, member="ActionInvoked", path=_PATH)
        self._router.filter(rule, queue=self._clicks)
        self._router.send_and_get_reply(message_bus.AddMatch(rule), timeout=_TIMEOUT_SECONDS)
        threading.Thread(
            target=self._follow, args=(self._clicks,), name="runbell-clicks", daemon=True
        ).start()

    def _notify(self, title: str, body: str, trouble: bool, on_click: OnClick | None) -> None:
        abilities = self._call("GetCapabilities")
        # The title is always plain; the body is markup wherever the daemon offers that.
        if "body-markup" in abilities:
            body = html.escape(body, quote=False)
        icon = "dialog-warning" if trouble else "appointment-soon"
        actions = ["default", "Open"] if on_click and "actions" in abilities else []
        notification: tuple[object, ...] = ("Runbell", 0, icon, title, body, actions, {}, -1)
        number = self._call("Notify", "susssasa{sv}i", notification)
        if on_click:
            self._on_click[number] = on_click
        if len(self._on_click) > _CLICKABLE_KEPT:
            del self._on_click[next(iter(self._on_click))]

    def _call(self, method: str, *signature_and_arguments: object) -> Any:
        from jeepney import DBusAddress, new_method_call
        from jeepney.wrappers import unwrap_msg

        daemon = DBusAddress(_PATH, bus_name=_SERVICE, interface=_SERVICE)
        message = new_method_call(daemon, method, *signature_and_arguments)
        return unwrap_msg(self._router.send_and_get_reply(message, timeout=_TIMEOUT_SECONDS))[0]

    def _follow(self, clicks: Queue[Any]) -> None:
        for click in iter(clicks.get, None):
            with self._lock:
                on_click = self._on_click.pop(click.body[0], None)
            if on_click:
                on_click()


_desktop = Desktop()
