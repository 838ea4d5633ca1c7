import pytest

from runbell import Call, OnRequest, Run, RunState, Task
from runbell.model.run import Origin
from runbell.runners.job import Job
from tests.support import utc


@pytest.mark.parametrize("is_asked_for_first", [True, False])
def test_a_stop_sets_the_event_whenever_that_is_first_asked_for(is_asked_for_first):
    run = Run(1, 1, "job", Origin.REQUEST, utc("2027-01-04"), RunState.RUNNING)
    job = Job(run, Task("job", OnRequest(), Call("os:getpid")))
    early = job.cancel if is_asked_for_first else None
    job.stop(RunState.TIMED_OUT, "Too long.")
    assert (early or job.cancel).is_set()
    assert job.stopped().state is RunState.TIMED_OUT
