import gzip
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from runbell import InputError, RunbellError, RunState
from runbell.runners.built_in import dump_database
from runbell.runners.built_in.dump_database import DumpDatabase
from runbell.templates import template
from tests.databases.servers import PASSWORD, USER
from tests.templates.folders import made_in, unfinished_in


def restore(dump, database):
    if database.kind == "postgres":
        subprocess.run(["pg_restore", "--dbname", database.url, dump], check=True)
    else:
        login = ["--user=root", f"--socket={database.server.folder}/socket", database.name]
        script = gzip.decompress(dump.read_bytes())
        subprocess.run(["mariadb", "--no-defaults", *login], input=script, check=True)


@pytest.fixture
def commands(monkeypatch):
    """Each command line that this process starts."""
    started, start = [], subprocess.Popen

    def noting(argv, **more):
        started.append(" ".join(map(str, argv)))
        return start(argv, **more)

    monkeypatch.setattr(dump_database.subprocess, "Popen", noting)
    return started


def test_a_servers_dump_restores_it_and_its_password_is_a_secret(add, scheduler, served, to):
    served.execute("UPDATE ads SET code = 'größe ☃' WHERE id = 1")
    served.add_trigger("DELETE", "DELETE FROM gone")
    run = add("dump", database=served.url, to=to)()
    assert run.state is RunState.SUCCEEDED, run.reason
    task = scheduler.task("job").task
    [secret] = task.secret_names
    assert f":${{secret:{secret}}}@" in task.action.kwargs["database"]
    assert USER not in task.action.summary()
    served.execute("DROP TABLE ads")
    if served.kind == "postgres":
        served.execute("DROP FUNCTION on_delete")
    restore(*made_in(to), served)
    assert served.count("ads") == 10
    assert served.column("SELECT code FROM ads WHERE id = 1") == ["größe ☃"]
    triggers = "SELECT 1 FROM information_schema.triggers WHERE event_object_table = 'ads'"
    assert served.column(triggers)


def test_the_password_is_on_no_command_line(served, to, commands):
    DumpDatabase(served.url, str(to)).perform("task")
    assert any(USER in command for command in commands)
    assert not any(PASSWORD in command or "password=" in command for command in commands)


def test_tables_without_snapshots_are_locked(mariadb, to, commands):
    DumpDatabase(mariadb.url, str(to)).perform("task")
    assert " --single-transaction " in commands[-1]
    mariadb.execute("CREATE TABLE old (id INTEGER) ENGINE=MyISAM")
    DumpDatabase(mariadb.url, str(to)).perform("task")
    assert " --lock-tables " in commands[-1]


def test_a_server_without_the_tls_that_is_asked_for_is_refused(served, to):
    with pytest.raises(RunbellError, match=r"SSL|TLS"):
        DumpDatabase(f"{served.url}?ssl=true", str(to)).perform("task")


def test_a_refused_login_fails_in_the_tools_words(add, scheduler, served, to):
    run = add("dump", database=served.url.replace("@127", "-wrong@127"), to=to)()
    assert (run.state, made_in(to), unfinished_in(to)) == (RunState.FAILED, [], [])
    assert "authentication failed" in run.reason or "Access denied" in run.reason
    assert "-wrong" not in run.reason + scheduler.output(run).decode()
    assert scheduler.warnings(scheduler.task("job").task)


def test_an_emptied_database_pushes_out_no_dump(database, to):
    job = DumpDatabase(database.url, str(to), keep=1)
    good = [job.perform("task").file for _ in range(2)][-1]
    database.execute("DROP TABLE ads")
    with pytest.raises(RunbellError, match="has no tables"):
        job.perform("task")
    assert made_in(to) == [good]


def test_a_dump_that_is_cut_off_is_no_dump(database, to, monkeypatch):
    def cut(file):
        file.write_bytes(file.read_bytes()[:-60])
        return file.open("rb")

    monkeypatch.setattr(dump_database, "read_back", cut)
    with pytest.raises(RunbellError, match="No dump was made"):
        DumpDatabase(database.url, str(to)).perform("task")
    assert (made_in(to), unfinished_in(to)) == ([], [])


def test_sqlite_is_copied_with_what_is_committed_to_its_log(add, to, tmp_path):
    with closing(sqlite3.connect(file := tmp_path / "my #1 shop%.db")) as shop:
        shop.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (1)"
        )
        shop.execute("INSERT INTO t VALUES (2)")
        assert add("dump", database=file, to=to)().state is RunState.SUCCEEDED
    with closing(sqlite3.connect(*made_in(to))) as copy:
        assert copy.execute("SELECT n FROM t").fetchall() == [(1,)]


@pytest.mark.parametrize(("scheme", "tool"), [("postgresql", "pg_dump"), ("mysql", "mariadb-dump")])
def test_a_missing_tool_is_said_at_once(scheduler, to, monkeypatch, refused_port, scheme, tool):
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    url = f"{scheme}://ann@127.0.0.1:{refused_port}/shop"
    with pytest.raises(InputError, match=f"{tool}, which was not found. Install") as raised:
        template("dump").task(scheduler, database=url, to=to)
    assert raised.value.field_path == ("database",)


def test_an_emptied_sqlite_database_does_not_push_out_the_last_full_dump(to, tmp_path):
    job = DumpDatabase(str(file := tmp_path / "shop.db"), str(to), keep=1)
    with closing(sqlite3.connect(file, isolation_level=None)) as shop:
        shop.execute("CREATE TABLE t AS SELECT zeroblob(100000) AS n")
        full = job.perform("task").file
        shop.execute("DELETE FROM t")
    dumps = [job.perform("task").file for _ in range(2)]
    assert set(made_in(to)) == {full, dumps[-1]}
