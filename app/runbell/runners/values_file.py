"""The file `$RUNBELL_VALUES`, in which a command gives values as `KEY=VALUE` lines."""

import codecs
import io
import os
import re
import stat
import tempfile
from collections.abc import Iterator
from functools import partial
from typing import TextIO

from runbell.model.values import MOST_OF_A_RUN, MOST_OFFERED, Values, Withheld, all_left_out
from runbell.runners.capture import Capture
from runbell.runners.job import Job
from runbell.runners.launching import unique_name
from runbell.system.files import careful_opener

_LARGEST_FILE = 256 << 20
_MOST_HELD = 16 << 20
_LONGEST_LINE = MOST_OF_A_RUN + 1000
_KEY = re.compile(r"[\s\ufeff]*+(?:export +)?(?P<key>[^\s=#][^=]{0,300})=")
_BLANK_OR_COMMENT = re.compile(r"[\s\ufeff]*+(?:#|\Z)")


class _TooMuchError(Exception):
    pass


def new_values_file() -> str:
    """The path of an empty, private file. On a full disk it is "", and the command still runs."""
    try:
        path = f"{tempfile.gettempdir()}{os.sep}runbell-values-{unique_name()}"
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
    except FileExistsError:
        return new_values_file()
    except OSError:
        return ""
    return path


def values_in(path: str, job: Job, output: Capture) -> Values | None:
    try:
        found = os.lstat(path)
        if not stat.S_ISREG(found.st_mode):
            return all_left_out(job.run.received, Withheld.UNREADABLE)
        if found.st_size > _LARGEST_FILE:
            raise _TooMuchError
        return job.giving(_read(path, output).items(), output) if found.st_size else None
    except FileNotFoundError:
        return None
    except OSError:
        return all_left_out(job.run.received, Withheld.UNREADABLE)
    except _TooMuchError:
        return all_left_out(job.run.received)


def _read(path: str, output: Capture) -> dict[str, str | Withheld]:
    with open(path, "rb", opener=careful_opener) as file:
        # Windows PowerShell writes UTF-16.
        is_wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        file.seek(0)
        encoding, errors = ("utf-16", "replace") if is_wide else ("utf-8", "surrogateescape")
        with io.TextIOWrapper(file, encoding, errors, newline="\n") as text:
            return _pairs(text, output)


def _pairs(file: TextIO, output: Capture) -> dict[str, str | Withheld]:
    """Of two lines with one key, the later counts."""
    pairs: dict[str, str | Withheld] = {}
    held, strays, key = 0, [], ""
    for number, line in enumerate(_line_starts(file), 1):
        if found := _KEY.match(line):
            key, text = found["key"], line[found.end() :].removesuffix("\n").removesuffix("\r")
            is_cut, is_spaced = len(line) == _LONGEST_LINE, key[-1].isspace()
            text = text.lstrip(" \t") if is_spaced else text
            pairs[key.rstrip()] = Withheld.TOO_LARGE if is_cut else text
            held += len(key if is_cut else line)
        elif not _BLANK_OR_COMMENT.match(line):
            strays.append(number)
            if key:
                # After `echo "files=$(ls)"`, the first line would pass for all of the value.
                pairs[key.rstrip()] = Withheld.SEVERAL_LINES
        if held > _MOST_HELD:
            raise _TooMuchError
    if strays:
        output.print(f"[Runbell passed over line {strays[0]} of its values: it is not KEY=VALUE]")
    return pairs


def _line_starts(file: TextIO) -> Iterator[str]:
    """What a command has left running may still be writing, so the end is not waited for."""
    is_start, room = True, _LARGEST_FILE
    for count, piece in enumerate(iter(partial(file.readline, _LONGEST_LINE), "")):
        if count > MOST_OFFERED or (room := room - len(piece)) < 0:
            raise _TooMuchError
        if is_start:
            yield piece
        is_start = piece.endswith("\n")
