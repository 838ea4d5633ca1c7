import shutil
import sys

import pytest

from runbell import OnRequest, Shell, Task
from runbell.runners.native import programs
from runbell.runners.script_lines import ScriptLines
from tests.support import ended

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="These scripts are for sh.")


def needing(shell):
    if shell and not shutil.which(shell):
        pytest.skip(f"{shell} is not installed.")
    return shell


@pytest.mark.parametrize(
    ("shell", "script", "line"),
    [
        (None, "echo a\n\nfi\necho b", 3),
        (None, "\n\necho a\nfi", 4),
        (None, "echo a\r\nif true; then\r\n  echo b\r\nfi\r\n", None),
        (None, "if true; then\n  echo a\n\n", 2),
        (None, "echo a\ncat <<END\ntext\n END\necho b", 2),
        (None, "echo a >", 1),
        (None, "if true", 1),
        (None, "echo a && echo 'b c' >> log 2>&1", None),
        (None, "a=(1 2)\necho ${a[0]}", None),
        (None, "#!/bin/sh\na=(1 2)", None),
        (None, "#!/usr/bin/env bash\necho a\ndone", 3),
        (None, "shopt -s extglob\nls !(a|b)", None),
        (None, "#!/usr/bin/env python3\nprint(1)", None),
        ("dash", "echo a\na=(1 2)", 2),
        ("zsh", "echo a\nfi\necho b", 2),
        ("zsh", "n=2\necho $((4 / n)) *.none\n! true", None),
        ("fish", "echo a\nend\necho b", 2),
        ("fish", "if true\n  echo (date)\nend", None),
    ],
)
def test_the_shell_that_would_run_it_finds_the_line(shell, script, line):
    mistake = programs.syntax_error(Shell(script, needing(shell)))
    assert (mistake and mistake.line) == line


@pytest.mark.parametrize("shell", [None, "dash", "bash", "zsh", "fish"])
@pytest.mark.parametrize("first", ["", "#!/bin/bash -i", "#!/bin/bash +n", "set +n", "setopt exec"])
def test_a_check_runs_nothing(shell, first, tmp_path, monkeypatch):
    made, startup = tmp_path / "made", tmp_path / "startup"
    startup.write_text(f"touch {made}")
    monkeypatch.setenv("BASH_ENV", str(startup))
    script = f"{first}\ntouch {made}\necho $(touch {made}) > {made}\ncat <(touch {made})\n> {made}"
    programs.syntax_error(Shell(script, needing(shell), env={"BASH_ENV": str(startup)}))
    assert not made.exists()


def test_a_program_that_is_only_called_bash_is_not_started(tmp_path):
    made, program = tmp_path / "made", tmp_path / "bash"
    program.write_text(f"#!/bin/sh\n: > {made}")
    program.chmod(0o700)
    programs.syntax_error(Shell(f"#!{program}\nfi"))
    programs.syntax_error(Shell("echo\nfi", "bash", env={"PATH": str(tmp_path)}))
    assert not made.exists()


def test_the_library_warns_of_a_syntax_error(scheduler):
    task = Task("job", OnRequest(), Shell("echo a\nfi"))
    assert scheduler.warnings(task) == ["Line 2: Syntax error near unexpected token `fi'."]


@pytest.mark.parametrize(
    ("shell", "script", "line"),
    [
        (None, "echo a\n\nfalse\necho b", 3),
        (None, "echo a\nfalse | cat\necho b", 2),
        (None, "echo a\nno-such-program\necho b", 2),
        (None, "echo a\nfi\necho b", 2),
        (None, "echo a\nif true; then\necho b\n", 3),
        (None, "set -u\necho a\necho $unset_name", 3),
        (None, "echo a\necho b\nsh -c no-such-program", 3),
        (None, "echo 'Line 1 failed.'\nexit 3", None),
        (None, "no-such-program || true\necho b", None),
        (None, f"#!{sys.executable}\ndef f():\n    1 / 0\nf()", 3),
        ("sh", "echo a\necho b\nno-such-program", 3),
        ("sh", "echo a\nfi\necho b", 2),
        ("sh", "echo a\necho b\nsh -c no-such-program", None),
        ("sh", "echo a\necho 'other.sh: line 1: echo: failed'; false", None),
        ("bash", "echo a\ncd /no/such/folder", 2),
        ("zsh", "echo a\nno-such-program", 2),
    ],
)
def test_a_failed_run_blames_only_a_line_of_its_own_script(scheduler, shell, script, line):
    action = Shell(script, needing(shell))
    scheduler.add(Task("job", OnRequest(), action))
    run = ended(scheduler, scheduler.run_now("job"))
    assert ScriptLines(action).blamed_by(run, scheduler.output(run).decode()) == line


@pytest.mark.parametrize(
    ("script", "headline"),
    [
        ("ls | wc -l\n", "ls | wc -l"),
        ("#!/bin/sh\nset -eu\n\n# Copy\n  cp a b\nrm a\n", "Script of 6 lines: cp a b …"),
        ("# One\n# Two", "Script of 2 lines: # One …"),
    ],
)
def test_a_script_is_not_joined_into_one_line(script, headline):
    assert Shell(script).headline() == headline


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("#!/bin/bash\nno-such-program", "[script]: line 2: no-such-program: command not found\n"),
        (f"#!{sys.executable}\nraise KeyError", 'File "[script]", line 2'),
        ("#!/bin/bash\nprintf 'ends in /'", "ends in /"),
    ],
)
def test_the_output_does_not_name_the_temporary_file(scheduler, script, said):
    scheduler.add(Task("job", OnRequest(), Shell(script)))
    output = scheduler.output(ended(scheduler, scheduler.run_now("job"))).decode()
    assert said in output
    assert "runbell-" not in output
