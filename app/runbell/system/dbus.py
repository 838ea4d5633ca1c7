"""Talk to the services of Linux over D-Bus. It blocks, so it is not for the loop's thread."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal, NamedTuple, Self

_TIMEOUT = 5
PROPERTIES = "org.freedesktop.DBus.Properties"


class BusError(OSError):
    """The bus or the service is absent, slow to answer, or has refused."""

    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name
        """That of the error which was the answer, if one came."""


class Interface(NamedTuple):
    """One interface of one object."""

    service: str
    path: str
    name: str


class Signal(NamedTuple):
    path: str
    member: str
    values: tuple[Any, ...]


LOGIND = Interface(
    "org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager"
)
GNOME_IDLE = Interface(
    "org.gnome.Mutter.IdleMonitor",
    "/org/gnome/Mutter/IdleMonitor/Core",
    "org.gnome.Mutter.IdleMonitor",
)
THE_BUS = Interface("org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus")


class Bus:
    """A connection, for one thread at a time. Whatever goes wrong raises BusError.

    A call starts no service that is not running, unless `auto_start` is set.
    """

    def __init__(self, kind: Literal["SYSTEM", "SESSION"], *, auto_start: bool = False) -> None:
        if kind == "SESSION" and not os.environ.get("DBUS_SESSION_BUS_ADDRESS"):
            raise BusError("there is no session bus")
        from jeepney.io.blocking import open_dbus_connection

        self._kind = kind.lower()
        self._auto_start = auto_start
        self._signals = deque[Any]()
        with self._errors():
            self._connection = open_dbus_connection(kind, enable_fds=True, auth_timeout=_TIMEOUT)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def fileno(self) -> int:
        """For `select`. Take the `signals` first, since some may have been read already."""
        return int(self._connection.sock.fileno())

    def call(self, to: Interface, method: str, signature: str = "", *values: object) -> Any:
        """Return the values of the answer, as a tuple."""
        from jeepney import DBusAddress, MessageFlag, new_method_call
        from jeepney.wrappers import unwrap_msg

        address = DBusAddress(to.path, to.service, to.name)
        message = new_method_call(address, method, signature or None, values)
        if not self._auto_start:
            message.header.flags |= MessageFlag.no_auto_start
        with self._errors():
            return unwrap_msg(self._connection.send_and_get_reply(message, timeout=_TIMEOUT))

    def get(self, of: Interface, name: str) -> Any:
        """The value of a property."""
        return self.call(of._replace(name=PROPERTIES), "Get", "ss", of.name, name)[0][1]

    def has(self, service: str) -> bool:
        return bool(self.call(THE_BUS, "NameHasOwner", "s", service)[0])

    def subscribe(self, to: Interface, member: str) -> None:
        """Have `signals` give this one. With an empty path, it may come from any object."""
        from jeepney import MatchRule

        fields = {"type": "signal", "path": to.path or None, "interface": to.name, "member": member}
        # The bus checks the sender. Here it is known only by the name of its connection.
        self._connection.filter(MatchRule(**fields), queue=self._signals)
        self.call(THE_BUS, "AddMatch", "s", MatchRule(sender=to.service, **fields).serialise())

    def signals(self) -> list[Signal]:
        """Those that have come. It does not wait for more."""
        from jeepney import HeaderFields

        with self._errors(), suppress(TimeoutError):
            while True:
                self._connection.recv_messages(timeout=0)
        messages = [self._signals.popleft() for _ in range(len(self._signals))]
        path, member = HeaderFields.path, HeaderFields.member
        return [Signal(m.header.fields[path], m.header.fields[member], m.body) for m in messages]

    @contextmanager
    def _errors(self) -> Iterator[None]:
        from jeepney import DBusErrorResponse

        try:
            yield
        except DBusErrorResponse as error:
            raise BusError(str(error.data[0] if error.data else error.name), error.name) from None
        except TimeoutError:
            raise BusError(f"no answer came on the {self._kind} bus") from None
        # jeepney raises the last two for an address or a login that it cannot use.
        except (OSError, RuntimeError, ValueError) as error:
            raise BusError(f"the {self._kind} bus cannot be reached") from error
