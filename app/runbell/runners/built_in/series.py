"""The backups that one task has made of one thing, and the removal of old ones.

Nothing is ever judged by its name or its date. A list says which files the task has made, in which
order, and a file is removed only if it still has the very bytes that were written.
"""

import hashlib
import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec

from runbell.model.errors import RunbellError
from runbell.model.files import printable
from runbell.runners.built_in.destination import OWN_FOLDER, Destination, cut_to, digest_of
from runbell.system.files import write_whole

_UNSAFE_IN_A_NAME = re.compile(r'[\x00-\x1f\ud800-\udfff<>:"/\\|?*]')
_LONGEST_TITLE = 120


class Backup(msgspec.Struct, frozen=True):
    name: str
    size: int
    sha256: str
    content_size: int
    """Before it was compressed."""
    is_whole: bool = True
    """False if a file in it may be damaged, because that kept changing."""


class _List(msgspec.Struct, frozen=True):
    source: str
    """A digest of what they are backups of."""
    backups: list[Backup]
    """The oldest first."""


class Series:
    def __init__(self, destination: Destination, owner: str, source: str) -> None:
        self._destination = destination
        self._source = _digest(source)
        self._key = _digest(f"{owner} {source}")
        self._list = destination.own_folder / f"{self._key}.json"

    def add(
        self, draft: Path, title: str, ending: str, content_size: int, *, is_whole: bool = True
    ) -> Path:
        """Give a proved draft its name. A kill in between leaves a listed name, and no file."""
        title = cut_to(_UNSAFE_IN_A_NAME.sub("_", title).lstrip("-. "), _LONGEST_TITLE)
        stem = f"{title or 'backup'}-{self._key[:4]}-{datetime.now().astimezone():%Y-%m-%d-%H%M%S}"
        earlier, facts = self._present(), (draft.stat().st_size, digest_of(draft), content_size)
        names = self._destination.free_names(stem, ending)
        while True:
            name = next(names)
            self._write([*earlier, Backup(name, *facts, is_whole)])
            if self._destination.take(draft, name):
                return self._destination.folder / name

    def remove_old(self, keep: int) -> None:
        backups = self._present()
        kept = backups[-keep:]
        for backup in reversed(backups[:-keep]):
            # A source that has lost most of its data must not push out the last backup to hold it.
            if backup.content_size > 2 * max(each.content_size for each in kept):
                print(f"Kept {backup.name} too, since it holds over twice as much as any later.")
                kept.insert(0, backup)
            elif backup.is_whole and not any(each.is_whole for each in kept):
                print(f"Kept {backup.name} too, since it is the last in which every file is whole.")
                kept.insert(0, backup)
            else:
                self._remove(backup)
        self._write(kept)

    def names_to_leave_out(self, folder: Path) -> set[str]:
        """Backups in a folder that is itself backed up. With them, each would double in size."""
        is_destination = folder.samefile(self._destination.folder)
        lists = (
            each for each in _lists_in(folder) if is_destination or each.source == self._source
        )
        return {backup.name for each in lists for backup in each.backups}

    def _remove(self, backup: Backup) -> None:
        file = self._destination.folder / backup.name
        try:
            if digest_of(file) == backup.sha256:
                file.unlink()
                print(f"Removed {backup.name}.")
            else:
                print(f"Left {backup.name} alone, since it has been changed.")
        except OSError as error:
            raise RunbellError(
                f"The new backup is saved, but an old one cannot be removed ({error.strerror}): "
                f"{file}."
            ) from None

    def _present(self) -> list[Backup]:
        try:
            listed = msgspec.json.decode(self._list.read_bytes(), type=_List).backups
        except FileNotFoundError:
            return []
        except msgspec.DecodeError:
            print(f"{printable(str(self._list))} is damaged, so earlier backups stay for good.")
            return []
        return [backup for backup in listed if self._is_present(backup)]

    def _is_present(self, backup: Backup) -> bool:
        if Path(backup.name).name != backup.name:
            return False
        try:
            found = (self._destination.folder / backup.name).lstat()
        except FileNotFoundError:
            return False
        return stat.S_ISREG(found.st_mode) and found.st_size == backup.size

    def _write(self, backups: Sequence[Backup]) -> None:
        write_whole(self._list, msgspec.json.encode(_List(self._source, list(backups))))


def describe_size(size: float) -> str:
    if size < 1000:
        return f"{size} bytes"
    for unit in ("kB", "MB", "GB"):
        size /= 1000
        if size < 1000:
            return f"{size:.1f} {unit}"
    return f"{size:,.0f} GB"


def _lists_in(folder: Path) -> Iterator[_List]:
    for file in (folder / OWN_FOLDER).glob("*.json"):
        with suppress(OSError, msgspec.DecodeError):
            yield msgspec.json.decode(file.read_bytes(), type=_List)


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
