"""Pack a folder into a .tar.gz, and prove the archive by reading it back."""

import gzip
import hashlib
import os
import stat
import sys
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import BinaryIO

from runbell.model.errors import InputError, RunbellError
from runbell.model.files import printable
from runbell.model.wording import counted
from runbell.runners.built_in.base import (
    BuiltInJob,
    Done,
    check_destination,
    check_folder,
    check_keep,
)
from runbell.runners.built_in.destination import OWN_FOLDER, Destination, read_back
from runbell.runners.built_in.series import Series, describe_size
from runbell.system.files import absolute, careful_opener
from runbell.system.native import private_opener

_PIECE = 1 << 20
_COMPRESSION = 6
# A file that changes while it is read goes in again, and the last copy is the one that is restored.
_MOST_READINGS = 3
_LARGEST_READ_AGAIN = 100 << 20
# Linux, Windows and macOS make these at the top of a drive, and let no user read them.
_SYSTEM_FOLDERS = (
    *("lost+found", "System Volume Information"),
    *(".DocumentRevisions-V100", ".Spotlight-V100", ".TemporaryItems", ".Trashes", ".fseventsd"),
)


class BackUp(BuiltInJob, frozen=True):
    path_fields = ("folder", "to")

    folder: str
    to: str
    keep: int = 7
    leave_out: tuple[str, ...] = ()
    """Patterns, each for a name or for a path within the folder."""

    def check(self) -> None:
        super().check()
        check_keep(self.keep)

    def check_here(self) -> None:
        folder = absolute(self.folder)
        check_folder(folder, "folder")
        check_destination(self.to)
        if folder.resolve() == absolute(self.to).resolve():
            raise InputError("That is the folder to back up. Choose another for its backups.").at(
                "to"
            )

    def perform(self, owner: str) -> Done:
        folder, destination = absolute(self.folder), Destination(absolute(self.to), owner)
        series, title = Series(destination, owner, str(folder)), folder.resolve().name or "root"
        with destination.draft() as draft:
            with (
                open(draft, "xb", opener=private_opener) as file,
                gzip.GzipFile("", "wb", _COMPRESSION, file) as packed,
            ):
                packer = _Packer(packed, self.leave_out, series.names_to_leave_out)
                packer.pack(folder.resolve(), title)
            if packer.unreadable:
                raise RunbellError(
                    f"No backup was made, since {counted(packer.unreadable, 'file')} could not be "
                    "read. Mend or leave out what the output names."
                )
            if not packer.files:
                raise RunbellError(
                    f"No backup was made, since there is no file in {folder}. "
                    "Is its drive connected?"
                )
            _prove(draft, packer.digest.digest())
            is_whole = not packer.changing
            archive = series.add(draft, title, ".tar.gz", packer.content_size, is_whole=is_whole)
            series.remove_old(self.keep)
        if not is_whole:
            raise RunbellError(
                f"{counted(packer.changing, 'file')} kept changing, and may be damaged in the "
                f"backup. Close or leave out what the output names. The rest is saved in {archive}."
            )
        size = describe_size(archive.stat().st_size)
        told = f"Saved and checked {archive} ({counted(packer.files, 'file')}, {size})."
        return Done(archive, told)


class _Packer:
    """Unlike TarFile, it outlasts a file that shrinks, and remembers nothing of each file."""

    def __init__(
        self,
        output: gzip.GzipFile,
        patterns: tuple[str, ...],
        backups_in: Callable[[Path], set[str]],
    ) -> None:
        self.digest = hashlib.sha256()
        self.files = self.content_size = self.unreadable = self.changing = 0
        self._gone = 0
        self._output = output
        self._patterns = [pattern.replace(os.sep, "/").strip("/") for pattern in patterns]
        self._backups_in = backups_in
        self._linked: dict[tuple[int, int], str] = {}

    def pack(self, folder: Path, title: str) -> None:
        began_as = folder.stat()
        waiting = [iter([(folder, title)])]
        while waiting:
            if not (entry := next(waiting[-1], None)):
                waiting.pop()
                continue
            path, name = entry
            try:
                inside = self._add(path, name)
            except _UnwritableError:
                raise
            except FileNotFoundError:
                self._gone += 1
                print(f"Gone before it was read: {printable(str(path))}")
            except OSError as error:
                if isinstance(error, PermissionError) and _belongs_to_the_system(path):
                    print(f"Left out, since it belongs to the system: {printable(str(path))}")
                    continue
                self.unreadable += 1
                print(f"Cannot be read: {printable(str(path))} ({error.strerror})")
            else:
                if inside:
                    waiting.append(self._entries(path, name, inside))
        if self._gone and not (folder.exists() and os.path.samestat(folder.stat(), began_as)):
            raise RunbellError(
                f"No backup was made, since {folder} went away while it was read. "
                "Is its drive connected?"
            )
        self._write(bytes(2 * tarfile.BLOCKSIZE))

    def _entries(self, folder: Path, name: str, inside: set[str]) -> Iterator[tuple[Path, str]]:
        """What was listed in a folder, and then whatever may be there under a new name."""

        def wanted(names: set[str]) -> Iterator[tuple[Path, str]]:
            named = ((folder / each, f"{name}/{each}") for each in sorted(names))
            return (pair for pair in named if not self._is_left_out(pair[1]))

        gone_before = self._gone
        yield from wanted(inside)
        if self._gone > gone_before:
            with suppress(OSError):
                yield from wanted(self._names_in(folder) - inside)

    def _names_in(self, folder: Path) -> set[str]:
        inside = set(os.listdir(folder))  # noqa: PTH208
        return inside - {OWN_FOLDER, *self._backups_in(folder)} if OWN_FOLDER in inside else inside

    def _is_left_out(self, name: str) -> bool:
        within, last = name.partition("/")[2], name.rpartition("/")[2]
        return any(fnmatch(last, each) or fnmatch(within, each) for each in self._patterns)

    def _add(self, path: Path, name: str) -> set[str]:
        """Return the names that are in it."""
        found = path.lstat()
        if _is_link(found):
            self._write_header(name, found, tarfile.SYMTYPE, str(path.readlink()))
        elif stat.S_ISDIR(found.st_mode):
            inside = self._names_in(path)
            self._write_header(name, found, tarfile.DIRTYPE)
            return inside
        elif not stat.S_ISREG(found.st_mode):
            print(f"Left out, since it is a pipe, a socket or a device: {printable(str(path))}")
        elif first := self._linked.get((found.st_dev, found.st_ino)):
            self._write_header(name, found, tarfile.LNKTYPE, first)
            self.files += 1
        else:
            self._add_file(path, name, found)
        return set()

    def _add_file(self, path: Path, name: str, found: os.stat_result) -> None:
        with open(path, "rb", 0, opener=careful_opener) as file:
            readings = _MOST_READINGS if found.st_size <= _LARGEST_READ_AGAIN else 1
            if not any(self._copy(file, name) for _ in range(readings)):
                self.changing += 1
                print(f"Changed while it was read: {printable(str(path))}")
        if found.st_nlink > 1:
            self._linked[found.st_dev, found.st_ino] = name
        self.files += 1
        self.content_size += found.st_size

    def _copy(self, file: BinaryIO, name: str) -> bool:
        """Whether the copy is what the file held at one moment."""
        before = os.fstat(file.fileno())
        file.seek(0)
        self._write_header(name, before, tarfile.REGTYPE)
        left, is_whole, checksum = before.st_size, True, 0
        while left:
            piece = file.read(min(left, _PIECE))
            is_whole &= bool(piece)
            checksum = zlib.crc32(piece, checksum)
            # The header has promised this many bytes.
            left -= self._write(piece or bytes(min(left, _PIECE)))
        self._write(bytes(-before.st_size % tarfile.BLOCKSIZE))
        now = os.fstat(file.fileno())
        is_unchanged = (now.st_size, now.st_mtime_ns) == (before.st_size, before.st_mtime_ns)
        # A log only grows, so what was read of it is still there.
        return is_whole and (is_unchanged or _checksum_of_start(file, before.st_size) == checksum)

    def _write_header(self, name: str, found: os.stat_result, kind: bytes, link: str = "") -> None:
        header = tarfile.TarInfo(name)
        header.type, header.linkname, header.mode = kind, link, stat.S_IMODE(found.st_mode)
        header.uid, header.gid, header.mtime = found.st_uid, found.st_gid, int(found.st_mtime)
        header.size = found.st_size if kind == tarfile.REGTYPE else 0
        self._write(header.tobuf(tarfile.PAX_FORMAT, "utf-8"))

    def _write(self, data: bytes) -> int:
        self.digest.update(data)
        try:
            return self._output.write(data)
        except OSError as error:
            raise _UnwritableError(*error.args) from None


class _UnwritableError(OSError):
    """The fault is the archive's, and not that of the file which was being read."""


def _checksum_of_start(file: BinaryIO, length: int) -> int:
    file.seek(0)
    checksum = 0
    while piece := file.read(min(length, _PIECE)):
        checksum, length = zlib.crc32(piece, checksum), length - len(piece)
    return checksum


def _belongs_to_the_system(path: Path) -> bool:
    return path.name in _SYSTEM_FOLDERS and os.path.ismount(path.parent)


def _is_link(found: os.stat_result) -> bool:
    if sys.platform == "win32" and found.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT:
        return True
    return stat.S_ISLNK(found.st_mode)


def _prove(archive: Path, packed: bytes) -> None:
    """What the disk gives back must unpack to every byte that was read from the folder."""
    try:
        with read_back(archive) as file, gzip.GzipFile(fileobj=file) as unpacked:
            is_sound = hashlib.file_digest(unpacked, "sha256").digest() == packed
    except (gzip.BadGzipFile, EOFError, zlib.error):
        is_sound = False
    if not is_sound:
        raise RunbellError(
            "No backup was made, since the archive did not read back as it was written. "
            "The disk may be failing."
        )
