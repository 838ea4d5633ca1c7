import random
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from runbell import Call, Command, Http, InputError, OnRequest, Remind, Shell, Sql, Task
from tests.support import ended, until

COUNT = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500) "


@pytest.fixture
def url(tmp_path):
    (tmp_path / "a.db").touch()
    return f"sqlite:///{tmp_path}/a.db"


@pytest.mark.parametrize(
    ("line", "codes", "reason"),
    [
        ("exit 24", (0, 24), None),
        ("exit 23", (0, 24), "It exited with code 23."),
        ("true", (1,), "It exited with code 0, but success is 1."),
        ("kill -9 $$", (0, 9, 137), "It was ended by signal 9 (Killed)."),
        ("sh -c 'exit 24' | cat", (24,), None),
        ("sh -c 'exit 24' | cat; echo next", (0, 24), None),
        ("echo first\nsh -c 'exit 24'\n", (0, 24), None),
        ("echo first\nsh -c 'exit 24' | cat\n# end", (0, 24), None),
        ("sh -c 'exit 24' || [ $? = 24 ]\necho next", (0, 24), None),
        ("false | sh -c 'exit 24'", (0, 24), "It exited with code 1. Part 1 of the pipeline"),
        ("sh -c 'exit 24' | false | cat", (0, 24), "It exited with code 1. Part 2 of the pipeline"),
        ("false | cat; exit 24", (0, 24), "It went on after a failure. Part 1 of the pipeline"),
        ("sh -c 'exit 24'\necho next", (0, 24), "Line 1 gave code 24, which stopped the script"),
        (
            ":\nfor n in 1 2; do sh -c 'exit 24'; done",
            (0, 24),
            "Line 2 gave code 24, which stopped",
        ),
    ],
)
def test_an_accepted_code_hides_no_failure_and_no_work_left_undone(perform, line, codes, reason):
    run, _ = perform(Shell(line), ok_exit=codes)
    assert run.state == ("failed" if reason else "succeeded")
    assert (run.reason and run.reason[: len(reason or "")]) == reason


@pytest.mark.parametrize(
    ("action", "check"),
    [
        (Remind("Tea"), {"must_print": "Tea"}),
        (Command(["true"], detach=True), {"must_write": "a"}),
        (Command(["true"], detach=True), {"ok_exit": 1}),
        (Call("builtins:dict"), {"ok_exit": 1}),
    ],
)
def test_a_check_that_could_never_be_made_is_refused(scheduler, action, check):
    with pytest.raises(InputError, match="Take that check off") as caught:
        scheduler.add(Task("job", OnRequest(), action, **check))
    assert caught.value.field_path == tuple(check)


def test_an_error_is_found_in_what_is_cut_from_the_record(perform):
    line = "seq 2000000; echo 'ERROR: disk full' >&2; seq 2000000"
    run, output = perform(Shell(line), must_not_print=["^ERROR"])
    assert (run.state, run.exit_code, "ERROR" in output) == ("failed", 0, False)
    assert run.reason == 'It must not print "^ERROR", but printed: "ERROR: disk full".'


def test_the_log_says_which_check_failed(perform, caplog):
    perform(Shell("true"), must_print=["done"])
    assert 'failed. It must print a line that matches "done", but did not.' in caplog.text


def test_each_pattern_must_be_printed_and_each_file_written(perform, tmp_path):
    run, _ = perform(Shell("echo one", cwd=tmp_path), must_print=["one", "two"], must_write="a")
    assert run.reason == (
        'It must print a line that matches "two", but did not. '
        f"It must write {tmp_path}/a, but there is no such file."
    )


def test_a_run_that_fails_by_itself_keeps_its_own_reason(perform):
    assert perform(Shell("exit 3"), must_print="done")[0].reason == "It exited with code 3."


def test_runbells_own_remarks_count_for_nothing(perform):
    run, output = perform(Shell('echo stray > "$RUNBELL_VALUES"'), must_not_print="Runbell")
    assert (run.state, "[Runbell passed over" in output) == ("succeeded", True)


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        ({"must_print": "^key hunter2-"}, None),
        ({"must_not_print": r"\*\*\*"}, None),
        ({"must_not_print": "bad"}, 'It must not print "bad", but printed: "key *** is bad".'),
        (
            {"must_not_print": "2-x"},
            'It must not print "2-x", but did, in a line that holds a secret.',
        ),
    ],
)
def test_masking_changes_no_verdict_and_no_reason_undoes_it(scheduler, perform, check, reason):
    scheduler.secrets.set("key", "hunter2-xyzzy")
    run, _ = perform(Shell('echo "key $K is bad"', env={"K": "${secret:key}"}), **check)
    assert run.reason == reason


def test_what_a_function_returns_is_its_output(perform):
    assert perform(Call("builtins:sum", [[1, 2]]), must_print="^3$")[0].state == "succeeded"


def test_the_whole_of_an_answer_is_checked_but_not_its_status(perform, web):
    web.answers["/"] = (200, {}, [b"fine\n" * 700_000, b"error 7\n"])
    run, _ = perform(Http(web.url), must_not_print=["OK", "error"])
    assert run.reason == (
        'The answer must not match "error", but says: "error 7". The answer was 200 OK.'
    )


def test_an_answer_that_breaks_off_fails_though_its_checks_have_passed(perform, web):
    web.answers["/"] = (200, {"Content-Length": "4000000"}, [b"ready\n" * 500_000])
    assert "broke off" in perform(Http(web.url), must_print="^ready$")[0].reason


@pytest.mark.parametrize("charset", ["iso-8859-1", "utf-16"])
def test_an_answer_is_read_in_its_own_character_set(perform, web, charset):
    headers = {"Content-Type": f"text/plain; charset={charset}"}
    web.answers["/"] = (200, headers, ["réussi".encode(charset)])
    assert perform(Http(web.url), must_print="^réussi$")[0].state == "succeeded"


def test_every_row_of_a_query_is_checked_but_no_name_or_count(perform, url):
    query = Sql(url, COUNT + "SELECT i AS errors, 'x' FROM n")
    run, _ = perform(query, must_print=r"^500\tx$", must_not_print="errors|rows")
    assert run.state == "succeeded"


def test_a_committed_change_that_fails_a_check_is_not_repeated_and_can_be_undone(
    scheduler, perform, url
):
    perform(Sql(url, "CREATE TABLE t (id INTEGER PRIMARY KEY)"), "create")
    change = Sql(url, "INSERT INTO t VALUES (NULL) RETURNING id")
    run, _ = perform(change, must_print="^2$", retries=3, retry_delay=timedelta())
    assert run.reason == (
        'It must print a line that matches "^2$", but did not. '
        "Its change was committed and stays, so it is not tried again. 1 row changed."
    )
    assert len(scheduler.runs("job")) == 1
    assert ended(scheduler, scheduler.undo("job")).state == "succeeded"


def test_a_query_that_fails_a_check_is_tried_again(scheduler, perform, url):
    perform(Sql(url, "SELECT 1"), must_print="2", retries=1)
    assert [run.attempt for run in scheduler.runs("job")] == [2, 1]


def test_a_task_with_no_folder_keeps_the_one_in_which_it_was_saved(
    scheduler, url, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    scheduler.add(Task("job", OnRequest(), Sql(url, "SELECT 1"), must_write="a.csv"))
    assert scheduler.task("job").task.must_write == (f"{tmp_path}/a.csv",)


def test_a_run_whose_search_was_given_up_is_no_success(perform, tmp_path, monkeypatch):
    monkeypatch.setattr("runbell.runners.checks.lines._SECONDS_AFTER_A_STOP", 0.01)
    (tmp_path / "noise").write_bytes(bytes(random.Random(1).choices(b"ab", k=300_000)))
    action, slow = Command(["cat", tmp_path / "noise"]), "a[ab]{1000}[ab]{1000}c"
    run, _ = perform(action, must_not_print=slow, timeout=timedelta(seconds=0.1))
    assert run.state == "timed_out"


def test_an_answer_that_names_no_character_set_is_searched_all_the_same(perform):
    class Old(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write("HTTP/1.0 200 OK\r\n\r\nungültig".encode("latin-1"))

    with HTTPServer(("127.0.0.1", 0), Old) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        run, _ = perform(Http(f"http://127.0.0.1:{server.server_port}"), must_not_print="ungültig")
    assert (run.state, run.reason.count("ungültig")) == ("failed", 2)


@pytest.mark.parametrize("path", ["db-%Y-%m-%d.sql", "db-`date +%F`", "db-[0-9]*", "$RUNBELL_RUN"])
def test_a_path_that_only_a_shell_would_fill_in_is_refused(scheduler, path):
    with pytest.raises(InputError, match="is not filled in in this path"):
        scheduler.add(Task("job", OnRequest(), Shell("true"), must_write=path))


def test_rows_are_saved_and_looked_for_under_a_files_name(scheduler, url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = "${value:file}.csv"
    scheduler.add(Task("job", OnRequest(), Sql(url, "SELECT 1", save_to=path), must_write=path))
    run = ended(scheduler, scheduler.run_now("job", values={"file": tmp_path / "in" / "a b.pdf"}))
    assert (run.state, (tmp_path / "a b.pdf.csv").exists()) == ("succeeded", True)


def test_a_secret_in_utf_16_is_neither_kept_nor_quoted(scheduler, perform):
    scheduler.secrets.set("key", "hunter22")
    line = 'echo "bad $KEY" | iconv -t utf-16le; exit 1'
    _, output = perform(Shell(line, env={"KEY": "${secret:key}"}))
    assert output.replace("\0", "") == "bad ***\n"
    until(scheduler, scheduler.notices)
    assert "bad ***" in scheduler.notices()[-1].body
