"""Search all of a run's output for patterns, in memory that does not grow with it.

It is searched in windows that overlap, so a line can be of any length. A match is sure to be found
if it is no longer than 256 kB.
"""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from functools import partial
from typing import NamedTuple

from runbell.model.encodings import OLDER_ENCODINGS
from runbell.model.patterns import Pattern, compile_pattern
from runbell.model.wording import shortened
from runbell.runners.capture import without_escapes
from runbell.system.background_thread import in_thread

_WINDOW = 2 * 1024 * 1024
# A cut may lie inside a line, a character, an escape or a secret. Nothing this near to it counts.
_EDGE = 128 * 1024
_OVERLAP = 2 * _EDGE + 256 * 1024
_WIDEST_QUOTE = 200
_BEFORE_A_MATCH = 80
_RETURNS = re.compile("\r+\n?")
# No pattern takes long over so few bytes.
_QUICKLY_SEARCHED = 4096
_SECONDS_AFTER_A_STOP = 1

_Decode = Callable[[bytes], str]


def _as_utf_8(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace")


def _as_utf_16(encoding: str, start: int, data: bytes) -> str:
    return data[start:].decode(encoding, errors="replace").replace("\ufeff", "\n")


def _as_older(encoding: str, data: bytes) -> str:
    """Lines that are UTF-8 stay so, since several programs may have written them."""
    lines = ((line, _as_utf_8(line)) for line in data.split(b"\n"))
    return "\n".join(
        line.decode(encoding, errors="replace") if "\ufffd" in text else text
        for line, text in lines
    )


class _Window(NamedTuple):
    data: bytes
    is_first: bool
    is_last: bool
    decode: _Decode = _as_utf_8

    def lines(self, mask: Callable[[str], str] = str) -> "_Lines":
        text = self._plain(self.data, mask)
        start = 0 if self.is_first else len(self._plain(self.data[:_EDGE], mask))
        if self.is_last:
            return _Lines(text, start, len(text) - text.endswith(b"\n"))
        return _Lines(text, start, len(text) - len(self._plain(self.data[-_EDGE:], mask)))

    def readings(self, patterns: Sequence[str]) -> Iterator[tuple["_Window", Sequence[str]]]:
        """Each way in which it may be meant, with the patterns for which that matters.

        Output does not name its encoding, but a pattern's own letters show which ones to try.
        """
        yield self, patterns
        if not (foreign := [typed for typed in patterns if not typed.isascii()]):
            return
        if b"\0" in self.data:
            # It may come after an odd number of other bytes.
            for way in (("utf-16-le", 0), ("utf-16-le", 1), ("utf-16-be", 0)):
                yield self._replace(decode=partial(_as_utf_16, *way)), foreign
        # A cut may leave a part of a character at either end.
        inner = _as_utf_8(self.data)[0 if self.is_first else 3 : None if self.is_last else -1]
        for encoding in OLDER_ENCODINGS if "\ufffd" in inner else ():
            if fitting := [p for p in foreign if not p.encode(encoding, "ignore").isascii()]:
                yield self._replace(decode=partial(_as_older, encoding)), fitting

    def _plain(self, data: bytes, mask: Callable[[str], str]) -> bytes:
        """Each state of a redrawn line is a line, so that no later one hides an error."""
        text = without_escapes(mask(self.decode(data)))
        # Colours may have stood in the middle of a secret.
        return mask(_RETURNS.sub("\n", text) if "\r" in text else text).encode()


class _Lines(NamedTuple):
    text: bytes
    start: int
    end: int

    def find(self, pattern: Pattern) -> int | None:
        found = pattern.search(self.text, self.start, self.end) if self.text else None
        return found.start() if found else None

    def quote(self, place: int) -> str:
        """The line there or, if it is long, the part around that place."""
        first = max(place - 4 * _WIDEST_QUOTE, 0)
        before = self.text[first:place].rpartition(b"\n")[2].decode(errors="ignore")
        after = self.text[place : place + 8 * _WIDEST_QUOTE].partition(b"\n")[0]
        rest = after.decode(errors="ignore")
        if len(before) > _BEFORE_A_MATCH and len(before + rest) > _WIDEST_QUOTE:
            before = "…" + before[-_BEFORE_A_MATCH:]
        return shortened(before + rest, _WIDEST_QUOTE)


class LineSearch:
    """It is given the output before secrets are masked, so that masking changes no verdict."""

    def __init__(
        self, wanted: Sequence[str], forbidden: Sequence[str], cancel: threading.Event
    ) -> None:
        self.was_given_up = False
        """Whether the run was stopped during a slow search, so that there is no verdict."""
        self._cancel = cancel
        self.missing = {typed: compile_pattern(typed) for typed in wanted}
        """The wanted patterns that no line has matched."""
        self.offended: str | None = None
        """A forbidden pattern that a line has matched."""
        self._forbidden = {typed: compile_pattern(typed) for typed in forbidden}
        self._evidence: _Window | None = None
        self._pending = bytearray()
        self._is_first = True

    @property
    def is_settled(self) -> bool:
        """Whether more output could change nothing."""
        is_over = self.was_given_up or self.offended is not None
        return is_over or not (self.missing or self._forbidden)

    def feed(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest and not self.is_settled:
            room = _WINDOW - len(self._pending)
            self._pending += rest[:room]
            rest = rest[room:]
            if len(self._pending) == _WINDOW:
                self._search(is_last=False)

    def finish(self) -> None:
        if not self.is_settled:
            self._search(is_last=True)

    def offending_line(self, mask: Callable[[str], str]) -> str | None:
        """None if the match is in a secret. All around it is masked before the line is cut out."""
        assert self._evidence
        assert self.offended
        lines = self._evidence.lines(mask)
        place = lines.find(self._forbidden[self.offended])
        return None if place is None else lines.quote(place)

    def _search(self, *, is_last: bool) -> None:
        window = _Window(bytes(self._pending), self._is_first, is_last)
        del self._pending[:-_OVERLAP]
        self._is_first = False
        if len(window.data) <= _QUICKLY_SEARCHED:
            self._look_in(window)
            return
        # RE2 cannot be interrupted, so it gets a thread that a stop need not wait for.
        # Python would abort if a daemon came back from RE2 while the program is ending.
        done = in_thread("search", partial(self._look_in, window), daemon=False)
        while wait([done], _SECONDS_AFTER_A_STOP).not_done:
            if self._cancel.is_set():
                self.was_given_up = True
                return
        done.result()

    def _look_in(self, window: _Window) -> None:
        for reading, patterns in window.readings([*self.missing, *self._forbidden]):
            lines = reading.lines()
            for typed in patterns:
                if self.is_settled:
                    return
                pattern = self._forbidden.get(typed) or self.missing.get(typed)
                if pattern and lines.find(pattern) is not None:
                    self.missing.pop(typed, None)
                    if typed in self._forbidden:
                        self.offended, self._evidence = typed, reading
