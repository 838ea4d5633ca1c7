"""The command that lists the templates, and the task that `add --template` starts from."""

from typing import Annotated

import typer

from runbell.cli.context import Json
from runbell.cli.task_flags import Flags
from runbell.cli.terminal import print_json, print_table, say
from runbell.model.errors import InputError
from runbell.model.task import Task
from runbell.model.wording import shortened
from runbell.scheduler import Scheduler
from runbell.templates import TEMPLATES, Question, Template, template

commands = typer.Typer()


@commands.command()
def templates(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[TEMPLATE]", help="Show the questions that this template asks."),
    ] = None,
    as_json: Json = False,
) -> None:
    """List ready-made tasks, such as a backup.

    To use one, give its name to "runbell add --template".
    """
    chosen = None if name is None else template(name)
    if as_json:
        print_json(_plain(chosen) if chosen else list(map(_plain, TEMPLATES)))
    elif chosen:
        _show(chosen)
    else:
        print_table([(each.key, f"{each.title}. {each.description}") for each in TEMPLATES])
        say('\n"runbell templates TEMPLATE" shows what one asks.')


def from_template(
    key: str, name: str | None, settings: list[str], flags: Flags, scheduler: Scheduler
) -> Task:
    """The other flags are yet to be applied to it."""
    chosen, answers = template(key), {}
    for setting in settings:
        question, equals, answers[question] = setting.partition("=")
        if not equals:
            # What follows a colon may be a password.
            typed = shortened(setting.partition(":")[0], 40)
            raise InputError(f'--set takes KEY=VALUE, but "{typed}" has no "=".')
    chosen.check_keys(answers)
    if chosen.when is None and flags.names_times:
        raise InputError(f'"{chosen.title}" runs at no set time, so it takes no schedule.')
    host = flags.declared.get("host", scheduler.host)
    here = "queue" not in flags.declared and host == scheduler.host
    return chosen.task(scheduler, name, when=None, here=here, **answers)


def _show(chosen: Template) -> None:
    say(f"{chosen.title}. {chosen.description}\n")
    print_table([(f"  {each.key}", _describe(each)) for each in chosen.questions])
    if chosen.when:
        say(f"\nIt runs {chosen.when}, unless you say when.")
    needed = (f"--set {each.key}=..." for each in chosen.questions if each.default is None)
    say(f"\nrunbell add NAME --template {chosen.key} {' '.join(needed)}")


def _describe(question: Question) -> str:
    return question.hint + (f". Default: {question.default}" if question.default else "")


def _plain(chosen: Template) -> dict[str, object]:
    return {
        **{name: getattr(chosen, name) for name in ("key", "title", "description", "when")},
        "questions": [vars(question) for question in chosen.questions],
    }
