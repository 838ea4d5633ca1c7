"""How the tests are shared among processes, and what keeps each process quick and repeatable."""

import gc
import os
from pathlib import Path

import pytest
from hypothesis.internal.conjecture import providers

# Tests often wait, so there is work for more processes than cores.
_PROCESSES_PER_CORE = 2
# Each collects all the tests, and starts database servers of its own.
_MOST_PROCESSES = 8


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    """Named files and tests run in pytest's own process, where they are easy to debug."""
    if not any(Path(name).is_dir() for name in config.args):
        return 0
    return min(_PROCESSES_PER_CORE * _usable_cores(), _MOST_PROCESSES)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    # What is loaded now stays to the end, so searching it for cycles would only take time.
    gc.disable()
    try:
        return (yield)
    finally:
        gc.enable()
        gc.collect()
        gc.freeze()


def pytest_collection_finish(session):
    # Hypothesis draws on the constants of all loaded modules. A seeded test would get other
    # examples in each run, according to which tests its process had been given before.
    if hasattr(session.config, "workerinput"):
        constants = providers._get_local_constants()
        providers._get_local_constants = lambda: constants


def _usable_cores():
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
