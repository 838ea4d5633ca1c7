"""Paths and text as people type and save them, and small files written whole or not at all."""

import codecs
import locale
import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from runbell.model.errors import InputError
from runbell.system.native import FOLDER_MODE, make_private, private_opener, retry_if_busy


def write_whole(path: Path, data: bytes) -> None:
    """The file is private to its owner. A symbolic link is followed, not replaced."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{secrets.token_hex(8)}")
    try:
        with open(draft, "xb", opener=private_opener) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        retry_if_busy(lambda: draft.replace(target))
    finally:
        discard(draft)


def careful_opener(path: str, flags: int) -> int:
    """For `open`. It follows no link, and waits for no pipe, that has taken the file's place."""
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0))


def make_folder(path: Path) -> None:
    """A private one in the home, unless it is there."""
    if not path.is_dir():
        path.mkdir(mode=FOLDER_MODE, exist_ok=True)
        make_private(path)


def discard(path: Path | str) -> None:
    """Remove a file that does no harm if it stays, as on Windows it does while it is open."""
    with suppress(OSError):
        os.unlink(path)  # noqa: PTH108


class Decoded(NamedTuple):
    text: str
    code_page: str | None
    """The encoding that was assumed, if the bytes are not Unicode."""


def decode(data: bytes) -> str:
    return decoded(data).text


def decoded(data: bytes) -> Decoded:
    """Read UTF-8, UTF-16 with a byte-order mark, the system's code page, or Windows-1252."""
    # UnicodeDammit takes an empty result for a failure, and logs a warning.
    if data in (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return Decoded("", None)
    from bs4 import UnicodeDammit

    read = UnicodeDammit(data, user_encodings=["utf-8", locale.getencoding(), "windows-1252"])
    encoding = read.original_encoding or "utf-8"
    return Decoded(read.unicode_markup or "", None if encoding.startswith("utf") else encoding)


def absolute(typed: str | os.PathLike[str]) -> Path:
    """Expand "~", and take a relative path from the current folder."""
    if "\0" in os.fspath(typed):
        raise InputError("A path cannot hold a NUL character. Take it out.")
    try:
        return Path(typed).expanduser().absolute()
    except RuntimeError:
        raise InputError(f'"{typed}" starts with the home of a user who is not known.') from None
    except OSError:
        raise InputError("The current folder no longer exists. Change to another.") from None
