"""Print to a terminal. Users' text cannot move the cursor or change the colours there."""

import codecs
import json
import os
import re
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress

from rich.cells import cell_len, set_cell_size

from runbell.model.wording import CONTROL_CHARACTER

_WIDEST_PADDING = 50
_RECENT_BYTES = 2000
_LINE_END = re.compile(r"(\r\n)")
# Colours, and what redraws a progress bar. Neither reaches beyond the program's own text.
_STYLE = re.compile(r"(\x1b\[[0-9;:]{0,40}[mK]|[\r\x08])")
_UNFINISHED = re.compile(r"(?:\r|\x1b(?:\[[0-9;:]{0,40})?)?\Z")


def say(text: str = "") -> None:
    print(printable(text))


def complain(text: str) -> None:
    sys.stdout.flush()
    print(printable(text, sys.stderr.encoding), file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2 if sys.stdout.isatty() else None))


def write_bytes(data: bytes) -> None:
    OutputPrinter().write(data, last=True)


class OutputPrinter:
    """Print bytes as they come: unchanged to a file or a pipe, and as text to a terminal."""

    def __init__(self, *, styled: bool = False) -> None:
        """`styled` is for a program's own output, which keeps its colours and progress bars."""
        self._allowed = _STYLE if styled else _LINE_END
        self._decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
        self._held = ""
        self._is_mid_line = False
        self._recent = b""

    def text_above_errors(self) -> str:
        """The end of what it printed, if whoever reads standard error has just seen that."""
        with suppress(OSError):
            if os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno()):
                return self._recent.decode(errors="replace")
        return ""

    def write(self, data: bytes, *, last: bool = False) -> None:
        self._recent = (self._recent + data[-_RECENT_BYTES:])[-_RECENT_BYTES:]
        if not sys.stdout.isatty():
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
            return
        text = self._held + self._decoder.decode(data, last)
        end = len(text) if last else next(_UNFINISHED.finditer(text)).start()
        pieces, self._held = self._allowed.split(text[:end]), text[end:]
        pieces[::2] = [printable(piece) for piece in pieces[::2]]
        if shown := _STYLE.sub("", text[:end]):
            self._is_mid_line = not shown.endswith("\n")
        # Otherwise the next message, or the shell's prompt, would continue the last line.
        print("".join(pieces), end="\n" if last and self._is_mid_line else "", flush=True)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """A line for each row, so that grep works. Only a terminal has its lines cut to fit."""
    widths = [
        min(max(map(cell_len, column)), _WIDEST_PADDING) for column in zip(*rows, strict=True)
    ]
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    for row in rows:
        cells = (
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        )
        line = "  ".join(cells).rstrip().replace("\n", " ")
        say(set_cell_size(line, room - 1) + "…" if room and cell_len(line) > room else line)


def print_fields(fields: Sequence[tuple[str, str]]) -> None:
    width = max(len(label) for label, _ in fields) + 2
    for label, value in fields:
        say(label.ljust(width) + value.replace("\n", "\n" + " " * width))


def printable(text: str, encoding: str | None = None) -> str:
    encoding = encoding or sys.stdout.encoding or "utf-8"
    shown = CONTROL_CHARACTER.sub(lambda control: f"\\x{ord(control[0]):02x}", text)
    return shown.encode(encoding, "backslashreplace").decode(encoding)
