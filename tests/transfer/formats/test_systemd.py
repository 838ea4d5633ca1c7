import json
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runbell import Command, Cron, DriveMounted, Every, InputError, MainsPower, OnStart, PathExists
from runbell.transfer.formats.systemd import read_systemd
from runbell.transfer.formats.systemd.units import parse_span
from tests.transfer.formats.jobs import (
    IN_BERLIN,
    IN_UTC,
    assert_gives_a_task_or_a_message,
    mangled,
    refusal,
    remarks,
    task_of,
)

pytestmark = pytest.mark.posix

TIMER = """\
[Unit]
Description=Back up the photos

[Timer]
OnCalendar=Mon..Fri *-*-* 22:30
; and at noon on the last day
OnCalendar = *-*~1 12:00 Asia/Tokyo
Persistent=true
RandomizedDelaySec=5min 30s

[Install]
WantedBy=timers.target
"""
SERVICE = """\
[Service]
Type=oneshot
TimeoutStartSec=2h
WorkingDirectory=/srv/photos
Environment="GREETING=grüß dich" LEVEL=9
ExecStart=/usr/bin/backup --to '/mnt/my disk' \\
# the name of the unit
\t--tag=%N
"""
DAILY = "[Timer]\nOnCalendar=daily\nPersistent=yes\n"
PRINT_ARGUMENTS = f"{sys.executable} -c 'import json,sys;print(json.dumps(sys.argv[1:]))'"


@pytest.fixture
def read(tmp_path):
    """Install files as a user's units, and read the timer among them."""

    def install(timer=DAILY, service=SERVICE, name="photos", at=IN_UTC, scope="user", others=()):
        folder = tmp_path / "systemd" / scope
        files = {f"{name}.timer": timer, f"{name}.service": service, **dict(others)}
        for file, text in files.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            if text is not None:
                (folder / file).write_bytes(text.encode())
        return read_systemd(timer, str(folder / f"{name}.timer"), at, text_of)

    return install


def text_of(path):
    return path.read_bytes().decode()


def run(action):
    line = {"capture_output": True, "text": True, "env": dict(action.env), "check": False}
    result = subprocess.run(action.argv, **line)
    return result.returncode, [json.loads(line) for line in result.stdout.splitlines()]


def test_a_timer_and_its_service_become_one_task(read):
    contents = read(TIMER)
    task = task_of(contents)
    assert task.name == "photos"
    assert task.triggers == (Cron("30 22 * * 1-5"), Cron("0 12 L * *", "Asia/Tokyo"))
    assert task.action == Command(
        ["/usr/bin/backup", "--to", "/mnt/my disk", "--tag=photos"],
        cwd="/srv/photos",
        env={
            "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
            "GREETING": "grüß dich",
            "LEVEL": "9",
        },
    )
    assert (task.missed, task.overlap) == ("once", "queue")
    assert (task.jitter, task.timeout) == (timedelta(seconds=330), timedelta(hours=2))
    assert contents.problems == []


def test_the_way_a_file_was_saved_changes_nothing_but_an_edit_changes_the_key(read):
    clean = task_of(read(TIMER))
    saved_on_windows = (text.replace("\n", "\r\n").rstrip() for text in (TIMER, SERVICE))
    assert task_of(read(*saved_on_windows)) == clean
    assert task_of(read(TIMER.replace("22:30", "22:45"))).import_key != clean.import_key


def test_a_timer_that_is_not_persistent_skips_missed_times(read):
    contents = read("[Timer]\nOnCalendar=daily\nDeferReactivation=on")
    assert (task_of(contents).missed, task_of(contents).overlap) == ("skip", "skip")
    assert "also skips those that pass during sleep" in contents.problems[0].message


def test_monotonic_timers_become_on_start_and_an_interval_and_say_how_they_differ(read):
    contents = read("[Timer]\nOnBootSec=15min\nOnUnitInactiveSec=1h")
    task = task_of(contents)
    assert task.triggers == (OnStart(timedelta(minutes=15)), Every(timedelta(hours=1)))
    assert (task.missed, task.overlap) == ("once", "skip")
    (beat,) = remarks(contents)
    assert beat[0] == 3
    assert beat[1].startswith("systemd counts 1 hour from the last run's end")


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("50", 50), ("2 h", 7200), ("55s500ms", 55.5), ("1.5d", 129_600), ("1M 1m", 2_629_860)],
)
def test_time_spans(text, seconds):
    assert parse_span(text) == timedelta(seconds=seconds)


def test_a_run_that_systemd_would_not_make_after_a_skipped_hour_is_said(read):
    contents = read(DAILY.replace("daily", "02:30"), at=IN_BERLIN)
    assert contents.problems[0].message.endswith("ends: next on Sun 28 Mar 2027 03:00.")


def test_an_event_that_has_passed_is_left_out_beside_one_that_has_not(read):
    contents = read(DAILY + "OnCalendar=2020-01-01 10:00")
    assert task_of(contents).triggers == (Cron("0 0 * * *"),)
    assert remarks(contents) == [
        (4, '"Once, on Wed 1 Jan 2020 10:00" is left out, because it will never be due.')
    ]


def test_drop_ins_apply_in_order_of_name_and_an_empty_value_clears_a_list(read):
    task = task_of(
        read(
            TIMER,
            name="backup-photos",
            others={
                "backup-photos.timer.d/override.conf": "[Timer]\nOnBootSec=\nOnCalendar=weekly",
                "backup-photos.service.d/20.conf": "[Service]\nEnvironment=LEVEL=2",
                "backup-.service.d/10.conf": "[Service]\nEnvironment=LEVEL=1 FAMILY=yes",
                "service.d/20.conf": "[Service]\nEnvironment=HIDDEN=yes",
                "backup-photos.service.d/30.conf.bak": "[Service]\nEnvironment=LEVEL=3",
            },
        )
    )
    assert task.triggers == (Cron("0 0 * * 1"),)
    assert list(task.action.env.items())[2:] == [("LEVEL", "2"), ("FAMILY", "yes")]


def test_a_users_own_drop_in_applies_to_a_timer_that_is_installed_elsewhere(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_config_path", lambda: tmp_path / "config")
    monkeypatch.setattr("platformdirs.user_data_path", lambda: tmp_path / "share")
    for file, text in {
        "share/systemd/user/photos.service": SERVICE,
        "config/systemd/user/photos.timer.d/late.conf": "[Timer]\nOnCalendar=\nOnCalendar=23:00",
    }.items():
        (tmp_path / file).parent.mkdir(parents=True)
        (tmp_path / file).write_bytes(text.encode())
    contents = read_systemd(DAILY, f"{tmp_path}/share/systemd/user/photos.timer", IN_UTC, text_of)
    assert task_of(contents).triggers == (Cron("0 23 * * *"),)


@pytest.mark.parametrize("unit", ["", "Unit=scrub@%i.service", "Unit=scrub@.service"])
def test_an_instance_takes_its_service_from_the_template(read, unit):
    template = {"scrub@.service": "[Service]\nExecStart=scrub %f %i %p 100%% %h"}
    task = task_of(read(DAILY + unit, None, name=r"scrub@mnt-my\x20disk", others=template))
    assert task.action.argv[1:] == [
        "/mnt/my disk",
        r"mnt-my\x20disk",
        "scrub",
        "100%",
        str(Path.home()),
    ]


def test_a_bare_template_keeps_its_specifiers_and_says_so(read):
    contents = read(DAILY, "[Service]\nExecStart=scrub %I", name="scrub@")
    assert (task_of(contents).name, task_of(contents).action.argv) == ("scrub", ["scrub", "%I"])
    assert "such as scrub@NAME.timer" in contents.problems[0].message


def test_unit_names_another_service(read):
    others = {"other.service": "[Service]\nExecStart=other"}
    assert task_of(read(DAILY + "Unit=other.service", others=others)).action.argv == ["other"]


def test_a_system_timer_starts_in_the_root_folder_and_its_user_is_said(read):
    contents = read(DAILY, "[Service]\nUser=photographer\nExecStart=ls %h %S", scope="system")
    action = task_of(contents).action
    assert (action.argv, action.cwd) == (["ls", "/root", "/var/lib"], "/")
    assert contents.entries[0].stays_paused.startswith("systemd ran this as photographer, and")


@pytest.mark.parametrize(
    ("settings", "is_held"),
    [("DynamicUser=yes", True), ("User=65533", True), ("User=%U", False), ("", False)],
)
def test_a_job_stays_paused_only_if_it_is_another_users(read, settings, is_held):
    (entry,) = read(DAILY, f"[Service]\nExecStart=true\n{settings}").entries
    assert bool(entry.stays_paused) == is_held


def test_a_folder_with_a_minus_may_be_missing(read, tmp_path):
    folder = tmp_path / "my photos"
    action = task_of(read(DAILY, f"[Service]\nWorkingDirectory=-{folder}\nExecStart=pwd")).action

    def where():
        return subprocess.check_output(action.argv, cwd=action.cwd, text=True).strip()

    assert (where(), action.shell) == ("/", "/bin/sh")
    folder.mkdir()
    assert where() == str(folder)


@pytest.mark.parametrize(
    "service",
    [
        f"Environment=A={'*' * 10_000}\nExecStart=echo {'$A ' * 10_000}",
        f"Environment=A={'%n' * 10_000}\nExecStart=true",
    ],
    ids=["variables", "specifiers"],
)
def test_a_small_file_cannot_stand_for_a_huge_command(read, service):
    contents = read(DAILY, f"[Service]\n{service}", name="long" * 50)
    assert "limit of 1 MB" in refusal(contents).message


@pytest.mark.parametrize(
    ("arguments", "passed"),
    [
        (r"""--why="a b" 'it\'s' "" a\sb \; \d""", ["--why=a b", "it's", "", "a b", ";", r"\d"]),
        (r"\x41\101\u00e9\xc3\xa9 > & * `id`", ["AAéé", ">", "&", "*", "`id`"]),
        ("$TWO ${TWO} a${TWO}b $NONE ${NONE}", ["x", "y", "x y", "ax yb", ""]),
        ("$QUOTED ${QUOTED} $STAR", ["x y", "z", "'x y' z", "/*"]),
        (
            "$$TWO 'echo $TWO' ${TWO:-z} $ ${TWO}'`id`'",
            ["$TWO", "echo $TWO", "${TWO:-z}", "$", "x y`id`"],
        ),
    ],
)
def test_a_program_gets_the_arguments_that_systemd_would_give_it(read, arguments, passed):
    environment = """Environment="TWO=x y" "QUOTED='x y' z" STAR=/*"""
    service = f"[Service]\n{environment}\nExecStart={PRINT_ARGUMENTS} {arguments}"
    assert run(task_of(read(DAILY, service)).action) == (0, [passed])


def test_commands_run_in_order_until_one_fails_that_has_no_dash(read):
    service = f"""[Service]
        ExecStart=never
        ExecStart=
        ExecStart=-false ; :{PRINT_ARGUMENTS} $HOME
        ExecStart=echo '["a\\\\\\\\n"]'
        ExecStart=false
        ExecStart=-{PRINT_ARGUMENTS} never
    """
    assert run(task_of(read(DAILY, service)).action) == (1, [["$HOME"], ["a\\n"]])


def test_conditions_that_runbell_has_are_waited_for(read):
    unit = "[Unit]\nConditionACPower=true\nConditionPathExists=/mnt\nConditionPathExists=!/lock\n"
    contents = read(DAILY, unit + SERVICE)
    assert task_of(contents).needs == (MainsPower(), PathExists("/mnt"))
    assert remarks(contents)[1:] == [
        (3, "Where systemd skips a run for ConditionPathExists=, Runbell waits for /mnt to exist."),
        (4, "ConditionPathExists= does not carry over: the task runs without this check."),
    ]


def test_what_does_not_carry_over_is_said_with_its_place_but_not_its_value(read):
    lost = """[Service]
        ExecStartPre=/bin/mount /mnt
        PrivateTmp=yes
        ProtectHome=read-only
        PrivateNetwork=no
        SetCredential=key:hunter2
        EnvironmentFile=/etc/photos
        Novelty=1
        ExecStart=backup
    """
    contents = read(DAILY, lost)
    assert {Path(problem.file).name for problem in contents.problems} == {"photos.service"}
    assert remarks(contents) == [
        (2, "ExecStartPre= does not carry over: Runbell runs only the commands of ExecStart=."),
        (3, "PrivateTmp= and ProtectHome= do not carry over: it runs with no sandbox."),
        (6, "SetCredential= does not carry over: pass secrets in the task's environment."),
        (
            7,
            "EnvironmentFile= does not carry over: give the task its variables.",
        ),
        (8, "Novelty= does not carry over: Runbell knows no such setting in [Service]."),
    ]


@pytest.mark.parametrize(
    ("timer", "service", "place", "cause"),
    [
        (DAILY, None, ("timer", 0), "photos.service, which was not found"),
        (DAILY + "Unit=all.target", SERVICE, ("timer", 4), "all.target, which is not a service"),
        (DAILY + "OnCalendar=25:00", SERVICE, ("timer", 4), "hour runs from 0 to 23"),
        (DAILY + "OnBootSec=soon", SERVICE, ("timer", 4), '"soon" is not a time span'),
        (DAILY + "Persistent=maybe", SERVICE, ("timer", 4), "neither true nor false"),
        (DAILY + "OnCalendar weekly", SERVICE, ("timer", 4), "neither a section nor a setting"),
        (DAILY + "OnBootSec=0\n" * 1000, SERVICE, ("timer", 1003), "limit of 1,000 triggers"),
        (DAILY, "[Service]\nType=oneshot", ("service", 0), "has no ExecStart="),
        (DAILY, "[Service]\nExecStart=echo 'a", ("service", 2), "never closed"),
        (DAILY, "[Service]\nExecStart=date +%F", ("service", 2), "or %% for a percent sign"),
        (DAILY, "[Service]\nExecStart=sh $HOME/x", ("service", 2), "Write ${NAME}"),
        (DAILY, SERVICE + "Environment=A=b c", ("service", 9), "put quotes round"),
    ],
    ids=lambda value: value[-25:] if isinstance(value, str) else None,
)
def test_a_job_that_cannot_be_kept_is_refused_with_its_place(read, timer, service, place, cause):
    problem = refusal(read(timer, service))
    assert (problem.file.rpartition(".")[2], problem.line) == place
    assert cause in problem.message


@pytest.mark.parametrize(
    ("text", "cause"), [(SERVICE, "Import its timer"), ("@daily backup", r"no \[Timer\] section")]
)
def test_a_file_of_another_kind_is_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


SCRAPS = st.text(max_size=3) | st.sampled_from(
    [*"\\\"'%$;=[]~*/,-\n\0", "..", "${", r"\xff", "9" * 30]
)


@settings(max_examples=250)
@given(
    st.tuples(mangled(TIMER, SCRAPS), st.just(SERVICE))
    | st.tuples(st.just(TIMER), mangled(SERVICE, SCRAPS))
)
def test_mangled_units_give_a_task_or_a_message(read, units):
    assert_gives_a_task_or_a_message(lambda: read(*units, at=IN_BERLIN))


def test_an_installed_timer_is_disabled_until_a_target_wants_it(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_config_path", lambda: tmp_path)
    timer = tmp_path / "systemd/user/photos.timer"
    (wants := timer.with_name("timers.target.wants")).mkdir(parents=True)
    timer.with_suffix(".service").write_bytes(SERVICE.encode())
    assert read_systemd(TIMER, str(timer), IN_UTC, text_of).disabled
    (wants / timer.name).symlink_to(timer)
    assert not read_systemd(TIMER, str(timer), IN_UTC, text_of).disabled


def test_waking_and_a_mount_point_carry_over(read):
    unit = "[Unit]\nConditionPathIsMountPoint=/mnt/disk\n"
    task = task_of(read(DAILY + "WakeSystem=true\n", unit + SERVICE))
    assert (task.wake, task.needs) == (True, (DriveMounted("/mnt/disk"),))


@pytest.mark.parametrize(
    ("more", "codes", "is_reported"),
    [
        ("SuccessExitStatus=23 24", (0, 23, 24), False),
        ("SuccessExitStatus=SIGKILL", (), True),
        ("SuccessExitStatus=24\nExecStart=/bin/sync", (), True),
    ],
)
def test_the_exit_codes_of_one_command_carry_over(read, more, codes, is_reported):
    found = read(service=f"{SERVICE}{more}\n")
    assert task_of(found).ok_exit == codes
    assert ("SuccessExitStatus=" in str(remarks(found))) == is_reported
