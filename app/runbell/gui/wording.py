"""Sentences that the window shares with the command line, reworded to name its own controls."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from PySide6.QtCore import QCoreApplication

from runbell.model.actions import Action, Sql
from runbell.model.durations import describe_duration
from runbell.model.hints import Hint
from runbell.model.message import worded
from runbell.model.run import Run
from runbell.model.times import describe_time

translate = QCoreApplication.translate

UndoTime = datetime | timedelta | None

# Each is named, since a sentence may quote what some other program said of its own flags.
_FLAGS = re.compile(
    r" \(--(?:all-rows|encoding|exactly-once|format (?:system-)?crontab|keep-earlier|max-rows"
    r"|min-rows(?: 0)?|on-start|prune|rename|sheet)\)(?=[.,])"
)
_DATE_ORDERS = re.compile(r"give --dates [a-z, -]+\.$")


def for_window(text: str) -> str:
    for hint in Hint:
        if hint in text:
            text = text.replace(hint, _in_the_window(hint))
    choose = translate("Wording", "choose the order under “Dates”.")
    return _DATE_ORDERS.sub(choose, _FLAGS.sub("", text))


def _in_the_window(hint: Hint) -> str:
    match hint:
        case Hint.CANCEL_UNDO:
            return translate("Wording", "with the button in its details")
        case Hint.FORCE_UNDO:
            return translate("Wording", "“Undo in the database” can overwrite, if you confirm that")
        case Hint.FORECAST:
            return translate("Wording", "The timeline shows")
        case Hint.GIVE_VALUE:
            return translate("Wording", "use “Run with values”")
        case Hint.HOLIDAY_CODE:
            return translate("Wording", "Make it, or choose another.")
        case Hint.USE_WHEN:
            return translate("Wording", "Put it in the first field of When in the editor.")
        case Hint.CONFIRM_DATE | Hint.OR_CONFIRM_DATE | Hint.UNDO:
            return ""  # The button is beside the sentence.


def reason_of(run: Run, zone: ZoneInfo) -> str:
    """After a failure it holds what has changed since the task last worked."""
    return for_window(worded(run.why_and_what_changed, zone))


def undo_of(action: Action) -> UndoTime:
    return action.undo_at or action.undo_after if isinstance(action, Sql) else None


def describe_undo(undo: UndoTime, zone: ZoneInfo) -> str:
    """When a change for a while is taken back. It is empty for any other."""
    if isinstance(undo, datetime):
        return translate("Wording", "The change is undone on {}.").format(describe_time(undo, zone))
    if undo:
        told = translate("Wording", "The change is undone after {}.")
        return told.format(describe_duration(undo))
    return ""
