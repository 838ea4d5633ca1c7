"""What a newer Runbell has stored sets one task aside untouched, and stops nothing else."""

import json
import sqlite3
from contextlib import closing, suppress
from datetime import timedelta

import pytest

from runbell import After, At, Calendar, Cron, InputError, Remind, RunState, Sql, Task
from runbell.model.conditions import MainsPower
from runbell.model.member import Role
from runbell.model.record import Saving
from runbell.planning import edits
from runbell.planning.draft import Draft
from tests.simulation import JOB
from tests.store.records import AT, NOW, with_runs

MINUTELY = Cron("* * * * *")


class SqliteJson:
    """The stored JSON itself. Its places are "definition", "progress", and a run's number."""

    def __init__(self, path):
        self._path = path

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self._path, isolation_level=None)) as connection:
            return connection.execute(statement, values).fetchall()

    def all_of(self, task_id):
        ((definition, progress),) = self.sql(
            "SELECT definition, progress FROM tasks WHERE id = ?", task_id
        )
        runs = self.sql("SELECT number, details FROM runs WHERE task_id = ?", task_id)
        return {"definition": definition, "progress": progress, **dict(runs)}

    def put(self, task_id, place, text):
        if isinstance(place, int):
            where = "task_id = ? AND number = ?"
            self.sql(f"UPDATE runs SET details = ? WHERE {where}", text, task_id, place)
            # As any Runbell does when it writes a run.
            self.sql("UPDATE tasks SET revision = revision + 1 WHERE id = ?", task_id)
        else:
            self.sql(f"UPDATE tasks SET {place} = ? WHERE id = ?", text, task_id)

    def alter_calendar(self, name, change):
        ((details,),) = self.sql("SELECT details FROM calendars WHERE name = ?", name)
        self.sql("UPDATE calendars SET details = ? WHERE name = ?", change(details), name)

    def add(self, notice, presence, gap):
        self.sql("INSERT INTO notices VALUES (NULL, 1, ?, 0, 0)", json.dumps(notice))
        self.sql("REPLACE INTO presence VALUES (1, ?)", json.dumps(presence))
        self.sql("INSERT INTO gaps VALUES (NULL, ?, 1, 2)", gap["cause"])


class RedisJson:
    def __init__(self, server):
        self._server = server

    def all_of(self, task_id):
        with self._server.client() as client:
            task = client.hgetall(f"runbell:task:{task_id}")
            runs = client.hgetall(f"runbell:runs:{task_id}")
        return {k.decode(): v for k, v in task.items()} | {int(k): v for k, v in runs.items()}

    def put(self, task_id, place, text):
        kind = "runs" if isinstance(place, int) else "task"
        self._server.command("HSET", f"runbell:{kind}:{task_id}", place, text)

    def alter_calendar(self, name, change):
        details = self._server.command("HGET", "runbell:calendars", name).decode()
        self._server.command("HSET", "runbell:calendars", name, change(details))

    def add(self, notice, presence, gap):
        self._server.command("XADD", "runbell:notices", "1-0", "json", json.dumps(notice))
        self._server.command("HSET", "runbell:meta", "presence", json.dumps(presence))
        self._server.command("ZADD", "runbell:gaps", 2, json.dumps(gap))


@pytest.fixture(params=["sqlite", "redis"])
def kind(request):
    return request.param


@pytest.fixture
def sim(kind, request, simulate):
    return simulate(store=request.getfixturevalue("redis_server").url if kind == "redis" else "")


@pytest.fixture
def stored(kind, request, sim):
    if kind == "redis":
        return RedisJson(request.getfixturevalue("redis_server"))
    return SqliteJson(sim.scheduler.home.store)


def alter(stored, task_id, place, *path, to):
    whole = inner = json.loads(stored.all_of(task_id)[place])
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = to
    stored.put(task_id, place, json.dumps(whole, separators=(",", ":")))


@pytest.fixture
def job(sim):
    """Runs 1 to 3 are history, 4 is running under an owner that has died, and 5 is the last."""
    sim.add("parent", MINUTELY)
    sim.add("job", [MINUTELY, After("parent")], needs=(MainsPower(),))
    store = sim.deployment.store
    record = with_runs(store, sim.scheduler.task("job"), *["succeeded"] * 3, output_size=10)
    record = with_runs(store, record, "running", started=NOW, owner="dead")
    return with_runs(store, record, "succeeded")


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("definition", "priority"), 3),
        (("definition", "overlap"), "merge"),
        (("definition", "when", 0, "except"), "holidays"),
        (("definition", "when", 0, "type"), "sunrise"),
        (("definition", "action", "user"), "ann"),
        (("definition", "action", "type"), "teleport"),
        (("definition", "needs", 0, "percent"), 50),
        (("definition", "needs", 0, "type"), "full_moon"),
        (("progress", "snoozed"), True),
        (("progress", "results"), ["vetoed"]),
        (("progress", "rewind"), {"started": [], "settled": None, "leaps": 1}),
        ((4, "hold"), "approval"),
        ((4, "reason"), [{"code": "waiting", "language": "de"}]),
        ((4, "approved_by"), "ann"),
        ((5, "state"), "vetoed"),
        ((5, "origin"), "webhook"),
    ],
    ids=str,
)
def test_an_unknown_value_sets_its_task_aside_and_the_others_run(sim, stored, job, path, value):
    alter(stored, job.id, *path, to=value)
    before = stored.all_of(job.id)
    sim.start()
    sim.run_for(minutes=2)
    record = sim.scheduler.task("job")
    assert (record.state, "needs a newer Runbell" in record.problem) == ("broken", True)
    assert (sim.starts("job"), sim.starts("parent")) == ([], ["00:01:00", "00:02:00"])
    assert len(sim.scheduler.runs("job")) == 5
    assert stored.all_of(job.id) == before
    sim.scheduler.check_store()


def test_no_command_rewrites_it(sim, stored, job):
    alter(stored, job.id, "progress", "snoozed", to=True)
    before, scheduler, store = stored.all_of(job.id), sim.scheduler, sim.deployment.store
    for refused in (
        lambda: scheduler.pause("job"),
        lambda: scheduler.resume("job"),
        lambda: edits.request(Draft(scheduler.task("job"), AT)),
        lambda: scheduler.replace(Task("job", MINUTELY, JOB)),
        lambda: scheduler.save([Saving(Task("new", MINUTELY, JOB)), Saving(job.task)]),
    ):
        with pytest.raises(InputError, match="needs a newer Runbell"):
            refused()
    with suppress(InputError):
        scheduler.stop_run("job")
    with suppress(InputError):
        scheduler.replace(Task("renamed", MINUTELY, JOB), "parent")
    scheduler.confirm_date()
    assert (store.prune_history(None, 1), store.prune_output(0)) == ([], [])
    draft = Draft(scheduler.task("job"), AT)
    draft.add(NOW)
    store.commit([draft.change()])
    assert stored.all_of(job.id) == before


def test_the_history_of_the_others_is_still_pruned(sim, stored, job):
    alter(stored, job.id, "definition", "priority", to=3)
    store = sim.deployment.store
    other = with_runs(store, sim.scheduler.task("parent"), *["succeeded"] * 3, output_size=10)
    assert store.prune_output(50) == [(other.id, 1)]
    assert store.prune_history(None, 1) == [(other.id, 2)]


def test_it_can_be_removed_and_brought_back_as_it_was(sim, stored, job):
    alter(stored, job.id, "progress", "snoozed", to=True)
    before = stored.all_of(job.id)
    sim.scheduler.restore(*sim.scheduler.remove("job"))
    assert (sim.scheduler.task("job").needs_newer, stored.all_of(job.id)) == (True, before)
    sim.scheduler.remove("job")
    assert sim.deployment.store.purge(sim.clock.now() + timedelta(days=31)) == [job.id]


def test_changes_to_a_database_wait_for_its_run_that_holds_that(sim, stored, ads):
    change = Sql(ads.url, "DELETE FROM ads WHERE id = 1")
    sim.add("first", At(NOW + timedelta(seconds=10)), change, takes=600)
    sim.add("second", At(NOW + timedelta(seconds=20)), change)
    sim.start()
    sim.run_for(seconds=15)
    sim.crash()
    alter(stored, 1, 1, "approved_by", to="ann")
    sim.start()
    sim.run_for(minutes=1)
    assert sim.starts("second") == []
    assert 'The change before it is "first"' in sim.scheduler.why("second")
    sim.scheduler.remove("first")
    sim.run_for(minutes=1)
    assert len(sim.starts("second")) == 1


def test_older_history_is_read_as_far_as_it_can_be_and_never_written_back(sim, stored, job):
    alter(stored, job.id, 1, "approved_by", to="ann")
    alter(stored, job.id, 2, "state", to="vetoed")
    before, store = stored.all_of(job.id), sim.deployment.store
    second, first = store.runs(job.id)[-2:]
    assert (first.state, first.output_size) == (RunState.SUCCEEDED, 10)
    assert second.reason == "Only a newer Runbell can tell what became of it."
    draft = Draft(*store.records([job.id]), AT)
    draft.amend(first, count=0)
    assert (store.commit([draft.change()]), draft.record.state) == (set(), "active")
    assert stored.all_of(job.id)[1] == before[1]


def test_a_notice_a_gap_and_the_presence_stop_nothing(sim, stored):
    at = "2027-01-03T00:00:00Z"
    stored.add(
        {"at": at, "title": {"picture": "bell"}, "body": "Ring.", "sound": "bell"},
        {"seen": at, "absence": "on_holiday", "mood": "fine"},
        {"cause": "on_holiday", "start": at, "end": at},
    )
    store = sim.deployment.store
    (notice,) = store.undelivered_notices("mail")
    assert (notice.title, notice.body) == ("A notice from a newer Runbell", "Ring.")
    assert (store.gaps(), store.presence().seen.day) == ([], 3)
    sim.add("job", MINUTELY, Remind("hello"))
    sim.start()
    sim.run_for(minutes=1)
    assert sim.starts("job") == ["00:01:00"]
    store.check()


@pytest.mark.parametrize("kind", ["redis"])
def test_a_member_in_an_unknown_role_is_not_listed(sim, redis_server):
    membership = sim.deployment.membership
    known = membership.register(Role.WORKER)
    entry = redis_server.command("HGET", "runbell:members", known.name).decode()
    entry = entry.replace('"worker"', '"auditor"').replace(known.name, "newer")
    redis_server.command("HSET", "runbell:members", "newer", entry)
    assert [member.name for member in membership.members()] == [known.name]
    known.release()


def test_a_task_on_a_newer_calendar_is_set_aside_and_loses_no_time(sim, stored):
    def rewrite_calendar(old, new):
        stored.alter_calendar("off", lambda details: details.replace(old, new))
        # Any write to a calendar gives a new revision, as that of the newer Runbell would.
        sim.scheduler.calendars.set(Calendar(f"other {len(new)}", hours="sun"))

    sim.scheduler.calendars.set(Calendar("off", hours="sat"))
    sim.add("job", MINUTELY, except_="off")
    sim.add("other", MINUTELY)
    before = stored.all_of(1)
    rewrite_calendar('"calendar":{', '"calendar":{"moon":1,')
    sim.start()
    sim.run_for(minutes=2, seconds=30)
    record = sim.scheduler.task("job")
    assert (record.state, record.needs_newer) == ("broken", True)
    assert record.problem == 'Its calendar "off" needs a newer Runbell, so it is left as it is.'
    assert (len(sim.starts("other")), stored.all_of(1)) == (2, before)
    with pytest.raises(InputError, match='calendar "off" cannot be read: it needs a newer Runbell'):
        sim.add("new", MINUTELY, except_="off")

    sim.crash()
    rewrite_calendar('"moon":1,', "")
    sim.start()
    sim.run_for(seconds=20)
    assert sim.history("job") == ["00:01:00 missed", "00:02:00 succeeded"]
