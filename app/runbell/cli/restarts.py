"""Run the window or `serve` so that it comes back after a crash, and the user is told."""

import logging
import os
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from runbell.cli.terminal import complain
from runbell.model.errors import RunbellError
from runbell.model.message import Say, Text, worded
from runbell.model.notice import Notice
from runbell.notifications.desktop import show_notification
from runbell.scheduler import Scheduler
from runbell.system.crashes import MOST_CRASHES, counting_crashes
from runbell.system.home import Home
from runbell.system.message_box import show_message_box
from runbell.system.program import SUPERVISED

logger = logging.getLogger(__name__)

Program = Callable[[bool], int]
"""Is told whether it follows a crash, and returns the exit status."""

# The unit does not start it again after this status.
_GIVEN_UP = 2


def keep_window(folder: Path, window: Program, *, hidden: bool) -> int:
    """The login item's window is told from others by --hidden, which each item has always had."""
    login = os.environ.pop(SUPERVISED, None)
    if login is None:
        if hidden:
            _supervise_if_it_starts_at_login(folder)
        try:
            return window(False)
        except RunbellError as error:
            _tell_why_not_started(error)
            return 1
    try:
        home = Home.create(folder)
        with counting_crashes(home, "window", login) as crashes:
            if crashes < MOST_CRASHES:
                return window(crashes > 0)
            _give_up(home, crashes)
    except RunbellError as error:
        _tell_why_not_started(error)
    # Another start would not mend it.
    return 0


def keep_serving(folder: Path, serve: Program) -> int:
    is_a_unit = os.environ.get("SYSTEMD_EXEC_PID") == str(os.getpid())
    if not is_a_unit:
        return serve(False)
    home = Home.create(folder)
    with counting_crashes(home, "serve", "") as crashes:
        if crashes < MOST_CRASHES:
            return serve(crashes > 0)
        _give_up(home, crashes)
    return _GIVEN_UP


def tell_of_crash(scheduler: Scheduler) -> None:
    notice = _notice(Say.DIED(), Say.STARTED_AGAIN(host=scheduler.host))
    logger.warning("%s. %s", notice.title, notice.body)
    # A store that fails is told of by the scheduler.
    with suppress(RunbellError):
        scheduler.post_notice(notice)
    if scheduler.settings.notifications:
        words = (notice.title, notice.body)
        threading.Thread(target=show_message_box, args=words, daemon=True).start()


def _tell_why_not_started(error: RunbellError) -> None:
    """After a login or a click in a menu, nobody reads what is printed."""
    complain(str(error))
    title = worded(Say.NOT_STARTED_AT_LOGIN())
    show_notification(title, str(error), trouble=True)
    show_message_box(title, str(error))


def _supervise_if_it_starts_at_login(folder: Path) -> None:
    from runbell.system.autostart import Autostart, login_item
    from runbell.system.supervisor import hand_over

    with suppress(RunbellError):
        item = login_item(Home.create(folder).folder)
        if item.state() is not Autostart.OFF:
            hand_over(item.command)


def _give_up(home: Home, crashes: int) -> None:
    if crashes > MOST_CRASHES:
        # Even telling of it has crashed.
        return
    body = Say.NOT_STARTED_AGAIN(count=crashes, host=socket.gethostname(), log=str(home.log))
    notice = _notice(Say.KEEPS_DYING(), body)
    complain(f"{notice.title}. {notice.body}")
    try:
        scheduler = Scheduler(home.folder)
        scheduler.post_notice(notice)
        for name in scheduler.alerts.names():
            with suppress(RunbellError):
                scheduler.alerts.send_backlog(name)
    except RunbellError:
        show_notification(notice.title, notice.body, trouble=True)
    show_message_box(notice.title, notice.body)


def _notice(title: Text, body: Text) -> Notice:
    return Notice(datetime.now(UTC), title, body, trouble=True)
