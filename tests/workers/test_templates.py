from runbell import RunState
from runbell.cli.commands.templates import from_template
from runbell.cli.task_flags import Flags
from runbell.templates import template
from tests.support import ended


def test_a_worker_makes_backups_and_removes_old_ones(cluster, scheduler, tmp_path):
    (source := tmp_path / "Documents").mkdir()
    (source / "letter.txt").touch()
    to = tmp_path / "Backups"
    task = template("backup").task(scheduler, folder=source, to=to, keep=1, here=False)
    cluster.worker()
    runs = [ended(scheduler, cluster.run(task.action)) for _ in range(2)]
    assert [run.state for run in runs] == [RunState.SUCCEEDED] * 2
    [archive] = to.glob("*.tar.gz")
    assert str(archive) in runs[1].reason


def test_on_a_shared_store_a_backup_stays_on_its_machine_unless_it_has_a_queue(scheduler, tmp_path):
    (source := tmp_path / "Documents").mkdir()
    answers = [f"folder={source}", f"to={tmp_path / 'Backups'}"]
    assert from_template("backup", "a", answers, Flags(), scheduler).host == scheduler.host
    assert (
        template("backup").task(scheduler, folder=source, to=tmp_path / "B").host == scheduler.host
    )
    assert template("website").task(scheduler, url="example.com").host is None
    queued, theirs = Flags(declared={"queue": "nas"}), ["folder=~/absent", "to=~/Backups"]
    scheduler.add(from_template("backup", "b", theirs, queued, scheduler))
    task = scheduler.task("b").task
    assert (task.host, task.action.kwargs["folder"]) == (None, "~/absent")
