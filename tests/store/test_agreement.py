"""Redis and SQLite give the same answers, whatever has been done to them."""

from itertools import count

from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from runbell import DuplicateNameError, RunState
from runbell.model.run import Held
from runbell.planning.draft import Draft
from tests.store.records import AT, NOW, deployment_on, record_of, removals
from tests.support import seconds

_examples = count()


def add(store, _, number, state):
    return store.save([record_of(f"task {number % 3}")])


def put_run(store, task_id, number, state):
    """A new run, or another state for one that is there."""
    for record in store.records([task_id]):
        draft, known = Draft(record, AT), store.run((task_id, number))
        if known and (known.is_open or known.state is RunState.INTERRUPTED):
            draft.put(replace(known, state=state, output_size=number * 10))
        else:
            draft.add(NOW, state, output_size=number * 10, owner=f"owner {number % 2}")
        store.commit([draft.change()])


def take_a_name(store, task_id, number, _):
    for record in store.records([task_id]):
        draft = Draft(record, AT)
        draft.add(NOW, holds=(Held(f"name {number % 2}"),))
        return store.commit([draft.change()])
    return None


def redefine(store, task_id, number, _):
    for record in store.records([task_id]):
        draft = Draft(record, AT)
        draft.record = replace(record, task=replace(record.task, retries=number))
        store.commit([draft.change()])
    return store.versions(task_id)


def remove(store, task_id, *_):
    store.save([], removals=removals([record.id for record in store.records([task_id])]))


def restore(store, task_id, *_):
    """Its runs come back holding nothing, as `edits.restore` sees to."""
    for record in store.removed([task_id]):
        draft = Draft(record, AT)
        for run in record.open_runs:
            draft.update(run, holds=())
        store.restore([draft.change()])


def purge(store, *_):
    return store.purge(NOW + seconds(1))


def prune_history(store, task_id, number, _):
    return store.prune_history([task_id], number)


def prune_output(store, _, number, state):
    return store.prune_output(number * 20)


RARE = [add, redefine, remove, restore, purge, prune_history, prune_output]
STEPS = st.tuples(
    st.sampled_from([*[put_run] * 9, *[take_a_name] * 4, *RARE]),
    st.integers(1, 3),
    st.integers(0, 5),
    st.sampled_from(RunState),
)


def story_of(store, steps):
    store.save([record_of("task 0"), record_of("task 1")])
    for step, *values in steps:
        position = store.feed_position()
        try:
            yield step(store, *values)
        except DuplicateNameError as error:
            yield str(error)
        yield replace(store.feed(position), position=0) if step is put_run else None
        yield store.records(), store.runs(), store.owners(), store.ids_by_name()
        held = [name for r in store.records() for run in r.open_runs for name in run.holds]
        assert len(held) == len(set(held)), "two open runs hold one name"


# To shrink so long a story would take minutes.
@settings(max_examples=10, phases=[Phase.generate])
@given(steps=st.lists(STEPS, min_size=30, max_size=50))
def test_both_stores_tell_the_same_story(common_redis, steps):
    shared = deployment_on(f"{common_redis.url}?prefix=story-{next(_examples)}")
    local = deployment_on("")
    assert list(story_of(shared.store, steps)) == list(story_of(local.store, steps))
