import os
import shlex
import shutil
import subprocess
import sys

import pytest

from runbell import OnRequest, Remind, Scheduler, Task
from runbell.cli import context

NAMES = ["nightly backup", "db:vacuum", 'it\'s "$HOME" (1)!', "резерв 漢字"]


def add_tasks(scheduler):
    scheduler.add(*(Task(n, OnRequest(), Remind("hi"), tags=("two words",)) for n in NAMES))


@pytest.fixture
def offered(cli, monkeypatch):
    def at_the_end_of(line):
        monkeypatch.setenv("_RUNBELL_COMPLETE", "complete_fish")
        status, out, err = cli(shlex.quote(f"runbell {line}"))
        assert (status, err) == (0, "")
        return out.splitlines()

    return at_the_end_of


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("hist", ["history"]),
        ("add --cr", ["--cron"]),
        ("calendar re", ["remove"]),
        ("history --state t", ["timed_out"]),
        ("show ", sorted(NAMES)),
        ("forecast d", ["db:vacuum"]),
        ("edit --timeout 1h n", ["nightly backup"]),
        ("pause db:vacuum 'nightly b", ["nightly backup"]),
        ("pause --tagged ", ["two words"]),
        ("pause --tagged=t", ["--tagged=two words"]),
        ("show db:vacuum n", []),
        ("add n", []),
        ("edit a -- n", []),
    ],
)
def test_tab_offers_what_fits_the_place(offered, scheduler, line, expected):
    add_tasks(scheduler)
    assert offered(line) == expected


@pytest.mark.parametrize("line", ["--home 'my home' run d", "run --home=$PLACE/my\\ home d"])
def test_the_home_on_the_line_counts(offered, tmp_path, monkeypatch, line):
    monkeypatch.setenv("PLACE", str(tmp_path))
    add_tasks(Scheduler(tmp_path / "my home"))
    assert offered(line) == ["db:vacuum"]


def test_a_missing_home_is_not_made_and_a_damaged_one_offers_nothing(offered, home):
    assert (offered("run "), home.exists()) == ([], False)
    home.mkdir()
    (home / "store.sqlite").write_text("nonsense")
    assert offered("run ") == []


def test_a_shared_store_is_asked_but_not_waited_for(offered, redis_server, home, monkeypatch):
    monkeypatch.setenv("RUNBELL_STORE", redis_server.url)
    add_tasks(Scheduler(home))
    assert (offered("run d"), offered("list --tagged ")) == (["db:vacuum"], ["two words"])
    monkeypatch.setattr(context, "_TAB_SECONDS", 0.1)
    redis_server.freeze()
    assert offered("run d") == []
    redis_server.thaw()


SHELLS = {
    "bash": (["--norc", "-i"], 'eval "$(_RUNBELL_COMPLETE=source_bash runbell)"'),
    "zsh": (
        ["-f", "-i"],
        'autoload compinit; compinit -uD; eval "$(_RUNBELL_COMPLETE=source_zsh runbell)"',
    ),
    "fish": (["--no-config", "-i"], "_RUNBELL_COMPLETE=source_fish runbell | source"),
}
TYPED = ["nig", "nightly\\ b", "'nightly b", "db:v", "it", "'it", '"it', "рез"]


@pytest.mark.linux
@pytest.mark.parametrize("shell", SHELLS)
def test_a_real_shell_passes_the_completed_name_on_whole(shell, scheduler, home, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    add_tasks(scheduler)
    program, got = tmp_path / "runbell", tmp_path / "got"
    program.write_text(
        f'#!/bin/sh\n[ "$_RUNBELL_COMPLETE" ] && exec "{sys.executable}" -m runbell "$@"\n'
        f'shift; printf "%s\\n" "$@" >>"{got}"\n'
    )
    program.chmod(0o755)
    flags, setup = SHELLS[shell]
    lines = [setup, *(f"runbell run {typed}\t" for typed in TYPED), "exit"]
    environment = os.environ | {"HOME": str(tmp_path), "RUNBELL_HOME": str(home)}
    environment |= {"PATH": f"{tmp_path}:{os.environ['PATH']}", "LC_ALL": "C.UTF-8", "TERM": "dumb"}
    in_a_terminal = [sys.executable, "-c", "import pty, sys; pty.spawn(sys.argv[1:])"]
    keys = "".join(f"{line}\n" for line in lines).encode()
    subprocess.run(
        [*in_a_terminal, shell, *flags], input=keys, env=environment, check=True, timeout=90
    )
    assert got.read_text().splitlines() == [NAMES[n] for n in (0, 0, 0, 1, 2, 2, 2, 3)]
