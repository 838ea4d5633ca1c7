"""Times of day: written as the user's locale writes them, and read however they are typed."""

import re
from contextlib import suppress
from datetime import time

from PySide6.QtCore import QCoreApplication, QLocale, QTime

from runbell.model.errors import InputError

_TYPED = re.compile(r"(\d{1,2}?)(?:[:.h]?(\d\d)(?:[:.](\d\d))?)?\s*(?:([ap])\.?\s?(?:m\.?)?)?")


def write_time(at: time, *, seconds: bool = False) -> str:
    """With seconds if it has some, or if they are asked for."""
    return QLocale().toString(
        QTime(at.hour, at.minute, at.second), _format(seconds or at.second > 0)
    )


def read_time(text: str) -> time:
    """Read "18:30", "1830", "6:30 pm", "6pm", or what `write_time` writes."""
    for seconds in (False, True):
        if (at := QLocale().toTime(text.strip(), _format(seconds))).isValid():
            return time(at.hour(), at.minute(), at.second())
    if found := _TYPED.fullmatch(text.strip().lower()):
        hour, minute, second = (int(number or 0) for number in found.groups()[:3])
        half = found[4]
        with suppress(ValueError):
            if not half:
                return time(hour, minute, second)
            if 1 <= hour <= 12:
                return time(hour % 12 + (12 if half == "p" else 0), minute, second)
    advice = QCoreApplication.translate("ClockTimes", "Write a time of day, such as 18:30 or 6pm.")
    raise InputError(advice)


def _format(seconds: bool) -> str:
    short = re.sub(r".ss", "", QLocale().timeFormat(QLocale.FormatType.ShortFormat))
    return re.sub(r"(.)mm", r"\1mm\1ss", short) if seconds else short
