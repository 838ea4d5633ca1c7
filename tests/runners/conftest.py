import pytest

from runbell import Cron, Task
from tests.support import ended


@pytest.fixture
def begin(scheduler):
    """Start an action as a task called "job", in a running scheduler."""
    scheduler.start()

    def begin(action, name="job", **policies):
        scheduler.add(Task(name, Cron("@yearly"), action, **policies), paused=True)
        return scheduler.run_now(name)

    return begin


@pytest.fixture
def perform(scheduler, begin):
    """Run an action to its end, and return the run and its output."""

    def perform(action, name="job", **policies):
        run = ended(scheduler, begin(action, name, **policies))
        return run, scheduler.output(run).decode()

    return perform
