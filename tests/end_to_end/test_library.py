"""Programs that know nothing of Qt use the library, and must end without a sound."""

import signal
from textwrap import dedent

import pytest

from tests.support import run_in_state, until

PRELUDE = """
import locale, os, threading
from datetime import datetime, timedelta
from runbell import *
import logging; logging.getLogger("runbell").addHandler(logging.NullHandler())

scheduler = Scheduler(os.environ["RUNBELL_HOME"])
started = threading.Event()
def add_soon(function, names=["job"], delay=0.2):
    when = At(datetime.now() + timedelta(seconds=delay))
    try: scheduler.add(*(Task(name, when, Call(function)) for name in names))
    except InputError as error:
        if "is in the past" not in str(error): raise
        add_soon(function, names, 2 * delay)
def quits(): scheduler.stop()
def listens(context): started.set(); context.cancel.wait()
def never_returns(): started.set(); threading.Event().wait()
"""


def launch(program, script):
    (program.folder / "program.py").write_text(PRELUDE + dedent(script))
    return program.python("program.py")


@pytest.mark.parametrize(
    ("script", "state"),
    [
        pytest.param(
            """
            before = locale.setlocale(locale.LC_ALL)
            add_soon(quits)
            scheduler.run()
            assert locale.setlocale(locale.LC_ALL) == before
            """,
            "succeeded",
            id="blocks until stopped",
        ),
        pytest.param(
            """
            add_soon(listens)
            starter = threading.Thread(target=scheduler.start)
            starter.start(); starter.join(); started.wait()
            """,
            "stopped",
            id="starts on a thread that ends, and never stops",
        ),
        pytest.param(
            """
            from runbell.engine.jobs import StopTimeout; StopTimeout._SECONDS = 0.2
            add_soon(never_returns)
            with scheduler: started.wait()
            assert scheduler.runs()[0].state == "running"
            """,
            "stopped",
            id="has a call that never returns",
        ),
        pytest.param(
            """
            from PySide6.QtCore import QCoreApplication
            application = QCoreApplication([])
            add_soon(listens)
            scheduler.start(); started.wait()
            """,
            "stopped",
            id="has an application of its own",
        ),
        pytest.param(
            """
            scheduler.add(Task("job", Cron("@yearly"), Shell("sleep 0.2")))
            scheduler.run_now("job")
            """,
            "succeeded",
            id="runs one task and never starts",
            marks=pytest.mark.posix,
        ),
    ],
)
def test_a_program_that(program, scheduler, script, state):
    assert program.finish(launch(program, script)) == (0, "", "")
    assert [run.state for run in scheduler.runs()] == [state]


@pytest.mark.posix
def test_ctrl_c_ends_run(program, scheduler):
    script = """
        import signal; signal.signal(signal.SIGINT, signal.default_int_handler)
        add_soon(listens)
        try: scheduler.run()
        except KeyboardInterrupt: print(scheduler.runs()[0].state)
    """
    process = launch(program, script)
    until(scheduler, scheduler.tasks)
    run_in_state(scheduler, "job", "running")
    process.send_signal(signal.SIGINT)
    assert program.finish(process) == (0, "stopped\n", "")


@pytest.mark.posix
@pytest.mark.parametrize(
    ("script", "ending"),
    [
        pytest.param("scheduler.run(); print('after')", (0, "after\n"), id="run"),
        pytest.param(
            "asyncio.run(scheduler.run_async()); print('after')", (0, "after\n"), id="run_async"
        ),
        pytest.param(
            """
            async def main(): await asyncio.gather(scheduler.run_async(), asyncio.sleep(100))
            asyncio.run(main())
            """,
            (0, ""),
            id="run_async among other work",
        ),
        pytest.param(
            "threading.Thread(target=scheduler.run).start(); threading.Event().wait()",
            (-signal.SIGTERM, ""),
            id="run on another thread",
        ),
        pytest.param(
            """
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
            scheduler.run()
            """,
            (7, ""),
            id="the program's own handler",
        ),
    ],
)
def test_sigterm_stops_cleanly(program, scheduler, script, ending):
    adding = "import asyncio, signal, sys; add_soon(listens)\n"
    process = launch(program, adding + dedent(script))
    until(scheduler, scheduler.tasks)
    run_in_state(scheduler, "job", "running")
    process.terminate()
    assert program.finish(process) == (*ending, "")
    assert [run.state for run in scheduler.runs()] == ["stopped"]


@pytest.mark.posix
@pytest.mark.parametrize(
    "running", ["run()", "t = threading.Thread(target=run); t.start(); t.join()"]
)
def test_after_run_sigterm_is_as_it_was(program, running):
    script = f"""
        add_soon(quits)
        run = scheduler.run
        {running}
        os.kill(os.getpid(), 15)
        print("survived")
    """
    assert program.finish(launch(program, script)) == (-signal.SIGTERM, "", "")


@pytest.mark.posix
@pytest.mark.parametrize(
    "running", ["run()", "t = threading.Thread(target=run); t.start(); t.join()"]
)
def test_sigterm_for_a_child_that_a_call_has_forked_ends_only_that(program, scheduler, running):
    script = f"""
        import multiprocessing, warnings; warnings.simplefilter("ignore")
        def child(ready): ready.set(); threading.Event().wait(100)
        def forks():
            forking = multiprocessing.get_context("fork")
            process = forking.Process(target=child, args=[ready := forking.Event()])
            process.start(); ready.wait(); process.terminate(); process.join()
            print(process.exitcode, scheduler.is_started)
            scheduler.stop()
        add_soon(forks)
        run = scheduler.run
        {running}
    """
    assert program.finish(launch(program, script)) == (0, "-15 True\n", "")


def test_a_log_handler_that_blocks_holds_up_no_run_and_fills_no_memory(program):
    script = """
        from runbell.system import logs; logs._MOST_WAITING = 4
        lines, unblocked, done = [], threading.Event(), threading.Semaphore(0)
        class Blocks(logging.Handler):
            def emit(self, record): unblocked.wait(); lines.append(record.getMessage())
        def job(): done.release()
        add_soon(job, [f"job {n}" for n in range(100)])
        logging.getLogger("runbell").addHandler(Blocks())
        logging.getLogger("runbell").setLevel("INFO")
        with scheduler:
            for _ in range(100): done.acquire()
        unblocked.set()
        while "dropped" not in str(lines): threading.Event().wait(0.01)
        print(len(lines))
    """
    assert program.finish(launch(program, script)) == (0, "5\n", "")


def test_a_process_that_stands_by_lets_its_job_finish_when_it_exits(program, scheduler):
    script = """
        def outlasts_the_program(context):
            started.set()
            while scheduler.is_started and not context.cancel.wait(0.01): pass
            context.cancel.wait(0.1)
        scheduler.sync(Task("job", OnRequest(), Call(outlasts_the_program)))
        scheduler.start(standby=True)
        scheduler.run_now("job")
        started.wait()
    """
    assert program.finish(launch(program, script)) == (0, "", "")
    assert [(run.state, run.reason) for run in scheduler.runs("job")] == [("succeeded", None)]
