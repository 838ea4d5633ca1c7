"""A small process that ends the processes of unfinished runs when the scheduler dies.

It reads from a pipe, which closes however the scheduler ends. Each line is a tree's mark and its
leader's pid: 0 before the leader is started, and - once the run is over.
"""

import os
import subprocess
import sys
import threading
import weakref
from contextlib import suppress
from pathlib import Path

_GRACE_SECONDS = 1


class Guard:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._trees: dict[str, int] = {}
        self._lock = threading.Lock()
        _guards.add(self)

    def watch(self, mark: str, leader: int = 0) -> None:
        with self._lock:
            self._trees[mark] = leader
            if not self._send(f"{mark} {leader}\n"):
                self._restart()

    def release(self, mark: str) -> None:
        with self._lock:
            del self._trees[mark]
            self._send(f"{mark} -\n")

    def close(self) -> None:
        """Let the process go, unless it has something to watch."""
        with self._lock:
            if not self._trees:
                self._end_process()

    def disown(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()

    def _send(self, lines: str) -> bool:
        if self._process and self._process.stdin:
            with suppress(BrokenPipeError):
                self._process.stdin.write(lines.encode())
                return True
        return False

    def _restart(self) -> None:
        self._end_process()
        search_path = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH", "")]
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=os.sep,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, search_path))},
            start_new_session=True,
        )
        self._send("".join(f"{mark} {leader}\n" for mark, leader in self._trees.items()))

    def _end_process(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None


_guards = weakref.WeakSet[Guard]()


def _close_pipes_in_fork() -> None:
    """A child that a Python call forks would otherwise keep the pipes open after we have died."""
    for guard in _guards:
        guard.disown()


os.register_at_fork(after_in_child=_close_pipes_in_fork)


def main() -> None:
    trees: dict[str, int] = {}
    for line in sys.stdin:
        mark, leader = line.split()
        if leader == "-":
            trees.pop(mark, None)
        else:
            trees[mark] = int(leader)
    if trees:
        from runbell.runners.process_tree import end_trees

        end_trees(
            set(trees.values()) - {0}, trees, _GRACE_SECONDS, lambda: threading.Event().wait(0.05)
        )


if __name__ == "__main__":
    main()
