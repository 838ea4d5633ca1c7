"""Keep a run's output within its limit, in memory that does not grow with it."""

import re
from collections.abc import Callable
from typing import Protocol

from runbell.model.context import Sink
from runbell.model.wording import shortened
from runbell.secrets.masking import Masking

_ROOM_FOR_MARK = 100
_RECENT_BYTES = 2000
_LOW_CONTROLS = bytes({*range(32), 127} - {*b"\t\n\r"})
_HIGH_CONTROLS = re.compile(rb"\xc2[\x80-\x9f]")
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")


def readable(output: bytes) -> str:
    """Output as plain text: no terminal escapes, and only the last state of a redrawn line."""
    text = without_escapes(output.decode(errors="replace"))
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))


def without_escapes(text: str) -> str:
    """Nor any other control character, but for tabs, line breaks and returns."""
    # As bytes, which is many times faster than a search for a set of characters.
    data = _ESCAPES.sub("", text).encode().translate(None, _LOW_CONTROLS)
    return _HIGH_CONTROLS.sub(b"", data).decode()


class Reader(Protocol):
    """It is given all that the job itself says, with nothing masked or cut."""

    @property
    def is_settled(self) -> bool:
        """Whether it needs no more."""

    def feed(self, data: bytes) -> None: ...


class Capture:
    """The first half of the limit is written as it comes; the end follows when the run is over."""

    def __init__(self, create: Callable[[], Sink], limit: int, secrets: Masking) -> None:
        self.secrets = secrets
        self.size = 0
        self.problem: str | None = None
        self.reader: Reader | None = None
        self._create = create
        self._limit = limit
        self._file: Sink | None = None
        self._seen = 0
        self._tail = bytearray()
        self._recent = b""

    @property
    def is_read(self) -> bool:
        """Whether a check wants more of what the job says, even if that is not kept."""
        return self.reader is not None and not self.reader.is_settled

    def write(self, data: bytes) -> None:
        """What the job itself says."""
        self.check(data)
        self.record(data)

    def check(self, data: bytes) -> None:
        """What the job says, for its checks alone."""
        if self.reader:
            self.reader.feed(data)

    def record(self, data: bytes) -> None:
        """For the record alone."""
        self._keep(self.secrets.mask_stream(data))

    def print(self, text: str) -> None:
        """A line in Runbell's own words, which no check sees."""
        self.record(f"{text}\n".encode(errors="backslashreplace"))

    def break_off(self, remark: str) -> None:
        """End in mid-stream. What was held back as the possible start of a secret is dropped."""
        self.secrets.mask_stream(b"", last=True)
        self.print(f"\n{remark}")

    def last_line(self) -> str | None:
        # Colours, or the NULs of UTF-16, may have kept a secret from being seen.
        text = self.secrets.mask(readable(self._recent))
        return shortened(text.strip().rpartition("\n")[2], 200) or None

    def close(self) -> None:
        if held := self.secrets.mask_stream(b"", last=True):
            self._keep(held)
        if self._seen > self._limit:
            del self._tail[:_ROOM_FOR_MARK]
            cut = self._seen - self._limit // 2 - len(self._tail)
            self._save(f"\n[Runbell cut {cut:,} bytes of output here]\n".encode())
        if self._tail:
            self._save(bytes(self._tail))
        if self._file:
            self._file.close()

    def _keep(self, data: bytes) -> None:
        room = max(self._limit // 2 - self._seen, 0)
        self._seen += len(data)
        self._recent = (self._recent + data[-_RECENT_BYTES:])[-_RECENT_BYTES:]
        self._save(data[:room])
        self._tail += data[room:]
        del self._tail[: self._limit // 2 - self._limit]

    def _save(self, data: bytes) -> None:
        if not data or self.problem:
            return
        try:
            if self._file is None:
                self._file = self._create()
            while data:
                written = self._file.write(data)
                self.size += written
                data = data[written:]
        except OSError as error:
            # The job matters more than its output, so it goes on.
            self.problem = f"Some of its output could not be kept: {error.strerror}."
