"""Runbell: each due time starts at most once, and each one that did not start is on record."""

from runbell.model.actions import Call, Command, Remind, Shell, Sql
from runbell.model.context import Context
from runbell.model.errors import (
    AlreadyRunningError,
    DuplicateNameError,
    InputError,
    RunbellError,
    StoreError,
    UnknownTaskError,
)
from runbell.model.events import (
    Event,
    EventsLost,
    NoticePosted,
    RunChanged,
    TaskChanged,
    TaskRemoved,
)
from runbell.model.notice import Notice
from runbell.model.record import TaskRecord, TaskState
from runbell.model.run import Run, RunState
from runbell.model.task import Missed, Notify, Overlap, Task
from runbell.model.triggers import At, Cron, Every, OnStart, Recur
from runbell.scheduler import Scheduler

__all__ = [
    "AlreadyRunningError",
    "At",
    "Call",
    "Command",
    "Context",
    "Cron",
    "DuplicateNameError",
    "Event",
    "EventsLost",
    "Every",
    "InputError",
    "Missed",
    "Notice",
    "NoticePosted",
    "Notify",
    "OnStart",
    "Overlap",
    "Recur",
    "Remind",
    "Run",
    "RunChanged",
    "RunState",
    "RunbellError",
    "Scheduler",
    "Shell",
    "Sql",
    "StoreError",
    "Task",
    "TaskChanged",
    "TaskRecord",
    "TaskRemoved",
    "TaskState",
    "UnknownTaskError",
]
