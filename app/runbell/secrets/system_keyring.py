"""The system's keyring, which may start late, be locked, or ask a user who is not there."""

import logging
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import closing
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from runbell.system.background_thread import in_thread
from runbell.system.dbus import Bus, BusError, Interface

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

logger = logging.getLogger(__name__)

T = TypeVar("T")

PROMPT_SECONDS = 60
"""How long the user has to answer. A job that waits takes a thread, and holds off sleep."""

_CHECK_CANCEL_SECONDS = 0.05
# Many runs that fall due together share one look.
_LOOK_HOLDS_SECONDS = 0.25
# A waiting run asks more often than this, so a longer silence means that a new wait begins.
_NEW_WAIT_SECONDS = 5

_DEFAULT_COLLECTION = Interface(
    "org.freedesktop.secrets",
    "/org/freedesktop/secrets/aliases/default",
    "org.freedesktop.Secret.Collection",
)


class State(Enum):
    READY = auto()
    LOCKED = auto()
    EMPTY = auto()
    """It has no collection yet, and would ask for the password of a new one."""
    NOT_STARTED = auto()
    """This is a desktop session, so one may still come."""
    NONE = auto()


class Found(NamedTuple):
    state: State
    backend: "KeyringBackend | None" = None


def find() -> Found:
    """Look afresh, and never prompt."""
    import keyring.core
    from keyring.backends import SecretService

    backend = keyring.get_keyring()
    if not isinstance(backend, SecretService.Keyring):
        # Below 1 are the stand-ins, which fail, forget or keep plain text.
        if backend.priority >= 1:
            return Found(State.READY, backend)
        if keyring.core.load_env() or keyring.core.load_config():
            return Found(State.NONE)
        # The library chooses once, and so misses a keyring that starts later.
        backend = SecretService.Keyring()  # type: ignore[no-untyped-call]
    state = _state_of_secret_service()
    return Found(state, None if state in (State.NONE, State.NOT_STARTED) else backend)


def _state_of_secret_service() -> State:
    if sys.platform != "linux":
        return State.NONE
    try:
        bus = Bus("SESSION", auto_start=True)
    except BusError:
        return State.NONE
    with bus:
        try:
            return State.LOCKED if bus.get(_DEFAULT_COLLECTION, "Locked") else State.READY
        except BusError as error:
            is_empty = error.name.endswith(("UnknownMethod", "UnknownObject", "NoSuchObject"))
            return State.EMPTY if is_empty else State.NOT_STARTED


class Unlocking:
    """Shows one prompt at a time, however many wait for the keyring. Safe from any thread."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._prompt: Future[None] | None = None
        self._state = State.NONE
        self._looked = self._last_wanted = float("-inf")

    def has_to_wait(self) -> bool:
        """For a run that asks again and again. The user is asked once, and may decline."""
        with self._lock:
            state = self._look()
            if state is State.LOCKED:
                if self._looked - self._last_wanted > _NEW_WAIT_SECONDS:
                    self._ask()
                self._last_wanted = self._looked
        return state in (State.LOCKED, State.NOT_STARTED)

    def wait(self, cancel: threading.Event | None) -> None:
        """Ask the user, and raise an error unless the keyring is unlocked."""
        began = time.monotonic()
        # Unlocking the screen may unlock the keyring too, and leave the prompt open.
        _wait(self._ask(), cancel, lambda: self._look() is State.READY and self._looked > began)
        if find().state is State.LOCKED:
            raise PermissionError("it is locked")

    def _look(self) -> State:
        with self._lock:
            if time.monotonic() - self._looked >= _LOOK_HOLDS_SECONDS:
                self._state, self._looked = find().state, time.monotonic()
                if self._state is not State.LOCKED:
                    self._last_wanted = float("-inf")
            return self._state

    def _ask(self) -> Future[None]:
        with self._lock:
            if self._prompt is None or self._prompt.done():
                logger.warning("The system keyring is locked. Waiting for it to be unlocked.")
                self._prompt = in_thread("keyring", _prompt_to_unlock)
            return self._prompt


def _prompt_to_unlock() -> None:
    if sys.platform == "linux":
        import secretstorage

        with closing(secretstorage.dbus_init()) as bus:
            secretstorage.Collection(bus).unlock()


def call(work: Callable[[], T], cancel: threading.Event | None = None) -> T:
    """Any keyring may stop to ask the user, and no such call can be interrupted."""
    _wait(future := in_thread("keyring", work), cancel)
    return future.result()


def _wait(
    future: Future[T],
    cancel: threading.Event | None,
    is_needless: Callable[[], bool] = lambda: False,
) -> None:
    """Give up when `cancel` is set, or after `PROMPT_SECONDS`."""
    deadline = time.monotonic() + PROMPT_SECONDS
    while not (wait([future], _CHECK_CANCEL_SECONDS).done or is_needless()):
        if (cancel and cancel.is_set()) or time.monotonic() >= deadline:
            raise TimeoutError("nobody answered its prompt")
