"""A program may read a secret once, and use it in many runs."""

from runbell import Call, OnRequest, Scheduler, Task
from tests.support import ended

kept = {}


def fail_with_the_token():
    print("GET", kept["token"])
    raise ValueError(f"https://example.org/?t={kept['token']}")


def test_it_is_masked_in_a_later_call_even_after_it_has_been_changed(scheduler):
    scheduler.secrets.set("token", "first-sesame")
    kept["token"] = Scheduler(scheduler.home.folder).secrets.get("token")
    for value in ("second-sesame", "third-sesame"):
        scheduler.secrets.set("token", value)
        scheduler.secrets.get("token")
    scheduler.add(Task("job", OnRequest(), Call(fail_with_the_token)))
    run = ended(scheduler, scheduler.run_now("job"))
    assert run.reason == "It raised ValueError: https://example.org/?t=***."
    assert b"sesame" not in scheduler.output(run)
