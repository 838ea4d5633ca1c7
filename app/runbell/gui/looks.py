"""How each state is shown. It has words and a shape of its own, so colour is never the only cue."""

from functools import cache
from typing import NamedTuple

from PySide6.QtCore import QCoreApplication

from runbell.gui.theme import Tone
from runbell.model.record import TaskRecord, TaskState
from runbell.model.run import RunState


class Look(NamedTuple):
    words: str
    icon: str
    tone: Tone


def run_look(state: RunState) -> Look:
    return _run_looks()[state]


def task_look(record: TaskRecord) -> Look:
    if record.state is TaskState.BROKEN:
        return Look(QCoreApplication.translate("Looks", "Broken"), "alert-octagon", Tone.BAD)
    if record.running:
        return run_look(RunState.RUNNING)
    if record.state is TaskState.PAUSED:
        return Look(QCoreApplication.translate("Looks", "Paused"), "pause-circle", Tone.MUTED)
    if record.needs_attention:
        return Look(QCoreApplication.translate("Looks", "Needs attention"), "alert", Tone.BAD)
    if record.waiting:
        return run_look(RunState.WAITING)
    if record.state is TaskState.DONE:
        return Look(QCoreApplication.translate("Looks", "Done"), "flag-checkered", Tone.MUTED)
    return Look(QCoreApplication.translate("Looks", "Scheduled"), "clock-outline", Tone.ACCENT)


@cache
def _run_looks() -> dict[RunState, Look]:
    translate = QCoreApplication.translate
    return {
        RunState.WAITING: Look(translate("Looks", "Waiting"), "timer-sand", Tone.WARNING),
        RunState.RUNNING: Look(translate("Looks", "Running"), "play-circle", Tone.ACCENT),
        RunState.SUCCEEDED: Look(translate("Looks", "Succeeded"), "check-circle", Tone.GOOD),
        RunState.FAILED: Look(translate("Looks", "Failed"), "close-thick", Tone.BAD),
        RunState.TIMED_OUT: Look(translate("Looks", "Timed out"), "timer-off", Tone.BAD),
        RunState.INTERRUPTED: Look(translate("Looks", "Interrupted"), "flash", Tone.BAD),
        RunState.STOPPED: Look(translate("Looks", "Stopped"), "stop", Tone.MUTED),
        RunState.SKIPPED: Look(translate("Looks", "Skipped"), "skip-next", Tone.MUTED),
        RunState.MISSED: Look(translate("Looks", "Missed"), "minus-circle-outline", Tone.WARNING),
    }
