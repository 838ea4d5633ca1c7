"""Where a home's secrets are kept: in the system keyring or, with none, in an owner-only file."""

import secrets
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import msgspec

from runbell.model.errors import InputError, RunbellError, SecretError, suggestion
from runbell.model.secrets import check_secret_name, check_secret_value
from runbell.secrets import system_keyring
from runbell.secrets.system_keyring import Found, State, Unlocking
from runbell.system import forks
from runbell.system.files import write_whole
from runbell.system.home import Home
from runbell.system.locks import holding
from runbell.system.native import retry_if_busy

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

_LOCK_SECONDS = 30

on_reading: ContextVar[Callable[[str], None] | None] = ContextVar("on_reading", default=None)
"""It is given each secret that is read, so that a call's run can mask those that the call uses."""

_MOST_REMEMBERED = 100
# By home, since the module of a call may open the home for itself.
_given_by_home: dict[Path, dict[str, tuple[str, str]]] = {}


class Keeping(StrEnum):
    KEYRING = "keyring"
    FILE = "file"
    MEMORY = "memory"


class UsesSecrets(Protocol):
    @property
    def secret_names(self) -> list[str]: ...


class _Register(msgspec.Struct):
    """A keyring cannot be listed, so each name is here. Its value is None if the keyring has it."""

    service: str = msgspec.field(default_factory=lambda: f"Runbell {secrets.token_hex(4)}")
    """Tells this home's entries from another's, wherever the home is moved."""
    values: dict[str, str | None] = {}


class Vault:
    """The secrets of `home`, or some in memory if that is None. Safe from any thread."""

    def __init__(self, home: Home | None) -> None:
        self._home = home
        self._in_memory = _Register()
        self.given = _given_by_home.setdefault(home.folder, {}) if home else {}
        """The first and the latest value that the program has had of each secret."""
        self._make_locks()
        forks.in_child(self._make_locks)

    def _make_locks(self) -> None:
        self._lock = threading.Lock()
        self._unlocking = Unlocking()

    def names(self) -> dict[str, Keeping]:
        """Each secret's name, and where its value is."""
        values = self._read().values
        return {name: self._keeping(values[name]) for name in sorted(values)}

    def in_keyring(self, names: Iterable[str]) -> list[str]:
        values = self._read().values
        return [name for name in names if name in values and values[name] is None]

    def get(self, name: str) -> str:
        """The program may keep it in a variable, so it is masked in all its later calls too."""
        value = self.fetch(name)
        if name in self.given or len(self.given) < _MOST_REMEMBERED:
            self.given[name] = self.given.get(name, (value,))[0], value
        return value

    def fetch(self, name: str, cancel: threading.Event | None = None) -> str:
        """A keyring's prompt is waited for until `cancel` is set, and for a minute at most."""
        register = self._read()
        if name not in register.values:
            raise SecretError(self.why_missing(name))
        if (value := register.values[name]) is None:
            value = self._from_keyring(register.service, name, cancel)
        if value is None:
            raise SecretError(f'The secret "{name}" has gone from the keyring. {_setting(name)}')
        if tell := on_reading.get():
            tell(value)
        return value

    def set(self, name: str, value: str) -> Keeping:
        check_secret_name(name)
        check_secret_value(value)
        # Before the lock is taken, since the user may be slow to answer.
        found = self._open_keyring(name) if self._home else Found(State.NONE)
        with self._changing() as register:
            in_keyring = _put_in_keyring(found, register, name, value)
            register.values[name] = None if in_keyring else value
        return self._keeping(register.values[name])

    def remove(self, name: str) -> None:
        keyring = self._keyring_with(name) if self.in_keyring([name]) else None
        with self._changing() as register:
            if name not in register.values:
                raise InputError(
                    f'No secret is called "{name}".{suggestion(name, register.values)}'
                )
            del register.values[name]
            if keyring:
                with _explaining(name):
                    system_keyring.call(lambda: _delete(keyring, register.service, name))

    def has_to_wait_for(self, names: Iterable[str]) -> bool:
        """Whether one is in a keyring that is locked or yet to start.

        The user is asked to unlock it. Any other trouble is for the run to report.
        """
        try:
            return bool(self.in_keyring(names)) and self._unlocking.has_to_wait()
        except Exception:
            return False

    def why_unreadable(self, names: Iterable[str]) -> str | None:
        """What keeps the keyring from giving these secrets now. Nobody is prompted."""
        for name in self.in_keyring(names)[:1]:
            with _explaining(name):
                return _why_unreadable(name, system_keyring.find().state)
        return None

    @cached_property
    def digest_key(self) -> bytes:
        """Keys what runs note of their variables, so that a store gives no way to guess one."""
        key = secrets.token_bytes(32)
        if self._home is None:
            return key
        path = self._home.folder / "digest.key"
        # A home that cannot keep it still runs its jobs, and compares less.
        with suppress(OSError, RunbellError):
            if not path.exists():
                with self._locked(self._home):
                    if not path.exists():
                        write_whole(path, key)
            return path.read_bytes()
        return key

    def describe(self, keeping: Keeping) -> str:
        """What follows "it is kept"."""
        if self._home is None:
            return "in memory"
        if keeping is Keeping.KEYRING:
            return "in the system keyring"
        return (
            f"in {self._home.secrets}, which only you can read, because there is no system keyring"
        )

    def describe_moves(self, typed: UsesSecrets, stored: UsesSecrets) -> dict[str, str]:
        """The secrets that saving has made of typed passwords, and where each is kept."""
        moved = [name for name in stored.secret_names if name not in typed.secret_names]
        kept = self.names() if moved else {}
        return {name: self.describe(kept[name]) for name in moved}

    def why_missing(self, name: str) -> str:
        return f'The secret "{name}" is not set.{suggestion(name, self.names())} {_setting(name)}'

    def _open_keyring(self, name: str, cancel: threading.Event | None = None) -> Found:
        with _explaining(name):
            found = system_keyring.find()
            if found.state is State.LOCKED:
                self._unlocking.wait(cancel)
        return found

    def _keyring_with(
        self, name: str, cancel: threading.Event | None = None
    ) -> "KeyringBackend | None":
        """The keyring that was given this secret. None if it has lost all that it held."""
        state, keyring = self._open_keyring(name, cancel)
        if keyring is None:
            raise SecretError(_why_unreadable(name, state))
        return None if state is State.EMPTY else keyring

    def _from_keyring(self, service: str, name: str, cancel: threading.Event | None) -> str | None:
        if (keyring := self._keyring_with(name, cancel)) is None:
            return None
        with _explaining(name):
            return system_keyring.call(lambda: keyring.get_password(service, name), cancel)

    def _keeping(self, value: str | None) -> Keeping:
        if self._home is None:
            return Keeping.MEMORY
        return Keeping.KEYRING if value is None else Keeping.FILE

    def _read(self) -> _Register:
        if self._home is None:
            return self._in_memory
        try:
            return msgspec.json.decode(retry_if_busy(self._home.secrets.read_bytes), type=_Register)
        except FileNotFoundError:
            return _Register()
        except (OSError, ValueError, msgspec.DecodeError):
            raise SecretError(
                f"{self._home.secrets} cannot be read, and was left as it is. "
                "Mend it, or remove it and set the secrets again."
            ) from None

    @contextmanager
    def _changing(self) -> Iterator[_Register]:
        if self._home is None:
            with self._lock:
                yield self._in_memory
            return
        with self._locked(self._home):
            try:
                register = self._read()
                yield register
                write_whole(self._home.secrets, msgspec.json.encode(register))
            except OSError as error:
                raise SecretError(
                    f"{self._home.secrets} cannot be written: {error.strerror}."
                ) from None

    @staticmethod
    def _locked(home: Home) -> AbstractContextManager[None]:
        busy = SecretError("Another process is changing the secrets. Try again in a moment.")
        return holding(home.locks / "secrets.lock", _LOCK_SECONDS, busy)


def _setting(name: str) -> str:
    return f"Set it with: runbell secret set {name}"


def _put_in_keyring(found: Found, register: _Register, name: str, value: str) -> bool:
    state, keyring = found
    if keyring:
        _check_fits(keyring, name, value)
        with _explaining(name):
            system_keyring.call(lambda: keyring.set_password(register.service, name, value))
    elif state is State.NOT_STARTED and None in register.values.values():
        raise SecretError(
            "The system keyring, where your secrets are kept, has not started. "
            f'So "{name}" was not saved. Start the keyring, and try again.'
        )
    return keyring is not None


def _check_fits(keyring: "KeyringBackend", name: str, value: str) -> None:
    from keyring.backends.Windows import WinVaultKeyring

    # Past CRED_MAX_CREDENTIAL_BLOB_SIZE, Windows says only "The stub received bad data".
    if isinstance(keyring, WinVaultKeyring) and len(value.encode("utf-16-le")) > 2560:
        raise InputError(
            f'The secret "{name}" is too long for the Windows Credential Manager, which takes '
            "1,280 characters. Keep it in a private file, and give the task that file's path."
        )


def _delete(keyring: "KeyringBackend", service: str, name: str) -> None:
    if keyring.get_password(service, name) is not None:
        keyring.delete_password(service, name)


def _why_unreadable(name: str, state: State) -> str | None:
    where = f'The secret "{name}" is in the system keyring'
    match state:
        case State.LOCKED:
            return f"{where}, which is locked. Runs wait until you unlock it."
        case State.NOT_STARTED:
            return f"{where}, which has not started. Runs wait until you start it."
        case State.NONE:
            return (
                f"{where}, which cannot be reached from here. Run Runbell in your desktop "
                f"session, or set the secret again from here. {_setting(name)}"
            )
        case State.READY | State.EMPTY:
            return None


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # Each back end lets its own library's errors through.
        raise SecretError(
            f'The system keyring refused the secret "{name}" ({error}). Unlock it, and try again.'
        ) from None
