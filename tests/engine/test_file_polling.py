"""A run for each file, with the real loop and real folders, on both stores."""

import os
import shutil
from datetime import timedelta

import pytest
from msgspec.structs import replace

from runbell import After, Call, Command, MainsPower, Watch
from runbell.model.downtime import Cause, Presence
from runbell.model.message import worded
from runbell.model.values import Received
from runbell.model.zones import to_stamp
from runbell.planning import files
from runbell.system.folders import list_files
from tests.simulation import FAILURE, SUCCESS


@pytest.fixture(params=["sqlite", "redis"])
def sim(request, simulate):
    if request.param == "sqlite":
        return simulate()
    return request.getfixturevalue("team").join("east")


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    (tmp_path / "inbox" / "old.pdf").write_text("there before the task")
    return tmp_path / "inbox"


def watching(sim, path, **policies):
    sim.add("job", Watch(path, each_file=True), **policies)
    sim.start()
    sim.run_for(seconds=5)


def drop(folder, *names):
    for name in names:
        (folder / name).write_text(name)


def handled(sim, task="job"):
    return [run.file_name for run in sim.started if run.task == task]


def records(sim, task="job"):
    return [(run.file_name, run.state) for run in reversed(sim.scheduler.runs(task))]


def write_now(sim, path, text):
    """As of the virtual clock."""
    path.write_text(text)
    os.utime(path, ns=(0, to_stamp(sim.clock.now()) * 1000))


def standing(sim):
    return [worded(text) for text in files.standing(sim.scheduler.task("job"))]


def edit(sim, **changes):
    sim.scheduler.replace(replace(sim.scheduler.task("job").task, **changes))


def test_each_new_file_gets_a_run_with_a_due_time_of_its_own(sim, inbox):
    watching(sim, inbox / "*.pdf", takes=1)
    drop(inbox, "a.pdf", "b.pdf", "c.txt", "d.pdf")
    sim.run_for(seconds=10)
    assert handled(sim) == ["a.pdf", "b.pdf", "d.pdf"]
    dues = [run.due for run in sim.started]
    assert dues == sorted(set(dues))
    assert sim.started[0].received.texts == {"file": str(inbox / "a.pdf")}


@pytest.mark.linux
@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ('it\'s "$a" 100%41 請求書.pdf', 'it\'s "$a" 100%41 請求書.pdf'),
        ("two\nlines.pdf", "two\\nlines.pdf"),
        (os.fsdecode(b"caf\xe9.pdf"), "caf\\xe9.pdf"),
    ],
)
def test_any_name_is_given_back_exactly_and_runs_once_across_a_crash(sim, inbox, name, shown):
    sim.add("job", Watch(inbox, each_file=True))
    (inbox / name).write_text("new")
    for _ in range(2):
        sim.start()
        sim.run_for(seconds=10)
        sim.crash()
    assert handled(sim) == [shown]
    assert Received(sim.scheduler.runs("job")[0].received)["file"] == str(inbox / name)


def test_a_changed_file_runs_again_and_one_that_is_renamed_or_moved_away_does_not(sim, inbox):
    watching(sim, inbox)
    away = inbox.parent / "away"
    for step, runs in (
        (lambda: drop(inbox, "old.pdf"), 1),
        (lambda: (inbox / "old.pdf").chmod(0o600), 1),
        (lambda: (inbox / "old.pdf").rename(inbox / "done.pdf"), 1),
        (lambda: (inbox / "done.pdf").rename(away), 1),
        (lambda: away.rename(inbox / "done.pdf"), 2),
    ):
        step()
        sim.run_for(seconds=5)
        assert len(sim.started) == runs


def test_a_file_that_never_rests_holds_up_no_other(sim, inbox):
    watching(sim, inbox)
    drop(inbox, "whole.pdf")
    for size in range(1, 10):
        (inbox / "growing.pdf").write_text("x" * size)
        sim.run_for(seconds=1)
    assert handled(sim) == ["whole.pdf"]
    sim.run_for(seconds=3)
    assert handled(sim) == ["whole.pdf", "growing.pdf"]


def test_a_file_that_goes_or_changes_while_its_run_waits_is_on_record(sim, inbox):
    watching(sim, inbox, takes=20)
    drop(inbox, "a.pdf", "b.pdf", "c.pdf", "d.pdf")
    sim.run_for(seconds=5)
    (inbox / "b.pdf").unlink()
    (inbox / "c.pdf").write_text("more than before")
    (inbox / "d.pdf").rename(inbox / "e.pdf")
    sim.run_for(seconds=70)
    assert handled(sim) == ["a.pdf", "e.pdf", "c.pdf"]
    assert [(r.file_name, r.reason) for r in sim.scheduler.runs("job") if not r.started] == [
        ("d.pdf", "The file was gone before its run could start."),
        ("c.pdf", "The file changed again while its run waited, so it gets a new run."),
        ("b.pdf", "The file was gone before its run could start."),
    ]


@pytest.mark.parametrize("leaves_a_mount_point", [False, True])
def test_a_folder_that_comes_back_with_other_inodes_runs_only_what_is_new(
    sim, inbox, leaves_a_mount_point
):
    watching(sim, inbox / "*.pdf")
    away = inbox.rename(inbox.with_name("away"))
    if leaves_a_mount_point:
        inbox.mkdir()
    sim.run_for(seconds=10)
    drop(away, "new.pdf")
    shutil.copytree(away, inbox.with_name("back")).replace(inbox)
    sim.run_for(seconds=10)
    assert handled(sim) == ["new.pdf"]


def test_a_pause_loses_neither_a_waiting_file_nor_one_that_comes_meanwhile(sim, inbox):
    watching(sim, inbox, takes=10)
    drop(inbox, "a.pdf", "b.pdf")
    sim.run_for(seconds=5)
    sim.scheduler.pause("job")
    drop(inbox, "c.pdf")
    sim.run_for(seconds=30)
    assert handled(sim) == ["a.pdf"]
    sim.crash()
    sim.scheduler.resume("job")
    sim.start()
    sim.run_for(seconds=60)
    assert handled(sim) == ["a.pdf", "b.pdf", "c.pdf"]


def test_a_wider_pattern_keeps_the_files_that_wait_and_runs_no_old_one(sim, inbox):
    watching(sim, inbox / "*.pdf", takes=10)
    drop(inbox, "a.pdf", "b.pdf", "old.txt")
    sim.run_for(seconds=5)
    drop(inbox, "c.pdf")
    edit(sim, when=Watch(inbox, each_file=True))
    drop(inbox, "d.txt")
    sim.run_for(seconds=60)
    assert handled(sim) == ["a.pdf", "b.pdf", "c.pdf", "d.txt"]


def test_a_task_that_no_longer_runs_for_each_file_keeps_no_notes(sim, inbox):
    watching(sim, inbox)
    task_id = sim.scheduler.task("job").id
    assert list(sim.deployment.store.handled_files(task_id)) == [str(inbox / "old.pdf")]
    edit(sim, when=Watch(inbox))
    assert sim.deployment.store.handled_files(task_id) == {}


def test_a_removed_task_that_is_restored_runs_what_came_meanwhile(sim, inbox):
    watching(sim, inbox)
    task_id = sim.scheduler.task("job").id
    sim.scheduler.remove("job")
    drop(inbox, "a.pdf")
    sim.run_for(seconds=5)
    sim.scheduler.restore(task_id)
    sim.run_for(seconds=10)
    assert handled(sim) == ["a.pdf"]


def test_files_that_a_restored_store_does_not_know_are_named_and_not_run(simulate, inbox):
    sim = simulate()
    sim.add("job", Watch(inbox, each_file=True))
    sim.deployment.store.commit([], presence=Presence(seen=sim.clock.now(), absence=Cause.RESTORED))
    drop(inbox, "a.pdf", "b.pdf")
    sim.clock.sleep(minutes=1)
    sim.start()
    sim.run_for(seconds=5)
    drop(inbox, "c.pdf")
    sim.run_for(seconds=60)
    assert records(sim) == [("a.pdf", "missed"), ("b.pdf", "missed"), ("c.pdf", "succeeded")]


def test_a_task_from_another_machine_runs_no_old_file(team, pair, inbox):
    east, west = pair
    east.add("job", Watch(inbox, each_file=True), host="west")
    team.run_for(5)
    drop(inbox, "a.pdf")
    team.run_for(5)
    assert (handled(east), handled(west)) == ([], ["a.pdf"])


def work(sim, write, seconds=60, task="job"):
    """Have each run of the task call `write` once, with the name of its file."""
    done = set()
    for _ in range(seconds):
        for run in sim.scheduler.task(task).running:
            if run.id not in done:
                done.add(run.id)
                write(run.file_name)
        sim.run_for(seconds=1)


@pytest.mark.parametrize("step", ["job", "next"])
@pytest.mark.parametrize("output", ["a.pdf", "a.ocr.pdf", "small-a.pdf", "a.txt", "a.pdf.gz"])
def test_what_a_step_makes_of_its_file_is_on_record_and_gets_no_run(sim, inbox, step, output):
    watching(sim, inbox, takes=3)
    sim.add("next", After("job"), takes=3)
    drop(inbox, "a.pdf")
    work(sim, lambda name: write_now(sim, inbox / output, "result"), 20, step)
    assert records(sim) == [("a.pdf", "succeeded"), (output, "skipped")]
    assert records(sim, "next") == [("a.pdf", "succeeded")]
    assert sim.scheduler.task("job").last.state == "succeeded"
    assert sim.told() == ["job passed over a file"]


def during_run_of(sim, inbox, name, other=None):
    drop(inbox, name)
    sim.run_for(seconds=4)
    if other:
        write_now(sim, inbox / other, "notes")
    sim.run_for(seconds=30)


def test_a_namesake_gets_a_run_once_the_job_is_known_to_write_none(sim, inbox):
    watching(sim, inbox, takes=5)
    during_run_of(sim, inbox, "earlier.pdf")
    during_run_of(sim, inbox, "a.pdf", "a.txt")
    during_run_of(sim, inbox, "b.pdf", "b.txt")
    assert handled(sim) == ["earlier.pdf", "a.pdf", "a.txt", "b.pdf", "b.txt"]
    assert sim.told() == []


@pytest.mark.parametrize("other", ["a.pdf", "a.txt"])
def test_a_move_writes_no_result_so_even_its_first_run_costs_no_file(sim, inbox, other):
    move = Call("runbell:move_file", kwargs={"to": str(inbox.parent)})
    watching(sim, inbox, action=move, takes=5)
    during_run_of(sim, inbox, "a.pdf", other)
    assert (handled(sim), sim.told()) == (["a.pdf", other], [])


def test_each_skipped_namesake_is_told_of_if_only_some_runs_have_one(sim, inbox):
    watching(sim, inbox, takes=5)
    during_run_of(sim, inbox, "a.pdf", "a.txt")
    during_run_of(sim, inbox, "b.pdf")
    during_run_of(sim, inbox, "c.pdf", "c.txt")
    assert handled(sim) == ["a.pdf", "b.pdf", "c.pdf"]
    assert sim.told() == ["job passed over a file"] * 2


def test_the_results_of_a_batch_of_quick_runs_are_skipped_and_told_of_once(sim, inbox):
    watching(sim, inbox, takes=1)
    drop(inbox, *(names := ["a.pdf", "b.pdf", "c.pdf", "d.pdf"]))
    work(sim, lambda name: write_now(sim, inbox / f"{name}.gz", "result"), 20)
    assert handled(sim) == names
    assert sim.told() == ["job passed over a file"]


def test_a_file_that_was_passed_over_can_be_run_and_still_sets_nothing_off(sim, inbox):
    watching(sim, inbox, takes=3)
    drop(inbox, "a.pdf")
    work(sim, lambda name: write_now(sim, inbox / name, "once"), 15)
    sim.scheduler.run_again("job", run=sim.scheduler.runs("job")[0])
    work(sim, lambda name: write_now(sim, inbox / name, "and twice"), 15)
    assert [state for _, state in records(sim)] == ["succeeded", "skipped"] * 2
    assert sim.started[1].received.texts == {"file": str(inbox / "a.pdf")}
    assert sim.told() == ["job passed over a file"]


def test_a_change_in_place_is_known_for_the_jobs_own_after_a_crash(sim, inbox):
    watching(sim, inbox, takes=1.5)
    drop(inbox, "a.pdf")
    sim.run_for(seconds=3)
    write_now(sim, inbox / "a.pdf", "result")
    sim.run_for(seconds=1.5)
    sim.crash()
    sim.start()
    sim.run_for(seconds=60)
    assert records(sim) == [("a.pdf", "succeeded"), ("a.pdf", "skipped")]


def test_a_save_during_its_run_gets_a_run_once_the_job_is_known_to_leave_files_alone(sim, inbox):
    watching(sim, inbox, takes=5)
    drop(inbox, "earlier.pdf")
    sim.run_for(seconds=10)
    drop(inbox, "a.pdf")
    sim.run_for(seconds=4)
    write_now(sim, inbox / "a.pdf", "corrected")
    sim.run_for(seconds=15)
    assert handled(sim) == ["earlier.pdf", "a.pdf", "a.pdf"]
    assert sim.told() == []


def stamping_after_another_file(sim, inbox, other):
    watching(sim, inbox, takes=2)
    drop(inbox, other)
    sim.run_for(seconds=10)
    drop(inbox, "a.pdf")
    stamps = iter(range(1, 100))
    work(sim, lambda name: write_now(sim, inbox / name, "!" * next(stamps)), 90)


def test_a_job_that_changes_one_kind_of_file_changes_it_once(sim, inbox):
    stamping_after_another_file(sim, inbox, "notes.txt")
    assert handled(sim) == ["notes.txt", "a.pdf"]


def test_a_job_that_keeps_changing_only_some_files_is_stopped_and_told_of(sim, inbox):
    stamping_after_another_file(sim, inbox, "earlier.pdf")
    assert handled(sim) == ["earlier.pdf", *["a.pdf"] * 6]
    assert records(sim)[-1] == ("a.pdf", "skipped")
    [notice] = sim.scheduler.notices()
    assert notice.trouble


def test_a_job_that_changes_each_file_is_never_taken_for_the_user(sim, inbox):
    watching(sim, inbox, takes=2)
    drop(inbox, *(names := ["a.pdf", "b.pdf", "c.pdf"]))
    work(sim, lambda name: write_now(sim, inbox / name, "stamped"), 15)
    drop(inbox, "d.pdf")
    work(sim, lambda name: write_now(sim, inbox / name, "stamped"), 10)
    assert handled(sim) == [*names, "d.pdf"]


def test_a_job_that_changes_each_file_is_known_for_it_while_later_steps_still_wait(sim, inbox):
    watching(sim, inbox, takes=3)
    sim.add("next", After("job"), needs=[MainsPower()])
    sim.unmet.add(MainsPower())
    drop(inbox, "a.pdf", "b.pdf")
    work(sim, lambda name: write_now(sim, inbox / name, "stamped"), 15)
    sim.unmet.clear()
    sim.run_for(seconds=15)
    assert handled(sim) == ["a.pdf", "b.pdf"]


def test_an_edited_job_may_change_its_file_though_it_did_not_before(sim, inbox):
    watching(sim, inbox, takes=3)
    drop(inbox, "earlier.pdf")
    sim.run_for(seconds=10)
    sim.scheduler.replace(replace(sim.scheduler.task("job").task, action=Command(["stamp"])))
    drop(inbox, "a.pdf")
    work(sim, lambda name: write_now(sim, inbox / name, "stamped"), 15)
    assert handled(sim) == ["earlier.pdf", "a.pdf"]


def test_an_empty_file_waits_to_be_filled_and_runs_in_the_end_if_it_is_not(sim, inbox):
    watching(sim, inbox)
    for name in ("scan.pdf", "flag"):
        (inbox / name).touch()
    sim.run_for(seconds=20)
    drop(inbox, "scan.pdf")
    sim.run_for(seconds=20)
    assert handled(sim) == ["scan.pdf", "flag"]


def test_a_change_while_a_later_step_only_waits_is_the_users(sim, inbox):
    watching(sim, inbox)
    sim.add("next", After("job"), needs=[MainsPower()])
    sim.unmet = {MainsPower()}
    drop(inbox, "a.pdf")
    sim.run_for(seconds=10)
    write_now(sim, inbox / "a.pdf", "corrected")
    sim.run_for(seconds=5)
    sim.unmet = set()
    sim.run_for(seconds=10)
    assert handled(sim) == ["a.pdf", "a.pdf"]


@pytest.mark.parametrize("name", ["scan (1).pdf", "scan_002.pdf", "scan - Copy.pdf", "scans.pdf"])
def test_the_next_scan_is_no_result_of_the_one_that_is_running(sim, inbox, name):
    watching(sim, inbox, takes=5)
    drop(inbox, "scan.pdf")
    sim.run_for(seconds=4)
    write_now(sim, inbox / name, "page")
    sim.run_for(seconds=15)
    assert handled(sim) == ["scan.pdf", name]


def test_a_job_that_sets_itself_off_with_unrelated_names_is_stopped(sim, inbox):
    watching(sim, inbox, takes=2)
    drop(inbox, "a.pdf")
    work(sim, lambda name: write_now(sim, inbox / f"out{len(sim.started)}.pdf", name), 120)
    assert len(sim.started) == 6
    assert records(sim)[-1] == ("out6.pdf", "skipped")
    assert [notice.trouble for notice in sim.scheduler.notices()] == [True]


@pytest.mark.parametrize(("takes", "every"), [(5, 5), (6, 5), (9, 3), (4, 5), (21, 20)])
def test_a_stream_of_files_that_keeps_the_job_busy_is_no_loop(simulate, inbox, takes, every):
    watching(sim := simulate(), inbox, takes=takes)
    names = [f"page{number}.pdf" for number in range(20)]
    for name in names:
        write_now(sim, inbox / name, "page")
        sim.run_for(seconds=every)
    sim.run_for(seconds=200)
    assert sorted(records(sim)) == sorted((name, "succeeded") for name in names)


@pytest.mark.linux
def test_a_download_that_stalls_runs_once_when_it_is_whole(sim, inbox):
    watching(sim, inbox)
    with (inbox / "slow.pdf").open("wb", buffering=0) as file:
        file.truncate(100)
        drop(inbox, "whole.pdf")
        sim.run_for(seconds=30)
        assert handled(sim) == ["whole.pdf"]
        file.write(b"x" * 100)
        sim.run_for(seconds=5)
    sim.run_for(seconds=5)
    assert handled(sim) == ["whole.pdf", "slow.pdf"]


@pytest.mark.linux
def test_a_file_that_is_never_closed_runs_in_the_end(simulate, inbox):
    watching(sim := simulate(), inbox)
    with (inbox / "app.log").open("w"):
        sim.run_for(seconds=605)
    assert handled(sim) == ["app.log"]


def test_the_files_that_wait_are_counted(sim, inbox):
    watching(sim, inbox, takes=10)
    drop(inbox, *(f"{number}.pdf" for number in range(50)))
    sim.run_for(seconds=5)
    assert sim.scheduler.task("job").files_to_go == 49
    sim.scheduler.pause("job")
    sim.run_for(seconds=20)
    assert "It has 49 files to go." in sim.scheduler.why("job")
    sim.scheduler.resume("job")
    sim.run_for(seconds=510)
    assert standing(sim) == []


def test_a_move_to_another_host_puts_the_files_that_waited_on_record(team, pair, inbox):
    east, _ = pair
    east.add("job", Watch(inbox, each_file=True), host="east")
    east.scheduler.pause("job")
    drop(inbox, "a.pdf", "b.pdf")
    team.run_for(5)
    edit(east, host="west")
    team.run_for(5)
    (run,) = east.scheduler.runs("job")
    assert run.reason.startswith("The task came from another store or host with 2 files to go.")
    assert east.scheduler.task("job").files_to_go == 0


@pytest.mark.parametrize("pattern", ["", "*.pdf"])
def test_a_folder_that_stays_away_is_told_of_once_and_so_is_its_return(sim, inbox, pattern):
    watching(sim, inbox / pattern)
    away = inbox.rename(inbox.with_name("away"))
    sim.run_for(seconds=120)
    assert standing(sim)[0].startswith(f"{inbox} has not been there since")
    assert not sim.scheduler.task("job").needs_attention
    sim.clock.sleep(days=1)
    sim.run_for(seconds=5)
    assert sim.scheduler.task("job").needs_attention
    away.rename(inbox)
    sim.run_for(seconds=5)
    assert sim.told() == ["job cannot see its folder", "job can see its folder again"]
    assert not sim.scheduler.task("job").needs_attention


@pytest.mark.linux
def test_a_folder_that_cannot_be_read_is_told_of_after_a_minute(sim, inbox):
    watching(sim, inbox / "*.pdf")
    inbox.rename(inbox.with_name("away"))
    # Permissions would not stop root.
    inbox.symlink_to(inbox)
    sim.run_for(seconds=55)
    assert sim.told() == []
    sim.run_for(seconds=10)
    assert sim.told() == ["job cannot see its folder"]
    assert standing(sim)[0].startswith(f"{inbox} has been unreadable since")


def test_a_large_idle_folder_is_seldom_listed_and_no_change_is_missed(simulate, inbox, monkeypatch):
    drop(inbox, *(f"{number}.txt" for number in range(5000)))
    watching(sim := simulate(), inbox / "*.pdf")
    listings = []
    monkeypatch.setattr(
        "runbell.engine.file_polling.list_files",
        lambda watches: listings.append(watches) or list_files(watches),
    )
    sim.run_for(seconds=21)
    assert len(listings) == 2
    drop(inbox, "new.pdf")
    sim.run_for(seconds=4)
    assert handled(sim) == ["new.pdf"]
    sim.run_for(seconds=4)
    drop(inbox, "old.pdf")
    sim.run_for(seconds=15)
    assert handled(sim) == ["new.pdf", "old.pdf"]


def test_a_file_that_changes_between_its_runs_always_runs(sim, inbox):
    watching(sim, inbox, takes=1)
    for count in range(1, 6):
        write_now(sim, inbox / "a.pdf", "x" * count)
        sim.run_for(seconds=4)
    assert handled(sim) == ["a.pdf"] * 5


@pytest.mark.parametrize("overlap", ["skip", "queue", "replace", "allow"])
def test_more_files_than_may_wait_all_reach_a_slow_follower(sim, inbox, overlap, monkeypatch):
    monkeypatch.setattr("runbell.planning.files.MOST_UNDER_WAY", 8)
    names = [f"{number:02}.pdf" for number in range(20)]
    sim.add("job", Watch(inbox, each_file=True), overlap=overlap)
    sim.add("next", After("job"), takes=1, overlap=overlap, needs=[MainsPower()])
    sim.unmet = {MainsPower()}
    sim.start()
    drop(inbox, *names)
    sim.run_for(seconds=10)
    assert len(handled(sim)) == 8
    sim.unmet = set()
    sim.run_for(seconds=30)
    assert records(sim, "next") == [(name, "succeeded") for name in names]


def test_a_retry_gives_way_to_no_newer_file(sim, inbox):
    watching(sim, inbox, outcome=FAILURE, retries=1, retry_delay=timedelta(seconds=20))
    for name in ("a.pdf", "b.pdf"):
        drop(inbox, name)
        sim.run_for(seconds=5)
    sim.run_for(seconds=30)
    assert handled(sim) == ["a.pdf", "b.pdf", "a.pdf", "b.pdf"]


def test_a_failed_file_is_named_and_only_its_own_success_mends_the_task(sim, inbox):
    watching(sim, inbox, outcome=FAILURE)
    drop(inbox, "bad.pdf")
    sim.run_for(seconds=5)
    sim.outcomes["job"] = SUCCESS
    drop(inbox, "good.pdf")
    sim.run_for(seconds=5)
    assert sim.scheduler.task("job").needs_attention
    (notice,) = sim.scheduler.notices()
    assert notice.body == 'The file is "bad.pdf". It exited with code 1.'
    (inbox / "bad.pdf").write_text("mended since")
    sim.run_for(seconds=5)
    assert sim.told() == ["job failed", "job has recovered"]


def test_each_file_passes_through_a_diamond_by_itself(sim, inbox):
    names = [f"{number:02}.pdf" for number in range(40)]
    sim.add("job", Watch(inbox, each_file=True))
    sim.add("quick", After("job"))
    sim.add("slow", After("job"), takes=0.5)
    sim.add("both", [After("quick"), After("slow")], join="all")
    sim.start()
    drop(inbox, *names)
    sim.run_for(seconds=30)
    assert records(sim, "both") == [(name, "succeeded") for name in names]


def test_a_step_that_a_failed_file_does_not_reach_names_the_file(sim, inbox):
    watching(sim, inbox, outcome=FAILURE)
    sim.add("next", After("job"))
    drop(inbox, "a.pdf", "b.pdf")
    sim.run_for(seconds=5)
    assert records(sim, "next") == [("a.pdf", "skipped"), ("b.pdf", "skipped")]
    assert '"b.pdf" and "a.pdf"' in sim.scheduler.why("job")
