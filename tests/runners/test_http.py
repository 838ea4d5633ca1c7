import gzip
import json
import logging
import re
import socket
import ssl
import zlib
from itertools import repeat
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
import trustme

from runbell import Cron, Http, InputError, Task
from runbell.model import web as rules
from runbell.runners.http.sending import describe_error
from tests.support import ended, eventually, seconds

AWKWARD = 'p@ss/w"rd &=%41?#é'


def test_a_request_carries_its_method_headers_and_body(perform, web):
    web.answers["/hook"] = (201, {}, [b"made"])
    run, output = perform(Http(f"{web.url}/hook", "put", {"X-Size": "7"}, "naïve text"))
    assert (run.state, run.reason) == ("succeeded", "The answer was 201 Created.")
    assert output == "201 Created\n\nmade"
    ((method, _, headers, body),) = web.received
    assert (method, headers["x-size"], body) == ("PUT", "7", "naïve text".encode())


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ('{"a": 1}', "application/json"),
        ("a=1&b=2", "application/x-www-form-urlencoded"),
        ("it is = done", "text/plain; charset=utf-8"),
    ],
)
def test_a_body_is_posted_as_what_it_looks_like(perform, web, body, content_type):
    perform(Http(web.url, body=body))
    assert (web.received[0].method, web.received[0].headers["content-type"]) == (
        "POST",
        content_type,
    )


@pytest.mark.parametrize(
    ("status", "expect", "state"),
    [
        (204, "2xx", "succeeded"),
        (500, "2xx", "failed"),
        (404, "200, 404", "succeeded"),
        (200, 204, "failed"),
        (203, "200-204", "succeeded"),
        (302, "3xx", "succeeded"),
    ],
)
def test_the_status_decides(perform, web, status, expect, state):
    web.answers["/"] = (status, {"Location": "/elsewhere"}, [])
    assert perform(Http(web.url, expect=expect))[0].state == state
    assert len(web.received) == 1


def test_a_failure_names_the_status_and_keeps_the_answer(perform, web):
    web.answers["/"] = (503, {}, [b"back soon"])
    run, output = perform(Http(web.url))
    assert run.reason == "The answer was 503 Service Unavailable, not 2xx."
    assert output.endswith("back soon")


def test_only_the_start_of_a_long_answer_is_kept(perform, web):
    web.answers["/"] = (200, {}, repeat(b"x" * 65_536, 30))
    run, output = perform(Http(web.url))
    assert (run.state, output.count("x")) == ("succeeded", 1_000_000)
    assert output.endswith("[Runbell kept only the first 1 MB of the answer]\n")


def test_an_answer_that_breaks_off_after_what_is_kept_fails(perform, web):
    web.answers["/"] = (200, {"Content-Length": "3000000"}, [b"x" * 2_000_000])
    run, _ = perform(Http(web.url))
    assert run.state == "failed"
    assert run.reason.startswith(f"The exchange with {web.address} broke off")


def test_an_endless_answer_times_out(perform, web):
    web.answers["/"] = (200, {}, repeat(b"x" * 65_536))
    assert perform(Http(web.url), timeout=seconds(0.2))[0].state == "timed_out"


PAGE = b"<p>Open</p>" * 200_000
PACKED = {
    "gzip": ("gzip", gzip.compress(PAGE)),
    "two gzip streams": ("GZIP", gzip.compress(PAGE[:5]) + gzip.compress(PAGE[5:])),
    "deflate": ("deflate", zlib.compress(PAGE)),
    "deflate with no header": ("deflate", zlib.compress(PAGE, wbits=-15)),
}


@pytest.mark.parametrize("kind", PACKED)
def test_a_compressed_answer_succeeds_only_if_it_is_whole(perform, web, kind):
    encoding, data = PACKED[kind]
    web.answers["/"] = (200, {"Content-Encoding": encoding}, [data])
    run, output = perform(Http(web.url))
    assert (run.state, output.count("Open")) == ("succeeded", 90_909)
    web.answers["/"] = (200, {"Content-Encoding": encoding}, [data[:-3]])
    run, _ = perform(Http(web.url), "cut")
    assert run.state == "failed"
    assert run.reason.endswith("broke off: its compressed answer is not complete.")


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b"", "The answer was 200 OK."),
        (gzip.compress(b"Open", mtime=0) + b"\r\n", "The answer was 200 OK."),
        (gzip.compress(b"Open", mtime=0)[:-8] + bytes(8), "its compressed answer is damaged."),
    ],
    ids=["empty", "padded", "wrong checksum"],
)
def test_only_damage_fails_a_compressed_answer(perform, web, body, reason):
    web.answers["/"] = (200, {"Content-Encoding": "gzip"}, [body])
    assert perform(Http(web.url))[0].reason.endswith(reason)


def test_a_closed_port_is_named(perform):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        run, _ = perform(Http(f"http://{address}/"))
    assert (run.state, run.reason) == (
        "failed",
        f"{address} could not be reached: Connection refused.",
    )


def test_a_connection_that_windows_refuses_is_given_in_its_words():
    refusal = OSError(22, "The remote computer refused the network connection")
    refusal.winerror = 1225
    error = httpx.ConnectError("", request=httpx.Request("GET", "http://example.org"))
    error.__cause__ = refusal
    assert describe_error(error) == (
        "example.org could not be reached: The remote computer refused the network connection"
    )


def test_a_silent_server_meets_the_default_timeout_unless_the_task_has_one(
    perform, web, monkeypatch
):
    monkeypatch.setattr(rules, "DEFAULT_TIMEOUT", seconds(0.1))
    web.may_answer.clear()
    run, _ = perform(Http(web.url))
    assert (run.state, run.reason) == ("timed_out", "It was stopped after the default 0.1 seconds.")
    run, _ = perform(Http(web.url), "patient", timeout=seconds(0.4))
    assert (run.state, run.reason) == (
        "timed_out",
        "It was stopped after its timeout of 0.4 seconds.",
    )


def test_stop_ends_a_request_that_is_waiting(scheduler, begin, web):
    web.may_answer.clear()
    run = begin(Http(web.url))
    eventually(lambda: web.received)
    scheduler.stop_run("job")
    assert ended(scheduler, run).state == "stopped"


@pytest.mark.parametrize(
    ("trusted", "name", "complaint"),
    [(True, "127.0.0.1", None), (False, "127.0.0.1", "issuer"), (True, "example.org", "mismatch")],
)
def test_tls_is_verified(perform, serve_web, tmp_path, monkeypatch, trusted, name, complaint):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name).configure_cert(context)
    if trusted:
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    server = serve_web(context)
    run, _ = perform(Http(server.url))
    assert len(server.received) == (complaint is None)
    assert re.search(f"is not trusted: .*{complaint}" if complaint else "200 OK", run.reason)


CREDENTIALS = {"Authorization": "Bearer abc", "Cookie": "id=1", "X-Unusual": "sesame"}


def test_credentials_follow_a_redirect_on_the_same_host(perform, web):
    web.answers["/old"] = (302, {"Location": "/new"}, [])
    assert perform(Http(f"{web.url}/old", headers=CREDENTIALS))[0].state == "succeeded"
    assert web.received[1].headers == web.received[0].headers


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_no_credential_follows_a_redirect_to_another_host(perform, web, serve_web, status):
    other = serve_web()
    web.answers["/"] = (status, {"Location": f"{other.url}/there?signature=s3"}, [])
    other.answers["/there?signature=s3"] = (200, {}, [])
    run, output = perform(Http(f"http://me:pw123@{web.address}/", headers=CREDENTIALS))
    assert run.state == "succeeded"
    assert set(other.received[0].headers) == {"host", "accept", "accept-encoding", "user-agent"}
    assert f": {other.url}/there\n" in output


def test_a_body_with_a_secret_goes_to_no_other_host(scheduler, perform, web, serve_web):
    other = serve_web()
    scheduler.secrets.set("key", "sesame")
    web.answers["/"] = (307, {"Location": f"{other.url}/x"}, [])
    run, _ = perform(Http(web.url, body="key=${secret:key}"))
    assert (run.state, other.received) == ("failed", [])
    assert "a body with a secret" in run.reason


@pytest.mark.parametrize(
    ("status", "location", "state"),
    [
        (301, "/v2/hook", "failed"),
        (302, "/hook/", "failed"),
        (302, "/hook?done=1", "succeeded"),
        (303, "/result", "succeeded"),
        (308, "/v2/hook", "succeeded"),
    ],
)
def test_a_post_that_was_only_moved_is_no_success(perform, web, status, location, state):
    web.answers["/hook"] = (status, {"Location": location}, [])
    assert perform(Http(f"{web.url}/hook", body="go"))[0].state == state


def test_a_loop_of_redirects_ends(perform, web):
    web.answers["/"] = (302, {"Location": "/"}, [])
    assert perform(Http(web.url))[0].reason == "It was redirected more than 10 times."


def test_a_secret_arrives_whole_wherever_it_stands_and_is_never_shown(
    scheduler, perform, web, caplog
):
    caplog.set_level(logging.INFO)
    scheduler.secrets.set("s", AWKWARD)
    action = Http(
        f"{web.url}/?k=${{secret:s}}", "POST", {"X-K": "${secret:s}"}, '{"k": "${secret:s}"}'
    )
    _, output = perform(action)
    perform(Http(web.url, body="k=${secret:s}"), "form")
    first, second = web.received
    assert parse_qs(urlsplit(first.path).query) == {"k": [AWKWARD]}
    assert first.headers["x-k"].encode("latin-1").decode() == AWKWARD
    assert json.loads(first.body) == {"k": AWKWARD}
    assert parse_qs(second.body.decode()) == {"k": [AWKWARD]}
    assert (output.count("***"), "ss" in output + caplog.text) == (3, False)


def test_a_secret_may_be_the_whole_url(scheduler, perform, web):
    scheduler.secrets.set("hook", f"{web.url}/T1/B2?x=1")
    assert perform(Http("${secret:hook}&y=2"))[0].state == "succeeded"
    assert web.received[0].path == "/T1/B2?x=1&y=2"


def test_a_secret_cannot_add_a_header(scheduler, perform, web):
    scheduler.secrets.set("s", "one\r\nX-Evil: two")
    run, _ = perform(Http(web.url, headers={"X-K": "${secret:s}"}))
    assert (run.state, web.received) == ("failed", [])
    assert run.reason == "The header X-K holds a line break or another control character."


def test_typed_credentials_move_to_the_vault_and_still_arrive(scheduler, perform, web):
    url = f"http://me:p%40ss@{web.address}/?page=2&api_key=k+1"
    _, output = perform(Http(url, headers={"X-Auth-Token": "Bearer t0k", "X-Page": "2"}))
    stem = f"127.0.0.1-{web.server_port}"
    assert scheduler.task("job").task.action == Http(
        f"http://me:${{secret:{stem}.me}}@{web.address}/?page=2&api_key=${{secret:{stem}.api_key}}",
        headers={"X-Auth-Token": f"Bearer ${{secret:{stem}.x-auth-token}}", "X-Page": "2"},
    )
    ((_, path, headers, _),) = web.received
    assert path == "/?page=2&api_key=k%201"
    assert (headers["authorization"], headers["x-auth-token"]) == (
        "Basic bWU6cEBzcw==",
        "Bearer t0k",
    )
    assert "Basic ***" in output


@pytest.mark.parametrize(
    ("action", "complaint"),
    [
        (Http("example.org"), "must start with https://"),
        (Http("file:///etc/passwd"), "must start with https://"),
        (Http("https://"), "cannot be read"),
        (Http("https://a b/"), "cannot be read"),
        (Http("https://example.org:99999/"), "cannot be read"),
        (Http("https://me:hunter2/x@example.org/"), "cannot be read"),
        (Http("https://me:a@hunter2/x@example.org/"), "where the password ends"),
        (Http("https://example.org", "GET /"), "is not a method"),
        (Http("https://example.org", headers={"A B": "1"}), "cannot name a header"),
        (Http("https://example.org", headers={"A": "hunter2\nB: 2"}), "line break"),
        (Http("https://example.org", headers={"Content-Length": "1"}), "Leave the header"),
        (Http("https://example.org", expect="ok"), "not a list of statuses"),
        (Http("https://example.org", expect="299-200"), "not a list of statuses"),
        (Http("https://example.org/${secret:a b}"), "cannot name a secret"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(scheduler, action, complaint):
    with pytest.raises(InputError, match=complaint) as refusal:
        scheduler.add(Task("job", Cron("@daily"), action))
    assert "hunter2" not in str(refusal.value)


def test_a_secret_that_is_the_whole_body_is_sent_as_it_is(scheduler, perform, web):
    scheduler.secrets.set("login", '{"user": "me"}')
    perform(Http(web.url, body="${secret:login}"))
    perform(Http(web.url, "PUT", {"Content-Type": "application/json"}, "${secret:login}"), "put")
    sent = [(each.headers["content-type"], each.body) for each in web.received]
    assert sent == [("application/json", b'{"user": "me"}')] * 2


def test_a_secret_in_xml_is_escaped_and_masked(scheduler, perform, web):
    scheduler.secrets.set("s", "a&b<c")
    _, output = perform(Http(web.url, "POST", {"Content-Type": "text/xml"}, "<k>${secret:s}</k>"))
    assert (web.received[0].body, output[-10:]) == (b"<k>a&amp;b&lt;c</k>", "<k>***</k>")


def test_a_redirect_that_leaves_the_secret_body_behind_may_go_to_another_host(
    scheduler, perform, web, serve_web
):
    other = serve_web()
    scheduler.secrets.set("key", "sesame")
    web.answers["/go"] = (303, {"Location": "/result"}, [])
    web.answers["/result"] = (302, {"Location": f"{other.url}/file"}, [])
    run, _ = perform(Http(f"{web.url}/go", body="key=${secret:key}"))
    assert (run.state, other.received[0].body) == ("succeeded", b"")


@pytest.mark.parametrize(
    "name", ["accessToken", "X-Auth-Key", "user[password]", "auth.secret", "pwd"]
)
def test_a_credential_is_known_by_the_end_of_its_name(scheduler, name):
    scheduler.add(Task("job", Cron("@daily"), Http(f"https://example.org/?{name}=hunter2&key=7")))
    (secret,) = scheduler.secrets.names()
    assert scheduler.secrets.get(secret) == "hunter2"
    assert scheduler.task("job").task.action.url.endswith(f"=${{secret:{secret}}}&key=7")


def test_headers_whose_names_differ_only_in_case_are_both_sent(perform, web):
    perform(Http(web.url, headers={"Accept": "text/csv", "accept": "text/plain"}))
    assert web.received[0].headers["accept"] == "text/csv, text/plain"
