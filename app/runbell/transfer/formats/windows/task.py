"""Read a task's XML into a task that keeps Task Scheduler's rules."""

import re
from datetime import timedelta
from pathlib import PurePath, PureWindowsPath
from subprocess import list2cmdline

from runbell.model.actions import Command, Remind, Shell
from runbell.model.conditions import Condition, MainsPower, Network, NetworkUp, UserIdle
from runbell.model.durations import describe_duration
from runbell.model.errors import InputError
from runbell.model.policies import Missed, Overlap
from runbell.model.shells import cmd, native
from runbell.model.task import Task
from runbell.model.wording import counted, listed, shortened
from runbell.planning.draft import Circumstances
from runbell.transfer.formats.entries import Contents
from runbell.transfer.formats.task_builder import RefusalError, TaskBuilder, as_name
from runbell.transfer.formats.windows.elements import Element, parse_xml
from runbell.transfer.formats.windows.triggers import add_trigger

_DEFAULT_TIME_LIMIT = timedelta(hours=72)
_DEFAULT_IDLE_TIME = timedelta(minutes=10)
_DEFAULT_WAIT_FOR_IDLE = timedelta(hours=1)
_OVERLAP = {
    "IgnoreNew": Overlap.SKIP,
    "Queue": Overlap.QUEUE,
    "StopExisting": Overlap.REPLACE,
    "Parallel": Overlap.ALLOW,
}
_ACCOUNTS = {"S-1-5-18": "SYSTEM", "S-1-5-19": "LOCAL SERVICE", "S-1-5-20": "NETWORK SERVICE"}
# A task for one of these groups runs as whoever is logged on.
_ANY_USER = {
    *("S-1-1-0", "S-1-5-4", "S-1-5-11", "S-1-5-32-545"),
    *("EVERYONE", "INTERACTIVE", "AUTHENTICATED USERS", "USERS"),
}
# Each switch with its default, and what follows from Runbell's lacking it when it is on.
_LOST_SWITCHES = {
    "StopIfGoingOnBatteries": (True, "a run goes on when the computer is unplugged"),
}
# These are about Task Scheduler itself, or refine a switch that is off.
_WITHOUT_EFFECT = {
    "AllowHardTerminate",
    "AllowStartOnDemand",
    "Hidden",
    "IdleSettings",
    "NetworkProfileName",
    "NetworkSettings",
    "UseUnifiedSchedulingEngine",
}

_VARIABLE = re.compile(r"%[^\W\d][\w()]+%")
_READS_ITS_OWN_QUOTES = re.compile(
    r"(cmd|msiexec|rundll32|explorer)(\.exe)?|.*\.(bat|cmd|msi)", re.IGNORECASE
)


def read_windows(text: str, file: str, at: Circumstances) -> Contents:
    root = parse_xml(text, file)
    if root.name != "Task":
        tasks = sum(element.name == "Task" for element in root.walk())
        if tasks:
            raise InputError(
                f"{file} is a list of {counted(tasks, 'task')}. Export each by itself."
            )
        raise InputError(
            f"{file} is not a Windows task: it begins with <{shortened(root.name, 60)}>."
        )
    with TaskBuilder(file, at) as job:
        uri = root.take("RegistrationInfo").take("URI").text
        definition = (uri, [(element.name, element.text) for element in root.walk()])
        name = as_name(PureWindowsPath(uri).name) or as_name(PurePath(file).stem)
        job.finish(root.place.line, _task(name, root, job), "windows", definition)
    return job.contents


def _task(name: str, root: Element, job: TaskBuilder) -> Task:
    triggers = [element for element in root.take("Triggers").children if add_trigger(element, job)]
    settings = root.take("Settings")
    task = Task(
        name,
        job.triggers,
        action_of(root.take("Actions"), job),
        missed=Missed.ONCE if settings.take("StartWhenAvailable").as_flag(False) else Missed.SKIP,
        overlap=_overlap(settings.take("MultipleInstancesPolicy")),
        jitter=_jitter(triggers, job),
        timeout=_timeout(settings, triggers, job),
        needs=(*_power(settings, job), *_network(settings, job), *_idleness(settings, job)),
        wake=settings.take("WakeToRun").as_flag(False),
    )
    _report_restart(settings.take("RestartOnFailure"), job)
    _report_principal(root.take("Principals").take("Principal"), job)
    _report_settings(settings, job)
    for element in (*triggers, root):
        _report_the_rest(element.children, job)
    return task


def _overlap(policy: Element) -> Overlap:
    if policy.text and policy.text not in _OVERLAP:
        raise policy.wrong(listed(_OVERLAP, "or"))
    return _OVERLAP[policy.text or "IgnoreNew"]


def _jitter(triggers: list[Element], job: TaskBuilder) -> timedelta | None:
    delays = {trigger.take("RandomDelay").as_duration() for trigger in triggers}
    if len(delays) > 1:
        job.leave_out(triggers[0].place, ["<RandomDelay>"], "it differs between the triggers")
    return delays.pop() if len(delays) == 1 else None


def _timeout(settings: Element, triggers: list[Element], job: TaskBuilder) -> timedelta | None:
    """A trigger can shorten the task's limit for the runs that it starts."""
    given = settings.take("ExecutionTimeLimit")
    general = given.as_duration() if given.text else _DEFAULT_TIME_LIMIT
    own = (trigger.take("ExecutionTimeLimit").as_duration() for trigger in triggers)
    limits = {min(filter(None, (limit, general)), default=None) for limit in own}
    if len(limits) > 1:
        what = "A trigger's own <ExecutionTimeLimit>"
        job.leave_out(triggers[0].place, [what], "all runs have the task's limit")
    return limits.pop() if len(limits) == 1 else general


def _power(settings: Element, job: TaskBuilder) -> tuple[Condition, ...]:
    switch = settings.take("DisallowStartIfOnBatteries")
    if not switch.as_flag(True):
        return ()
    job.remark(switch.place, "It does not start on battery. Runbell starts it when power is back.")
    return (MainsPower(),)


def _network(settings: Element, job: TaskBuilder) -> tuple[Condition, ...]:
    switch, condition = settings.take("RunOnlyIfNetworkAvailable"), NetworkUp(Network.ANY)
    if not (switch.as_flag(False) and job.can_judge(switch.place, f"<{switch.name}>", condition)):
        return ()
    job.remark(switch.place, "It does not start with no network. Runbell starts it when one comes.")
    for named in (settings.take("NetworkSettings"), settings.take("NetworkProfileName")):
        if any(element.text.strip("{0-}") for element in named.walk()):
            job.leave_out(named.place, [f"<{named.name}>"], "any network will do")
    return (condition,)


def _idleness(settings: Element, job: TaskBuilder) -> tuple[Condition, ...]:
    switch = settings.take("RunOnlyIfIdle")
    if not switch.as_flag(False):
        return ()
    details = settings.take("IdleSettings")
    condition = UserIdle(details.take("Duration").as_duration() or _DEFAULT_IDLE_TIME)
    if not job.can_judge(switch.place, f"<{switch.name}>", condition):
        return ()
    given = details.take("WaitTimeout")
    longest = given.as_duration() if given.text else _DEFAULT_WAIT_FOR_IDLE
    gives_up = f"gives up after {describe_duration(longest)}" if longest else "does not wait"
    job.remark(
        switch.place,
        f"Runbell waits {condition.describe()}, however long that takes and however busy the "
        f"processor is. Windows {gives_up}.",
    )
    if (stop := details.take("StopOnIdleEnd")).as_flag(True):
        job.leave_out(stop.place, [f"<{stop.name}>"], "a run goes on when the user comes back")
    return (condition,)


def _report_restart(restart: Element, job: TaskBuilder) -> None:
    """Retries would also repeat a program that has run and failed, which Windows does not."""
    if restart.children:
        consequence = "a failure to start the program is not tried again"
        job.leave_out(restart.place, ["<RestartOnFailure>"], consequence)


def _report_principal(principal: Element, job: TaskBuilder) -> None:
    for account in (principal.take("UserId").text, principal.take("GroupId").text):
        if account.rpartition("\\")[2].upper() not in _ANY_USER:
            job.note_user("Windows", _ACCOUNTS.get(account, account))
    if (level := principal.take("RunLevel")).text == "HighestAvailable":
        job.leave_out(level.place, ["<RunLevel>"], "it runs without an administrator's rights")


def _report_settings(settings: Element, job: TaskBuilder) -> None:
    if not (enabled := settings.take("Enabled")).as_flag(True):
        job.note_disabled(enabled.place, "Windows")
    for name, (default, consequence) in _LOST_SWITCHES.items():
        if (switch := settings.take(name)).as_flag(default):
            job.leave_out(switch.place, [f"<{name}>"], consequence)
    if (priority := settings.take("Priority")).text not in ("", "4", "5", "6", "7"):
        job.leave_out(priority.place, ["<Priority>"], "it runs at normal priority")
    rest = (child for child in settings.children if child.name not in _WITHOUT_EFFECT)
    _report_the_rest([child for child in rest if child.text != "false"], job)


def _report_the_rest(elements: list[Element], job: TaskBuilder) -> None:
    if elements:
        names = [f"<{element.name}>" for element in elements]
        job.leave_out(elements[0].place, names, "Runbell has no such setting")


def action_of(actions: Element, job: TaskBuilder) -> Command | Shell | Remind:
    programs = [child for child in actions.children if child.name == "Exec"]
    messages = [child for child in actions.children if child.name == "ShowMessage"]
    kept = programs or messages[:1]
    if not kept:
        found = f"<{actions.children[0].name}>" if actions.children else "no action"
        raise RefusalError(actions.place, f"The task has {found}, and starts no program.")
    for child in actions.children:
        if child.name != "Exec" and child is not kept[0]:
            job.leave_out(child.place, [f"<{child.name}>"], "Runbell has no such action")
    if not programs:
        return Remind("\n".join(filter(None, (kept[0].take(n).text for n in ("Title", "Body")))))
    commands = [_command(program, job) for program in programs]
    if len(commands) == 1:
        return commands[0]
    job.remark(
        actions.place,
        f"The programs are joined into one line for {native.PROGRAM}. As in Windows, each runs "
        "when the one before it has ended, even if that failed.",
    )
    line = native.in_turn((command.cwd, command.argv) for command in commands)
    return Shell(line, native.PROGRAM)


def _command(element: Element, job: TaskBuilder) -> Command:
    program = element.take("Command").text.strip('"')
    arguments, folder = element.take("Arguments"), element.take("WorkingDirectory").text.strip('"')
    if not program.strip():
        raise RefusalError(element.place, "<Exec> has no <Command>, so it starts no program.")
    argv = cmd.split_arguments(arguments.text)
    if variables := _VARIABLE.findall(f"{program} {arguments.text} {folder}"):
        job.leave_out(element.place, variables, "Runbell fills in no variables, so write the value")
    requoted = list2cmdline(argv).split() != arguments.text.split()
    if requoted and _READS_ITS_OWN_QUOTES.fullmatch(name := PureWindowsPath(program).name):
        job.remark(
            arguments.place,
            f"{name} reads quotes in a way of its own, and Runbell passes these with other "
            "quotes than the file has. Check the command.",
        )
    _report_the_rest(element.children, job)
    return Command([program, *argv], cwd=folder or None)
