"""Start each command in a session of its own, which the guard watches."""

import os
import select
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

assert sys.platform != "win32"

from runbell.model.shells import scripts
from runbell.runners.capture import Capture
from runbell.runners.launching import Launch, inherited_variables, let_go, unique_name
from runbell.runners.posix.guard import Guard
from runbell.runners.posix.guard_program import MARK_VARIABLE
from runbell.runners.posix.shell_lines import Invocation
from runbell.runners.renaming import Renaming
from runbell.system import forks

_POLL_SECONDS = 0.1
_FIRST_POLL_SECONDS = 0.02
_LARGEST_PIPE = 1 << 20


class PosixLauncher:
    def __init__(self) -> None:
        self._guard = Guard()

    def make_ready(self) -> None:
        self._guard.start()

    @contextmanager
    def supervise(self, launch: Launch, output: Capture) -> Iterator["Tree"]:
        """Within the block, the tree ends if this process dies. What outlasts it is let go."""
        mark, invocation = unique_name(), Invocation(launch.action, ok_exit=launch.ok_exit)
        try:
            # The guard hears of the tree first, so that no moment leaves it unwatched.
            self._guard.watch(mark, 0, launch.values_file)
            tree = Tree(invocation, launch, mark, output)
            try:
                self._guard.watch(mark, tree.process.pid, launch.values_file)
                yield tree
            finally:
                tree.close()
        finally:
            self._guard.release(mark)
            invocation.close()

    def detach(self, launch: Launch) -> None:
        """Start it so that it outlives this process."""
        with ExitStack() as stack:
            invocation = stack.enter_context(closing(Invocation(launch.action)))
            let_go(_spawn(invocation, launch, {}, subprocess.DEVNULL), stack.pop_all().close)

    def close(self) -> None:
        self._guard.close()


class Tree:
    """A command under way, with all that it starts."""

    def __init__(self, invocation: Invocation, launch: Launch, mark: str, output: Capture) -> None:
        """Start it."""
        self._invocation = invocation
        self._mark = mark
        self._output = output
        self._renaming = None
        if path := invocation.script_file:
            # It is gone after the run, and would make each run's errors differ from the last's.
            self._renaming = Renaming(os.fsencode(path), scripts.NAME_IN_OUTPUT.encode())
        self.process = _spawn(invocation, launch, {MARK_VARIABLE: mark}, subprocess.PIPE)
        assert self.process.stdout is not None
        self._pipe = self.process.stdout
        self._is_drained = False
        self._has_waited = False
        self._exit: int | None = None
        self._poller = select.poll()
        self._poller.register(self._pipe, select.POLLIN)

    def pump(self) -> None:
        """Keep what it has written, waiting a little for that or for its exit."""
        if not self._has_waited:
            # For a quick command, the end of its output is news enough.
            self._has_waited = True
            self._read(_FIRST_POLL_SECONDS)
            return
        if self._exit is None and self.process.returncode is None:
            self._exit = _exit_descriptor(self.process)
            if self._exit is not None:
                self._poller.register(self._exit, select.POLLIN)
            elif self._is_drained:
                with suppress(subprocess.TimeoutExpired):
                    self.process.wait(_POLL_SECONDS)
                return
        self._read(_POLL_SECONDS)

    def whereabouts(self, code: int) -> str | None:
        """The line or part of a pipeline that gave the code."""
        return self._invocation.whereabouts(code)

    def objection(self, code: int) -> str | None:
        """Why it has failed, although its code counts as success."""
        return self._invocation.objection(code)

    def end(self, grace: float) -> None:
        from runbell.runners.posix.process_tree import end_trees

        end_trees([self.process.pid], [self._mark], grace, self.pump)

    def close(self) -> None:
        # One read empties the pipe; the second finds its end, unless a background child holds it.
        for _ in range(2):
            if not self._is_drained:
                self._read(0)
        if self._renaming:
            self._output.record(self._renaming.held)
        if self._exit is not None:
            os.close(self._exit)
        with self._pipe:
            if not self._is_drained:
                with suppress(OSError):
                    self._hand_over_pipe()

    def _read(self, seconds: float) -> None:
        for descriptor, events in self._poller.poll(seconds * 1000):
            if descriptor == self._exit:
                self._poller.unregister(descriptor)
            elif events != select.POLLHUP and (data := os.read(descriptor, _LARGEST_PIPE)):
                self._output.check(data)
                self._output.record(self._renaming.feed(data) if self._renaming else data)
            else:
                self._is_drained = True
                self._poller.unregister(descriptor)

    def _hand_over_pipe(self) -> None:
        """To a process of its own, so that the child can write on after Runbell has quit."""
        drain = subprocess.Popen(
            ["cat"],
            env={"PATH": os.defpath},
            stdin=self._pipe,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        let_go(drain)


def _spawn(
    invocation: Invocation, launch: Launch, marks: dict[str, str], stdout: int
) -> "subprocess.Popen[bytes]":
    # Popen waits for a pipe to close, and a child that was forked meanwhile would hold it open.
    with forks.postponed:
        return subprocess.Popen(
            invocation.argv,
            bufsize=0,
            stdin=launch.stdin,
            stdout=stdout,
            stderr=subprocess.STDOUT,
            cwd=launch.action.cwd or None,
            env={**inherited_variables(), **launch.variables, **marks},
            start_new_session=True,
        )


def _exit_descriptor(process: "subprocess.Popen[bytes]") -> int | None:
    """It becomes readable on exit, where `Popen.wait` would nap and look again. Linux has it."""
    if sys.platform == "linux" and hasattr(os, "pidfd_open"):
        with suppress(OSError):
            return os.pidfd_open(process.pid)
    return None
