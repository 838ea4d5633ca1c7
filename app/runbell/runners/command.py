"""Run a command or a shell line, keeping its output."""

import errno
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from msgspec.structs import replace

from runbell.model.actions import Command, Shell
from runbell.model.checks import write_exit_codes
from runbell.model.errors import RunbellError, in_field
from runbell.model.references import RUN_REFERENCE
from runbell.model.run import Outcome, RunState
from runbell.model.secrets import REFERENCE, Keep
from runbell.model.shells import scripts
from runbell.model.values import FILE_VARIABLE, Received
from runbell.runners import command_values, variables
from runbell.runners.capture import Capture
from runbell.runners.job import SECONDS_BEFORE_KILL, Environment, Job, Runner
from runbell.runners.launching import Launch
from runbell.runners.native import NativeLauncher, programs
from runbell.runners.values_file import new_values_file, values_in
from runbell.system.files import absolute, discard

# By SIGHUP or SIGTERM, as the process itself or as its shell reports that.
_ENDED_BY_A_SHUTDOWN = (-1, -15, 129, 143)
_SECONDS_TO_HEAR_OF_A_SHUTDOWN = 1.5


class CommandRunner(Runner[Command | Shell]):
    def __init__(self, environment: Environment) -> None:
        super().__init__(environment)
        self._launcher = NativeLauncher()

    def resolved(self, action: Command | Shell) -> Command | Shell:
        # An imported task may name a folder of another system, which no prefix would mend.
        if not action.cwd or programs.FOREIGN_FOLDER.match(action.cwd):
            return action
        if self._environment.is_shared and action.cwd.startswith("~"):
            return action
        return replace(action, cwd=str(absolute(action.cwd)))

    def without_passwords(self, action: Command | Shell, keep: Keep) -> Command | Shell:
        if not (action.env and variables.typed_passwords(action.env)):
            return action
        with in_field("env"):
            return replace(action, env=variables.with_references(action.env, keep))

    def check_new(self, actions: Sequence[Command | Shell]) -> None:
        for action in actions:
            command_values.check_line(action)

    def warnings(self, action: Command | Shell) -> list[str]:
        # Only a run would know where to look for its program.
        if RUN_REFERENCE.search(action.env.get("PATH", "")):
            return _syntax_errors(action)
        return [*_problems(action), *_syntax_errors(action)]

    def remarks(self, action: Command | Shell) -> list[str]:
        remarks = [
            f"The password in {name} is plain text until the task is saved, which moves it to a "
            'secret. For a stored task, "runbell edit NAME" does that.'
            for name in variables.typed_passwords(action.env)
        ]
        if self._environment.is_shared:
            # There, `warnings` is not asked. But bad syntax is bad on other machines too.
            remarks += _syntax_errors(action)
        if isinstance(action, Shell) and action.shell:
            named = scripts.interpreter_of(action.line)
            if named and Path(action.shell).name not in (Path(word).name for word in named):
                remarks.append(
                    f"Its #! line has no effect, because the task names {action.shell}. "
                    "Take that off, as with --interpreter none."
                )
        if REFERENCE.search(action.summary()):
            remarks.append(
                "A secret is not filled in on a command line, where other users could read it. "
                "Put it in an environment variable, and have the command use that."
            )
        if RUN_REFERENCE.search(action.input or ""):
            remarks.append("Values are not filled in in its input. Use an environment variable.")
        return remarks

    def run(self, action: Command | Shell, job: Job, output: Capture) -> Outcome:
        if problem := command_values.pasted_by_cmd(action):
            raise RunbellError(problem)
        values = Received(job.run.received)
        command_values.check_needs(action, values)
        if action.env:
            filling = job.filling if action.references else None
            action = replace(action, env=variables.revealed(action.env, output.secrets, filling))
        own = {**action.env, **values.variables(), **_about_the_run(job)}
        if action.cwd and action.cwd.startswith("~"):
            action = replace(action, cwd=str(absolute(action.cwd)))
        try:
            if not action.input:
                return self._launch(action, own, subprocess.DEVNULL, job, output)
            # A file, because a pipe would block on a command that does not read it.
            with tempfile.TemporaryFile() as stdin:
                stdin.write(action.input.encode())
                stdin.seek(0)
                return self._launch(action, own, stdin, job, output)
        except OSError as error:
            hint = f" {programs.SCRIPT_HINT}" if error.errno == errno.ENOEXEC else ""
            generic = f'"{action.argv[0]}" could not be started: {error.strerror}.{hint}'
            return Outcome(RunState.FAILED, next(iter(_problems(action)), generic))

    def make_ready(self) -> None:
        self._launcher.make_ready()

    def close(self) -> None:
        self._launcher.close()

    def _launch(
        self,
        action: Command | Shell,
        own: dict[str, str],
        stdin: IO[bytes] | int,
        job: Job,
        output: Capture,
    ) -> Outcome:
        if action.detach:
            self._launcher.detach(Launch(action, {**own, FILE_VARIABLE: os.devnull}, stdin))
            return Outcome(RunState.SUCCEEDED)
        if not (path := new_values_file()):
            return self._supervise(Launch(action, own, stdin, "", job.task.ok_exit), job, output)
        try:
            launch = Launch(action, {**own, FILE_VARIABLE: path}, stdin, path, job.task.ok_exit)
            outcome = self._supervise(launch, job, output)
            return replace(outcome, values=values_in(path, job, output))
        finally:
            discard(path)

    def _supervise(self, launch: Launch, job: Job, output: Capture) -> Outcome:
        with self._launcher.supervise(launch, output) as tree:
            tree.pump()
            while (code := tree.process.poll()) is None:
                if job.is_stopping:
                    tree.end(SECONDS_BEFORE_KILL)
                    return job.stopped(tree.process.wait())
                tree.pump()
            is_ok = code in (launch.ok_exit or (0,))
            whereabouts = tree.objection(code) if is_ok else tree.whereabouts(code)
        # A shutdown signals Runbell and its jobs at once, and the job may be the first to go.
        if code in _ENDED_BY_A_SHUTDOWN and job.cancel.wait(_SECONDS_TO_HEAR_OF_A_SHUTDOWN):
            return job.stopped(code)
        if is_ok and whereabouts:
            return Outcome(RunState.FAILED, whereabouts, code)
        if is_ok:
            return Outcome(RunState.SUCCEEDED, exit_code=code)
        if code == 0:
            accepted = write_exit_codes(launch.ok_exit)
            return Outcome(RunState.FAILED, f"It exited with code 0, but success is {accepted}.", 0)
        reason = programs.cause_of(code, launch.action, output.last_line())
        words = (programs.describe_exit(code), whereabouts)
        return Outcome(RunState.FAILED, reason or " ".join(filter(None, words)), code)


def _about_the_run(job: Job) -> dict[str, str]:
    return {
        "RUNBELL_TASK": job.task.name,
        "RUNBELL_RUN": job.run.id,
        "RUNBELL_DUE": job.run.due.astimezone(job.machine_zone()).isoformat(),
    }


def _syntax_errors(action: Command | Shell) -> list[str]:
    return [str(mistake)] if (mistake := programs.syntax_error(action)) else []


def _problems(action: Command | Shell) -> list[str]:
    if action.cwd and not os.path.isdir(action.cwd):  # noqa: PTH112
        return [f"The folder {action.cwd} does not exist."]
    return programs.problems(action)
