"""The store's file in its home, and what shows that another has been put in its place.

The file's header counts its writes. The count never falls, unless an older copy is put there.
"""

import os
import sqlite3
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from msgspec import Struct
from sqlalchemy import Connection

from runbell.store.protocol import WRITE_TIMEOUT
from runbell.store.sqlite.database import Database, driver
from runbell.system import forks, native
from runbell.system.files import discard, make_folder
from runbell.system.home import Home, LostStoreError
from runbell.system.locks import try_lock

BACKUP = -1
"""What a backup has for its number of writes."""

_MOST_WRITES = 2**31 - 1

# From https://www.sqlite.org/fileformat2.html: the log's page size and salt; then, for each frame,
# its page number and salt, and what the first page has for its magic string and user version.
_LOG = struct.Struct(">8xI4x8s8x")
_FRAME = struct.Struct(">I4x8s8x16s44xi")
_FRAME_HEADER_SIZE = 24
_MAGIC = b"SQLite format 3\0"


def count_of_writes(connection: Connection) -> int:
    return int(driver(connection).execute("PRAGMA user_version").fetchone()[0])


class HomeDatabase(Database):
    """It is watched for being moved, deleted or replaced while it is open.

    SQLite itself would go on with the old file, whose starts no other process can see.
    """

    def __init__(self, home: Home, on_use: Callable[[], object]) -> None:
        super().__init__(home.store)
        self.mark = Mark(home.mark)
        self._file = home.store
        self._journals = _journals_of(home.store)
        self._home = home
        self._on_use = on_use
        self._opened: os.stat_result | None = None
        self._confirming = threading.Lock()
        self._is_overwritten = False
        self._writes = BACKUP
        # The file itself changes only at a checkpoint, so it is behind its log.
        self._checkpointed_writes = BACKUP
        self._checkpointed_at: int | None = None

    def watch(self) -> None:
        """From now on, only the file that is there now will do."""
        self._opened = _stat(self._file)
        # A new store had no journals yet when these were opened.
        for connection in self._idle:
            connection.info["journals"] = self._journal_inodes()
        self.confirm()

    def confirm(self) -> None:
        """Raise LostStoreError unless the file is still in its place. It costs one `stat`."""
        if self._opened is None:
            return
        with forks.postponed, self._confirming:
            found = _stat(self._file)
            if found is None or not os.path.samestat(found, self._opened):
                self._empty_the_log()
                raise self._lost("moved or deleted" if found is None else "replaced")
            if found.st_ctime_ns != self._checkpointed_at and not self._is_overwritten:
                self._check_header(found)
        if self._is_overwritten:
            raise self._lost("replaced")

    @contextmanager
    def write(self, timeout: float = WRITE_TIMEOUT) -> Iterator[Connection]:
        if self._opened is None:
            with super().write(timeout) as connection:
                yield connection
            return
        with super().write(timeout) as connection:
            database = driver(connection)
            writes, changes = count_of_writes(connection), database.total_changes
            if writes < self._writes:
                self._is_overwritten = True
                raise self._lost("replaced")
            self._confirm_journals(connection)
            yield connection
            if database.total_changes > changes:
                writes = min(writes + 1, _MOST_WRITES)
                database.execute(f"PRAGMA user_version = {writes}")
        self._writes = writes
        # The write may have waited, and a job starts as soon as it returns.
        self.confirm()
        self.mark.advance(writes)

    def _before_use(self) -> None:
        self.confirm()
        self._on_use()

    def _open(self) -> Connection:
        connection = super()._open()
        connection.info["journals"] = self._journal_inodes()
        return connection

    def _journal_inodes(self) -> list[int | None]:
        return [found and found.st_ino for found in map(_stat, self._journals)]

    def _confirm_journals(self, connection: Connection) -> None:
        """They stay for as long as a connection is open, unless somebody removes them."""
        if connection.info["journals"] != self._journal_inodes():
            driver(connection).rollback()
            driver(connection).execute("PRAGMA wal_checkpoint(PASSIVE)")
            self._is_overwritten = True
            raise self._lost("replaced")

    def _check_header(self, found: os.stat_result) -> None:
        writes = _writes_without_log(self._file)
        if writes is None:
            return
        if writes >= self._checkpointed_writes:
            self._checkpointed_writes, self._checkpointed_at = writes, found.st_ctime_ns
            return
        self._is_overwritten = True
        remove_foreign_journals(self._home)

    def _empty_the_log(self) -> None:
        """Into the old file, wherever that is. Left behind, it would damage a new one."""
        with suppress(IndexError, sqlite3.Error), closing(self._idle.pop()) as connection:
            driver(connection).execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self.close()

    def _lost(self, fate: str) -> LostStoreError:
        return LostStoreError(
            f"The store {self._file} was {fate} while Runbell had it open. "
            "Start Runbell again, once the store that you want is in its place."
        )


def _stat(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except OSError:
        return None


class FileIdentity(Struct, frozen=True):
    """What tells a file from every copy of it."""

    inode: int
    time: int | None

    @classmethod
    def of(cls, path: Path) -> "FileIdentity":
        time = native.birth_time(path)
        return cls(path.stat().st_ino, time)

    def matches(self, other: "FileIdentity") -> bool:
        # Linux soon gives a deleted file's inode to another, so the time counts where it is known.
        return self.time == other.time if self.time and other.time else self.inode == other.inode


class Mark:
    """An empty file beside the store, by which a copy that is put back is told from the original.

    The store notes which file its mark is, and a copy of the mark is another file. The mark's name
    is the store's number of writes, so an older store that is copied in lags behind it. Neither
    depends on a device number, a path, an owner or a mode.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read(self) -> dict[int, FileIdentity]:
        """Each mark by its number. There are several if a copy was unpacked over the home."""
        while True:
            # Another process may rename it meanwhile.
            with suppress(FileNotFoundError):
                return {n: FileIdentity.of(self._folder / str(n)) for n in self._numbers()}

    def advance(self, writes: int) -> None:
        """Only once the store has them, so that no crash leaves the mark ahead."""
        with suppress(OSError):
            if len(numbers := self._numbers()) == 1 and numbers[0] < writes:
                (self._folder / str(numbers[0])).rename(self._folder / str(writes))

    def renew(self) -> FileIdentity:
        for number in self._numbers():
            discard(self._folder / str(number))
        make_folder(self._folder)
        path = self._folder / "0"
        # If a power cut took the file, the store would pass for a copy.
        with open(path, "wb", opener=native.private_opener) as file:
            os.fsync(file.fileno())
        return FileIdentity.of(path)

    def _numbers(self) -> list[int]:
        try:
            with os.scandir(self._folder) as entries:
                return [int(e.name) for e in entries if e.name.isdecimal() and e.is_file()]
        except FileNotFoundError:
            return []


def _journals_of(store: Path) -> tuple[Path, Path]:
    """The write-ahead log, and its index."""
    return store.with_name(f"{store.name}-wal"), store.with_name(f"{store.name}-shm")


def _writes_without_log(store: Path) -> int | None:
    """The count as of the last checkpoint. None if it cannot be read, as halfway through one."""
    # Through SQLite, because closing a descriptor of our own would drop all its locks.
    uri = f"{store.as_uri()}?mode=ro&immutable=1"
    with (
        forks.postponed,
        suppress(sqlite3.Error),
        closing(sqlite3.connect(uri, uri=True)) as connection,
    ):
        return int(connection.execute("PRAGMA user_version").fetchone()[0])
    return None


def remove_foreign_journals(home: Home) -> None:
    """Keep the write-ahead log of one store file from being applied to another.

    A crash leaves the log behind. If a copy of the store is then put back, SQLite cannot tell that
    the log is not its own, and damages it. The count of writes, in the first page, tells.
    """
    lock = _are_foreign(home.store) and try_lock(home.locks / "schema.lock", WRITE_TIMEOUT)
    if not lock:
        return
    try:
        if _are_foreign(home.store):
            log, index = _journals_of(home.store)
            if home.store.exists():
                # A process that has it open would still apply it, on closing.
                with suppress(OSError):
                    os.truncate(log, 0)
            discard(log)
            discard(index)
    finally:
        lock.release()


def _are_foreign(store: Path) -> bool:
    if not store.exists():
        return any(journal.exists() for journal in _journals_of(store))
    # A log begins only once the file has all that came before. So the log must be read first.
    first = _first_write_in(_journals_of(store)[0])
    if first is None:
        return False
    writes = _writes_without_log(store)
    return writes is not None and writes < first - 1


def _first_write_in(log: Path) -> int | None:
    with suppress(OSError, struct.error), log.open("rb", buffering=0) as file:
        page_size, salt = _LOG.unpack(file.read(_LOG.size))
        while True:
            page, its_salt, magic, writes = _FRAME.unpack(file.read(_FRAME.size))
            if its_salt != salt or not page:
                break
            if (page, magic) == (1, _MAGIC):
                return int(writes)
            file.seek(_FRAME_HEADER_SIZE + page_size - _FRAME.size, os.SEEK_CUR)
    return None
