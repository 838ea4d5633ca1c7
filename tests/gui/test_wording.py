from datetime import timedelta

import pytest

from runbell import Cron, Remind, Sql, Task
from runbell.gui.wording import for_window
from runbell.model.errors import InputError
from tests.support import ended


def refusal(deed, *arguments):
    with pytest.raises(InputError) as raised:
        deed(*arguments)
    return for_window(str(raised.value))


def test_a_missing_calendar_can_be_made(scheduler):
    task = Task("job", Cron("@daily"), Remind("Go."), except_=["away"])
    assert (
        refusal(scheduler.add, task) == 'No calendar is called "away". Make it, or choose another.'
    )


def test_another_notation_belongs_in_the_field_for_when(scheduler):
    told = refusal(lambda: scheduler.add(Task("job", Cron("rate(5 minutes)"), Remind("Go."))))
    assert told.endswith(" Put it in the first field of When in the editor.")


def test_a_boot_needs_no_flag(scheduler):
    told = refusal(lambda: scheduler.add(Task("job", Cron("@reboot"), Remind("Go."))))
    assert told.endswith("Use the On start trigger.")


def test_a_restored_task_gets_a_new_name_without_a_flag(scheduler):
    scheduler.add(Task("job", Cron("@daily"), Remind("Old.")))
    scheduler.remove("job")
    scheduler.add(Task("job", Cron("@daily"), Remind("New.")))
    assert refusal(scheduler.restore, "job").endswith("restore this one under a new name.")


def test_the_timeline_shows_the_skips_that_are_too_many_to_tell(scheduler):
    scheduler.add(Task("job", Cron("@yearly"), Remind("Go.")))
    for _ in range(10):
        scheduler.skip("job")
    assert " The timeline shows the rest." in for_window(scheduler.why("job"))


def test_a_change_in_force_is_left_in_place_with_a_button(scheduler, sqlite):
    change = Sql(sqlite.url, "UPDATE ads SET live = 1 WHERE id = 7", undo_after=timedelta(hours=1))
    scheduler.add(Task("advert", Cron("@yearly"), change))
    scheduler.start()
    ended(scheduler, scheduler.run_now("advert"))
    assert refusal(scheduler.remove, "advert").endswith("in place with the button in its details.")


def test_what_another_program_says_of_its_flags_stays():
    assert for_window("git: push it anyway (--force).") == "git: push it anyway (--force)."
