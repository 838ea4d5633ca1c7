"""Check a home and its store, and say how to mend what is wrong."""

import shutil
from collections.abc import Iterator
from datetime import timedelta
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from runbell.model import shells
from runbell.model.actions import Command, Shell
from runbell.model.durations import rough_duration
from runbell.model.errors import DamagedStoreError, RunbellError, StoreError
from runbell.model.member import Member, Role
from runbell.model.message import worded
from runbell.model.record import TaskRecord, TaskState
from runbell.model.secrets import names_in
from runbell.model.task import Task
from runbell.model.wording import counted
from runbell.planning.clocks import awaiting_date
from runbell.planning.notices import too_long_in_line
from runbell.runners.command import CommandRunner
from runbell.runners.job import Environment
from runbell.scheduler import Scheduler
from runbell.service import computer, waking
from runbell.store.first_format import CMD, SH, has_new_rules
from runbell.store.redis.address import Address
from runbell.system import native
from runbell.system.home import Home
from runbell.system.settings import MEGABYTE, load_settings, overriding_variable
from runbell.transfer.takeover import doubled_tasks

if TYPE_CHECKING:
    from runbell.store.redis.server import Setup, Status

_LOW_DISK_MB = 100
_HARMLESS_SKEW = timedelta(seconds=2)


class Verdict(StrEnum):
    OK = "ok"
    NOTE = "note"
    PROBLEM = "problem"


class Finding(NamedTuple):
    verdict: Verdict
    message: str


def examine(folder: Path) -> Iterator[Finding]:
    """Nothing is run, and nothing that is damaged is changed."""
    home = Home.create(folder)
    if not native.is_private(home.folder):
        mend = native.command_to_make_private(home.folder)
        yield Finding(Verdict.NOTE, f"Other users can look into the home. To close it: {mend}")
    try:
        is_shared = load_settings(home.settings, {}).store
        yield from _shared_store(home) if is_shared else _local_store(home)
    except RunbellError as error:
        yield Finding(Verdict.PROBLEM, str(error))


def _shared_store(home: Home) -> Iterator[Finding]:
    scheduler = Scheduler(home.folder)
    yield from _server(scheduler)
    scheduler.check_store()
    records = scheduler.tasks()
    yield _sound(records)
    yield from _doubled(scheduler)
    yield from _calendars(scheduler)
    yield from _own_ping(scheduler)
    yield from _waking(scheduler, records)
    yield from _tasks(scheduler, records)


def _local_store(home: Home) -> Iterator[Finding]:
    free = shutil.disk_usage(home.folder).free // MEGABYTE
    if free < _LOW_DISK_MB:
        message = f"The disk has only {free} MB free, and nothing starts when it is full."
        yield Finding(Verdict.PROBLEM, f"{message} Free some space.")
    try:
        scheduler = Scheduler(home.folder)
        scheduler.check_store()
        records = scheduler.tasks()
    except DamagedStoreError:
        yield Finding(Verdict.PROBLEM, f"The store {home.store} is damaged. {_restoring(home)}")
        return
    yield _sound(records)
    if backups := home.daily_backups():
        yield Finding(Verdict.OK, f"The latest backup is {backups[-1]}.")
    if pid := scheduler.pid():
        yield Finding(Verdict.OK, f"A scheduler is running, as process {pid}.")
    else:
        yield Finding(Verdict.NOTE, 'No scheduler is running. Start "runbell" or "runbell serve".')
    yield from _doubled(scheduler)
    yield from _calendars(scheduler)
    yield from _own_ping(scheduler)
    yield from _waking(scheduler, records)
    findings = list(_tasks(scheduler, records))
    yield from findings
    if records and not findings:
        yield Finding(Verdict.OK, "Each task's program, folder and database is in place.")


def _sound(records: list[TaskRecord]) -> Finding:
    return Finding(Verdict.OK, f"The store is sound, and holds {counted(len(records), 'task')}.")


def _doubled(scheduler: Scheduler) -> Iterator[Finding]:
    for name in doubled_tasks(scheduler):
        mend = 'Pause it, or use "runbell cron take-over".'
        yield Finding(Verdict.PROBLEM, f"{name}: Cron has its line too, so it runs twice. {mend}")


def _calendars(scheduler: Scheduler) -> Iterator[Finding]:
    for record in scheduler.calendars.list():
        name = shells.native.quote(record.name)
        if record.problem:
            mend = f"Upgrade Runbell, or define it again with: runbell calendar set {name}"
            yield Finding(Verdict.PROBLEM, f"{record.problem} {mend}")
        for problem in filter(None, (read.problem for read in record.reads.values())):
            yield Finding(
                Verdict.PROBLEM,
                f'The calendar "{record.name}" could not be read again, so its last copy holds. '
                f"{problem} See: runbell calendar show {name}",
            )


def _own_ping(scheduler: Scheduler) -> Iterator[Finding]:
    address, vault = scheduler.settings.ping, scheduler.secrets
    names = names_in([address])
    for name in (name for name in names if name not in vault.names()):
        yield Finding(Verdict.PROBLEM, f"The scheduler cannot ping. {vault.why_missing(name)}")
    if address and not names and not overriding_variable("ping"):
        message = f"The ping's address is in {scheduler.home.settings} as plain text."
        yield Finding(Verdict.NOTE, f'{message} Make it a secret with "runbell ping set".')


def _waking(scheduler: Scheduler, records: list[TaskRecord]) -> Iterator[Finding]:
    ask = cache(waking.why_no_waking)
    tasks = [r.task for r in records if r.task and r.task.wake and r.state is not TaskState.DONE]
    for task in tasks:
        for warning in waking.warnings(task, scheduler.host, ask):
            yield Finding(Verdict.NOTE, f"{task.name}: {warning}")
    if ask.cache_info().misses and not ask():
        yield Finding(Verdict.OK, "A timer that wakes this computer can be set.")


def _tasks(scheduler: Scheduler, records: list[TaskRecord]) -> Iterator[Finding]:
    for record in records:
        for verdict, message in _task(scheduler, record):
            yield Finding(verdict, f"{record.name}: {message}")


def _task(scheduler: Scheduler, record: TaskRecord) -> Iterator[tuple[Verdict, str]]:
    name = shells.native.quote(record.name)
    if record.task is None:
        edit = f"Define it again with: runbell edit {name}"
        mend = f"Upgrade Runbell, or: runbell remove {name}" if record.needs_newer else edit
        yield Verdict.PROBLEM, f"{record.problem} {mend}"
        return
    # A typed password is there to be read, whether or not its task will run again.
    if isinstance(action := record.task.action, Command | Shell):
        environment = Environment(False, scheduler.secrets, is_shared=scheduler.is_shared)
        for remark in CommandRunner(environment).remarks(action):
            yield Verdict.NOTE, remark
    yield from (
        (Verdict.PROBLEM, f"Its undo failed. See: runbell undo {name} --run {record.id}-{p.number}")
        for p in record.failed_undos
    )
    end = record.progress.data_end
    verdict = Verdict.PROBLEM if end and end.is_told else Verdict.NOTE
    yield from ((verdict, warning) for warning in scheduler.calendars.warnings(record.task))
    if record.state is TaskState.DONE:
        return
    for obstacle in scheduler.obstacles(record.task):
        mend = f"Put that right, or change the task with: runbell edit {name}"
        yield Verdict.PROBLEM, f"{obstacle} {mend}"
    yield from (
        (Verdict.PROBLEM, f"{warning} To change the task: runbell edit {name}")
        for warning in computer.warnings(record.task, scheduler.host)
    )
    yield from _folders(scheduler, record, name)
    if record.progress.failing_since:
        yield Verdict.NOTE, f"It is failing. See: runbell why {name}"
    if (long := too_long_in_line(record)) and long <= scheduler.clock.now():
        mend = "See what is running with: runbell list"
        lack = "for a worker" if record.task.queue else "for a free thread"
        lack = next((worded(run.waits_for) for run in record.waiting if run.awaits_lock), lack)
        yield Verdict.PROBLEM, f"A run has waited long {lack}. {mend}"
    if awaiting_date(record):
        mend = "Set the clock or, if it is right, use: runbell confirm-date"
        yield Verdict.PROBLEM, f"The date moved on by over a year. {mend}"
    if record.progress.upgraded and _keeps_old_rules(record.task):
        yield (
            Verdict.NOTE,
            "Since the upgrade it names its shell, so that it runs as it did: only its last "
            "command can fail it. To have any failure count, and a #! line pick the interpreter: "
            f"runbell edit {name} --interpreter none",
        )


def _folders(scheduler: Scheduler, record: TaskRecord, name: str) -> Iterator[tuple[Verdict, str]]:
    if record.progress.files and (away := record.progress.files.out_of_reach):
        verdict = Verdict.PROBLEM if away.is_told or not away.is_absent else Verdict.NOTE
        mend = f"Put that right, or watch another folder with: runbell edit {name}"
        yield verdict, f"{worded(away.why, scheduler.clock.zone())} {mend}"
    elif record.task:
        yield from ((Verdict.NOTE, told) for told in scheduler.watch_warnings(record.task))


def _keeps_old_rules(task: Task) -> bool:
    """An imported line is meant to run as its old scheduler ran it."""
    action = task.action
    if task.import_key or not isinstance(action, Shell):
        return False
    return action.shell in (SH, CMD) and has_new_rules(action.line)


def _restoring(home: Home) -> str:
    steps = native.commands_to_put_aside(home.store, home.folder / "damaged")
    if backups := home.daily_backups():
        advice = "To restore the latest backup"
        steps.append(native.command_to_copy(backups[-1], home.store))
    else:
        advice = "There is no backup. To put it aside and start afresh"
    return "\n    ".join([f"{advice}, quit Runbell and run:", *steps])


def _server(scheduler: Scheduler) -> Iterator[Finding]:
    # These need redis-py. Opening the scheduler has said so, if it is missing.
    from runbell.store.redis import server
    from runbell.store.redis.link import Link

    link = Link(scheduler.settings.store, scheduler.secrets)
    setup, status = server.setup(link), server.read_status(link, scheduler.clock)
    try:
        server.check(link)
    except StoreError as error:
        yield Finding(Verdict.PROBLEM, str(error))
    yield from _persistence(setup, link.address)
    if not (link.address.is_local or link.address.uses_tls):
        message = "Redis is reached without TLS, so its password and your tasks can be read and "
        yield Finding(Verdict.PROBLEM, f"{message}changed on the way. Use rediss://.")
    yield from _memory(setup, scheduler.settings.total_output_mb)
    yield _clock(status.skew)
    yield from _members(scheduler.members(), status)
    if overdue := status.describe_overdue(scheduler.clock.zone()):
        yield Finding(Verdict.PROBLEM, f"{overdue} See them with: runbell list")


def _persistence(setup: "Setup", address: Address) -> Iterator[Finding]:
    """A loss that is not accepted has been reported, as the reason why nothing is scheduled."""
    name = f"Redis at {address.place}"
    if setup.loss:
        if address.accepts_lost_writes:
            yield Finding(Verdict.NOTE, f"{name} {setup.loss} The store's URL accepts this risk.")
        return
    if setup.flushes is None:
        message = f"{name} logs its writes, but does not say when it flushes them to disk."
        yield Finding(Verdict.NOTE, f'{message} Check that it has "appendfsync always".')
    else:
        yield Finding(Verdict.OK, f"{name} has each write on disk before it answers.")
    if setup.can_replay is None:
        yield Finding(
            Verdict.NOTE,
            "Redis's default user might lack rights. Most versions of Redis then lose Runbell's "
            'writes at each restart. Give it "~* &* +@all", even if it is off.',
        )


def _memory(setup: "Setup", output_mb: float) -> Iterator[Finding]:
    limit, used = setup.memory_limit // MEGABYTE, setup.memory_used // MEGABYTE
    if setup.memory_limit and setup.memory_used > 0.9 * setup.memory_limit:
        message = f"Redis uses {used:,} of its {limit:,} MB, and nothing starts when it is full."
        yield Finding(Verdict.PROBLEM, f"{message} Raise its maxmemory.")
    elif setup.memory_limit and output_mb > limit / 2:
        message = f"Up to {output_mb:,.0f} MB of output are kept, and Redis holds {limit:,} in all."
        yield Finding(Verdict.NOTE, f"{message} Lower total_output_mb on each scheduler.")


def _clock(skew: timedelta) -> Finding:
    if abs(skew) <= _HARMLESS_SKEW:
        return Finding(Verdict.OK, "This machine's clock agrees with that of Redis.")
    way = "ahead of" if skew > timedelta() else "behind"
    return Finding(
        Verdict.PROBLEM,
        f"This machine's clock is {rough_duration(abs(skew))} {way} that of Redis, so runs may "
        "start early or late. Have every machine set its clock by NTP.",
    )


def _members(members: list[Member], status: "Status") -> Iterator[Finding]:
    living = [member.role for member in members if member.takes_work]
    if schedulers := living.count(Role.SCHEDULER):
        workers = counted(living.count(Role.WORKER), "worker")
        yield Finding(Verdict.OK, f"{counted(schedulers, 'scheduler')} and {workers} are running.")
    else:
        yield Finding(Verdict.NOTE, 'No scheduler is running. Start "runbell serve" on a server.')
    for member in members:
        if not member.is_alive:
            yield Finding(
                Verdict.NOTE,
                f"The {member.role} on {member.host} (process {member.pid}) has been silent for "
                f"{rough_duration(status.silence_of(member))}. It has died, or is cut off.",
            )
        elif member.is_aside:
            yield Finding(
                Verdict.NOTE,
                f"The {member.role} on {member.host} (process {member.pid}) starts nothing. It is "
                "draining, RQ has suspended it, or its clock is wrong.",
            )
