"""Read a run's output as it grows, in pieces small enough to show without a stall."""

from collections.abc import Callable
from typing import NamedTuple

from runbell.runners.capture import readable

PIECE_BYTES = 8192


class Piece(NamedTuple):
    lines: str
    """Finished lines, each with its line break."""
    unfinished: str
    """The last line so far, which the next piece replaces."""
    has_more: bool


class OutputReader:
    def __init__(self) -> None:
        self._fetched = 0
        self._unread = bytearray()

    def next_piece(self, fetch: Callable[[int], bytes]) -> Piece:
        """`fetch` gives the output from a byte on."""
        if len(self._unread) <= PIECE_BYTES:
            arrived = fetch(self._fetched)
            self._fetched += len(arrived)
            self._unread += arrived
        has_more = len(self._unread) > PIECE_BYTES
        end = self._unread.rfind(b"\n", 0, PIECE_BYTES) + 1
        if has_more and not end:
            return Piece(self._take_part_of_a_line(), "", has_more)
        lines = self._take(end)
        return Piece(lines, "" if has_more else readable(bytes(self._unread)), has_more)

    def _take_part_of_a_line(self) -> str:
        redrawn = self._unread.rfind(b"\r", 0, PIECE_BYTES - 1) + 1
        if redrawn:
            del self._unread[:redrawn]
            return ""
        end = PIECE_BYTES
        # A UTF-8 character has at most three continuation bytes, and is not to be cut.
        while end > PIECE_BYTES - 3 and self._unread[end] & 0xC0 == 0x80:
            end -= 1
        return self._take(end) + "\n"

    def _take(self, size: int) -> str:
        taken = bytes(self._unread[:size])
        del self._unread[:size]
        return readable(taken)
