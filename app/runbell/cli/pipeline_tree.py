"""A pipeline as the command line shows it: a tree of its steps, with the state of each."""

from collections.abc import Iterator, Sequence

from runbell.cli.terminal import print_table, say
from runbell.cli.views import View
from runbell.model.times import describe_time
from runbell.model.triggers import Ending
from runbell.model.wording import listed
from runbell.planning.pipelines import Absence, Pipeline, Step

_DEEPEST = 8
_VERBS = {Ending.SUCCESS: "succeeds", Ending.FAILURE: "fails", Ending.ALWAYS: "ends"}
_ABSENCES = {Absence.TO_COME: "to come", Absence.NOT_RUN: "not run", Absence.PRUNED: "pruned"}


def pipeline_json(pipeline: Pipeline, view: View) -> dict[str, object] | None:
    """None for a task that is in no pipeline."""
    if len(pipeline.steps) < 2:
        return None
    return {
        "due": view.iso(pipeline.run.due) if pipeline.run else None,
        "steps": [
            {
                "name": step.name,
                "depth": step.depth,
                "after": step.after,
                "join": step.record.task.join if step.record.task else None,
                "state": step.state,
                "reason": step.reason,
                "waits_for": step.waits_for,
                "run": view.run_json(step.run) if step.run else None,
            }
            for step in pipeline.steps
        ],
    }


def print_pipeline(pipeline: Pipeline, view: View) -> None:
    """Nothing for a task that is in no pipeline."""
    steps, chosen = pipeline
    if len(steps) < 2:
        return
    due = f"due {describe_time(chosen.due, view.zone)}" if chosen else "not run yet"
    file = f' for "{chosen.file_name}"' if chosen and chosen.file_name else ""
    say(f"\nPipeline{file}, {due}")
    rows = [("STEP", "STATE", "RUN", "NOTE")]
    for step, branch in zip(steps, _branches(steps), strict=True):
        run, notes = step.run, [step.reason]
        if run and run.attempt > 1:
            notes.insert(0, f"Attempt {run.attempt}.")
        if run and chosen and not run.spans(chosen.due):
            notes.insert(0, f"Due {describe_time(run.due, view.zone)}.")
        state = run.state.words if run else _ABSENCES[step.absence]
        title = f"{branch}{step.name}{_condition(step)}"
        rows.append((title, state, run.id if run else "-", " ".join(filter(None, notes))))
    print_table(rows)


def _branches(steps: Sequence[Step]) -> Iterator[str]:
    """Each step hangs from the last of its parents. It is ASCII, which any terminal can show."""
    last_follower = {next(reversed(step.after)): step.name for step in steps if step.after}
    stems: dict[str, tuple[str, ...]] = {}
    for step in steps:
        if not step.after:
            stems[step.name] = ()
            yield ""
            continue
        parent = next(reversed(step.after))
        is_last, stem = last_follower[parent] == step.name, stems[parent]
        stems[step.name] = (*stem, "   " if is_last else "|  ")[:_DEEPEST]
        yield "".join(stem) + ("`- " if is_last else "|- ")


def _condition(step: Step) -> str:
    """What the tree alone does not show."""
    endings = list(step.after.values())
    if endings in ([], [Ending.SUCCESS]):
        return ""
    if len(endings) == 1:
        return " (on failure)" if endings == [Ending.FAILURE] else " (always)"
    parents = (
        name if on is Ending.SUCCESS else f"{name} {_VERBS[on]}" for name, on in step.after.items()
    )
    return f" (after {listed(parents, 'and' if step.is_join else 'or')})"
