"""Kill `runbell serve` at random moments under load, then account for every due time.

Each job writes a line to a witness file as its first act, so starts are counted from outside
Runbell's records. Due times are worked out here by arithmetic. The exit status is 1 if any was
doubled or unaccounted for, or if a job's process outlived its scheduler.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path

import psutil

from runbell import Call, Context, Every, Missed, Overlap, RunState, Scheduler, Shell, Task

INTERVAL = timedelta(seconds=1)
SETTINGS = {"catch_up_delay": "0s", "history_limit": 10**6, "notifications": "false"}
WITNESS = 'echo "$RUNBELL_TASK $RUNBELL_DUE" >> witness'

DueTime = tuple[str, datetime]


def witness(path: str, context: Context) -> None:
    with Path(path).open("a") as file:
        file.write(f"{context.task} {context.due.isoformat()}\n")


def make_tasks(folder: Path, start: datetime) -> list[Task]:
    """Every mix of policies, for calls and for quick commands, and some commands that never end."""
    actions = [
        Call("soak:witness", [str(folder / "witness")], folder=str(Path(__file__).parent)),
        Shell(f"{WITNESS}; sleep 0.2", cwd=str(folder)),
    ]
    endless = Shell(f"{WITNESS}; (setsid sleep 1000 &); sleep 1000 & wait", cwd=str(folder))
    kinds = [*product(actions, Missed, Overlap), *[(endless, Missed.ONCE, Overlap.SKIP)] * 4]
    return [
        Task(f"task{n}", Every(INTERVAL, start + INTERVAL * (n % 7) / 7), action, missed, None, lap)
        for n, (action, missed, lap) in enumerate(kinds)
    ]


def serve(scheduler: Scheduler) -> subprocess.Popen[bytes]:
    variables = {f"RUNBELL_{name.upper()}": str(value) for name, value in SETTINGS.items()}
    command = [sys.executable, "-m", "runbell", "--home", str(scheduler.home.folder), "serve"]
    process = subprocess.Popen(command, env=os.environ | variables, stderr=subprocess.DEVNULL)
    while scheduler.pid() != process.pid:
        if process.poll() is not None:
            sys.exit("runbell serve did not start.")
        time.sleep(0.01)
    return process


def survivors(folder: Path) -> int:
    count = 0
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            count += process.cwd() == str(folder)
    return count


def account(scheduler: Scheduler, folder: Path, end: datetime) -> dict[str, int]:
    due = Counter[DueTime]()
    for record in scheduler.tasks():
        anchor = record.task.triggers[0].anchor
        due.update((record.name, anchor + INTERVAL * n) for n in range((end - anchor) // INTERVAL))
    lines = map(str.split, (folder / "witness").read_text().splitlines())
    witnessed = Counter((name, datetime.fromisoformat(when)) for name, when in lines)
    states: dict[DueTime, list[RunState]] = {key: [] for key in due}
    claimed = set()
    for run in scheduler.runs():
        for key in ((run.task, run.due + INTERVAL * n) for n in range(run.count)):
            states.get(key, []).append(run.state)
            if run.started:
                claimed.add(key)
    total = Counter(state for found in states.values() for state in found)
    finished = {key for key, found in states.items() if found == [RunState.SUCCEEDED]}
    return {
        "due": len(due),
        "started": len(claimed & due.keys()),
        "  of which interrupted": total[RunState.INTERRUPTED],
        "missed": total[RunState.MISSED],
        "skipped": total[RunState.SKIPPED],
        "waiting at the end": total[RunState.WAITING],
        "doubled": sum(witnessed[key] > 1 or len(found) > 1 for key, found in states.items()),
        "unaccounted": sum(found in ([], [RunState.RUNNING]) for found in states.values())
        + len(witnessed.keys() - claimed)
        + len(finished - witnessed.keys()),
    }


def soak(folder: Path, kills: int, chance: random.Random) -> dict[str, int]:
    scheduler = Scheduler(folder / "home", **SETTINGS)
    scheduler.add(*make_tasks(folder, datetime.now(UTC).replace(microsecond=0) + INTERVAL * 2))
    for _ in range(kills):
        with serve(scheduler) as process:
            time.sleep(chance.uniform(0, 2))
            process.kill()
    end = datetime.now(UTC)
    with serve(scheduler) as process:
        time.sleep(5)
        process.terminate()
    return account(scheduler, folder, end) | {"processes left": survivors(folder)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        report = soak(Path(scratch).resolve(), options.kills, random.Random(options.seed))
    for label, number in {"kills": options.kills, **report}.items():
        print(f"{label:24}{number:8,}")
    sys.exit(any(report[fault] for fault in ("doubled", "unaccounted", "processes left")))
