"""Call a Python function or coroutine function in the job's thread."""

import ast
import asyncio
import hashlib
import inspect
import json
import math
import re
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from contextlib import nullcontext
from copy import deepcopy
from functools import lru_cache, partial
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec
from inspect import Parameter
from pathlib import Path
from types import BuiltinMethodType, MethodType

from msgspec.structs import replace

from runbell.model.actions import Call
from runbell.model.context import Context
from runbell.model.durations import describe_duration
from runbell.model.errors import InputError
from runbell.model.run import Outcome, RunState
from runbell.model.values import MissingValueError, Received
from runbell.model.wording import sentence, shortened
from runbell.runners.call_imports import import_for_a_call, loaded, source_of
from runbell.runners.call_output import CopiedOutput
from runbell.runners.capture import Capture
from runbell.runners.job import Environment, Job, Runner
from runbell.system import forks
from runbell.system.files import absolute

_STRICT_JSON = json.JSONEncoder(allow_nan=False)
_SUCCESS = Outcome(RunState.SUCCEEDED)
_ABOUT_GENERATORS = (
    "whose code runs only when something loops over it. Call a function that does that loop."
)

_PLAIN_VALUES = (str, int, float, bytes, type(None))
_CONTAINERS = frozenset((list, tuple, dict))

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class CallRunner(Runner[Call]):
    def __init__(self, environment: Environment) -> None:
        super().__init__(environment)
        self._in_memory = _InMemoryCalls()

    def storable(self, action: Call) -> Call:
        if self._environment.in_memory and callable(action.function):
            return self._in_memory.placeholder(action)
        path = _path_of(action.function) if callable(action.function) else action.function
        if path is None:
            raise InputError(
                "A lambda, a nested function or an object's method cannot be stored, because it "
                "cannot be imported by name. Use a function at the top of a module."
            )
        try:
            _STRICT_JSON.encode([action.args, action.kwargs])
        except (TypeError, ValueError) as error:
            raise InputError(f"A call's arguments are stored as JSON. {error}.") from None
        return action if path is action.function else replace(action, function=path)

    def resolved(self, action: Call) -> Call:
        if not action.folder:
            return action
        return replace(action, folder=str(absolute(action.folder)))

    def check_new(self, actions: Sequence[Call]) -> None:
        for action in {(action.summary(), action.folder): action for action in actions}.values():
            if self._is_generator(action):
                name = action.summary().partition(":")[2]
                raise InputError(f'"{name}" is a generator function, {_ABOUT_GENERATORS}')

    def warnings(self, action: Call) -> list[str]:
        path = action.summary()
        if self._in_memory.original(action) or _can_find(path, action.folder):
            return []
        where = f" in {action.folder} or" if action.folder else ""
        return [f'The module "{path.partition(":")[0]}" was not found{where} on Python\'s path.']

    def run(self, action: Call, job: Job, output: Capture) -> Outcome:
        call = self._in_memory.original(action) or _with_own_arguments(action)
        function = None
        output.secrets.hide_given()
        try:
            with CopiedOutput(output, is_echoed=job.is_echoed), forks.EndingChildren():
                named = call.function
                function = load_function(named, call.folder) if isinstance(named, str) else named
                # Another run may have imported the module meanwhile, and read its secrets.
                output.secrets.hide_given()
                if job.is_stopping:
                    return job.stopped()
                result = self._call(function, call, job)
            outcome = _SUCCESS if result is None else _outcome_of(result, job, output)
        except BaseException as error:
            if function is None:
                return _failure(f'"{action.function}" cannot be imported:', error, output)
            if job.has_noticed_stop:
                return job.stopped()
            is_clean_exit = isinstance(error, SystemExit) and error.code in (0, None)
            outcome = _SUCCESS if is_clean_exit else _failure("It raised", error, output)
        if not job.is_stopping:
            return outcome
        if job.has_noticed_stop:
            return job.stopped()
        # A thread cannot be ended from outside, so it has done all that it was going to do.
        return replace(outcome, reason=" ".join(filter(None, (outcome.reason, _overrun(job)))))

    def _is_generator(self, action: Call) -> bool:
        if kept := self._in_memory.original(action):
            return _is_generator_function(kept.function)
        path = action.summary()
        if not action.folder and (function := loaded(path)):
            return _is_generator_function(function)
        return not self._environment.is_shared and _is_written_as_generator(path, action.folder)

    def _call(self, function: Callable[..., object], call: Call, job: Job) -> object:
        if not _wants_context(function, call):
            return self._awaited(function(*call.args, **call.kwargs), job, cancels=True)
        run, cancel = job.run, _CancelEvent(job)
        context = Context(
            job.task.name, run.id, run.due, run.attempt, cancel, Received(run.received)
        )
        with job.on_stop(cancel.set):
            result = function(*call.args, **call.kwargs, context=context)
            return self._awaited(result, job, cancels=False)

    def _awaited(self, result: object, job: Job, *, cancels: bool) -> object:
        """`cancels` says whether a stop cancels the coroutine."""
        if result is None or not inspect.isawaitable(result):
            return result
        coroutine = _result_or_error(result, job, cancels=cancels)
        if loop := self._environment.event_loop:
            result, error = asyncio.run_coroutine_threadsafe(coroutine, loop).result()
        else:
            result, error = asyncio.run(coroutine)
        if error:
            raise error
        return result


class _CancelEvent(threading.Event):
    """It tells the job when the function has found it set."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def is_set(self) -> bool:
        return self._noting(super().is_set())

    def wait(self, timeout: float | None = None) -> bool:
        return self._noting(super().wait(timeout))

    def _noting(self, is_set: bool) -> bool:
        if is_set:
            self._job.has_noticed_stop = True
        return is_set


async def _result_or_error(
    awaitable: Awaitable[object], job: Job, *, cancels: bool
) -> tuple[object, BaseException | None]:
    """Return the result or the error. Raised here, SystemExit would end the event loop."""
    try:
        with job.cancelling_this_task() if cancels else nullcontext():
            return await awaitable, None
    except BaseException as error:
        return None, error
    finally:
        if cancels and job.is_stopping and (task := asyncio.current_task()):
            job.has_noticed_stop = task.cancelling() > 0


def _with_own_arguments(call: Call) -> Call:
    """A function that changes a list or a dict which it is given must not change its task."""
    if _CONTAINERS.isdisjoint(map(type, (*call.args, *call.kwargs.values()))):
        return call
    return replace(call, args=deepcopy(call.args), kwargs=deepcopy(call.kwargs))


def _outcome_of(result: object, job: Job, output: Capture) -> Outcome:
    if inspect.isgenerator(result) or inspect.isasyncgen(result):
        return Outcome(RunState.FAILED, f"It gave a generator, {_ABOUT_GENERATORS}")
    output.write(f"{result!s}\n".encode(errors="backslashreplace"))
    if job.is_followed and isinstance(result, Mapping):
        return replace(_SUCCESS, values=job.giving(result.items(), output))
    return _SUCCESS


def _failure(what: str, error: BaseException, output: Capture) -> Outcome:
    output.print("".join(traceback.format_exception(error)).rstrip())
    if isinstance(error, MissingValueError):
        return Outcome(RunState.FAILED, str(error), is_final=True)
    said = output.secrets.mask(f"{type(error).__name__}: {error}".removesuffix(": "))
    return Outcome(RunState.FAILED, sentence(f"{what} {shortened(said, 300)}"))


def _overrun(job: Job) -> str:
    if job.stopped().state is RunState.TIMED_OUT and job.task.timeout:
        return f"It outlasted its timeout of {describe_duration(job.task.timeout)}."
    return "It was asked to stop, but ran to its end."


class _InMemoryCalls:
    def __init__(self) -> None:
        self._calls: dict[str, Call] = {}
        self._paths: dict[Hashable, str] = {}
        self._lock = threading.Lock()

    def placeholder(self, call: Call) -> Call:
        """Keep the call, and return one that can be stored. The same call gives the same one."""
        with forks.postponed, self._lock:
            identity = _identity(call)
            if identity not in self._paths:
                name = getattr(call.function, "__name__", type(call.function).__name__)
                path = f"memory.{len(self._calls) + 1}:" + re.sub(r"\W", "", name)
                self._paths[identity], self._calls[path] = path, call
            return Call(self._paths[identity])

    def original(self, placeholder: Call) -> Call | None:
        return self._calls.get(str(placeholder.function))


def _identity(call: Call) -> Hashable:
    return (
        _identity_of(call.function),
        tuple(map(_identity_of, call.args)),
        tuple((name, _identity_of(value)) for name, value in call.kwargs.items()),
    )


def _identity_of(value: object) -> Hashable:
    # Two empty lists are equal, but a job must append to the one that it was given.
    by_value = isinstance(value, (*_PLAIN_VALUES, MethodType, BuiltinMethodType))
    return (type(value), value) if by_value else id(value)


def _path_of(function: Callable[..., object]) -> str | None:
    """The path as module:name, or None if importing that would not give the function back."""
    path = f"{getattr(function, '__module__', '')}:{getattr(function, '__qualname__', '')}"
    return path if loaded(path) == function else None


def load_function(path: str, folder: str | None) -> Callable[..., object]:
    module, _, name = path.partition(":")
    if folder:
        module = _name_in_folder(module, folder)
    found: object = import_for_a_call(module)
    for part in name.split("."):
        found = getattr(found, part)
    if not callable(found):
        raise TypeError(f"{name} is not a function")
    return found


def _can_find(path: str, folder: str | None) -> bool:
    """Whether the top of the path exists. Nothing is imported, because importing runs code."""
    top = path.partition(":")[0].partition(".")[0]
    if top in sys.modules or (folder and PathFinder.find_spec(top, [folder])):
        return True
    return bool(top) and find_spec(top) is not None


def _is_generator_function(function: object) -> bool:
    """Whether calling it would run none of its code."""
    return inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)


def _is_written_as_generator(path: str, folder: str | None) -> bool:
    """Whether its source says so. Nothing is imported, because importing runs code."""
    module, _, name = path.partition(":")
    file = source_of(module, folder)
    try:
        tree = ast.parse(Path(file).read_bytes() if file else b"")
    except (OSError, SyntaxError, ValueError):
        return False
    named = [node for node in tree.body if isinstance(node, _DEFINITIONS) and node.name == name]
    # A decorator, or an assignment further down, may put a function that runs it in its place.
    is_replaced = any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(tree))
    return bool(named) and not (is_replaced or named[-1].decorator_list) and _yields(named[-1])


def _yields(node: ast.AST) -> bool:
    inner = (
        c for c in ast.iter_child_nodes(node) if not isinstance(c, (*_DEFINITIONS, ast.Lambda))
    )
    return isinstance(node, ast.Yield | ast.YieldFrom) or any(map(_yields, inner))


def _wants_context(function: Callable[..., object], call: Call) -> bool:
    """Whether it has a parameter named `context` that is not given a value of the task's own."""
    if "context" in call.kwargs or (
        isinstance(function, partial) and "context" in function.keywords
    ):
        return False
    # Reading a signature takes longer than a quick job, and a plain function's never changes.
    place = (_plain_context_place if inspect.isfunction(function) else _context_place)(function)
    return place >= len(call.args)


def _context_place(function: Callable[..., object]) -> float:
    """Its place among the arguments: infinite if only a name reaches it, and -1 if absent."""
    try:
        parameters = inspect.signature(function).parameters
        kind = parameters["context"].kind
    except (KeyError, TypeError, ValueError):
        return -1
    if kind in (Parameter.KEYWORD_ONLY, Parameter.VAR_KEYWORD):
        return math.inf
    return list(parameters).index("context") if kind is Parameter.POSITIONAL_OR_KEYWORD else -1


_plain_context_place = lru_cache(maxsize=1024)(_context_place)


def _name_in_folder(module: str, folder: str) -> str:
    """The name that imports the folder's module, even if another folder has one called the same."""
    if folder not in sys.path:
        sys.path.append(folder)
    top = module.partition(".")[0]
    ours = PathFinder.find_spec(top, [folder])
    if ours is None or ours.origin is None:
        return module
    usual = getattr(sys.modules[top], "__spec__", None) if top in sys.modules else find_spec(top)
    if usual and usual.origin == ours.origin:
        return module
    package = f"_runbell_{hashlib.sha256(folder.encode()).hexdigest()[:16]}"
    spec = ModuleSpec(package, None, is_package=True)
    spec.submodule_search_locations = [folder]
    sys.modules.setdefault(package, module_from_spec(spec))
    return f"{package}.{module}"
