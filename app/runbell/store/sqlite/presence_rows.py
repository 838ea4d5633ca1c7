"""Read and write the scheduler's presence, its gaps and the store's notes, in a transaction."""

import time
from collections.abc import Collection, Sequence
from enum import IntEnum
from typing import TypeVar

import msgspec
from sqlalchemy import Connection

from runbell.model.downtime import Cause, Gap, Presence
from runbell.model.zones import from_stamp, to_stamp
from runbell.store.coding import as_json, read_presence
from runbell.store.protocol import RESERVED_SECONDS
from runbell.store.sqlite.database import driver
from runbell.store.sqlite.schema import gaps

GAPS_KEPT = 10_000

T = TypeVar("T")


class Note(IntEnum):
    """The rows of the table `presence`, each of which is one value about the whole store."""

    PRESENCE = 1
    MARK = 2
    ERASURES = 3
    CALENDARS = 4
    RESERVED = 5


def read(connection: Connection) -> Presence:
    return read_presence(bytes(read_note(connection, Note.PRESENCE, msgspec.Raw) or b"{}"))


def write(connection: Connection, value: Presence) -> None:
    write_note(connection, Note.PRESENCE, value)


def read_note(connection: Connection, note: Note, kind: type[T]) -> T | None:
    row = driver(connection).execute("SELECT value FROM presence WHERE id = ?", [note]).fetchone()
    return msgspec.json.decode(row[0], type=kind) if row else None


def write_note(connection: Connection, note: Note, value: object) -> None:
    driver(connection).execute("REPLACE INTO presence VALUES (?, ?)", [note, as_json(value)])


def reserve(connection: Connection, ids: Collection[int]) -> None:
    write_note(connection, Note.RESERVED, (time.time(), list(ids)))


def reserved(connection: Connection) -> set[int]:
    since, ids = read_note(connection, Note.RESERVED, tuple[float, set[int]]) or (0.0, set())
    if ids and abs(time.time() - since) >= RESERVED_SECONDS:
        reserve(connection, ids := set())
    return ids


def read_gaps(connection: Connection, limit: int | None) -> list[Gap]:
    known = 'SELECT cause, start, "end" FROM gaps WHERE cause IN (SELECT value FROM json_each(?))'
    values = [as_json(list(Cause)), -1 if limit is None else limit]
    rows = driver(connection).execute(f"{known} ORDER BY id DESC LIMIT ?", values).fetchall()[::-1]
    return [
        Gap(Cause(cause), None if start is None else from_stamp(start), from_stamp(end))
        for cause, start, end in rows
    ]


def add_gaps(connection: Connection, added: Sequence[Gap]) -> None:
    for gap in added:
        row = {"cause": gap.cause, "start": gap.start and to_stamp(gap.start)}
        newest = connection.execute(gaps.insert(), row | {"end": to_stamp(gap.end)}).lastrowid
        # One that ends later was seen under a wrong date.
        stale = (gaps.c.end > to_stamp(gap.end)) | (gaps.c.id <= newest - GAPS_KEPT)
        connection.execute(gaps.delete().where(stale))
