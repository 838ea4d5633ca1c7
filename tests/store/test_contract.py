"""What every store must do. A new kind of store joins the `deployment` fixture."""

from contextlib import closing

import pytest
from msgspec.structs import replace

from runbell import After, DuplicateNameError, Notice, Remind, RunState, Shell, StoreError, Task
from runbell.model.calendars.calendar import Calendar
from runbell.model.calendars.record import CalendarChange, CalendarRecord
from runbell.model.downtime import Cause, Gap, Presence
from runbell.model.errors import StaleError
from runbell.model.files import FileState
from runbell.model.log import Logged
from runbell.model.member import Role
from runbell.model.run import Held, Origin
from runbell.planning import lifecycle, links
from runbell.planning.draft import Draft
from runbell.planning.edits import new_record
from runbell.store.versions import mask_old_output
from tests.store.records import (
    ANN,
    AT,
    NOW,
    deployment_on,
    record_of,
    redefined,
    removals,
    with_runs,
)
from tests.support import eventually, seconds


@pytest.fixture(params=["sqlite", "memory", "redis"])
def deployment(request, home):
    url = request.getfixturevalue("redis_url") if request.param == "redis" else ""
    return deployment_on(url, None if request.param == "memory" else home, heartbeat="0.2s")


@pytest.fixture
def store(deployment):
    return deployment.store


def test_records_come_back_as_they_were_committed(store):
    one, two = store.save([record_of("one"), record_of("two")])
    one = with_runs(store, one, "failed", "waiting", why="é'\"", last_due=NOW, exit_code=-9)
    assert store.records() == [one, two]
    assert store.records([two.id]) == [two]
    assert store.runs(one.id) == [one.open_runs[0], one.last]
    assert store.run((one.id, 1)) == one.last
    assert store.ids_by_name(["two", "Two"]) == {"two": two.id}


@pytest.mark.parametrize("names", [["new", "taken"], ["new", "new"]])
def test_a_taken_name_adds_nothing(store, names):
    store.save([record_of("taken")])
    with pytest.raises(DuplicateNameError):
        store.save([record_of(name) for name in names])
    assert list(store.ids_by_name()) == ["taken"]


def test_a_change_from_a_stale_revision_is_refused_whole_and_alone(store):
    stale, fresh = store.save([record_of("stale"), record_of("fresh")])
    with_runs(store, stale, "skipped")
    drafts = [Draft(stale, AT), Draft(fresh, AT)]
    for draft in drafts:
        draft.add(NOW)
        draft.post(f"{draft.record.name} waits", "", trouble=True)
    assert store.commit([draft.change() for draft in drafts]) == {stale.id}
    assert [(run.task, run.state) for run in store.runs()] == [
        ("fresh", "waiting"),
        ("stale", "skipped"),
    ]
    assert [notice.title for notice in store.notices()] == ["fresh waits"]


def set_calendar(store, users=None, **keywords):
    record = CalendarRecord("off", Calendar("off", dates="2027-01-05"))
    store.save([], [], [CalendarChange("off", record, users)], **keywords)
    return record


def user_of_calendar(name):
    record = record_of(name)
    return replace(record, task=replace(record.task, except_="off"))


def test_each_write_to_a_calendar_is_in_the_feed_with_a_new_revision(store):
    position, record = store.feed_position(), set_calendar(store)
    first = store.calendar_revision()
    assert store.calendars() == (first, {"off": record})
    assert store.feed(position).calendar_revision == first
    store.save([], [], [CalendarChange("off", None)])
    assert store.calendars().records == {}
    assert store.calendar_revision() not in ("", first)


def test_only_a_user_of_calendars_is_refused_for_being_planned_by_old_ones(store):
    user, plain = store.save([user_of_calendar("user"), record_of("plain")])
    set_calendar(store)
    changes = [Draft(record, AT).change() for record in (user, plain)]
    assert store.commit(changes, planned_by="") == {user.id}
    assert store.commit(changes[:1], planned_by=store.calendar_revision()) == set()


def test_a_calendar_does_not_change_without_a_task_that_uses_it(store):
    kept, removed = store.save([user_of_calendar("kept"), user_of_calendar("removed")])
    store.save([], removals=removals([removed.id]))
    assert store.calendar_users(["off", "other"]) == {kept.id}
    with pytest.raises(StaleError):
        set_calendar(store, frozenset())
    assert store.calendars() == ("", {})
    set_calendar(store, frozenset([kept.id]))
    with pytest.raises(StaleError):
        store.restore([Draft(removed, AT).change()], planned_by="")
    assert store.records() == [kept]


def test_tied_changes_are_refused_together(store):
    records = store.save([record_of(name) for name in ("stale", "tied", "free")])
    with_runs(store, records[0], "skipped")
    stale, tied, _ = drafts = [Draft(record, AT) for record in records]
    stale.is_tied = tied.is_tied = True
    assert store.commit([draft.change() for draft in drafts]) == {records[0].id, records[1].id}


def test_saving_with_a_stale_change_saves_nothing(store):
    stale, fresh = store.save([record_of("stale"), record_of("fresh")])
    with_runs(store, stale, "skipped")
    with pytest.raises(StaleError):
        store.save([record_of("new")], [Draft(fresh, AT).change(), Draft(stale, AT).change()])
    assert store.records()[1:] == [fresh]


def test_followers_are_found_by_their_present_definition(store):
    (child,) = store.save([new_record(Task("child", After("one"), Remind("hello")), AT)])
    assert store.followers(["one", "two"]) == [child]
    draft = Draft(child, AT)
    links.follow_rename(draft, "one", "two")
    store.save([], [draft.change()])
    assert (store.followers(["one"]), len(store.followers(["two"]))) == ([], 1)
    store.save([], removals=removals([child.id]))
    assert store.followers(["two"]) == []


def test_each_service_has_its_own_place_among_the_notices(store):
    store.commit([], notices=[Notice(NOW, "old", "")])
    store.mark_delivered("mail")
    store.mark_delivered("chat")
    store.commit([], notices=[Notice(NOW, title, "") for title in ("one", "two")])
    one, two = store.undelivered_notices("mail")
    store.mark_delivered("mail", one.id)
    assert (store.undelivered_notices("mail"), store.undelivered_notices("chat")) == (
        [two],
        [one, two],
    )


def test_the_store_itself_refuses_a_second_start_of_one_due_time(store):
    draft = Draft(store.save([record_of("job")])[0], AT)
    for _ in range(2):
        lifecycle.start(draft, draft.add(NOW), "owner")
    with pytest.raises(StoreError):
        store.commit([draft.change()])
    assert store.runs() == []


def test_a_removed_task_is_hidden_until_restored_and_gone_once_purged(store):
    record = with_runs(store, store.save([record_of("job")])[0], "running", owner="me")
    assert store.owners() == {"me": {record.id}}
    store.save([], removals=removals([record.id]))
    assert (store.records(), store.runs(), store.owners(), store.ids_by_name()) == ([], [], {}, {})
    assert store.commit([Draft(record, AT).change()]) == {record.id}
    store.restore([Draft(store.removed([record.id])[0], AT).change()])
    assert store.records() == [replace(record, revision=record.revision + 1)]
    store.save([], removals=removals([record.id]))
    assert (store.purge(NOW), store.purge(NOW + seconds(1))) == ([], [record.id])
    assert store.removed([record.id]) == []
    assert store.save([record_of("job")])[0].id > record.id


def test_the_feed_gives_how_changed_things_stand(store):
    kept, gone, _ = store.save([record_of(name) for name in ("kept", "gone", "untouched")])
    position = store.feed_position()
    kept = with_runs(store, kept, "succeeded")
    store.save([], removals=removals([gone.id]))
    news = store.feed(position)
    assert (news.records, news.runs, news.removed) == ([kept], [kept.last], [gone.id])
    assert not store.feed(news.position).records


def test_the_feed_can_leave_out_one_author(store):
    (record,) = store.save([record_of("job")])
    position = store.feed_position()
    store.commit([Draft(record, AT).change()], author="me")
    assert store.feed(position, ignoring="you").records
    assert not store.feed(position, ignoring="me").records


def test_the_feed_is_bounded_and_says_when_it_no_longer_reaches_back(
    deployment, monkeypatch, caplog
):
    monkeypatch.setattr(
        f"runbell.store.{'redis.store' if deployment.has_peers else 'sqlite.feed'}.ENTRIES_KEPT", 10
    )
    store, positions = deployment.store, []
    for _ in range(100):
        positions.append(store.feed_position())
        store.commit([], notices=[Notice(NOW, "news", "")])
    assert [store.feed(positions[place]).lost for place in (0, -11, -10)] == [True, True, False]
    assert not caplog.records


def test_the_feed_tells_of_each_of_many_writes(store):
    position = store.feed_position()
    records = [store.save([record_of(f"task {number}")])[0] for number in range(101)]
    assert store.feed(position).records == records


def test_each_notice_is_taken_for_sending_once(store):
    store.commit([], notices=[Notice(NOW, "one", ""), Notice(NOW, "two", "")])
    assert [notice.title for notice in store.take_unsent_notices()] == ["one", "two"]
    assert (store.take_unsent_notices(), len(store.notices())) == ([], 2)


def test_presence_and_gaps_are_kept_except_gaps_seen_under_a_wrong_date(store):
    gaps = [Gap(Cause.ASLEEP, None, NOW + seconds(ahead)) for ahead in (1, 10**8, 2)]
    store.commit([], presence=Presence("boot", NOW, Cause.CRASHED), gaps=gaps)
    assert store.presence() == Presence("boot", NOW, Cause.CRASHED)
    assert (store.gaps(), store.gaps(1)) == ([gaps[0], gaps[2]], [gaps[2]])


def test_pruning_history_keeps_open_runs_the_last_success_and_the_last_failure(store):
    states = ["running", "succeeded", "failed", "succeeded", "timed_out", *["skipped"] * 5]
    record = with_runs(store, store.save([record_of("job")])[0], *states, output_size=1)
    assert store.prune_history([record.id], keep=5) == [(record.id, n) for n in (2, 3, 6, 7, 8)]
    assert [run.number for run in store.runs()] == [10, 9, 5, 4, 1]


def ran(late):
    return {"origin": Origin.REQUEST, "started": NOW, "ended": NOW + seconds(late)}


def test_a_brief_history_counts_the_successes_that_ended_since_and_gives_the_others(store):
    job, new, gone = store.save([record_of(name) for name in ("job", "new", "gone")])
    for late in (-1, 0, 0.5, 9, 1):
        job = with_runs(store, job, "succeeded", **ran(late))
    with_runs(store, job, "failed", "missed", "waiting")
    store.save([], removals=removals([with_runs(store, gone, "failed").id]))

    def brief(late):
        [history] = store.brief_histories([job.id, new.id, gone.id], NOW + seconds(late)).values()
        assert history.oldest.number == 1
        assert [run.number for run in history.others] == [8, 7, 6]
        return history.successes, history.last_success and history.last_success.number

    assert [brief(late) for late in (-1, 0, 0.25, 9, 9.5)] == [
        *((5, 4), (4, 4), (3, 4), (1, 4), (0, None))
    ]


@pytest.mark.parametrize("length", [1000, 1001])
def test_a_brief_history_covers_all_of_a_long_one(store, length):
    record = with_runs(store, store.save([record_of("job")])[0], "failed")
    record = with_runs(store, record, "succeeded", **ran(1))
    with_runs(store, record, *["succeeded"] * (length - 2), **ran(0))
    history = store.brief_histories([record.id], NOW)[record.id]
    assert (history.successes, history.last_success.number) == (length - 1, 2)
    assert history.others == [history.oldest] == [store.run((record.id, 1))]


def test_the_last_results_are_the_last_success_and_a_later_failure(store):
    failing, mended, new = store.save([record_of(name) for name in ("failing", "mended", "new")])
    with_runs(store, failing, "succeeded", "succeeded", "failed", "timed_out", "skipped")
    with_runs(store, mended, "failed", "succeeded", "waiting")
    found = store.last_results([failing.id, mended.id, new.id])
    assert [(run.task, run.number) for run in found] == [
        ("failing", 2),
        ("failing", 4),
        ("mended", 2),
    ]


def test_pruning_output_drops_the_oldest_but_not_the_last_failures(store):
    states = ["failed", *["succeeded"] * 4]
    record = with_runs(store, store.save([record_of("job")])[0], *states, output_size=100)
    assert store.prune_output(keep_bytes=300) == [(record.id, 2), (record.id, 3)]
    assert [run.output_size for run in store.runs()] == [100, 100, 0, 0, 100]


def test_output_that_has_gone_in_any_way_is_no_longer_counted(store):
    kept, purged = store.save([record_of("kept"), record_of("purged")])
    with_runs(store, kept, *["succeeded"] * 5, output_size=100)
    with_runs(store, purged, "succeeded", output_size=100)
    store.save([], removals=removals([purged.id]))
    store.purge(NOW + seconds(1))
    store.prune_history(None, keep=4)
    assert store.prune_output(400) == []
    assert (store.prune_output(399), store.prune_output(300)) == ([(kept.id, 2)], [])


def holding(record, *names, most=1, is_tied=False):
    holds = tuple(Held(name, most) for name in names)
    draft = Draft(record, AT)
    draft.add(NOW, RunState.RUNNING, Origin.REQUEST, started=NOW, owner="us", holds=holds)
    draft.is_tied = is_tied
    return draft.change()


def ending(change, is_tied=False):
    draft = Draft(change.record, AT)
    draft.update(change.runs[0], state=RunState.SUCCEEDED)
    draft.is_tied = is_tied
    return draft.change()


def test_no_two_open_runs_hold_one_thing(store):
    first, second, third, free = store.save(list(map(record_of, "abcd")))
    changes = [holding(first, "shop", "disk"), holding(second, "disk"), holding(free, "printer")]
    assert store.commit(changes) == {second.id}
    assert store.commit([holding(third, "tape", "shop")]) == {third.id}
    assert store.commit([holding(third, "tape")]) == set()


def test_as_many_runs_hold_a_thing_as_the_strictest_of_them_allows(store):
    a, b, c, d, e = store.save(list(map(record_of, "abcde")))
    assert store.commit([holding(a, "net", most=3), holding(b, "net", most=1)]) == {b.id}
    assert store.commit([holding(c, "net", most=2), holding(d, "net", most=3)]) == {d.id}
    assert store.commit([holding(e, "net", most=9)]) == {e.id}


def test_what_a_run_holds_is_free_in_the_commit_that_ends_it(store):
    first, second = store.save(list(map(record_of, "ab")))
    store.commit([held := holding(first, "shop")])
    assert store.commit([holding(second, "shop"), ending(held)]) == set()


def test_an_ending_that_is_refused_frees_nothing(store):
    first, second, third, fourth = store.save(list(map(record_of, "abcd")))
    store.commit([held := holding(first, "shop"), holding(fourth, "disk")])
    changes = [
        ending(held, is_tied=True),
        holding(second, "shop"),
        holding(third, "disk", is_tied=True),
    ]
    assert store.commit(changes) == {first.id, second.id, third.id}


def test_a_holder_can_be_written_again_and_its_removal_frees_what_it_held(store):
    first, second = store.save(list(map(record_of, "ab")))
    store.commit([held := holding(first, "shop")])
    draft = Draft(held.record, AT)
    draft.update(held.runs[0], why_stop="It was stopped on request.")
    assert store.commit([holding(second, "shop"), draft.change()]) == {second.id}
    store.save([], removals=removals([first.id]))
    assert store.commit([holding(second, "shop")]) == set()


def test_a_due_time_cannot_start_again_in_a_later_commit_unless_its_claim_was_undone(store):
    def commit(edit):
        draft = Draft(store.records()[0], AT)
        edit(draft)
        store.commit([draft.change()])

    store.save([record_of("job")])
    commit(lambda draft: lifecycle.start(draft, draft.add(NOW), "first"))
    with pytest.raises(StoreError):
        commit(lambda draft: lifecycle.start(draft, draft.add(NOW), "second"))
    commit(lambda draft: lifecycle.unclaim(draft, draft.record.running[0]))
    assert store.owners() == {}
    commit(lambda draft: lifecycle.start(draft, draft.add(NOW), "third"))
    assert [run.owner for run in store.runs()] == ["third", None]


def test_a_task_is_not_restored_over_one_that_has_taken_its_name(store):
    records = store.save([record_of("free"), record_of("job")])
    store.save([], removals=removals([record.id for record in records]))
    (usurper,) = store.save([record_of("job")])
    with pytest.raises(DuplicateNameError):
        store.restore([Draft(record, AT).change() for record in records])
    assert store.records() == [usurper]


def test_a_renamed_task_frees_its_name_and_its_runs_go_by_the_new_one(store):
    record = with_runs(store, store.save([record_of("old")])[0], "failed")
    draft = Draft(record, AT)
    draft.record = replace(record, name="né/w:*", task=replace(record.task, name="né/w:*"))
    store.save([], [draft.change()])
    assert (store.ids_by_name(), store.runs()[0].task) == ({"né/w:*": record.id}, "né/w:*")


def test_more_than_a_thousand_tasks_are_handled_like_a_few(store):
    position = store.feed_position()
    records = store.save([record_of(f"task {number}") for number in range(1100)])
    ids = [record.id for record in records]
    assert store.records() == records == store.feed(position).records
    assert store.ids_by_name() == {record.name: record.id for record in records}
    drafts = [Draft(record, AT) for record in records]
    for draft in drafts:
        draft.add(NOW, RunState.SKIPPED)
    drafts[0].is_tied = drafts[-1].is_tied = True
    with_runs(store, records[-1], "failed")
    assert store.commit([draft.change() for draft in drafts]) == {ids[0], ids[-1]}
    assert len(store.runs()) == len(store.feed(position).runs) == 1099
    store.save([], removals=removals(ids))
    assert (store.feed(position).removed, store.runs(limit=5)) == (ids, [])
    assert store.purge(NOW + seconds(1)) == ids


def test_one_taken_name_among_a_thousand_adds_nothing(store):
    taken = store.save([record_of("task 1050")])
    with pytest.raises(DuplicateNameError, match="task 1050"):
        store.save([record_of(f"task {number}") for number in range(1100)])
    assert store.records() == taken


def test_a_long_history_is_read_and_pruned_like_a_short_one(store):
    record = with_runs(store, store.save([record_of("job")])[0], *["failed"] * 1200, output_size=1)
    assert [run.number for run in store.runs(record.id, 600)] == list(range(1200, 600, -1))
    assert store.prune_output(100) == [(record.id, number) for number in range(1, 1101)]
    assert store.prune_history(None, 99) == [(record.id, 1101)]
    assert len(store.runs()) == 99


def test_output_is_read_from_any_byte_until_it_is_removed(deployment):
    outputs, data = deployment.outputs, bytes(range(256)) * 1000
    for key in ((1, 1), (1, 2), (11, 1)):
        with closing(outputs.create(key)) as sink:
            assert (sink.write(data), sink.write(b"end")) == (256_000, 3)
    assert outputs.read((1, 1)) == data + b"end"
    assert (outputs.read((1, 1), 256_001), outputs.read((1, 1), 256_003)) == (b"nd", b"")
    outputs.remove([(1, 1), (7, 7)])
    assert (outputs.read((1, 1)), len(outputs.read((1, 2)))) == (b"", 256_003)
    outputs.remove_task(1)
    assert (outputs.read((1, 2)), len(outputs.read((11, 1)))) == (b"", 256_003)


def test_output_can_be_followed_while_it_is_written(deployment):
    with closing(deployment.outputs.create((1, 1))) as sink:
        sink.write(b"so far")
        assert eventually(lambda: deployment.outputs.read((1, 1))) == b"so far"


def test_an_owner_is_dead_once_released_and_not_before(deployment):
    staying, leaving = (
        deployment.membership.register(Role.SCHEDULER),
        deployment.membership.register(Role.WORKER),
    )
    names = {staying.name, leaving.name}
    assert (len(names), deployment.membership.dead_among(names)) == (2, set())
    leaving.release()
    assert eventually(lambda: deployment.membership.dead_among(names)) == {leaving.name}
    staying.release()


def test_replaced_definitions_are_kept_while_their_task_is_removed(store):
    (first,) = store.save([record_of("job")])
    assert store.versions(first.id) == {}
    second = redefined(store, with_runs(store, first, "failed"), Remind("second"))
    third = redefined(store, second, Remind("third"))
    with pytest.raises(StaleError):
        redefined(store, second, Remind("too late"))
    assert (third.version, store.versions(first.id)) == (3, {1: first.task, 2: second.task})
    store.save([], removals=removals([first.id]))
    assert list(store.versions(first.id)) == [1, 2]
    store.restore([Draft(third, AT).change()])
    assert list(store.versions(first.id)) == [1, 2]


def test_only_the_latest_thousand_versions_are_kept(store):
    (record,) = store.save([record_of("job")])
    record = redefined(store, redefined(store, record, Remind("2")), Remind("3"))
    record = replace(record, progress=replace(record.progress, version=1001))
    redefined(store, record, Remind("1002"))
    assert list(store.versions(record.id)) == [2, 1001]


@pytest.mark.parametrize(
    ("typed", "edited", "kept"),
    [
        ("tool --password=hunter2", "tool", "tool --password=${secret:erased}"),
        ("tool hunter2", "tool ${secret:word}", "tool ${secret:erased}"),
    ],
)
def test_a_password_that_leaves_a_task_leaves_all_its_versions(store, typed, edited, kept):
    (record,) = store.save([record_of("job")])
    for line in (f"nice {typed}", typed, edited):
        record = redefined(store, record, Shell(line))
    actions = [task.action for task in store.versions(record.id).values()]
    assert actions == [Remind("hello"), Shell(f"nice {kept}"), Shell(kept)]


def test_a_password_that_leaves_a_task_is_masked_in_its_output(deployment):
    store, outputs = deployment.store, deployment.outputs
    record = with_runs(store, *store.save([record_of("job")]), "succeeded", started=NOW)
    with closing(outputs.create(record.last.key)) as sink:
        sink.write(b"tool got hunter2, then opensesame")
    deployment.vault.set("word", "opensesame")
    old = Shell("tool --password=hunter2 opensesame")
    new = Shell('other "$WORD"', env={"WORD": "${secret:word}"})
    mask_old_output(store, outputs, deployment.vault, record.id, old, new)
    assert outputs.read(record.last.key) == b"tool got *******, then **********"


def noting(record, notes):
    draft = Draft(record, AT)
    draft.add(NOW)
    return replace(draft.change(), files=notes)


def test_handled_files_are_written_with_their_change_or_not_at_all(store):
    one, two = store.save([record_of("one"), record_of("two")])
    state, odd = FileState(1, 2**62, -3, 2**64 - 1, "8:2"), "/in/%41 \udce9\n'請"
    many = {f"/in/{number}": state for number in range(1200)}
    first = noting(one, {odd: state, "/in/gone": state, **many})
    assert store.commit([first]) == set()
    assert store.commit([noting(one, {"/in/stale": state, odd: None})]) == {one.id}
    store.commit([noting(first.record, {"/in/gone": None, "/in/0": state._replace(size=5)})])
    assert store.handled_files(one.id) == {odd: state, **many, "/in/0": state._replace(size=5)}
    assert store.handled_files(two.id) == {}


def test_handled_files_are_hidden_and_restored_with_their_task(store):
    (record,) = store.save([record_of("job")])
    change = noting(record, {"/in/a": FileState(1, 2, 3, 4, "8:2")})
    store.commit([change])
    store.save([], removals=removals([record.id]))
    assert store.handled_files(record.id) == {}
    store.restore([Draft(change.record, AT).change()])
    assert store.handled_files(record.id) == change.files


def test_all_the_removed_tasks_can_be_listed(store):
    one, _, three = store.save([record_of(name) for name in ("one", "two", "three")])
    assert store.removed() == []
    store.save([], removals=removals([three.id, one.id]))
    assert store.removed() == [one, three]


def logged(record, *changes):
    entries = tuple(ANN.entry(NOW, change, record.version) for change in changes)
    return replace(Draft(record, AT).change(), log=entries)


def test_a_log_entry_is_written_only_with_its_change(store):
    first = ANN.entry(NOW, Logged.ADDED, 1)
    one, two = store.save([record_of("one"), record_of("two")], first_entries=[first, first])
    for _ in range(2):
        store.commit([logged(one, Logged.RAN)])
        store.save([], removals=removals([two.id]))
    assert [(entry.task, entry.change) for entry in store.log()] == [
        *(("two", "removed"), ("one", "ran"), ("two", "added"), ("one", "added"))
    ]
    assert store.log(one.id)[1:] == [replace(first, task="one", task_id=one.id)]
    assert [entry.change for entry in store.log(two.id, 1)] == ["removed"]
    assert [e.change for e in store.last_entries([one.id, 99, two.id])] == ["ran", "removed"]
    store.purge(NOW + seconds(1))
    assert (len(store.log()), store.log(two.id)) == (2, [])


def test_no_kind_of_log_entry_pushes_out_another(store):
    (record,) = store.save([record_of("job")])
    store.commit([logged(record, Logged.CHANGED, *[Logged.RAN] * 1005)])
    expected = ["ran"] * 1000 + ["changed"]
    assert [entry.change for entry in store.log(record.id)] == expected
    assert [entry.change for entry in store.log()] == expected


def test_a_save_removes_and_adds_all_or_nothing(store):
    old, _ = store.save([record_of("job"), record_of("taken")])
    with pytest.raises(DuplicateNameError):
        store.save([record_of("taken")], removals=removals([old.id]))
    assert (store.removed(), store.log()) == ([], [])
    (new,) = store.save([record_of("job")], removals=removals([old.id]))
    assert (store.ids_by_name(["job"]), store.removed()) == ({"job": new.id}, [old])


def test_a_reserved_task_can_be_saved_but_not_committed(store):
    one, two = store.save([record_of("one"), record_of("two")])
    store.reserve([one.id])
    assert store.commit([logged(one), logged(two)]) == {one.id}
    store.save([], [saved := logged(one)])
    store.reserve([])
    assert store.commit([logged(saved.record)]) == set()
