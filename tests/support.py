"""Helpers that tests in several folders share."""

import os
import secrets
import socket
import sqlite3
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import psutil

from runbell import At, InputError, RunState, Task
from runbell.testing import clock

PATIENCE = 30


def utc(text):
    """The instant of an ISO time, which is in UTC unless it has an offset."""
    moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def seconds(number):
    return timedelta(seconds=number)


def soon(delay=0.05):
    return datetime.now(UTC) + seconds(delay)


def in_time(add):
    """Call `add` again if the time that it chose has passed, as it may on a busy machine."""
    for _ in range(20):
        try:
            return add()
        except InputError as error:
            if "is in the past" not in str(error):
                raise
    return add()


def add_soon(scheduler, name, action, **policies):
    """Add a task that is due once, in a moment, and return that time."""

    def add():
        scheduler.add(Task(name, At(due := soon(0.2)), action, **policies))
        return due

    return in_time(add)


def next_times(trigger, after, count):
    times, moment = [], datetime.fromisoformat(after)
    while len(times) < count and (moment := trigger.next_after(moment)):
        times.append(moment.isoformat(timespec="seconds" if moment.second else "minutes"))
    return times


def until(scheduler, condition):
    """Return the condition's first true value, looking again whenever the store changes."""
    changed = threading.Event()
    unsubscribe = scheduler.subscribe(lambda _: changed.set())
    try:
        while not (value := condition()):
            assert changed.wait(PATIENCE), f"Gave up. The runs are {scheduler.runs()}"
            changed.clear()
        return value
    finally:
        unsubscribe()


def run_in_state(scheduler, name, state=RunState.SUCCEEDED):
    """Wait for a run of the task to be in the state, and return it."""
    return until(
        scheduler, lambda: next((r for r in scheduler.runs(name) if r.state == state), None)
    )


def ended(scheduler, run):
    return until(scheduler, lambda: not (now := scheduler.refresh(run)).is_open and now)


def eventually(condition):
    """For what sends no signal, such as a file that appears or a process that ends."""
    for _ in range(PATIENCE * 50):
        if value := condition():
            return value
        threading.Event().wait(0.02)
    raise AssertionError("Gave up waiting.")


class VirtualClock(clock.VirtualClock):
    """Tests move it behind the loop's back, and real engines run on it."""

    is_steady = False

    def __init__(self, start="2027-01-04T00:00", zone="UTC"):
        super().__init__(utc(start), zone)

    def sleep(self, **length):
        self.sleep_for(timedelta(**length))

    def jump(self, **length):
        self.wall += timedelta(**length)


class AdsDatabase:
    """A user's database of 100 withdrawn adverts, with a log of each update in order."""

    def __init__(self, path):
        self.path = path
        self.url = f"sqlite:///{path}"
        self.connection = sqlite3.connect(path, timeout=PATIENCE, isolation_level=None)
        self.connection.executescript("""
            CREATE TABLE ads (ads_id TEXT PRIMARY KEY, is_del INTEGER);
            WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 99)
            INSERT INTO ads SELECT 'ad_' || i, 1 FROM n;
            CREATE TABLE log (ads_id TEXT);
            CREATE TRIGGER note AFTER UPDATE ON ads BEGIN INSERT INTO log VALUES (new.ads_id); END;
        """)

    def column(self, query):
        return [row[0] for row in self.connection.execute(query).fetchall()]

    def updates(self):
        return self.column("SELECT ads_id FROM log ORDER BY rowid")


def move_user_to(folder, monkeypatch):
    """Make it the user's home folder."""
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def pids_in(path, count):
    """Wait for a job to have written `count` process ids to the file."""
    eventually(lambda: path.exists() and len(path.read_text().split()) == count)
    return [int(pid) for pid in path.read_text().split()]


# A child, a grandchild, and a daemon that leaves both the process group and its parent.
FAMILY = """
    echo $$ >> pids
    sleep 100 & echo $! >> pids
    (sleep 100 & echo $! >> pids; wait) &
    (setsid sleep 100 & echo $! >> pids)
    wait
"""


def free_port():
    """Below those that the system gives to clients, one of which could take it before a server.

    Each process of a run has ports of its own, so none takes that of a server which is down.
    """
    process = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    processes = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    while True:
        port = secrets.choice(range(20_000 + process, 32_000, processes))
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
