import tarfile

import pytest

from runbell import Scheduler
from runbell.gui import theme
from runbell.gui.editor.templates import templates
from runbell.model.run import RunState
from tests.support import ended


@pytest.fixture
def scheduler():
    """On the real clock, from which templates take their times."""
    made = Scheduler()
    yield made
    made.stop()


def run(scheduler, task):
    return ended(scheduler, scheduler.run_now(task.name))


def test_each_has_an_icon():
    assert [theme.icon(template.icon).isNull() for template in templates()] == [False] * 3


def test_the_backup_packs_its_folder_but_not_earlier_backups(open_editor, scheduler, user):
    (user / "letter.txt").touch()
    (user / "Backups").mkdir()
    earlier = user / "Backups" / "runbell-old.tar.gz"
    earlier.touch()
    editor = open_editor(templates()[0].task)
    editor.type("In folder", "~")
    assert run(scheduler, editor.save()).state is RunState.SUCCEEDED
    (archive,) = set((user / "Backups").iterdir()) - {earlier}
    with tarfile.open(archive) as packed:
        assert sorted(packed.getnames()) == [".", "./.profile", "./Backups", "./letter.txt"]


def test_the_reminder_works_as_it_stands(open_editor, scheduler):
    run(scheduler, open_editor(templates()[1].task).save())
    assert [notice.body for notice in scheduler.notices()] == ["Stand up and stretch."]


def test_the_database_change_works_once_its_blanks_are_filled(open_editor, scheduler, ads):
    editor = open_editor(templates()[2].task)
    assert editor.fail_to_save()[0] == "Database"
    editor.type("Database", ads.url)
    editor.type("Value", "ad_1")
    assert scheduler.output(run(scheduler, editor.save())) == b"UPDATE: 1 row changed.\n"
