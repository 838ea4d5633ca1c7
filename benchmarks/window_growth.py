"""How the window's costs grow with tasks and with history."""

import statistics
import time
from functools import partial
from pathlib import Path

import psutil
from PySide6.QtCore import Qt

from benchmarks.growth import STORES, filled_stores
from benchmarks.rounds import in_fresh_process, megabytes, milliseconds, print_row
from benchmarks.window_stage import opened, pass_time, until, until_quiet
from runbell import Scheduler
from runbell.gui.tasks.catalog import SORT_KEYS, Column

_MEMORY = "Memory, after sorting and searching"
_MOST_ROUNDS = 3


def measure(folder):
    """Each cost is the processor time of all threads, with the libraries loaded."""
    # Or it would open sorted as the round before has left it.
    Path(folder, "window.json").unlink(missing_ok=True)
    scheduler, began = Scheduler(folder), time.process_time()
    with opened(scheduler) as application:
        browser = application.window.browser
        until(lambda: browser.model.rows)
        browser.table.viewport().repaint()
        costs = {"Open, to the first rows": time.process_time() - began}
        until_quiet()
        costs["Open, until all is quiet and scheduling"] = time.process_time() - began
        costs |= _first_search(browser)
        costs["Sort: the mean of every column, both ways"] = _sort(browser)
        costs["Search: the mean for a key"] = _search(browser)
        costs[_MEMORY] = psutil.Process().memory_info().rss
        costs["Open a history of 1,000 records"] = _open_history(browser)
        costs["Pause or resume one task, which moves its row"] = _change(application)
        return costs


def report(rounds):
    print_row("", *STORES)
    with filled_stores() as folders:
        turns = range(min(rounds, _MOST_ROUNDS))
        results = [[in_fresh_process(measure, folder) for folder in folders] for _ in turns]
    for work in results[0][0]:
        by_store = zip(*results, strict=True)
        medians = (statistics.median(costs[work] for costs in store) for store in by_store)
        print_row(work, *map(megabytes if work == _MEMORY else milliseconds, medians))


def _cost(act, is_done=lambda: True):
    began = time.process_time()
    act()
    until(is_done)
    pass_time(0)
    return time.process_time() - began


def _first_search(browser):
    """The tasks are put in words now, on another thread. Names are matched meanwhile."""
    began, began_here = time.process_time(), time.thread_time()
    browser.search.setText("j")
    browser.table.viewport().repaint()
    costs = {"The first search: the window's thread, for a key": time.thread_time() - began_here}
    until(lambda: not browser.model.awaits_words)
    costs["The first search, to all its rows"] = time.process_time() - began
    browser.search.clear()
    return costs


def _sort(browser):
    sorts = [(column, order) for column in reversed(SORT_KEYS) for order in Qt.SortOrder]
    sort = browser.table.sortByColumn
    return statistics.mean(_cost(partial(sort, *each)) for each in sorts)


def _search(browser):
    texts = ["job 12"[:length] for length in (*range(1, 7), *range(5, -1, -1))]
    return statistics.mean(_cost(partial(browser.search.setText, t)) for t in texts)


def _open_history(browser):
    history = browser.detail.runs.model

    def show(name):
        pass_time(0.15)
        return _cost(
            partial(browser.reveal_named, name),
            lambda: browser.detail.summary.title.text() == name,
        )

    costs = [(show("job 1"), show("job 0"))[1] for _ in range(5)]
    assert history.rows
    return statistics.median(costs)


def _change(application):
    browser, catalog, commands = (
        application.window.browser,
        application.catalog,
        application.commands,
    )
    browser.table.sortByColumn(Column.NEXT, Qt.SortOrder.AscendingOrder)
    browser.table.scrollToTop()

    def change(command):
        pass_time(0.05)
        before = catalog.named("job 2")
        act = partial(command, [before.record])
        return _cost(act, lambda: catalog.named("job 2") is not before)

    return statistics.median(map(change, [commands.pause, commands.resume] * 4))
