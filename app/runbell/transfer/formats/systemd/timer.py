"""Read a timer and its service into a task that keeps systemd's rules."""

import re
from collections import defaultdict
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

from runbell.model.actions import Command
from runbell.model.conditions import Condition, DriveMounted, MainsPower, PathExists
from runbell.model.durations import describe_duration
from runbell.model.errors import InputError
from runbell.model.policies import Missed, Overlap
from runbell.model.task import Task
from runbell.model.times import describe_time
from runbell.model.triggers import At, Every, OnStart
from runbell.model.when.on_calendar import calendar_triggers, extra_run
from runbell.model.wording import shortened
from runbell.planning.draft import Circumstances
from runbell.transfer.formats.entries import Contents
from runbell.transfer.formats.owners import is_you, owner_by_place
from runbell.transfer.formats.systemd.service import Specifiers, action_of
from runbell.transfer.formats.systemd.units import NO, YES, Manager, Setting, Unit, UnitName
from runbell.transfer.formats.task_builder import RefusalError, TaskBuilder, as_name, located_at

_AFTER_BOOT = ("OnBootSec", "OnStartupSec", "OnActiveSec")
_INTERVALS = {"OnUnitActiveSec": "start", "OnUnitInactiveSec": "end"}
_PATH_CONDITIONS: dict[str, Callable[[str], Condition]] = {
    "ConditionPathExists": PathExists,
    "ConditionPathIsMountPoint": DriveMounted,
}

_WITHOUT_EFFECT = re.compile(
    r"Description|Documentation|DefaultDependencies|RefuseManual\w+|AccuracySec|RemainAfterElapse"
    r"|Syslog\w+|Log(Level|Rate)\w+|X-.*"
)
_ALREADY_SO = re.compile(r"Standard(Output|Error)=(journal|syslog|inherit)|StandardInput=null")
_CONSEQUENCES = {
    re.compile(keys): consequence
    for keys, consequence in (
        ("Exec\\w+", "Runbell runs only the commands of ExecStart="),
        ("EnvironmentFile", "give the task its variables"),
        ("(Condition|Assert)\\w+", "the task runs without this check"),
        (
            "Wants|Requires\\w*|Requisite|BindsTo|PartOf|Upholds|Conflicts|Before|After",
            "Runbell does not start, stop or wait for other units",
        ),
        ("OnFailure|OnSuccess", "Runbell starts no other unit when it ends"),
        ("OnClockChange|OnTimezoneChange", "the task does not start on such events"),
        ("FixedRandomDelay", "the delay differs from run to run"),
        ("Restart\\w*", "a failure is not retried until you give the task retries"),
        ("Standard(Output|Error)", "Runbell keeps the output itself"),
        ("Group|SupplementaryGroups", "it runs with your own groups"),
        ("(Load|Set|Import)Credential\\w*", "pass secrets in the task's environment"),
        ("(Runtime|State|Cache|Logs|Configuration)Directory\\w*", "Runbell makes no folders"),
        (
            "(Protect|Private|Restrict|SystemCall|Capability|Ambient|ReadOnly|ReadWrite|Bind|Root"
            "|Inaccessible|Device|IPAddress|Temporary|NoExec|Proc)\\w+"
            "|NoNewPrivileges|LockPersonality|MemoryDenyWriteExecute|RemoveIPC",
            "it runs with no sandbox",
        ),
        ("Nice|(CPU|IO|Memory|Tasks|Limit|OOM)\\w+", "it runs at normal priority, with no limits"),
    )
}


def read_systemd(text: str, file: str, at: Circumstances, read: Callable[[Path], str]) -> Contents:
    """`read` gives the text of the timer's service and drop-ins, which are found by `file`."""
    path = Path(file)
    _refuse_other_kinds(text, path)
    name = UnitName.parse(path.name) or UnitName(path.stem, None, "timer")
    try:
        manager = Manager(path, read)
        with TaskBuilder(file, at) as job:
            timer = manager.load(name._replace(kind="timer"), file, text)
            _convert(timer, _service_of(timer, manager), manager.scope, job)
            if manager.has_disabled(timer):
                job.note_disabled(timer.place, "systemd")
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from None
    return job.contents


def _refuse_other_kinds(text: str, path: Path) -> None:
    sections = set(re.findall(r"\[(Timer|Service)\]", text))
    if sections == {"Service"}:
        raise InputError(f"{path} is a service. Import its timer, such as {path.stem}.timer.")
    if not sections:
        raise InputError(f"{path} is not a systemd timer: it has no [Timer] section.")


def _convert(timer: Unit, service: Unit, scope: str | None, job: TaskBuilder) -> None:
    system = scope == "system"
    keys = _add_triggers(timer, job)
    jitter = timer.take_last("Timer", "RandomizedDelaySec")
    action = action_of(service, job, system=system)
    task = Task(
        as_name(timer.name.stem.removesuffix("@")),
        job.triggers,
        action,
        missed=_missed(timer, keys, job),
        overlap=_overlap(timer, keys),
        jitter=(jitter and jitter.as_span()) or None,
        timeout=_timeout(service),
        needs=(*_conditions(timer, job), *_conditions(service, job)),
        wake=timer.take_flag("Timer", "WakeSystem"),
        ok_exit=_ok_exit(service, job, is_one_command=isinstance(action, Command)),
    )
    _note_user(service, scope, job)
    if timer.name.instance == "":
        job.remark(
            timer.place,
            "This is a template, so %i and %I have no value and stay as they are. Edit the task, "
            f"or import an instance, such as {timer.name._replace(instance='NAME')}.",
        )
    _report_unused_settings(timer, job)
    _report_unused_settings(service, job)
    job.finish(0, task, "systemd", (timer.name, timer.definition, service.definition))


def _service_of(timer: Unit, manager: Manager) -> Unit:
    name, place = timer.name._replace(kind="service"), timer.place
    if setting := timer.take_last("Timer", "Unit"):
        name, place = _named_service(setting, timer.name), setting.place
    if service := manager.find(name):
        return service
    raise RefusalError(place, f"The timer starts {name}, which was not found. Put it beside it.")


def _named_service(setting: Setting, timer: UnitName) -> UnitName:
    with located_at(setting.place):
        text = Specifiers(timer, system=True).expand(setting.value)
    name = UnitName.parse(re.sub(r"@%i\.", "@.", text))
    if name is None or name.kind != "service":
        unit = shortened(setting.value, 60)
        raise RefusalError(setting.place, f"The timer starts {unit}, which is not a service.")
    return name._replace(instance=timer.instance or "") if name.instance == "" else name


def _add_triggers(timer: Unit, job: TaskBuilder) -> set[str]:
    """Return the names of the settings that gave them."""
    settings = timer.take("Timer", "OnCalendar", *_AFTER_BOOT, *_INTERVALS)
    for setting in settings:
        if setting.key == "OnCalendar":
            _add_calendar(setting, job)
        elif (span := setting.as_span()) is not None:
            _add_monotonic(setting, span, job)
    return {setting.key for setting in settings}


def _add_calendar(setting: Setting, job: TaskBuilder) -> None:
    with located_at(setting.place):
        triggers = calendar_triggers(setting.value, job.frame.zone)
    job.add(setting.place, *triggers)
    for trigger in triggers:
        if not isinstance(trigger, At) and (extra := extra_run(trigger, job.frame)):
            job.remark(
                setting.place,
                "systemd leaves out a time that daylight saving skips, but Runbell runs it when "
                f"the gap ends: next on {describe_time(extra, trigger.zone(job.frame))}.",
            )


def _add_monotonic(setting: Setting, span: timedelta, job: TaskBuilder) -> None:
    if setting.key in _AFTER_BOOT:
        job.add(setting.place, OnStart(span or None))
        return
    job.add(setting.place, Every(span))
    job.remark(
        setting.place,
        f"systemd counts {describe_duration(span)} from the last run's {_INTERVALS[setting.key]}, "
        "and stops counting during sleep. Runbell keeps a steady beat from when the task is added.",
    )


def _missed(timer: Unit, keys: set[str], job: TaskBuilder) -> Missed:
    # An interval that sleep interrupts goes on afterwards, so its run is late but not lost.
    if timer.take_flag("Timer", "Persistent") or "OnCalendar" not in keys:
        return Missed.ONCE
    job.remark(
        timer.place,
        "The timer is not Persistent, so missed times are skipped. Unlike systemd, Runbell also "
        "skips those that pass during sleep.",
    )
    return Missed.SKIP


def _ok_exit(service: Unit, job: TaskBuilder, *, is_one_command: bool) -> list[int]:
    """A shell line of several commands would end at such a code, with the rest left undone."""
    codes = [0]
    for setting in service.take("Service", "SuccessExitStatus"):
        words = setting.value.split()
        if is_one_command and all(re.fullmatch("[0-9]{1,3}", word) for word in words):
            codes += map(int, words)
        else:
            job.leave_out(setting.place, ["SuccessExitStatus="], "what it names is a failure")
    return codes


def _overlap(timer: Unit, keys: set[str]) -> Overlap:
    """A timer that elapses during a run starts its service again as soon as that ends."""
    defers = timer.take_flag("Timer", "DeferReactivation") or "OnUnitInactiveSec" in keys
    return Overlap.SKIP if defers else Overlap.QUEUE


def _timeout(service: Unit) -> timedelta | None:
    """A oneshot service is starting for as long as it runs. Any other starts at once."""
    kind = service.take_last("Service", "Type")
    starting = service.take_last("Service", "TimeoutStartSec", "TimeoutSec")
    running = service.take_last("Service", "RuntimeMaxSec")
    limit = starting if kind and kind.value == "oneshot" else running
    return (limit and limit.as_span()) or None


def _conditions(unit: Unit, job: TaskBuilder) -> list[Condition]:
    conditions: list[Condition] = []
    for setting in unit.take("Unit", "ConditionACPower", *_PATH_CONDITIONS):
        if setting.key == "ConditionACPower" and setting.value.lower() in YES:
            conditions.append(MainsPower())
        elif setting.key in _PATH_CONDITIONS and re.fullmatch("/[^%]*", setting.value):
            conditions.append(_PATH_CONDITIONS[setting.key](setting.value))
        else:
            job.leave_out(setting.place, [f"{setting.key}="], "the task runs without this check")
            continue
        waits = f"Runbell waits {conditions[-1].describe()}"
        job.remark(setting.place, f"Where systemd skips a run for {setting.key}=, {waits}.")
    return conditions


def _note_user(service: Unit, scope: str | None, job: TaskBuilder) -> None:
    is_dynamic = service.take_flag("Service", "DynamicUser")
    if user := service.take_last("Service", "User"):
        with located_at(user.place):
            specifiers = Specifiers(service.name, system=scope == "system")
            job.note_user("systemd", specifiers.expand(user.value))
    elif is_dynamic:
        job.note_user("systemd", "a user of its own")
    elif scope == "system":
        job.note_user("systemd", "root")
    elif owner := owner_by_place(job.contents.file):
        job.note_user("systemd", owner)
    elif scope is None and not is_you("root"):
        job.remark(
            service.place,
            "Unless it is a user's timer, systemd ran this as root, but Runbell runs it as you.",
        )


def _report_unused_settings(unit: Unit, job: TaskBuilder) -> None:
    lost = defaultdict(list)
    for setting in filter(_matters, unit.rest()):
        lost[setting.place.file, _consequence(setting)].append(setting)
    for (_, consequence), settings in lost.items():
        job.leave_out(settings[0].place, [f"{setting.key}=" for setting in settings], consequence)


def _matters(setting: Setting) -> bool:
    if setting.section == "Install" or setting.section.startswith("X-"):
        return False
    if _WITHOUT_EFFECT.fullmatch(setting.key) or _ALREADY_SO.match("=".join(setting[1:3])):
        return False
    # An empty value clears a list, and an empty list of capabilities is a sandbox.
    if not setting.value:
        return setting.key == "CapabilityBoundingSet"
    is_off = setting.value.lower() in NO and setting.value != "0"
    return not is_off or setting.key.startswith(("Condition", "Assert"))


def _consequence(setting: Setting) -> str:
    said = (words for keys, words in _CONSEQUENCES.items() if keys.fullmatch(setting.key))
    return next(said, f"Runbell knows no such setting in [{shortened(setting.section, 40)}]")
