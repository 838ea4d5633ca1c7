import pytest
from PySide6.QtCore import QLocale

from runbell import Scheduler
from runbell.gui import theme
from runbell.gui.theme import Tone
from tests.gui.driver import click, retype


def open_settings(ui):
    ui.press("Ctrl+,")
    dialog = ui.dialog()
    ui.settle()
    return dialog


def test_settings_are_saved_among_the_users_comments(launch, home):
    (home / "settings.toml").write_text("# Mine.\nworkers = 4  # An old laptop.\n")
    ui = launch()
    dialog = open_settings(ui)
    assert dialog.fields["workers"].value() == 4
    retype(dialog.fields["workers"].widget, "8")
    retype(dialog.fields["catch_up_delay"].widget, "90s")
    click(dialog, "Save")
    ui.expect(ui.told, "The settings apply when Runbell next starts.")
    assert (home / "settings.toml").read_text() == (
        '# Mine.\nworkers = 8  # An old laptop.\ncatch_up_delay = "1 minute 30 seconds"\n'
    )


def test_a_wrong_setting_is_refused_and_stays_as_typed(launch, home):
    dialog = open_settings(launch())
    retype(dialog.fields["catch_up_delay"].widget, "15")
    click(dialog, "Save")
    assert dialog.problem.text() == (
        'Wait before catching up: The duration "15" needs a unit, as in 15s or 15m.'
    )
    assert (dialog.isVisible(), dialog.problem.tone) == (True, Tone.BAD)
    assert not (home / "settings.toml").exists()


@pytest.mark.parametrize(
    ("setting", "typed", "complaint"),
    [
        ("workers", "5000", "Runs at once: Write a whole number from 1 to 1000."),
        ("workers", "1,5", "Runs at once: Write a whole number from 1 to 1000."),
        ("run_output_mb", "0.5", "Output kept per run, in MB: Write a number from 0,001 to"),
    ],
)
def test_a_number_is_never_saved_as_another(launch, home, setting, typed, complaint):
    QLocale.setDefault(QLocale("de_DE"))
    dialog = open_settings(launch())
    retype(dialog.fields[setting].widget, typed)
    click(dialog, "Save")
    assert dialog.problem.text().startswith(complaint)
    assert not (home / "settings.toml").exists()


def test_a_fraction_is_read_with_the_locales_mark(launch, home):
    QLocale.setDefault(QLocale("de_DE"))
    ui = launch()
    dialog = open_settings(ui)
    retype(dialog.fields["run_output_mb"].widget, "0,5")
    click(dialog, "Save")
    ui.until(ui.told)
    assert (home / "settings.toml").read_text() == "run_output_mb = 0.5\n"


def test_a_setting_that_a_variable_overrides_cannot_be_changed(launch, monkeypatch):
    monkeypatch.setenv("RUNBELL_WORKERS", "3")
    field = open_settings(launch()).fields["workers"]
    assert field.value() == 3
    assert not field.widget.isEnabled()


def test_the_appearance_changes_at_once_and_is_remembered(launch, qapp):
    first = launch()
    dialog = open_settings(first)
    dialog.appearance.setCurrentText("Dark")
    click(dialog, "Save")
    assert theme.is_dark()
    first.close()
    theme.apply(qapp, dark=False)
    launch()
    assert theme.is_dark()


def test_the_schedulers_ping_is_saved_as_a_secret(launch, home):
    ui = launch()
    dialog = open_settings(ui)
    retype(dialog.fields["ping"].widget, "https://hc.invalid/t0ken ")
    click(dialog, "Save")
    ui.expect(ui.told, "The settings apply when Runbell next starts.")
    assert (home / "settings.toml").read_text() == 'ping = "${secret:scheduler.ping}"\n'
    assert Scheduler(home).secrets.get("scheduler.ping") == "https://hc.invalid/t0ken"
