"""Desktop notifications over D-Bus, which work with or without a window or a tray."""

import html
import logging
import os
import sys

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 3


def has_notification_bus() -> bool:
    return sys.platform == "linux" and "DBUS_SESSION_BUS_ADDRESS" in os.environ


def show_notification(title: str, body: str, *, trouble: bool) -> None:
    """Show plain text on the desktop, if there is one."""
    if not has_notification_bus():
        return
    from jeepney import DBusAddress, DBusErrorResponse, new_method_call
    from jeepney.io.blocking import open_dbus_connection
    from jeepney.wrappers import unwrap_msg

    daemon = DBusAddress(
        "/org/freedesktop/Notifications",
        bus_name="org.freedesktop.Notifications",
        interface="org.freedesktop.Notifications",
    )
    try:
        with open_dbus_connection(auth_timeout=_TIMEOUT_SECONDS) as bus:

            def call(method: str, *signature_and_arguments: object) -> list[str]:
                message = new_method_call(daemon, method, *signature_and_arguments)
                return list(unwrap_msg(bus.send_and_get_reply(message, timeout=_TIMEOUT_SECONDS)))

            # The title is always plain; the body is markup wherever the daemon offers that.
            if "body-markup" in call("GetCapabilities")[0]:
                body = html.escape(body, quote=False)
            icon = "dialog-warning" if trouble else "appointment-soon"
            call("Notify", "susssasa{sv}i", ("Runbell", 0, icon, title, body, [], {}, -1))
    except (OSError, ValueError, RuntimeError, DBusErrorResponse) as error:
        logger.warning("The notification could not be shown: %s", error)
