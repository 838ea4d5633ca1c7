"""1,000 no-op jobs due at one instant: how long until the last one starts?

Runbell runs as shipped. APScheduler 3 gets its best fair set-up: its SQLAlchemy store on SQLite
in WAL mode with synchronous=FULL, no misfire limit, and as many threads as Runbell.
Each round is a fresh process, and the two take turns.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from datetime import UTC, datetime, timedelta

JOBS = 1000
THREADS = 32

starts: list[float] = []
all_started = threading.Event()


def job() -> None:
    starts.append(time.time())
    if len(starts) >= JOBS:
        all_started.set()


def run_runbell(folder: str, due: datetime) -> None:
    from runbell import At, Call, Scheduler, Task

    with Scheduler(folder, workers=THREADS) as scheduler:
        scheduler.add(*(Task(f"job {number}", At(due), Call(job)) for number in range(JOBS)))
        wait_for_jobs(due)


def run_apscheduler(folder: str, due: datetime) -> None:
    from apscheduler.executors.pool import ThreadPoolExecutor
    from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
    from apscheduler.schedulers.background import BackgroundScheduler
    from sqlalchemy import create_engine, event

    engine = create_engine(f"sqlite:///{folder}/jobs.sqlite")
    pragmas = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"
    event.listen(engine, "connect", lambda connection, _: connection.executescript(pragmas))
    scheduler = BackgroundScheduler(
        jobstores={"default": SQLAlchemyJobStore(engine=engine)},
        executors={"default": ThreadPoolExecutor(THREADS)},
        job_defaults={"misfire_grace_time": None},
    )
    scheduler.start()
    for _ in range(JOBS):
        scheduler.add_job(job, "date", run_date=due)
    wait_for_jobs(due)
    scheduler.shutdown()


CONTENDERS = {"Runbell": run_runbell, "APScheduler": run_apscheduler}


def wait_for_jobs(due: datetime) -> None:
    if datetime.now(UTC) >= due:
        sys.exit("Adding the jobs took until after they were due. Give a longer --lead.")
    if not all_started.wait(300):
        sys.exit(f"Only {len(starts)} jobs started.")


def measure(name: str, lead: float) -> float:
    due = datetime.now(UTC) + timedelta(seconds=lead)
    with tempfile.TemporaryDirectory() as folder:
        CONTENDERS[name](folder, due)
    if len(starts) != JOBS or min(starts) < due.timestamp():
        sys.exit(f"{name} started a job twice, or early.")
    return max(starts) - due.timestamp()


def compare(rounds: int, lead: float) -> None:
    results: dict[str, list[float]] = {name: [] for name in CONTENDERS}
    for _ in range(rounds):
        for name, times in results.items():
            command = [sys.executable, __file__, "--only", name, "--lead", str(lead)]
            times.append(float(subprocess.check_output(command)) * 1000)
    for name, times in results.items():
        spread = f"{min(times):.0f} to {max(times):.0f}"
        print(f"{name:12} median {statistics.median(times):5.0f} ms ({spread})")
    ours, theirs = map(statistics.median, results.values())
    print(f"Runbell's last job starts {theirs / ours:.1f} times sooner.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--lead", type=float, default=6, help="seconds allowed for adding the jobs")
    parser.add_argument("--only", choices=CONTENDERS, help="one round, printing its seconds")
    options = parser.parse_args()
    if options.only:
        print(measure(options.only, options.lead))
    else:
        compare(options.rounds, options.lead)
