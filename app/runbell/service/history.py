"""Go through the runs of many tasks, and search their output, in memory that does not grow."""

import threading
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

from runbell.model.errors import InputError
from runbell.model.run import Run, RunState
from runbell.model.selection import AllTasks, Selector
from runbell.model.wording import shortened
from runbell.runners.capture import readable
from runbell.service.bulk import read_selected
from runbell.store.protocol import Store

PIECE_BYTES = 100_000

_LONGEST_TEXT = 1000
# Of a line that is longer than a piece, this much is searched again with the next piece.
_OVERLAP_BYTES = 8 * _LONGEST_TEXT
_LONGEST_LINE = 200
_SHOWN_BEFORE = 30


class FoundRun(NamedTuple):
    run: Run
    line: str | None = None
    """The first line of its output that holds the text. A long one is cut around the text."""


def find_runs(
    store: Store,
    selectors: Sequence[Selector],
    states: Collection[RunState],
    start: datetime | None,
    end: datetime | None,
    cancel: threading.Event,
) -> Iterator[Run]:
    """Newest first. With no `selectors` or no `states`, any will do."""
    if start and end and end < start:
        raise InputError("The range ends before it begins. Choose a later end.").at("end")
    ids = None
    if selectors and AllTasks() not in selectors:
        ids = {record.id for record in read_selected(store, selectors)}

    def matching() -> Iterator[Run]:
        # An old record may have ended a moment ago, so none shows that the rest are too early.
        for run in store.history(min(ids) if ids and len(ids) == 1 else None):
            if cancel.is_set():
                return
            is_wanted = (ids is None or run.task_id in ids) and (not states or run.state in states)
            if is_wanted and is_within(run, start, end):
                yield run

    return matching()


def is_within(run: Run, start: datetime | None, end: datetime | None = None) -> bool:
    """Whether any part of it lies in the range. One that is open has no last moment yet."""
    due = run.moved_to or run.due
    first, last = run.started or due, run.ended or run.last_due or due
    return (not start or run.is_open or last >= start) and (not end or first <= end)


def search(
    runs: Iterator[Run],
    read: Callable[[Run, int, int], bytes],
    text: str,
    cancel: threading.Event,
) -> Iterator[FoundRun]:
    """Those whose output holds the text, in any case. With no text, all of them."""
    if not text:
        return map(FoundRun, runs)
    if len(text) > _LONGEST_TEXT or "\n" in text:
        told = f"Search for one line of at most {_LONGEST_TEXT:,} characters."
        raise InputError(told).at("text")
    wanted = text.casefold()
    return (
        FoundRun(run, line)
        for run in runs
        if run.started and (line := _first_line(partial(read, run), wanted, cancel)) is not None
    )


def _first_line(
    read: Callable[[int, int], bytes], wanted: str, cancel: threading.Event
) -> str | None:
    for piece in _pieces(read, cancel):
        if wanted in (text := readable(piece)).casefold():
            line = next(line for line in text.split("\n") if wanted in line.casefold())
            return _around(line, wanted)
    return None


def _pieces(read: Callable[[int, int], bytes], cancel: threading.Event) -> Iterator[bytes]:
    """Each ends with a line, unless a single line is too long for that."""
    start, rest = 0, b""
    while not cancel.is_set():
        data = read(start, PIECE_BYTES)
        if len(data) < PIECE_BYTES:
            yield rest + data
            return
        start += len(data)
        lines, _, rest = (rest + data).rpartition(b"\n")
        yield lines
        if len(rest) > PIECE_BYTES:
            yield rest
            rest = rest[-_OVERLAP_BYTES:]


def _around(line: str, wanted: str) -> str:
    if len(line) > _LONGEST_LINE:
        # Folding makes some letters longer, as when "ß" becomes "ss".
        folded = line.casefold().index(wanted)
        place = bisect_left(range(len(line)), folded, key=lambda n: len(line[:n].casefold()))
        if place > _SHOWN_BEFORE:
            line = "…" + line[place - _SHOWN_BEFORE :]
    return shortened(line, _LONGEST_LINE)
