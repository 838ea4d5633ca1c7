"""How long the window's thread stalls with 10,000 tasks and 100 runs a second.

The real window and the real scheduler share this process, as they do in the program. A timer asks
for the window's thread every millisecond, and a stall is the time from one answer to the next.

    python benchmarks/window_stall.py [--tasks N] [--rate N] [--seconds N]

With no display it paints offscreen.
"""

import argparse
import gc
import os
import platform
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from itertools import cycle, pairwise

from PySide6 import __version__ as pyside_version
from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtTest import QTest

from runbell import Call, Cron, Every, Scheduler, Shell, Task
from runbell.gui.application import Application
from runbell.gui.program import prepare_qt
from runbell.gui.tasks.entry import Column
from runbell.system.logs import log_to_file

NOTHING = Call("os:getpid")
LOUD = Task("Loud", Cron("0 0 29 2 *"), Shell("seq 300000"))


def make_tasks(count, rate):
    """`rate` of them are due every second. They are spread through the list and the second."""
    start, stride = datetime.now(UTC), count // rate
    for number in range(count):
        if number % stride == 0:
            when = Every(timedelta(seconds=1), start + timedelta(seconds=number / count))
        else:
            when = Cron(f"{number % 60} {number % 24} 29 2 *")
        yield Task(f"Task {number}", when, NOTHING, tags=(f"tag {number % 12}",))


def scenes(window):
    """Set each scene up, and yield its name, what the user does, and how many ms apart."""
    browser = window.browser
    table, lanes = browser.tables
    yield "watching", lambda: None, 1000
    yield "scrolling", scroller(table), 33
    yield "arrow keys", lambda: QTest.keyClick(table, Qt.Key.Key_Down), 33
    keys = cycle([*"task 123", *[Qt.Key.Key_Backspace] * 8])
    yield "typing a search", lambda: QTest.keyClick(browser.search, next(keys)), 100
    browser.search.clear()
    sorts = cycle((column, order) for column in list(Column)[:-1] for order in Qt.SortOrder)
    yield "sorting", lambda: table.sortByColumn(*next(sorts)), 250
    table.sortByColumn(Column.NEXT, Qt.SortOrder.AscendingOrder)
    table.scrollToTop()
    yield "sorted by next run", lambda: None, 1000
    yield "the same, all selected", table.selectAll, 1000
    table.clearSelection()
    table.sortByColumn(Column.NAME, Qt.SortOrder.AscendingOrder)
    browser.reveal_named(LOUD.name)
    yield "2 MB of output", window.tasks.run.trigger, 2000
    window.as_timeline.trigger()
    yield "scrolling the timeline", scroller(lanes), 33


def scroller(table):
    bar = table.verticalScrollBar()
    return lambda: bar.setValue((bar.value() + 3) % bar.maximum())


def measure(act, every_ms, seconds):
    """Return the stalls in milliseconds, shortest first."""
    beats = [time.perf_counter()]
    loop, heart, user = QEventLoop(), QTimer(), QTimer()
    heart.setTimerType(Qt.TimerType.PreciseTimer)
    heart.timeout.connect(lambda: beats.append(time.perf_counter()))
    user.timeout.connect(act)
    heart.start(1)
    user.start(every_ms)
    QTimer.singleShot(int(seconds * 1000), loop.quit)
    loop.exec()
    heart.stop()
    user.stop()
    return sorted((later - earlier) * 1000 for earlier, later in pairwise(beats))


def report(application, seconds):
    def runs_so_far():
        return sum(entry.record.run_count for entry in application.catalog.entries.values())

    print(f"{'':24}{'longest':>10}{'99th pct':>10}{'over 50':>9}{'runs/s':>8}")
    for name, act, every_ms in scenes(application.window):
        before = runs_so_far()
        stalls = measure(act, every_ms, seconds)
        rate = (runs_so_far() - before) / seconds
        usual, over = stalls[len(stalls) * 99 // 100], sum(stall > 50 for stall in stalls)
        print(f"{name:24}{stalls[-1]:7.1f} ms{usual:7.1f} ms{over:9}{rate:8.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tasks", type=int, default=10_000)
    parser.add_argument("--rate", type=int, default=100, help="runs a second")
    parser.add_argument("--seconds", type=float, default=8, help="the length of each scene")
    options = parser.parse_args()
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    sys.setswitchinterval(0.0005)  # As the program's entry point does.
    qt = prepare_qt()
    with tempfile.TemporaryDirectory() as home:
        scheduler = Scheduler(home, catch_up_delay="0s", notifications=False)
        log_to_file(scheduler.home)
        scheduler.add(LOUD, *make_tasks(options.tasks, options.rate))
        application = Application(qt, scheduler)
        application.catalog.loaded.connect(gc.freeze)  # As `run_window` does.
        application.window.resize(1180, 740)
        application.open(hidden=False)
        try:
            print(f"Opening: longest stall {measure(lambda: None, 1000, 6)[-1]:.0f} ms")
            report(application, options.seconds)
        finally:
            application.close()
    print(
        f"{options.tasks:,} tasks; Python {platform.python_version()}, PySide6 {pyside_version} on "
        f"{qt.platformName()}; {os.cpu_count()} {platform.machine()} cores, "
        f"load {os.getloadavg()[0]:.1f}"
    )


if __name__ == "__main__":
    main()
