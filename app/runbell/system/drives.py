"""Ask whether a drive is mounted, without hanging on a network drive that is dead."""

import shutil
import threading
from collections.abc import Callable
from concurrent.futures import Future

from runbell.model.triggers.events import ANY_DRIVE
from runbell.system import computer, forks
from runbell.system.background_thread import in_thread

_SECONDS_TO_ANSWER = 3

_Question = Callable[[str], str]
_unanswered: dict[tuple[_Question, str], Future[str]] = {}
_lock = threading.Lock()


def _begin_afresh() -> None:
    global _lock
    _lock = threading.Lock()
    _unanswered.clear()


forks.in_child(_begin_afresh)


def mounting(path: str) -> str | None:
    """A name for this mounting of the drive, "" if it is not mounted, and None if it hangs."""
    return _answer(_all_mountings if path == ANY_DRIVE else computer.mounting, path)


def is_usable(path: str) -> bool:
    """Whether the drive is mounted and answers. One that is mounted on demand is mounted now."""
    return bool(_answer(_mounting_if_it_answers, path))


def _all_mountings(_: str) -> str:
    return "\n".join(sorted(set(filter(None, computer.all_mountings()))))


def _mounting_if_it_answers(path: str) -> str:
    try:
        # Unlike `stat`, this goes to the server, and sets off an automount.
        shutil.disk_usage(path)
    except OSError:
        return ""
    return computer.mounting(path)


def _answer(question: _Question, path: str) -> str | None:
    """A call that hangs cannot be ended, so it is not made again until it has returned."""
    with _lock:
        answer = _unanswered.get((question, path))
        if answer is None:
            answer = _unanswered[question, path] = in_thread("drive", lambda: _ask(question, path))
    try:
        return answer.result(_SECONDS_TO_ANSWER)
    except TimeoutError:
        return None


def _ask(question: _Question, path: str) -> str:
    try:
        return question(path)
    finally:
        with _lock:
            del _unanswered[question, path]
