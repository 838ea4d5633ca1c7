"""The flags that `add` and `edit` share, and the task that they make."""

import inspect
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import wraps
from itertools import chain
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import typer
from msgspec.structs import replace

from runbell.cli.day_flags import DayFlags, Except, Nth, Only, ShiftTo
from runbell.model.actions import Action, Call, Command, Http, Process, Remind, Shell, Sql
from runbell.model.conditions import CONDITIONS, Condition
from runbell.model.declarations import (
    ChoiceInput,
    ConditionsInput,
    CountInput,
    Input,
    Labelled,
    SwitchInput,
    TextsInput,
)
from runbell.model.durations import parse_duration
from runbell.model.errors import InputError
from runbell.model.policies import POLICIES
from runbell.model.task import Task
from runbell.model.times import parse_end, parse_time
from runbell.model.triggers import (
    EVENT_TRIGGERS,
    At,
    Cron,
    Every,
    Frame,
    OnStart,
    Recur,
    Repeating,
    Trigger,
    Watch,
)
from runbell.model.when import When, parse_when
from runbell.model.wording import listed, shortened
from runbell.model.zones import zone_named
from runbell.scheduler import Scheduler


def _flag(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel)


Text = str | None
Texts = list[str] | None
Switch = bool | None


@dataclass
class Flags:
    """None always means "not named"."""

    when: Annotated[
        Texts,
        _flag(
            "When",
            "TEXT",
            'A schedule in plain words, such as "every weekday at 9". Other notations, such '
            "as that of systemd, work too.",
        ),
    ] = None
    cron: Annotated[
        Texts,
        _flag(
            "When",
            "EXPR",
            'A cron expression, such as "0 2 * * *". With six fields, the first is the seconds.',
        ),
    ] = None
    at: Annotated[
        Texts,
        _flag("When", "TIME", 'Run once at this time, such as "2027-04-07 18:00" or "in 20m".'),
    ] = None
    every: Annotated[
        Texts,
        _flag(
            "When",
            "DURATION",
            'Repeat at this interval, counted from now, such as 90s or "2 days".',
        ),
    ] = None
    recur: Annotated[
        Texts,
        _flag("When", "RULE", 'A calendar rule (RFC 5545), such as "FREQ=MONTHLY;BYDAY=1MO".'),
    ] = None

    shell: Annotated[
        Text, _flag("What", "LINE", "Run this line or script in a shell, so that | and > work.")
    ] = None
    sql: Annotated[
        Text, _flag("What", "TEXT", "Run these SQL statements in one transaction. Give --db too.")
    ] = None
    http: Annotated[Text, _flag("What", "URL", "Send a web request to this address.", "--http")] = (
        None
    )
    call: Annotated[Text, _flag("What", "MODULE:FUNCTION", "Call this Python function.")] = None
    remind: Annotated[Text, _flag("What", "TEXT", "Show this text as a reminder.")] = None

    db: Annotated[Text, _flag("SQL", "URL", "The database to use, such as sqlite:///shop.db.")] = (
        None
    )
    param: Annotated[Texts, _flag("SQL", "KEY=VALUE", "Use this value for :KEY in the SQL.")] = None
    max_rows: Annotated[
        Text, _flag("SQL", "N", "Fail and change nothing if more than N rows would change.")
    ] = None
    min_rows: Annotated[
        Text, _flag("SQL", "N", "Fail and change nothing if fewer than N rows would change.")
    ] = None
    all_rows: Annotated[
        Switch, _flag("SQL", None, "Allow an UPDATE or DELETE that has no WHERE.")
    ] = None
    exactly_once: Annotated[
        Switch,
        _flag(
            "SQL",
            None,
            "Record each run in a table of the database, so that the change is made exactly "
            "once, even after a crash.",
        ),
    ] = None
    keep_rows: Annotated[
        Switch,
        _flag(
            "SQL",
            None,
            "Keep a copy of the changed rows, so that you can undo the change. Default: on.",
        ),
    ] = None
    undo_at: Annotated[Text, _flag("SQL", "TIME", "Undo the change at this time.")] = None
    undo_after: Annotated[
        Text, _flag("SQL", "DURATION", "Undo the change this long after its due time.")
    ] = None
    save_to: Annotated[
        Text, _flag("SQL", "FILE", "Save the rows of the query to this .csv or .json file.")
    ] = None
    fail_if_rows: Annotated[Switch, _flag("SQL", None, "Fail if a query finds any rows.")] = None

    method: Annotated[
        Text,
        _flag(
            "HTTP", "METHOD", "The method of the request. Default: GET, or POST if there is a body."
        ),
    ] = None
    header: Annotated[
        Texts, _flag("HTTP", "'NAME: VALUE'", "Send this header. Give only its name to remove it.")
    ] = None
    body: Annotated[Text, _flag("HTTP", "TEXT", "Send this text as the body of the request.")] = (
        None
    )
    expect: Annotated[
        Text,
        _flag(
            "HTTP",
            "STATUSES",
            'The statuses that count as success, such as "200, 404". Default: 2xx.',
        ),
    ] = None

    cwd: Annotated[
        Text,
        _flag("Running", "DIR", "Run in this folder. Default: the folder that you are in now."),
    ] = None
    env: Annotated[
        Texts,
        _flag("Running", "KEY=VALUE", "Set an environment variable. Give only KEY to remove it."),
    ] = None
    interpreter: Annotated[
        Text,
        _flag(
            "Running",
            "PROGRAM",
            "With --shell: give the line, unchanged, to this program instead of the usual shell.",
        ),
    ] = None
    detach: Annotated[
        Switch,
        _flag(
            "Running",
            None,
            "Start the program and do not wait for it. Its output and result are not recorded.",
        ),
    ] = None

    declared: dict[str, Any] = field(default_factory=dict)
    """What was given to the flags of event triggers, conditions and policies, by `name_of`."""

    each_file: Annotated[
        Switch, _flag("Events", None, "With --watch: run once for each new or changed file.")
    ] = None
    boot_delay: Annotated[
        Text, _flag("Events", "DURATION", "With --on-start: wait this long before running.")
    ] = None
    start: Annotated[Text, _flag("Days", "TIME", "Do not repeat before this time.")] = None
    end: Annotated[Text, _flag("Days", "TIME", "Do not repeat after this time.")] = None
    tz: Annotated[
        Text,
        _flag(
            "When",
            "ZONE",
            'The time zone of the schedule, such as Europe/Berlin. Default: "local".',
        ),
    ] = None
    except_: Except = None
    only: Only = None
    shift: ShiftTo = None
    nth: Nth = None
    paused: Annotated[
        bool, _flag("When", None, 'Pause the task until you use "runbell resume".', "--paused")
    ] = False
    tag: Annotated[
        Texts,
        _flag("Telling", "TAG", "Add a tag, by which you can choose many tasks at once.", "--tag"),
    ] = None
    untag: Annotated[Texts, _flag("Telling", "TAG", "Remove this tag from the task.")] = None
    note: Annotated[
        Text, _flag("Telling", "TEXT", "Keep a note about the task, such as what it is for.")
    ] = None

    @property
    def bounds(self) -> dict[str, str]:
        return _named(start=self.start, end=self.end)

    @property
    def names_times(self) -> bool:
        events = (name_of(kind) in self.declared for kind in EVENT_TRIGGERS)
        return any((self.when, self.cron, self.at, self.every, self.recur, *events))

    @property
    def days(self) -> DayFlags:
        return DayFlags(self.except_, self.only, self.shift, self.nth)


def name_of(kind: type[Labelled]) -> str:
    return kind.labels.flag.removeprefix("--").replace("-", "_")


def _declared() -> Iterator[tuple[str, Any]]:
    """The name and the annotation of each flag that the model declares."""
    for trigger in EVENT_TRIGGERS:
        yield _kind_flag(trigger, "Events", trigger.labels.flag)
    for policy in POLICIES:
        if isinstance(policy.input, ConditionsInput):
            yield from (_kind_flag(condition, policy.group) for condition in CONDITIONS)
        else:
            names = [policy.flag] if policy.flag else []
            flag = _flag(policy.group, policy.input.metavar, policy.help, *names)
            yield policy.field, Annotated[_type_of(policy.input) | None, flag]


def _kind_flag(kind: type[Labelled], panel: str, *names: str) -> tuple[str, Any]:
    """A switch that is given no `names` gets a "--no-" twin."""
    subject = kind.labels.subject
    metavar = subject.input.metavar if subject else None
    if subject and isinstance(subject.input, ChoiceInput):
        metavar = "|".join(subject.input.titles)
    flag = _flag(panel, metavar, kind.labels.help, *names)
    return name_of(kind), Annotated[Texts if subject else Switch, flag]


def _type_of(input_: Input) -> Any:
    match input_:
        case SwitchInput():
            return bool
        case TextsInput():
            return list[str]
        case CountInput():
            return int
        case ChoiceInput(titles):
            return type(next(iter(titles)))
    return str


def with_flags(
    command: Callable[..., None], only: Collection[str] | None = None
) -> Callable[..., None]:
    """Show Typer each flag, or `only` some, and hand the command one `flags` argument."""
    signature, by_name = inspect.signature(command), inspect.Parameter.KEYWORD_ONLY
    own = [parameter for parameter in signature.parameters.values() if parameter.name != "flags"]
    written = inspect.signature(Flags).parameters
    declared = {
        n: inspect.Parameter(n, by_name, default=None, annotation=a) for n, a in _declared()
    }
    every, place = list(written.values()), list(written).index("declared")
    every[place : place + 1] = declared.values()
    offered = [flag for flag in every if only is None or flag.name in only]
    parameters = [parameter.replace(kind=by_name) for parameter in (*own, *offered)]

    @wraps(command)
    def wrapper(**arguments: Any) -> None:
        given = _named(**{flag.name: arguments.pop(flag.name) for flag in offered})
        of_model = {name: given.pop(name) for name in declared if name in given}
        command(flags=Flags(declared=of_model, **given), **arguments)

    wrapper.__dict__["__signature__"] = signature.replace(parameters=parameters)
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def build_task(
    name: str, flags: Flags, argv: Sequence[str], old: Task | None, scheduler: Scheduler
) -> Task:
    now, zone = scheduler.clock.now(), _zone(flags, old, scheduler)
    said = read_when(name, flags, old, scheduler)
    triggers = _with_each_file(_triggers(flags, said, old, now, zone), flags, old)
    rules = flags.days.rules(said[0].day_rules if said else None, old.day_rules if old else None)
    if old is None and flags.bounds:
        triggers = _as_stored(name, triggers, flags, scheduler)
    action = build_action(flags, argv, old.action if old else None, shared=scheduler.is_shared)
    if isinstance(action, Sql):
        action = _with_undo(action, flags, now, zone)
    task = replace(old or Task(name, triggers, action), name=name, when=triggers, action=action)
    tags = [tag for tag in (*task.tags, *(flags.tag or ())) if tag not in (flags.untag or ())]
    needs = _needs(flags, task.needs)
    given = flags.declared
    policies = {p.field: p.input.parse(given[p.field]) for p in POLICIES if p.field in given}
    task = replace(task, needs=needs, tags=tuple(dict.fromkeys(tags)), **policies)
    task = replace(task, **rules._asdict())
    if flags.note is not None:
        task = replace(task, note="" if flags.note == "none" else flags.note)
    is_zoned = task.needs_days_tz or any(trigger.has_zone for trigger in triggers)
    if old and flags.tz is not None and not (is_zoned or flags.names_times):
        raise InputError("This task has no cron or recurrence trigger for --tz to apply to.")
    return replace(task, days_tz=_zone_name(flags, old) if task.needs_days_tz else None)


def read_when(name: str, flags: Flags, old: Task | None, scheduler: Scheduler) -> list[When]:
    """What each --when says. A zone that it names counts for more than the task's old one."""
    now, zone = scheduler.clock.now(), _zone(flags, old, scheduler)
    given = _zone_name(flags, None)
    said = [parse_when(text, now, zone, name, tz=given) for text in flags.when or ()]
    if len({when.day_rules for when in said}) > 1:
        raise InputError(
            "What a task leaves out holds for all of its times, but each --when leaves out "
            "something else. Make it two tasks."
        )
    return said


def _zone(flags: Flags, old: Task | None, scheduler: Scheduler) -> ZoneInfo:
    """That in which the flags' times are read."""
    name = _zone_name(flags, old)
    return scheduler.clock.zone() if name is None else zone_named(name)


def _zone_name(flags: Flags, old: Task | None) -> str | None:
    if flags.tz is not None:
        return None if flags.tz == "local" else flags.tz
    if old is None:
        return None
    return next((getattr(t, "tz", None) for t in old.triggers if t.has_zone), old.days_tz)


def _triggers(
    flags: Flags, said: Sequence[When], task: Task | None, now: datetime, zone: ZoneInfo
) -> Sequence[Trigger]:
    tz = _zone_name(flags, task)
    old: Sequence[Trigger] = task.triggers if task else ()
    if flags.boot_delay is not None and name_of(OnStart) not in flags.declared:
        raise InputError("--boot-delay goes with --on-start. Give both.")
    named: list[Trigger] = [
        *(Cron(expression, tz) for expression in flags.cron or ()),
        *(Recur(rule, tz) for rule in flags.recur or ()),
        *(At(parse_time(text, now, zone)) for text in flags.at or ()),
        *(Every(parse_duration(text)) for text in flags.every or ()),
        *(trigger for kind in EVENT_TRIGGERS for trigger in _given(kind, flags)),
    ]
    named = [_on_start(flags, old) if isinstance(t, OnStart) else t for t in named]
    named[:0] = (replace(t, tz=tz) if t.follows_local_zone else t for w in said for t in w.triggers)
    if named:
        kept = _bounds_of(old)
        return _bounded([_with_bounds(t, kept) for t in named], flags, Frame(zone, now))
    if not old:
        events = [kind.labels.flag for kind in EVENT_TRIGGERS if kind.queues_runs]
        choices = listed(["--when", "--cron", "--at", "--every", "--recur", *events], "or")
        raise InputError(f"Say when it runs, with {choices}.")
    if flags.tz is not None:
        old = [replace(t, tz=tz) if t.has_zone else t for t in old]
    return _bounded(old, flags, Frame(zone, now))


def _with_each_file(
    triggers: Sequence[Trigger], flags: Flags, old: Task | None
) -> Sequence[Trigger]:
    """It stays when only the path is changed."""
    if flags.each_file and Watch not in map(type, triggers):
        raise InputError("--each-file goes with --watch. Give both.")
    if flags.each_file is None and name_of(Watch) not in flags.declared:
        return triggers
    each_file = bool(old and old.file_watches) if flags.each_file is None else flags.each_file
    return [replace(t, each_file=each_file) if isinstance(t, Watch) else t for t in triggers]


def _given(kind: type[Labelled], flags: Flags, but: str | None = None) -> list[Any]:
    """The conditions or triggers of this kind that its flag asks for."""
    given, subject = flags.declared.get(name_of(kind)), kind.labels.subject
    if subject is None:
        return [kind.of()] if given else []
    return [kind.of(subject.input.parse(typed)) for typed in given or () if typed != but]


def _bounds_of(triggers: Sequence[Trigger]) -> dict[str, datetime | None]:
    """Like the zone, these stay when only the times are changed."""
    first = next((trigger for trigger in triggers if isinstance(trigger, Repeating)), None)
    return {"start": first.start, "end": first.end} if first else {}


def _with_bounds(trigger: Trigger, bounds: Mapping[str, datetime | None]) -> Trigger:
    """Those that it has of its own stay."""
    if not isinstance(trigger, Repeating):
        return trigger
    return replace(trigger, **{name: getattr(trigger, name) or bounds[name] for name in bounds})


def _on_start(flags: Flags, old: Sequence[Trigger]) -> OnStart:
    if flags.boot_delay is None:
        return next((trigger for trigger in old if isinstance(trigger, OnStart)), OnStart())
    return OnStart() if flags.boot_delay == "none" else OnStart(parse_duration(flags.boot_delay))


def _bounded(triggers: Sequence[Trigger], flags: Flags, frame: Frame) -> Sequence[Trigger]:
    """Each trigger reads the bounds in its own zone."""
    typed = flags.bounds
    if typed and not any(trigger.repeats for trigger in triggers):
        raise InputError(
            "--start and --end apply only to --cron, --every and --recur, or a --when that repeats."
        )

    def read(bound: str, zone: ZoneInfo) -> datetime | None:
        parse = parse_end if bound == "end" else parse_time
        return None if typed[bound].lower() == "none" else parse(typed[bound], frame.added, zone)

    return [
        replace(t, **{bound: read(bound, t.zone(frame)) for bound in typed})
        if isinstance(t, Repeating)
        else t
        for t in triggers
    ]


def _as_stored(
    name: str, triggers: Sequence[Trigger], flags: Flags, scheduler: Scheduler
) -> Sequence[Trigger]:
    """A stored task may end at the first instant of the day typed. Adding it again is no clash."""
    with suppress(InputError):
        stored = scheduler.task(name).task
        now, zone = scheduler.clock.now(), _zone(flags, None, scheduler)
        bounds = {bound: parse_time(t, now, zone) for bound, t in flags.bounds.items()}
        literal = tuple(replace(t, **bounds) if isinstance(t, Repeating) else t for t in triggers)
        if stored and _bounds_of(stored.triggers) == _bounds_of(literal):
            return literal
    return triggers


def _needs(flags: Flags, old: Sequence[Condition]) -> tuple[Condition, ...]:
    """A flag replaces the conditions of its kind, and leaves the others."""
    named = [kind for kind in CONDITIONS if name_of(kind) in flags.declared]
    kept = [condition for condition in old if type(condition) not in named]
    return tuple(dict.fromkeys(chain(kept, *(_given(kind, flags, "none") for kind in named))))


def build_action(
    flags: Flags, argv: Sequence[str], old: Action | None, *, shared: bool = False
) -> Action:
    named = [flag for flag in ACTION_FLAGS if getattr(flags, flag) is not None]
    given = ["a command"] * bool(argv) + [f"--{kind}" for kind in named]
    if len(given) > 1:
        raise InputError(f"A task does one thing, but {listed(given)} were given. Keep one.")
    if argv:
        action: Action = Command(argv, **_setting(old))
    elif named:
        action = _new_action(named[0], flags, old)
    elif old:
        action = old
    else:
        kinds = listed((f"--{flag}" for flag in ACTION_FLAGS), "or")
        raise InputError(f'Say what it does: a command after "--", or {kinds}.')
    if given and not shared:
        action = _from_here(action, old)
    accepted, apply_details = _DETAILS_OF.get(type(action), ((), None))
    for detail in _DETAILS:
        if getattr(flags, detail) is not None and detail not in accepted:
            flag = detail.replace("_", "-")
            raise InputError(f"--{flag} does not apply to this kind of action. Leave it out.")
    return apply_details(action, flags) if apply_details else action


def _setting(old: Action | None) -> dict[str, Any]:
    fields = Process.__struct_fields__ if isinstance(old, Process) else ()
    return {field: getattr(old, field) for field in fields}


def _from_here(action: Action, old: Action | None) -> Action:
    """Record this folder and PATH, as `at` does, so that what worked by hand works later."""
    if isinstance(action, Process) and not isinstance(old, Process):
        return replace(action, cwd=".", env={"PATH": os.environ.get("PATH", os.defpath)})
    if isinstance(action, Call) and not isinstance(old, Call):
        return replace(action, folder=".")
    return action


def _new_action(flag: str, flags: Flags, old: Action | None) -> Action:
    """One of the same kind as `old` keeps its details."""
    (kind, field, _), text = ACTION_FLAGS[flag], getattr(flags, flag)
    if isinstance(old, kind):
        return replace(old, **{field: text})
    if kind is Sql and flags.db is None:
        raise InputError("--sql needs --db, with a URL such as sqlite:///ads.db.")
    needed: dict[type, dict[str, Any]] = {
        Shell: _setting(old),
        Sql: {"url": flags.db},
        Http: {"body": flags.body or None},
    }
    fields: dict[str, Any] = {field: text, **needed.get(kind, {})}
    return kind(**fields)


def _process_details(action: Command | Shell, flags: Flags) -> Action:
    env = _merged(action.env, flags.env, "--env")
    return replace(action, env=env, **_named(cwd=flags.cwd, detach=flags.detach))


def _shell_details(action: Shell, flags: Flags) -> Action:
    if (shell := flags.interpreter) is not None:
        action = replace(action, shell=None if shell.lower() == "none" else shell)
    return _process_details(action, flags)


def _sql_details(action: Sql, flags: Flags) -> Action:
    guards = _named(
        all_rows=flags.all_rows,
        exactly_once=flags.exactly_once,
        keep_rows=flags.keep_rows,
        fail_if_rows=flags.fail_if_rows,
    )
    for name, text in _named(min_rows=flags.min_rows, max_rows=flags.max_rows).items():
        guards[name] = _row_limit(name, text)
    if (path := flags.save_to) is not None:
        action = replace(action, save_to=None if path.lower() in ("none", "") else path)
    params = _merged(action.params, flags.param, "--param")
    return replace(action, params=params, **_named(url=flags.db), **guards)


def _with_undo(action: Sql, flags: Flags, now: datetime, zone: ZoneInfo) -> Sql:
    """Either flag takes the place of the other."""
    typed = _named(undo_at=flags.undo_at, undo_after=flags.undo_after)
    given = {name: text for name, text in typed.items() if text.lower() != "none"}
    action = replace(action, **dict.fromkeys(("undo_at", "undo_after") if given else typed))
    if "undo_after" in given:
        action = replace(action, undo_after=parse_duration(given["undo_after"]))
    if "undo_at" in given:
        action = replace(action, undo_at=parse_time(given["undo_at"], now, zone))
    return action


def _http_details(action: Http, flags: Flags) -> Action:
    headers, given = dict(action.headers), set[str]()
    for line in flags.header or ():
        name, has_value, value = (part.strip() for part in line.partition(":"))
        others = {key: text for key, text in headers.items() if key.lower() != name.lower()}
        if not has_value and len(others) == len(headers):
            # Not quoted, since it may be a credential.
            raise InputError("--header takes 'Name: value', but got one with no colon.")
        if has_value:
            if name.lower() in given:
                joint = "a semicolon" if name.lower() == "cookie" else "a comma"
                raise InputError(
                    f'The header "{shortened(name, 40)}" is given twice. '
                    f"Give it once, with {joint} between its values."
                )
            given.add(name.lower())
        headers = others | {name: value} if has_value else others
    body = action.body if flags.body is None else flags.body or None
    return replace(
        action, headers=headers, body=body, **_named(method=flags.method, expect=flags.expect)
    )


ACTION_FLAGS: dict[str, tuple[type[Action], str, str]] = {
    "shell": (Shell, "line", "Command, as in a shell"),
    "sql": (Sql, "text", "SQL"),
    "http": (Http, "url", "URL"),
    "call": (Call, "function", "Function, as module:function"),
    "remind": (Remind, "text", "Reminder"),
}
"""For each flag that names an action: its kind, the field that it fills, and how to ask for it."""
_DETAILS_OF: dict[type, tuple[tuple[str, ...], Callable[[Any, Flags], Action]]] = {
    Command: (("cwd", "env", "detach"), _process_details),
    Shell: (("cwd", "env", "detach", "interpreter"), _shell_details),
    Sql: (
        (
            *("db", "param", "min_rows", "max_rows", "all_rows", "exactly_once"),
            *("keep_rows", "undo_at", "undo_after", "save_to", "fail_if_rows"),
        ),
        _sql_details,
    ),
    Http: (("method", "header", "body", "expect"), _http_details),
    Call: (("cwd",), lambda action, flags: replace(action, folder=flags.cwd or action.folder)),
}
_DETAILS = dict.fromkeys(detail for details, _ in _DETAILS_OF.values() for detail in details)


def _named(**values: object) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _row_limit(name: str, text: str) -> int | None:
    if text.lower() == "none":
        return None
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        flag = name.replace("_", "-")
        raise InputError(f'--{flag} takes a whole number or "none", but got "{text}".')
    return int(text)


def _merged(values: Mapping[str, Any], pairs: Sequence[str] | None, flag: str) -> dict[str, Any]:
    merged = dict(values)
    for pair in pairs or ():
        key, has_value, value = pair.partition("=")
        if has_value and key:
            merged[key] = value
        elif key in merged:
            del merged[key]
        else:
            raise InputError(f'{flag} takes KEY=VALUE, but got "{pair}".')
    return merged
