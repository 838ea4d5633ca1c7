"""Cases that are kept outside the project, in the folder that REFERENCE_DATA names.

The crontabs among them hold other people's live commands. They are imported paused, never run.
"""

import json
import os
from datetime import datetime
from pathlib import Path

import pytest

from runbell import Cron
from runbell.cli.main import run

if "REFERENCE_DATA" not in os.environ:
    pytest.skip("REFERENCE_DATA is not set", allow_module_level=True)

DATA = Path(os.environ["REFERENCE_DATA"])
SCHEDULES = json.loads((DATA / "schedules/expected.json").read_text())
TIMES = [
    json.loads(line)
    for name in ("cron-times.jsonl", "reported-times.jsonl")
    for line in (DATA / name).read_text().splitlines()
]


@pytest.mark.parametrize("case", TIMES, ids=lambda case: case["expr"])
def test_cron_times(case):
    trigger, moment = Cron(case["expr"], case["tz"]), datetime.fromisoformat(case["after"])
    assert [(moment := trigger.next_after(moment)).isoformat() for _ in case["next"]] == case[
        "next"
    ]


@pytest.mark.parametrize(
    "name", [name for name in SCHEDULES["files"] if name.startswith("crontab")]
)
def test_crontabs(name, home, scheduler, capsys):
    expected = SCHEDULES["files"][name]
    command = ["--home", str(home), "import", str(DATA / "schedules" / name), "--json"]
    command += ["--format", "system-crontab"] if expected["format"] == "system" else []
    assert run([*command, "--dry-run", "--after", SCHEDULES["after"]]) == 0
    tasks = json.loads(capsys.readouterr().out)["tasks"]
    assert [(task["action"], task["next"]) for task in tasks] == [
        (job["command"], job["next"] or []) for job in expected["jobs"]
    ]
    assert run(command) == 0
    for record, job in zip(scheduler.tasks(), expected["jobs"], strict=True):
        assert (record.state, record.task.action.line) == ("paused", job["command"])
        assert expected["env"].items() <= record.task.action.env.items()
