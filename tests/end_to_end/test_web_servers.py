"""An application that schedules from real web servers. Each job writes down its due time."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from datetime import datetime

import httpx
import psutil
import pytest

from runbell import Cron, Remind, RunState, Scheduler, Task
from tests.support import PATIENCE, eventually, free_port, is_alive, run_in_state, seconds

pytestmark = pytest.mark.posix

JOBS = """
import os
from datetime import timedelta
from runbell import *

scheduler = Scheduler.default()

@scheduler.schedule(Every(timedelta(seconds=1)), missed="all", overlap="queue")
def tick(context):
    with open("witness", "a") as file:
        file.write(f"{context.due.isoformat()} {os.getpid()}\\n")

# gunicorn's master takes this code, from any child, for a worker that cannot start.
scheduler.sync(Task("fails", OnRequest(), Shell("exit 3")))
"""

FLASK = """
from flask import Flask
scheduler.start(standby=True)
app = Flask(__name__)
app.get("/")(lambda: scheduler.task("tick").state)
"""

FASTAPI = """
from contextlib import asynccontextmanager
from fastapi import FastAPI
from fastapi.responses import PlainTextResponse

@asynccontextmanager
async def lifespan(app):
    scheduler.start(standby=True)
    yield
    scheduler.stop()

app = FastAPI(lifespan=lifespan)
app.get("/")(lambda: PlainTextResponse(scheduler.task("tick").state))
"""

GUNICORN = "gunicorn --no-control-socket --workers 3 --bind 127.0.0.1:{port} site_:app"
UVICORN = "uvicorn --workers 3 --port {port} site_:app"


class Site:
    def __init__(self, program, store):
        self.scheduler = Scheduler(program.scheduler.home.folder, store=store)
        self._program, self._port = program, free_port()
        self._environment = program.environment | {"RUNBELL_STORE": store, "PYTHONWARNINGS": ""}
        self._environment["RUNBELL_HEARTBEAT"] = "1s"
        self.log = program.folder / "log"
        self.master = None

    def serve(self, command, code):
        (self._program.folder / "site_.py").write_text(JOBS + code)
        with self.log.open("a") as log:
            self.master = subprocess.Popen(
                [sys.executable, "-m", *command.format(port=self._port).split()],
                env=self._environment,
                cwd=self._program.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def workers(self):
        return {child.pid for child in psutil.Process(self.master.pid).children()}

    def witnessed(self):
        file = self._program.folder / "witness"
        lines = map(str.split, file.read_text().splitlines() if file.exists() else [])
        return [(datetime.fromisoformat(due), int(pid)) for due, pid in lines]

    def next_scheduler(self, besides=()):
        """The process that runs a job, once it is none of those."""
        return eventually(lambda: next((p for _, p in self.witnessed() if p not in besides), None))

    def answer(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{self._port}/", trust_env=False).text

    def close(self):
        with self.master, suppress(ProcessLookupError):
            os.killpg(self.master.pid, signal.SIGKILL)


@pytest.fixture
def site(request, program):
    made = Site(program, request.getfixturevalue("redis_url") if request.param == "redis" else "")
    yield made
    made.close()


@pytest.mark.parametrize(
    ("site", "command", "code"),
    [
        pytest.param("sqlite", GUNICORN, FLASK, id="gunicorn"),
        pytest.param("sqlite", f"{GUNICORN} --preload", FLASK, id="preload"),
        pytest.param("redis", f"{GUNICORN} --preload", FLASK, id="preload on redis"),
        pytest.param("sqlite", UVICORN, FASTAPI, id="uvicorn"),
    ],
    indirect=["site"],
)
def test_each_due_time_runs_once_through_a_reload_and_a_kill(site, command, code):
    site.serve(command, code)
    scheduler, first = site.scheduler, site.next_scheduler()
    assert eventually(site.answer) == "active"
    old = eventually(lambda: len(workers := site.workers()) >= 3 and workers)
    assert first in old
    scheduler.run_now("fails")
    assert run_in_state(scheduler, "fails", RunState.FAILED).exit_code == 3

    site.master.send_signal(signal.SIGHUP)
    site.next_scheduler(besides=old)
    # One of uvicorn's children is no worker, and stays.
    eventually(lambda: len(old & site.workers()) <= (command is UVICORN))
    count = len(site.witnessed())
    eventually(lambda: len(site.witnessed()) > count)
    os.kill(killed := site.witnessed()[-1][1], signal.SIGKILL)
    assert site.next_scheduler(besides={*old, killed}) != site.master.pid
    assert eventually(site.answer) == "active"

    site.master.terminate()
    site.master.wait(PATIENCE)
    assert "Traceback" not in site.log.read_text()
    witnessed = [due for due, _ in site.witnessed()]
    runs = scheduler.runs("tick")[::-1]
    assert len(set(witnessed)) == len(witnessed)
    assert {run.due for run in runs if run.state is RunState.SUCCEEDED} <= set(witnessed)
    # On a busy machine a take-over can last long enough for times to be missed, in one record.
    on_record = sorted(run.due + seconds(n) for run in runs for n in range(run.count))
    assert on_record == [on_record[0] + seconds(n) for n in range(len(on_record))]
    assert RunState.FAILED not in {run.state for run in runs}


@pytest.mark.parametrize("site", ["sqlite"], indirect=True)
def test_a_new_server_goes_on_after_the_master_is_killed(site):
    site.serve(f"{GUNICORN} --preload --timeout 4", FLASK)
    site.next_scheduler()
    old = eventually(lambda: len(workers := site.workers()) == 3 and workers)
    site.master.kill()
    eventually(lambda: not any(map(is_alive, old)))
    site.close()
    site.serve(f"{GUNICORN} --preload", FLASK)
    site.next_scheduler(besides=old)
    witnessed = [due for due, _ in site.witnessed()]
    assert len(set(witnessed)) == len(witnessed)


@pytest.mark.parametrize("machine", ["Europe/Berlin", None])
@pytest.mark.parametrize("imports_first", ["import runbell; runbell.Scheduler().tasks()", ""])
def test_djangos_time_zone_moves_no_task(program, scheduler, machine, imports_first):
    program.environment.pop("TZ")
    program.environment |= {"TZ": machine} if machine else {}
    scheduler.add(Task("by hand", Cron("0 2 * * *"), Remind("hello")))
    script = f"""if True:
        {imports_first}
        import django.conf, datetime
        django.conf.Settings("settings")
        from runbell import *
        scheduler, now = Scheduler.default(), datetime.datetime.now()
        assert At(now).when == now.astimezone()
        scheduler.sync(Task("declared", Cron("0 2 * * *"), Remind("hello")))
        with scheduler:
            print(*(time.due.isoformat() for time in scheduler.forecast(limit=2)))
    """
    (program.folder / "settings.py").write_text('TIME_ZONE = "Pacific/Chatham"')
    code, out, err = program.finish(program.python("-c", script))
    assert (code, err) == (0, "")
    listed = [datetime.fromisoformat(task["next"][0]) for task in program.json("list")]
    assert listed == [datetime.fromisoformat(time) for time in out.split()]
