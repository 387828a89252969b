"""Why a run has nothing left to do."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from taskgraph_git.loop.options import Options
from taskgraph_git.loop.work import Hold, Work
from taskgraph_git.run.run import Ending
from taskgraph_git.tasks import notes
from taskgraph_git.tasks.clashes import clashing_fields
from taskgraph_git.tasks.graph import Graph, Task

_MOST_IDS = 8


class _Cause(NamedTuple):
    label: str
    next_step: str = ""


_TO_MERGE = "taskgraph review, or to land them all: {same} {flags}"
_WAITING = _Cause("waiting", "taskgraph why {id}")


def why_nothing_is_left(
    graph: Graph,
    works: Mapping[str, Work],
    options: Options,
    branch: str | None,
    typed: Sequence[str],
    unlanded: Collection[str],
) -> Ending:
    """`unlanded` has the tasks that were set to done without their work."""

    def is_over(task: Task) -> bool:
        return task.finished and task.id not in unlanded

    wanted = graph.tasks
    if options.task_id:
        named = graph.get(options.task_id)
        wanted = [named.top if options.workers else named]
    elif person := options.assignee:
        wanted = [task for task in wanted if person.has(task)]
        if all(map(is_over, wanted)):
            return Ending("complete", f"No open task is assigned to {person.email}.")
    if all(map(is_over, wanted)):
        is_all = all(map(is_over, graph.tasks))
        return Ending("complete", "" if is_all else f"Task {wanted[0].id} is finished.")
    groups: dict[_Cause, list[str]] = {}
    for task in wanted:
        if not is_over(task):
            cause = _cause(task, works.get(task.top.id), options, branch)
            groups.setdefault(cause, []).append(task.id)
    lines = [f"{cause.label}: {_listed(ids)}" for cause, ids in groups.items()]
    with_steps = [cause for cause in groups if cause.next_step]
    hint = ""
    if with_steps:
        best = min(with_steps, key=lambda cause: cause == _WAITING)
        hint = best.next_step.format(
            id=shlex.quote(groups[best][0]),
            same=shlex.join(["taskgraph", *typed]),
            flags="--merge" if options.workers else "--parallel --merge",
        )
    return Ending("nothing-ready", f"Still open, {'; '.join(lines)}.", hint)


def _cause(task: Task, work: Work | None, options: Options, branch: str | None) -> _Cause:
    if clashing_fields(task.top):
        return _Cause("with a merge clash", "taskgraph resolve")
    if work and work.claimed:
        return _Cause("held by another loop")
    if task.finished:
        return _Cause("set to done, but not landed", "taskgraph review {id}")
    if work and work.is_for_another(branch, task.status):
        name = work.place.onto.removeprefix("refs/heads/")
        return _Cause(f"finished for the branch {name}", "switch to it, or taskgraph discard {id}")
    if work and work.hold is Hold.ATTENTION and task.status == "review":
        return _Cause("waiting for you", "taskgraph review {id}")
    if work and work.has_branch and not options.merge:
        return _Cause("on a branch", _TO_MERGE)
    if task.status == "blocked" and notes.why_set_aside(task):
        return _Cause(task.status, "taskgraph review {id}")
    if task.status == "in-progress" and not work:
        return _Cause("in progress outside the loop", "taskgraph set-status {id} pending")
    return _WAITING if task.status == "pending" else _Cause(task.status)


def _listed(ids: list[str]) -> str:
    shown = ", ".join(ids[:_MOST_IDS])
    return f"{shown} and {len(ids) - _MOST_IDS} more" if len(ids) > _MOST_IDS else shown
