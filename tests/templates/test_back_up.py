import errno
import gzip
import os
import subprocess
import tarfile
from contextlib import suppress
from datetime import datetime, timedelta

import psutil
import pytest
from msgspec.structs import replace

from runbell import After, Call, InputError, Remind, RunbellError, RunState, Task
from runbell.runners.built_in import back_up, series
from runbell.runners.built_in.back_up import BackUp
from runbell.runners.built_in.destination import OWN_FOLDER, Destination
from runbell.templates import template
from tests.support import ended, eventually, run_in_state
from tests.templates.folders import contents, made_in, unfinished_in

ODD_NAMES = ["a b", "-rf", 'it\'s "x"', "$HOME ${due} %s", "報告 отчёт", "two\nlines", "x" * 250]


def back(source, to, keep=2, owner="task", **more):
    return BackUp(str(source), str(to), keep, **more).perform(owner).file


def packed(archive):
    with tarfile.open(archive) as opened:
        return {each.name: opened.extractfile(each).read() for each in opened if each.isfile()}


@pytest.mark.linux
def test_tar_restores_the_folder_whatever_its_names(add, tmp_path):
    source, to = tmp_path / "-my '$x' ${secret:a} 100% 文書", tmp_path / "-to ${value:b} %d é"
    (source / "empty").mkdir(parents=True)
    for name in (*ODD_NAMES, os.fsdecode(b"latin\xe9")):
        (source / name).write_bytes(os.fsencode(name))
    (source / "a b").chmod(0o750)
    (source / "hard").hardlink_to(source / "a b")
    (source / "outside").symlink_to(tmp_path)
    (source / "broken").symlink_to("nowhere")
    run = add("backup", folder=source, to=to)()
    [archive] = made_in(to)
    assert run.state is RunState.SUCCEEDED
    assert run.reason.startswith(f"Saved and checked {to}")
    assert archive.stat().st_mode & 0o077 == 0
    (restored := tmp_path / "restored").mkdir()
    subprocess.run(["tar", "-xzf", archive, "-C", restored], check=True)
    assert contents(restored / source.name) == contents(source)


def test_a_later_step_gets_the_archive(add, scheduler, source, to):
    run = add("backup", folder=source, to=to)
    scheduler.add(Task("tell", After("job"), Remind("${value:file}")))
    scheduler.start()
    run()
    run_in_state(scheduler, "tell")
    assert [notice.body for notice in scheduler.notices()] == [str(*made_in(to))]


def test_the_newest_are_kept_though_the_clock_goes_back(source, to, monkeypatch):
    class Backwards:
        times = (datetime(2027, 1, day).astimezone() for day in (9, 8, 7, 6))
        now = times.__next__

    monkeypatch.setattr(series, "datetime", Backwards)
    made = [back(source, to) for _ in range(4)]
    assert made_in(to) == sorted(made[2:])


def test_like_named_folders_and_other_tasks_keep_their_own(source, to, tmp_path):
    (namesake := tmp_path / "work" / "Documents").mkdir(parents=True)
    (namesake / "plan.txt").write_text("Sell it")
    others = [back(namesake, to, keep=1), back(source, to, keep=1, owner="monthly")]
    last = [back(source, to, keep=1) for _ in range(2)][-1]
    assert made_in(to) == sorted([*others, last])


@pytest.mark.linux
def test_only_its_own_unchanged_files_are_removed(source, to):
    edited, linked, renamed = (back(source, to, keep=3) for _ in range(3))
    edited.write_bytes(bytes(edited.stat().st_size))
    target = linked.rename(to / "mine.tar.gz")
    linked.symlink_to(target)
    lookalike = renamed.rename(to / f"{renamed.name[:15]}2001-01-01-000000.tar.gz")
    last = back(source, to, keep=1)
    assert made_in(to) == sorted([edited, linked, target, lookalike, last])


def test_with_a_damaged_list_nothing_is_removed(source, to):
    first = back(source, to, keep=1)
    [listed] = to.glob(f"{OWN_FOLDER}/*.json")
    listed.write_text("{")
    second = back(source, to, keep=1)
    assert made_in(to) == sorted([first, second])


def test_a_destination_inside_the_source_is_packed_without_its_backups(source):
    (to := source / "Backups").mkdir()
    (to / "mine.txt").write_text("Mine")
    back(source, to, owner="other")
    assert list(packed(back(source, to))) == ["Documents/Backups/mine.txt", "Documents/letter.txt"]


def test_an_empty_or_missing_source_fails_and_removes_nothing(add, source, to):
    run = add("backup", folder=source, to=to, keep=1)
    good = back(source, to)
    (source / "letter.txt").unlink()
    assert "there is no file in" in run().reason
    source.rmdir()
    failed = run()
    assert (failed.state, made_in(to), unfinished_in(to)) == (RunState.FAILED, [good], [])
    assert failed.reason.endswith("does not exist. Is its drive connected?")


def test_the_last_backup_before_most_of_the_data_went_is_kept(source, to):
    (photos := source / "photos").write_bytes(bytes(1000))
    full = [back(source, to) for _ in range(2)]
    photos.unlink()
    small = [back(source, to) for _ in range(4)]
    assert made_in(to) == sorted([full[-1], *small[2:]])


def test_patterns_leave_out_names_and_paths(source, to):
    for name in ("a/.cache/x", "a/b.iso", "a/old/y", "old/z"):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).touch()
    archive = back(source, to, leave_out=(".cache", "*.iso", "a/old/"))
    assert list(packed(archive)) == ["Documents/letter.txt", "Documents/old/z"]


@pytest.fixture
def meanwhile(monkeypatch):
    """Do something each time that the letter is about to be read."""

    def meanwhile(do):
        write_header = back_up._Packer._write_header

        def then(self, name, *rest):
            write_header(self, name, *rest)
            if name.endswith("letter.txt"):
                do()

        monkeypatch.setattr(back_up._Packer, "_write_header", then)

    return meanwhile


def test_a_file_that_shrinks_is_read_again_and_one_that_goes_is_no_failure(source, to, meanwhile):
    (gone := source / "temporary").touch()
    meanwhile(lambda: gone.exists() and (gone.unlink(), (source / "letter.txt").write_text("Hi")))
    done = BackUp(str(source), str(to)).perform("task")
    assert packed(done.file) == {"Documents/letter.txt": b"Hi"}
    assert done.told.startswith("Saved")


def test_a_file_that_only_grows_is_packed_as_far_as_it_went(source, to, meanwhile):
    with (source / "letter.txt").open("ab", 0) as letter:
        meanwhile(lambda: letter.write(b"!"))
        assert packed(back(source, to)) == {"Documents/letter.txt": b"Dear Ann"}


def test_a_file_that_keeps_changing_fails_the_run_and_the_last_whole_backup_stays(
    source, to, monkeypatch, capsys
):
    def rewriting(self, data):
        if data.startswith(b"Dear"):
            (source / "letter.txt").write_text(f"Dear {len(data)} {data.decode()}")
        return write(self, data)

    (source / "plan.txt").write_text("Sell it")
    (source / "photo").write_bytes(bytes(1000))
    whole, write = back(source, to, keep=1), back_up._Packer._write
    with monkeypatch.context() as patch:
        patch.setattr(back_up._Packer, "_write", rewriting)
        for _ in range(2):
            with pytest.raises(RunbellError, match="1 file kept changing, and may be damaged"):
                back(source, to, keep=1)
    assert f"Changed while it was read: {source / 'letter.txt'}" in capsys.readouterr().out
    [doubtful] = set(made_in(to)) - {whole}
    assert (whole.exists(), packed(doubtful)["Documents/plan.txt"]) == (True, b"Sell it")
    assert [back(source, to, keep=1)] == made_in(to)


def test_what_is_renamed_before_it_is_read_is_packed_under_its_new_name(source, to, meanwhile):
    (photos := source / "photos").mkdir()
    (photos / "cat").write_text("Tom")
    meanwhile(lambda: photos.rename(source / "album"))
    assert packed(back(source, to))["Documents/album/cat"] == b"Tom"


@pytest.mark.posix
@pytest.mark.parametrize("leaves_a_mount_point", [False, True])
def test_a_folder_that_goes_away_meanwhile_gives_no_backup(
    source, to, meanwhile, leaves_a_mount_point
):
    (source / "plan.txt").write_text("Sell it")
    good = back(source, to, keep=1)
    meanwhile(
        lambda: source.rename(to.with_name("away")) and leaves_a_mount_point and source.mkdir()
    )
    with pytest.raises(RunbellError, match="went away while it was read"):
        back(source, to, keep=1)
    assert made_in(to) == [good]


def test_an_unreadable_file_fails_the_backup(source, to, meanwhile, capsys):
    def refuse():
        raise OSError(errno.EACCES, "Permission denied")

    good = back(source, to, keep=1)
    meanwhile(refuse)
    with pytest.raises(RunbellError, match="1 file could not be read"):
        back(source, to, keep=1)
    assert "letter.txt (Permission denied)" in capsys.readouterr().out
    assert (made_in(to), unfinished_in(to)) == ([good], [])


@pytest.mark.linux
def test_a_pipe_is_not_waited_for(source, to):
    os.mkfifo(source / "pipe")
    assert list(packed(back(source, to))) == ["Documents/letter.txt"]


@pytest.mark.parametrize("spoil", [lambda data: data[:-9], lambda _: gzip.compress(b"other")])
def test_an_archive_that_reads_back_wrong_is_no_backup(source, to, monkeypatch, spoil):
    def spoiled(file):
        file.write_bytes(spoil(file.read_bytes()))
        return file.open("rb")

    good = back(source, to, keep=1)
    monkeypatch.setattr(back_up, "read_back", spoiled)
    with pytest.raises(RunbellError, match="did not read back"):
        back(source, to, keep=1)
    assert (made_in(to), unfinished_in(to)) == ([good], [])


@pytest.fixture
def endless(add, scheduler, source, to):
    """A task whose runs take hours, though its one large file takes no room."""
    with (source / "sparse").open("wb") as file:
        file.truncate(1 << 40)
    add("backup", folder=source, to=to)
    scheduler.start()


def at_work(to):
    eventually(lambda: any(to.glob(f"{OWN_FOLDER}/*/draft")))
    [process] = (p for p in psutil.Process().children() if "built_in" in " ".join(p.cmdline()))
    return process


@pytest.mark.linux
@pytest.mark.usefixtures("endless")
@pytest.mark.parametrize(
    ("how", "state"),
    [("stop", RunState.STOPPED), ("kill", RunState.FAILED), ("full disk", RunState.FAILED)],
)
def test_a_backup_that_is_cut_short_leaves_nothing(scheduler, to, how, state):
    run = scheduler.run_now("job")
    process = at_work(to)
    if how == "stop":
        scheduler.stop_run("job")
    elif how == "kill":
        process.kill()
    else:
        process.rlimit(psutil.RLIMIT_FSIZE, (1000, 1000))
    run = ended(scheduler, run)
    assert (run.state, made_in(to), unfinished_in(to)) == (state, [], [])
    assert how != "full disk" or run.reason == f"File too large: {to}."


@pytest.mark.linux
@pytest.mark.usefixtures("endless")
def test_a_backup_that_times_out_leaves_nothing(scheduler, to):
    scheduler.replace(replace(scheduler.task("job").task, timeout=timedelta(seconds=2)))
    assert ended(scheduler, scheduler.run_now("job")).state is RunState.TIMED_OUT
    assert not [*to.rglob("draft"), *to.glob("*.tar.gz")]


def test_what_a_power_cut_left_is_cleared_by_the_next_run_alone(source, to):
    with Destination(to, "other").draft() as of_another:
        of_another.touch()
        Destination(to, "other").clear_unfinished()
        (left := to / OWN_FOLDER / "task.unfinished").mkdir()
        (left / "draft").write_text("half")
        archive = back(source, to)
        assert (made_in(to), unfinished_in(to)) == ([archive], [of_another.parent])


def test_the_disk_is_written_to_only_while_it_is_mounted(add, source, tmp_path):
    (disk := tmp_path / "My Disk").mkdir()
    run = add("disk", folder=source, disk=disk)()
    assert (run.state, list(disk.iterdir())) == (RunState.FAILED, [])
    assert run.reason.endswith("is not mounted. Plug it in, and run this again.")


def test_the_backup_to_a_disk_goes_into_a_folder_on_it(add, source, tmp_path, monkeypatch):
    (disk := tmp_path / "My Disk").mkdir()
    monkeypatch.setattr("runbell.runners.missing_drives._is_mounted", lambda _: True)
    assert add("disk", folder=source, disk=disk)().state is RunState.SUCCEEDED
    assert packed(*made_in(disk / "Backups")) == {"Documents/letter.txt": b"Dear Ann"}


def test_a_backup_waits_for_the_drive_that_its_folder_is_on(
    scheduler, source, tmp_path, monkeypatch
):
    (disk := tmp_path / "disk").mkdir()
    monkeypatch.setattr("runbell.system.drives.mounting", lambda path: path == str(disk))
    task = template("backup").task(scheduler, folder=source, to=disk / "Backups")
    assert [need.path for need in task.needs] == [str(disk)]


@pytest.mark.parametrize(
    ("keywords", "told"),
    [({"keep": 0}, "from 1 to"), ({"keep": "7"}, "Expected `int`"), ({"kep": 1}, "are: folder")],
)
def test_a_wrong_edit_is_refused(scheduler, source, to, keywords, told):
    task = template("backup").task(scheduler, folder=source, to=to)
    call = Call(task.action.function, kwargs=task.action.kwargs | keywords)
    with pytest.raises(InputError, match=told):
        scheduler.add(replace(task, action=call))


@pytest.mark.parametrize(
    ("name", "is_a_drive", "is_saved"),
    [("lost+found", True, True), ("lost+found", False, False), ("private", True, False)],
)
def test_only_a_drives_system_folder_may_be_unreadable(
    source, to, monkeypatch, capsys, name, is_a_drive, is_saved
):
    def refusing(folder):
        if folder == source / name:
            raise OSError(errno.EACCES, "Permission denied")
        return listdir(folder)

    (source / name).mkdir()
    listdir = os.listdir
    with monkeypatch.context() as patch, suppress(RunbellError):
        patch.setattr(os, "listdir", refusing)
        patch.setattr(os.path, "ismount", lambda folder: is_a_drive and folder == source)
        back(source, to)
    assert [list(packed(each)) for each in made_in(to)] == [["Documents/letter.txt"]] * is_saved
    assert name in capsys.readouterr().out
