"""Where a schedule is kept: in a home on this machine, or shared through Redis.

All that differs between the two is here, so that nothing else has to ask.
"""

import logging
import os
import shutil
import socket
import tempfile
import weakref
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from runbell.model.actions import Process
from runbell.model.context import KeptRows
from runbell.model.downtime import Cause, Gap
from runbell.model.durations import rough_duration
from runbell.model.errors import AlreadyRunningError, InputError, RunbellError, StoreError
from runbell.model.member import Member, Role
from runbell.model.secrets import Keep, as_secret_name, reference
from runbell.model.task import Task
from runbell.model.triggers import Trigger
from runbell.model.zones import zone_names
from runbell.planning.clocks import FAR_BACK
from runbell.planning.draft import Draft
from runbell.runners.job import Environment
from runbell.runners.registry import Runners
from runbell.secrets.vault import Vault
from runbell.service.leftovers import Leftovers
from runbell.store.protocol import Membership, Outputs, Store
from runbell.system.clock import Clock
from runbell.system.home import Home
from runbell.system.instance_lock import InstanceLock
from runbell.system.settings import MEGABYTE, Settings, load_settings, overriding_variable

if TYPE_CHECKING:
    from runbell.store.redis.link import Link

logger = logging.getLogger(__name__)


def open_deployment(
    folder: str | os.PathLike[str] | None, clock: Clock, arguments: Mapping[str, object]
) -> "Deployment":
    """With no folder the schedule is in memory, unless the arguments name a store."""
    home = _scratch_home() if folder is None else Home.create(folder)
    if folder is None and "store" not in arguments:
        _warn_of_unused_store()
        arguments = {**arguments, "store": ""}
    settings, vault = (
        load_settings(home.settings, arguments),
        Vault(None if folder is None else home),
    )
    if settings.store:
        return SharedDeployment(home, settings, vault, clock)
    return LocalDeployment(home, settings, vault, clock, in_memory=folder is None)


class Deployment:
    store: Store
    outputs: Outputs
    kept_rows: KeptRows
    membership: Membership
    has_peers: bool
    """Whether other schedulers, each with a clock of its own, may be working on the store."""
    on_standby_since: datetime | None = None
    """When this process began to stand by, if that is how it has come to schedule."""
    _environment: Environment

    def __init__(self, home: Home, settings: Settings, vault: Vault, clock: Clock) -> None:
        self.home = home
        self.settings = settings
        self.vault = vault
        self.clock = clock
        self.host = settings.host or socket.gethostname()

    @property
    def is_in_memory(self) -> bool:
        return self._environment.in_memory

    def make_runners(self) -> Runners:
        limit = int(self.settings.run_output_mb * MEGABYTE)
        return Runners(self._environment, self.outputs.create, limit)

    def schedulers(self) -> list[Member]:
        return [m for m in self.membership.members() if m.takes_work and m.role is Role.SCHEDULER]

    # Saving tasks

    def for_passwords(self, keep: Keep | None) -> Keep | None:
        """What is to be done with a password that was typed into a task."""
        return keep

    def spelled_out(self, task: Task) -> Task:
        """The task, with all that it must say in order to be stored here."""
        return task

    def check_placement(self, task: Task) -> None:
        """Raise InputError if the task's queue or host cannot be had."""

    def count_from_this_boot(self, drafts: Iterable[Draft]) -> None:
        """Keep an On start that has just been saved from running before its host's next boot."""

    def obstacles(self, task: Task, runners: Runners, *, connect: bool) -> list[str]:
        """What would make the task fail or wait now."""
        raise NotImplementedError

    # Working with or without a scheduler

    def nudge(self) -> None:
        """Wake the scheduler after a write, if the store does not."""

    def known_dead(self) -> dict[str, set[int]]:
        """The owners that any process can tell to be dead, each with the tasks to settle."""
        return {}

    def check_run_now(self, name: str, task: Task | None) -> None:
        """Raise RunbellError if a run that was asked for now would not be taken up."""
        raise NotImplementedError

    def leaves_requests_to_us(self) -> bool:
        """Whether this process is to see a requested run through itself."""
        return False

    def redis(self) -> "Link | None":
        """The way to the workers' queues, if there can be any."""
        return None

    # Scheduling

    def begin_scheduling(self) -> str | None:
        """Raise RunbellError if this process may not. Return the address to hear nudges on."""
        raise NotImplementedError

    def listen(self, on_news: Callable[[], object]) -> Callable[[], None]:
        """Have `on_news` called after each write that brings no nudge. Return the way to stop."""
        return lambda: None

    def keep_scheduling(self) -> None:
        """Raise LostStoreError or AlreadyRunningError if this process may no longer."""

    def confirm_store(self) -> None:
        """Raise LostStoreError if the store has been moved, deleted or replaced."""

    def end_scheduling(self) -> None:
        """Let another process begin."""

    def check_clock(self) -> None:
        """Raise StoreError if the store shows this machine's clock to be far out."""

    def skew(self) -> timedelta:
        """How far this machine's clock is ahead of the store's."""
        return timedelta()

    def set_aside(self, owner: str, *, is_aside: bool) -> None:
        """Let the others know whether this member starts runs. It returns at once."""

    def at_work(self, role: Role) -> list[Member]:
        """Those on a shared store that start runs, and whose heartbeats are on time."""
        return []

    def is_covered(self, gap: Gap, owner: str) -> bool:
        """Whether another scheduler kept the schedule while `owner` could not."""
        return False


class LocalDeployment(Deployment):
    """One process schedules it, by holding the home's instance lock."""

    has_peers = False

    def __init__(
        self, home: Home, settings: Settings, vault: Vault, clock: Clock, *, in_memory: bool
    ) -> None:
        from runbell.store.sqlite.kept_rows import KeptRowFiles
        from runbell.store.sqlite.opening import open_local

        super().__init__(home, settings, vault, clock)
        opened, self._confirm_store = open_local(home, self.host, in_memory=in_memory)
        self.store, self.outputs, self.membership = opened
        self.kept_rows = KeptRowFiles(home.kept_rows, clock)
        self._environment = Environment(in_memory, vault, kept_rows=self.kept_rows)
        self._lock = InstanceLock(home, "scheduler")
        self._leftovers = Leftovers()

    def check_placement(self, task: Task) -> None:
        if lacks := self._beyond_one_machine(task):
            raise InputError(" ".join(lacks)).at("queue" if task.queue else "host")

    def obstacles(self, task: Task, runners: Runners, *, connect: bool) -> list[str]:
        of_ping = set(task.secret_names).difference(task.action.secret_names) if task.ping else None
        missing = sorted(of_ping - self.vault.names().keys()) if of_ping else []
        return [
            *self._beyond_one_machine(task),
            *runners.obstacles(task.action, connect=connect),
            *map(self.vault.why_missing, missing),
        ]

    def nudge(self) -> None:
        self._lock.nudge()

    def known_dead(self) -> dict[str, set[int]]:
        owners = self.store.owners()
        return {
            owner: {
                record.id
                for record in self.store.records(owners[owner])
                if not any(
                    run.owner == owner and self._leftovers.still_run(record, run)
                    for run in record.running
                )
            }
            for owner in self.membership.dead_among(owners)
        }

    def check_run_now(self, name: str, task: Task | None) -> None:
        if task:
            self.check_placement(task)

    def leaves_requests_to_us(self) -> bool:
        return self._lock.holder() is None

    def begin_scheduling(self) -> str:
        self.confirm_store()
        if address := self._lock.take():
            return address
        holder = self._lock.holder()
        process = f" (process {holder.pid})" if holder else ""
        raise AlreadyRunningError(
            f"A scheduler is already running on {self.home.folder}{process}. "
            "Quit that one first, or use another home."
        )

    def keep_scheduling(self) -> None:
        self.confirm_store()
        if not self._lock.keep():
            raise AlreadyRunningError(
                f"The locks in {self.home.locks} were removed, and another scheduler has started "
                "since. That one goes on."
            )

    def confirm_store(self) -> None:
        self._confirm_store()

    def end_scheduling(self) -> None:
        self._lock.leave()

    def _beyond_one_machine(self, task: Task) -> list[str]:
        lacks = []
        if task.queue:
            lacks.append(
                f'The queue "{task.queue}" needs workers, and they need a Redis store. '
                "Take the queue off the task, or connect to one."
            )
        if not task.belongs_on(self.host):
            lacks.append(
                f"It runs only on {task.host}, and this is {self.host}. Take the host off the task."
            )
        return lacks


class SharedDeployment(Deployment):
    """Any number of processes schedule it, on any machines.

    Only a scheduler has listened for long enough to tell a dead owner from an outage.
    """

    has_peers = True

    def __init__(self, home: Home, settings: Settings, vault: Vault, clock: Clock) -> None:
        from runbell.store.redis.opening import open_redis

        super().__init__(home, settings, vault, clock)
        opened = open_redis(settings, home, vault, self.host, clock)
        self.store, self.outputs, self.membership = opened.store, opened.outputs, opened.membership
        self._redis, self.kept_rows = opened.store, opened.kept_rows
        self._heartbeats = opened.membership
        self._environment = Environment(
            False, vault, is_shared=True, hidden=opened.passwords, kept_rows=self.kept_rows
        )

    def for_passwords(self, keep: Keep | None) -> Keep:
        return refuse_password

    def spelled_out(self, task: Task) -> Task:
        """Name the zone and the host that it would otherwise take from where it is read."""
        action = task.action
        if task.import_key and isinstance(action, Process) and action.cwd == str(Path.home()):
            action = replace(action, cwd="~")
        host = task.host or (self.host if task.needs_host else None)
        when = tuple(starmap(self._zoned, enumerate(task.triggers)))
        if task.needs_days_tz and not task.days_tz:
            task = replace(task, days_tz=self._zone_name("days_tz"))
        return replace(task, when=when, action=action, host=host)

    def count_from_this_boot(self, drafts: Iterable[Draft]) -> None:
        drafts = [draft for draft in drafts if draft.task.runs_on_start]
        boots = {member.host: member.boot for member in self.schedulers()} if drafts else {}
        for draft in drafts:
            old = draft.original.task if draft.original.id else None
            if not (old and old.runs_on_start and old.host == draft.task.host):
                draft.note(boot=boots.get(str(draft.task.host)))

    def obstacles(self, task: Task, runners: Runners, *, connect: bool) -> list[str]:
        """What this machine lacks says nothing of the one that will run it."""
        lacks = []
        members = self.membership.members() if task.queue else ()
        workers = [member for member in members if member.is_alive and task.queue in member.queues]
        if task.queue and not workers:
            lacks.append(
                f'No worker is serving the queue "{task.queue}". '
                f"Start one with: runbell worker --queue {task.queue}"
            )
        elif workers and all(worker.is_aside for worker in workers):
            lacks.append(
                f'The workers on the queue "{task.queue}" start nothing. They are draining, '
                "RQ has suspended them, or their clocks are wrong."
            )
        if task.host and task.host not in (member.host for member in self.schedulers()):
            lacks.append(f'It needs "runbell serve" on {task.host}, and none is running there.')
        return lacks

    def check_run_now(self, name: str, task: Task | None) -> None:
        if not self.schedulers():
            raise RunbellError(
                'No scheduler is running on this shared store, and only one may start "'
                f'{name}". Run "runbell serve" on a machine that should.'
            )

    def redis(self) -> "Link":
        return self._redis.link

    def begin_scheduling(self) -> None:
        self._redis.check_server()
        self.check_clock()
        boot = self.clock.boot()
        # Each would take the other's boot for a new one of its own, and run On start tasks again.
        peers = self.at_work(Role.SCHEDULER)
        if any(peer.host == self.host and peer.boot != boot for peer in peers):
            raise RunbellError(
                f'Another machine is serving this schedule under the name "{self.host}". '
                f'Give this one a name of its own, with host = "NAME" in {self.home.settings}.'
            )

    def listen(self, on_news: Callable[[], object]) -> Callable[[], None]:
        return self._redis.listen(on_news)

    def check_clock(self) -> None:
        if (skew := abs(self.skew())) >= FAR_BACK:
            raise StoreError(
                f"This machine's clock is {rough_duration(skew)} away from that of Redis, so it "
                "cannot share the schedule. Set the one that is wrong."
            )

    def skew(self) -> timedelta:
        return self._redis.skew(self.clock)

    def set_aside(self, owner: str, *, is_aside: bool) -> None:
        self._heartbeats.set_aside(owner, is_aside=is_aside)

    def is_covered(self, gap: Gap, owner: str) -> bool:
        since, at_work = gap.start or gap.end, self.at_work(Role.SCHEDULER)
        if gap.cause is not Cause.STORE:
            return any(peer.name != owner and (peer.started or since) <= since for peer in at_work)
        # A short outage can fall between two heartbeats, and a full server still takes them.
        length = gap.end - since
        unbroken = {member.name for member in at_work if member.steady_for >= length}
        return length > 2 * self.settings.heartbeat and bool(unbroken) and owner not in unbroken

    def at_work(self, role: Role) -> list[Member]:
        """One that was killed counts as alive for some beats more, but does nothing in them."""
        import psutil

        here = self.host, self.clock.boot()
        return [
            member
            for member in self.membership.members()
            if member.role is role
            and member.takes_work
            and member.steady_for
            and ((member.host, member.boot) != here or psutil.pid_exists(member.pid))
        ]

    def _zoned(self, index: int, trigger: Trigger) -> Trigger:
        if not trigger.follows_local_zone:
            return trigger
        return replace(trigger, tz=self._zone_name("when", index, "tz"))

    def _zone_name(self, *field: str | int) -> str:
        if (zone := str(self.clock.zone())) not in zone_names():
            raise InputError(
                "A shared task names its zone, and this machine's has no name. "
                "Give one, such as Europe/Berlin."
            ).at(*field)
        return zone


def refuse_password(suggested: str, value: str) -> str:
    name = as_secret_name(suggested)
    raise InputError(
        "A shared task cannot hold a password, and the machines that run it cannot read this "
        f"one's secrets. Write {reference(name)} in its place, and on each of them run: "
        f"runbell secret set {name}"
    )


def _warn_of_unused_store() -> None:
    if variable := overriding_variable("store"):
        logger.warning(
            "Scheduler() keeps its schedule in memory, and does not use %s. For the shared "
            "schedule, use Scheduler.default() or Scheduler(store=...).",
            variable,
        )


def _scratch_home() -> Home:
    """Where a schedule in memory keeps its output and locks, for as long as it lives."""
    home = Home.create(tempfile.mkdtemp(prefix="runbell-"))
    weakref.finalize(home, _remove_scratch_home, home.folder, os.getpid())
    return home


def _remove_scratch_home(folder: Path, maker: int) -> None:
    if os.getpid() == maker:
        shutil.rmtree(folder, ignore_errors=True)
