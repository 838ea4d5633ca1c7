import json

import pytest

from runbell import At, Command, InputError, Remind, RunbellError, RunState, Task
from runbell.model.notice import Notice
from runbell.notifications import alerts
from tests.support import add_soon, eventually, in_time, run_in_state, soon


@pytest.fixture(autouse=True)
def _brisk(monkeypatch):
    monkeypatch.setattr(alerts, "RETRY_SECONDS", 0.05)
    monkeypatch.setattr(alerts, "_REST_SECONDS", 0)


def titles(server):
    return [json.loads(request.body)["title"].partition(" (on ")[0] for request in server.received]


def fail(scheduler, *names):
    def add():
        when = At(soon(0.2))
        scheduler.add(*(Task(name, when, Command(["false"])) for name in names))

    in_time(add)
    for name in names:
        run_in_state(scheduler, name, RunState.FAILED)


def test_a_failure_is_sent_but_not_what_came_before_the_alert(scheduler, web):
    scheduler.start()
    fail(scheduler, "earlier")
    assert scheduler.alerts.add(f"json://{web.address}/hook") == "json"
    fail(scheduler, "<b>job</b>")
    eventually(lambda: web.received)
    assert titles(web) == ["<b>job</b> failed"]
    message = json.loads(web.received[0].body)
    assert (message["message"], message["type"]) == ("It exited with code 1.", "failure")


def test_a_service_that_hangs_delays_no_job_and_no_other_service(scheduler, web, serve_web):
    hanging = serve_web()
    hanging.may_answer.clear()
    for server in (hanging, web):
        scheduler.alerts.add(f"json://{server.address}/?rto=60")
    scheduler.start()
    fail(scheduler, "first")
    eventually(lambda: hanging.received)
    add_soon(scheduler, "second", Remind("hello"))
    eventually(lambda: titles(web) == ["first failed", "second"])
    assert titles(hanging) == ["first failed"]


def test_a_dead_service_gets_one_digest_when_it_is_back_even_after_a_restart(scheduler, web):
    web.answers["/"] = (503, {}, [])
    name = scheduler.alerts.add(f"json://{web.address}/")
    with scheduler:
        fail(scheduler, *"abcde")
        eventually(lambda: web.received)
    assert scheduler.alerts.backlog(name) == 5
    del web.answers["/"]
    scheduler.start()
    eventually(lambda: scheduler.alerts.backlog(name) == 0)
    assert titles(web)[-1] == "5 notices from Runbell"
    assert json.loads(web.received[-1].body)["message"].count("failed: It exited") == 5


def test_a_test_message_says_why_it_failed_without_the_password(scheduler, web):
    web.answers["/t0ps3cret"] = (401, {}, [b"bad t0ps3cret"])
    name = scheduler.alerts.add(f"json://me:hunter22@{web.address}/t0ps3cret", "pager")
    with pytest.raises(RunbellError, match=r'"pager" could not be sent.*401') as failure:
        scheduler.alerts.test(name)
    assert "hunter22" not in str(failure.value)
    assert "t0ps3cret" not in str(failure.value)


def test_alerts_are_named_once_and_can_be_removed(scheduler):
    urls = ["json://127.0.0.1/a", "json://127.0.0.1/b", "json://127.0.0.1/a"]
    assert list(map(scheduler.alerts.add, urls)) == ["json", "json-2", "json"]
    scheduler.alerts.remove("json")
    assert scheduler.alerts.names() == ["json-2"]
    with pytest.raises(InputError, match="not one URL that Apprise can use"):
        scheduler.alerts.add("pigeon://loft")


def test_a_message_too_long_for_the_service_goes_in_parts(scheduler, web):
    name = scheduler.alerts.add(f"mmost://{web.address}/token")
    alerts.send(scheduler.secrets, name, Notice(soon(), "50 notices", "It failed. " * 500))
    texts = [json.loads(request.body)["text"] for request in web.received]
    assert max(map(len, texts)) <= 4000
    assert "".join(texts).count("failed") == 500
