"""Commands about secrets, and about the alerts and the scheduler's ping, whose URLs are secrets."""

import sys
from typing import Annotated

import typer

from runbell.cli.context import scheduler_of
from runbell.cli.terminal import complain, print_table, say
from runbell.model.durations import describe_duration
from runbell.model.errors import InputError, RunbellError
from runbell.model.secrets import LONGEST_SECRET, check_secret_name, names_in, reference
from runbell.model.wording import counted, listed_briefly
from runbell.notifications.alerts import secret_for
from runbell.secret_users import secret_users
from runbell.secrets.scheduler_ping import SECRET, save_scheduler_ping
from runbell.system.settings import overriding_variable

commands = typer.Typer()
secret = typer.Typer(help="Store passwords, which tasks use as ${secret:NAME}.")
alert = typer.Typer(help="Get notifications by mail or chat too.")
ping = typer.Typer(help="Let a service such as Healthchecks monitor the scheduler.")
commands.add_typer(ping, name="ping")
commands.add_typer(secret, name="secret")
commands.add_typer(alert, name="alert")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The name of the secret or the alert.")]
Url = Annotated[
    str | None,
    typer.Argument(
        metavar="[URL]",
        help="The address. Leave it out to be asked for it, so that it is not saved in your "
        "shell's history.",
    ),
]


@secret.command("set")
def set_secret(context: typer.Context, name: Name) -> None:
    """Store a secret.

    Runbell asks for the value, or reads it from standard input.
    """
    check_secret_name(name)
    vault = scheduler_of(context).secrets
    keeping = vault.set(name, _read_hidden("Value"))
    say(f'"{name}" is kept {vault.describe(keeping)}. Use it as {reference(name)}.')


@secret.command("list")
def list_secrets(context: typer.Context) -> None:
    """List the secrets and the tasks that use them, without their values."""
    scheduler = scheduler_of(context)
    kept, users = scheduler.secrets.names(), secret_users(scheduler)
    rows = [
        (name, kept.get(name, "not set"), listed_briefly(users.get(name, ["-"]), most=3))
        for name in sorted(kept.keys() | users.keys())
    ]
    if rows:
        print_table([("NAME", "KEPT IN", "USED BY"), *rows])
    else:
        say('There are no secrets. Add one with "runbell secret set NAME".')


@secret.command("remove")
def remove_secret(context: typer.Context, name: Name) -> None:
    """Delete a secret."""
    scheduler = scheduler_of(context)
    scheduler.secrets.remove(name)
    say(f'Removed "{name}".')
    if users := secret_users(scheduler).get(name):
        tasks = (record.task for record in scheduler.tasks() if record.task)
        pinging = {task.name for task in tasks if name not in task.action.secret_names}
        users = [f"the ping of {user}" if user in pinging else user for user in users]
        complain(f"Warning: {listed_briefly(users, most=10)} will fail until it is set again.")


@alert.command("add")
def add_alert(
    context: typer.Context,
    url: Url = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Give the alert this name.")
    ] = None,
) -> None:
    """Send notifications to a mail or chat address too.

    Write it as an Apprise URL, such as mailtos://user:password@example.org.
    """
    scheduler = scheduler_of(context)
    name = scheduler.alerts.add(url or _read_hidden("Apprise URL"), name)
    place = scheduler.secrets.describe(scheduler.secrets.names()[secret_for(name)])
    say(f'Added the alert "{name}". Its URL is kept {place}.')
    say(f"Try it with: runbell alert test {name}")


@alert.command("list")
def list_alerts(context: typer.Context) -> None:
    """List the alerts, and the messages that wait to be sent."""
    alerts = scheduler_of(context).alerts
    if rows := [(name, counted(alerts.backlog(name), "notice")) for name in alerts.names()]:
        print_table([("NAME", "UNSENT"), *rows])
    else:
        say('There are no alerts. Add one with "runbell alert add".')


@alert.command("remove")
def remove_alert(context: typer.Context, name: Name) -> None:
    """Stop sending to an alert, and forget its URL."""
    scheduler_of(context).alerts.remove(name)
    say(f'Removed the alert "{name}".')


@alert.command("test")
def try_alerts(
    context: typer.Context,
    name: Annotated[
        str | None,
        typer.Argument(metavar="[NAME]", help="The alert to test. Default: all of them."),
    ] = None,
) -> None:
    """Send a test message."""
    alerts, failed = scheduler_of(context).alerts, False
    if not (name or alerts.names()):
        raise InputError('There are no alerts to try. Add one with "runbell alert add".')
    for each in [name] if name else alerts.names():
        try:
            alerts.test(each)
            say(f'Sent a message to "{each}".')
        except InputError:
            raise
        except RunbellError as error:
            complain(str(error))
            failed = True
    raise typer.Exit(failed)


@ping.command("set")
def set_ping(context: typer.Context, url: Url = None) -> None:
    """Make the scheduler report to an address regularly while it works."""
    scheduler = scheduler_of(context)
    vault, address = scheduler.secrets, (url or _read_hidden("Ping URL")).strip()
    if not address:
        raise InputError('The address is empty. To stop the pings, use "runbell ping remove".')
    save_scheduler_ping(scheduler.home, vault, address)
    every = describe_duration(scheduler.settings.ping_every)
    say(f"From its next start, the scheduler sends a ping every {every}.")
    if not (named := names_in([address])):
        say(f'The address is the secret "{SECRET}", kept {vault.describe(vault.names()[SECRET])}.')
    for name in sorted(set(named) - vault.names().keys()):
        complain(f"Warning: {vault.why_missing(name)}")
    _warn_if_overridden()


@ping.command("remove")
def remove_ping(context: typer.Context) -> None:
    """Stop the scheduler's pings, and forget their address."""
    scheduler = scheduler_of(context)
    save_scheduler_ping(scheduler.home, scheduler.secrets, "")
    say("From its next start, the scheduler sends no ping of its own.")
    _warn_if_overridden()


def _warn_if_overridden() -> None:
    if variable := overriding_variable("ping"):
        complain(f"Warning: Where the variable {variable} is set, as it is here, that counts.")


def _read_hidden(question: str) -> str:
    if sys.stdin.isatty():
        return str(typer.prompt(question, hide_input=True))
    # A character takes at most four bytes, so this is enough to tell one that is too long.
    text = sys.stdin.buffer.read(4 * LONGEST_SECRET + 3).decode(errors="surrogateescape")
    return text[:-2] if text.endswith("\r\n") else text.removesuffix("\n")
