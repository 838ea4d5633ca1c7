"""Build a task from flags, on top of the task that is being edited, if any."""

import os
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from runbell.cli.flags import Flags
from runbell.model.actions import Action, Call, Command, Process, Remind, Shell, Sql
from runbell.model.durations import parse_duration
from runbell.model.errors import InputError
from runbell.model.task import Task
from runbell.model.times import parse_time
from runbell.model.triggers import At, Cron, Every, OnStart, Recur, Trigger
from runbell.model.wording import listed
from runbell.model.zones import zone_named

_DETAILS = ("cwd", "env", "detach", "db", "param")


def build_task(
    name: str, flags: Flags, argv: Sequence[str], old: Task | None, now: datetime, zone: ZoneInfo
) -> Task:
    triggers = _triggers(flags, old.triggers if old else (), now, zone)
    action = _action(flags, argv, old.action if old else None)
    task = (
        replace(old, name=name, when=triggers, action=action)
        if old
        else Task(name, triggers, action)
    )
    tags = [tag for tag in (*task.tags, *(flags.tag or ())) if tag not in (flags.untag or ())]
    return replace(task, tags=tuple(dict.fromkeys(tags)), **_policies(flags))


def _triggers(
    flags: Flags, old: Sequence[Trigger], now: datetime, zone: ZoneInfo
) -> Sequence[Trigger]:
    zoned = [trigger for trigger in old if isinstance(trigger, Cron | Recur)]
    tz = zoned[0].tz if zoned else None
    if flags.tz is not None:
        tz = None if flags.tz == "local" else flags.tz
    zone = zone if tz is None else zone_named(tz)
    named: list[Trigger] = [
        *(Cron(expression, tz) for expression in flags.cron or ()),
        *(Recur(rule, tz) for rule in flags.recur or ()),
        *(At(parse_time(text, now, zone)) for text in flags.at or ()),
        *(Every(parse_duration(text)) for text in flags.every or ()),
        *([OnStart()] if flags.on_start else ()),
    ]
    if named:
        return named
    if not old:
        raise InputError("Say when it runs, with --cron, --at, --every, --recur or --on-start.")
    if flags.tz is None:
        return old
    if not zoned:
        raise InputError("This task has no cron or recurrence trigger for --tz to apply to.")
    return [replace(t, tz=tz) if isinstance(t, Cron | Recur) else t for t in old]


def _action(flags: Flags, argv: Sequence[str], old: Action | None) -> Action:
    texts = {"--shell": flags.shell, "--sql": flags.sql, "--call": flags.call}
    given = {"a command": argv or None, **texts, "--remind": flags.remind}
    named = [flag for flag, value in given.items() if value is not None]
    if len(named) > 1:
        raise InputError(f"A task does one thing, but {listed(named)} were given. Keep one.")
    action = _new_action(flags, argv, old) if named else old
    if action is None:
        raise InputError(
            'Say what it does: a command after "--", or --shell, --sql, --call or --remind.'
        )
    accepted, apply_details = _DETAILS_OF[type(action)]
    for detail in _DETAILS:
        if getattr(flags, detail) is not None and detail not in accepted:
            raise InputError(f"--{detail} does not apply to this kind of action. Leave it out.")
    return apply_details(action, flags)


def _new_action(flags: Flags, argv: Sequence[str], old: Action | None) -> Action:
    if flags.remind is not None:
        return Remind(flags.remind)
    if flags.call is not None:
        return (
            replace(old, function=flags.call)
            if isinstance(old, Call)
            else Call(flags.call, folder=".")
        )
    if flags.sql is not None:
        if isinstance(old, Sql):
            return replace(old, text=flags.sql)
        if flags.db is None:
            raise InputError("--sql needs --db, with a URL such as sqlite:///ads.db.")
        return Sql(flags.db, flags.sql)
    if isinstance(old, Shell) and flags.shell is not None:
        return replace(old, line=flags.shell)
    # As `at` does, so that what worked by hand works later.
    setting: dict[str, Any] = {"cwd": ".", "env": {"PATH": os.environ.get("PATH", os.defpath)}}
    if isinstance(old, Process):
        setting = {field: getattr(old, field) for field in Process.__struct_fields__}
    return Command(argv, **setting) if flags.shell is None else Shell(flags.shell, **setting)


def _process_details(action: Command | Shell, flags: Flags) -> Action:
    return replace(
        action,
        cwd=action.cwd if flags.cwd is None else flags.cwd,
        env=_merged(action.env, flags.env, "--env"),
        detach=action.detach if flags.detach is None else flags.detach,
    )


def _sql_details(action: Sql, flags: Flags) -> Action:
    url = action.url if flags.db is None else flags.db
    return replace(action, url=url, params=_merged(action.params, flags.param, "--param"))


def _call_details(action: Call, flags: Flags) -> Action:
    return replace(action, folder=flags.cwd or action.folder)


_DETAILS_OF: dict[type, tuple[tuple[str, ...], Callable[[Any, Flags], Action]]] = {
    Command: (("cwd", "env", "detach"), _process_details),
    Shell: (("cwd", "env", "detach"), _process_details),
    Sql: (("db", "param"), _sql_details),
    Call: (("cwd",), _call_details),
    Remind: ((), lambda action, _: action),
}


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


def _policies(flags: Flags) -> dict[str, Any]:
    names = ("missed", "overlap", "retries", "safe_to_repeat", "notify")
    policies = {name: value for name in names if (value := getattr(flags, name)) is not None}
    for name in ("latest", "jitter", "timeout", "warn_after"):
        if (text := getattr(flags, name)) is not None:
            policies[name] = None if text.lower() == "none" else parse_duration(text)
    if flags.retry_delay is not None:
        policies["retry_delay"] = parse_duration(flags.retry_delay)
    return policies
