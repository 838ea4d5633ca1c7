"""The commands that go on without a window: a scheduler, and a worker."""

import logging
import os
import threading
from datetime import timedelta
from functools import partial
from typing import Annotated

import typer

from runbell.cli.context import command_line, scheduler_of
from runbell.cli.restarts import keep_serving, tell_of_crash
from runbell.engine.qt_import import import_without_hook
from runbell.model.declarations import check_word
from runbell.model.durations import parse_duration
from runbell.service.deployment import open_deployment
from runbell.system.clock import Clock
from runbell.system.logs import log_to_file, log_to_standard_error
from runbell.system.native import ending_signals
from runbell.system.signals import Shutdown, handle, handling
from runbell.workers.opening import link_to_queues

logger = logging.getLogger(__name__)
commands = typer.Typer()

_MOST_SLOTS = 256
_POLL_SECONDS = 0.1


Queues = Annotated[
    list[str] | None,
    typer.Option(
        "--queue",
        metavar="NAME",
        help="Take runs from this queue. If you name several, earlier ones have priority. "
        'Default: "default".',
    ),
]
Concurrency = Annotated[
    int, typer.Option(metavar="N", min=1, max=_MOST_SLOTS, help="Do up to N runs at the same time.")
]
Drain = Annotated[
    str | None,
    typer.Option(
        metavar="DURATION",
        help="After Ctrl+C or SIGTERM, give running jobs this long to finish. A second one "
        "stops them at once.",
    ),
]


@commands.command()
def serve(context: typer.Context, drain: Drain = None) -> None:
    """Run the scheduler without a window.

    It starts tasks when they are due, until you press Ctrl+C or send it SIGTERM.
    """
    serving = partial(_serve, context, _shutdown(drain))
    raise typer.Exit(keep_serving(command_line(context).folder, serving))


def _serve(context: typer.Context, shutdown: Shutdown, follows_crash: bool) -> int:
    handle(ending_signals(), shutdown.ask)
    import_without_hook()
    scheduler = scheduler_of(context)
    log_to_standard_error()
    log_to_file(scheduler.home)
    if follows_crash:
        tell_of_crash(scheduler)
    with scheduler:
        logger.info("Scheduling %s, as process %d.", scheduler.home.folder, os.getpid())
        while not shutdown.asked.wait(1):
            if not scheduler.is_started:
                # It has lost its home, and has said so.
                return 1
        logger.info("%s", shutdown.announcement)
        draining = threading.Thread(target=scheduler.stop, args=(shutdown.drain,), daemon=True)
        draining.start()
        while draining.is_alive() and not shutdown.asked_again.is_set():
            draining.join(_POLL_SECONDS)
    return 0


@commands.command()
def worker(
    context: typer.Context, queues: Queues = None, concurrency: Concurrency = 1, drain: Drain = None
) -> None:
    """Run queued tasks of a schedule that is shared through Redis.

    It goes on until you press Ctrl+C or send it SIGTERM.
    """
    shutdown, names = _shutdown(drain), list(dict.fromkeys(queues or ["default"]))
    for name in names:
        check_word(name, "queue")
    with handling(ending_signals(), shutdown.ask):
        log_to_standard_error()
        deployment = open_deployment(command_line(context).folder, Clock(), {})
        link = link_to_queues(deployment)
        from runbell.workers.worker import work

        work(deployment, link, names, concurrency, shutdown)


def _shutdown(drain: str | None) -> Shutdown:
    return Shutdown(timedelta() if drain is None else parse_duration(drain))
