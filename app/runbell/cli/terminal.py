"""Print to a terminal. Users' text cannot move the cursor or change the colours there."""

import json
import shutil
import sys
from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from runbell.model.wording import CONTROL_CHARACTER

_WIDEST_PADDING = 50


def say(text: str = "") -> None:
    print(_printable(text, sys.stdout.encoding))


def complain(text: str) -> None:
    sys.stdout.flush()
    print(_printable(text, sys.stderr.encoding), file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2 if sys.stdout.isatty() else None))


def write_bytes(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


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


def _printable(text: str, encoding: str | None) -> str:
    shown = CONTROL_CHARACTER.sub(lambda control: f"\\x{ord(control[0]):02x}", text)
    return shown.encode(encoding or "utf-8", "backslashreplace").decode(encoding or "utf-8")
