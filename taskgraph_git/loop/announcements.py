"""Telling the ledger and the displays what has happened to a task."""

from collections.abc import Mapping

from taskgraph_git.loop.events import Event, Kind
from taskgraph_git.loop.lifecycle import ending_of, keeps_branch
from taskgraph_git.loop.work import Hold, Work
from taskgraph_git.run.run import Run
from taskgraph_git.tasks.graph import Graph

SENDS_BACK = (
    Kind.MISTAKE,
    Kind.MISPLACED_WORK,
    Kind.CHANGED_NOTHING,
    Kind.LEFT_FILES_OUT,
    Kind.TOUCHED_PROTECTED,
    Kind.CHECK_FAILED,
)


def announce(run: Run, event: Event, work: Work) -> None:
    """`work` is as the event has left it."""
    if not work.has_task:
        return
    if event.kind in SENDS_BACK and work.hold is not Hold.ATTENTION:
        run.emit("sent_back", task=work.ref, reason=event.reason)
    # Dependents start as soon as work has landed, before that is recorded.
    last = Kind.LANDED if work.landed and work.branch else Kind.RELEASED
    if event.kind is last:
        run.emit(
            "task_ended",
            task=work.ref,
            retry=work.hold is Hold.FAILED,
            needsAttention=work.hold is Hold.ATTENTION,
            commits=event.commits,
            branch=work.branch if keeps_branch(work) else None,
            **ending_of(work)._asdict(),
        )


def announce_progress(run: Run, graph: Graph) -> None:
    finished = sum(task.finished for task in graph.tasks)
    if (run.view.finished_tasks, run.view.all_tasks) != (finished, len(graph.tasks)):
        run.emit("progress", finished=finished, all=len(graph.tasks))


def announce_approvals(run: Run, graph: Graph, works: Mapping[str, Work]) -> None:
    """Of work that this run gave back, and that a person has landed since."""
    for part in list(run.view.tasks.values()):
        task = graph.locate(part.ref) if part.outcome in ("held", "blocked", "review") else None
        if task and task.status == "done" and task.id not in works:
            run.emit("approved", task=part.ref)
