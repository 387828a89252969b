"""`undo`: one commit that reverts a task and opens it again. It needs no journal."""

from typing import NamedTuple

from taskgraph_git.actions.taking import refuse_if_busy, taken, work_of
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.command import Git, literal
from taskgraph_git.git.task_commits import Span, files_in_spans, landed_work
from taskgraph_git.git.trees import Spine, replay
from taskgraph_git.git.unlanded import has_landed
from taskgraph_git.land.target import Draft, LocalBranch, Obstructed, Position
from taskgraph_git.loop.context import Context
from taskgraph_git.loop.events import Event, Kind
from taskgraph_git.loop.lifecycle import advance
from taskgraph_git.loop.work import Work
from taskgraph_git.review.hints import Hints
from taskgraph_git.tasks import edits, marks, notes
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.jsontext import Json, clone
from taskgraph_git.tasks.project import Project

# The user may commit while the check runs.
_TRIES = 5
_MOST_NAMED = 5
_NOTHING_CHANGED = "Nothing was changed."


class Undoing(NamedTuple):
    task: Task
    spans: list[Span]
    files: list[str]
    dependents: list[Task]


def plan_undo(project: Project, git: Git, task: Task) -> Undoing:
    hints = Hints(project, task.graph)
    if task.parent:
        raise TaskgraphError(
            f"{task.id} is a subtask, whose work lands as a part of task {task.top.id}.",
            f"To take all of that back: {hints.command('undo', task.top)}",
        )
    refuse_if_busy(project, task)
    if (work := work_of(project, task)) and work.has_branch:
        _refuse_kept_work(project, git, task, work)
    spans, doubt = landed_work(git, task, project.tasks_path_in_git)
    open_again = f"{hints.command('set-status', task)} pending"
    if doubt:
        raise TaskgraphError(
            f"The work of task {task.id} cannot be told apart: {doubt}.",
            f"{_NOTHING_CHANGED} Revert it by hand, then run: {open_again}",
        )
    files = files_in_spans(git, spans, project.tasks_path_in_git)
    if not files:
        raise TaskgraphError(
            f"No commit on this branch is known to hold work of task {task.id}.",
            f"To open it again as it is: {open_again}",
        )
    return Undoing(task, spans, files, _all_dependents(task))


def _refuse_kept_work(project: Project, git: Git, task: Task, work: Work) -> None:
    hints, base, head = Hints(project, task.graph), work.place.base, work.place.head
    if head != base and has_landed(git, base, head, "HEAD", project.tasks_path_in_git):
        raise TaskgraphError(
            f"You have merged the work of task {task.id} yourself, and that is not recorded yet.",
            f"Run `{hints.command('approve', task)}`, then this again.",
        )
    raise TaskgraphError(
        f"The work of task {task.id} has not landed.",
        f"`{hints.command('discard', task)}` drops it.",
    )


def _all_dependents(task: Task) -> list[Task]:
    graph = task.graph
    waiters: dict[Task, list[Task]] = {}
    for part in graph.walk():
        for needed in filter(None, map(graph.find, part.dependencies)):
            waiters.setdefault(needed.top, []).append(part.top)
    found, queue = {task}, [task]
    while queue:
        new = set(waiters.get(queue.pop(), ())) - found
        found |= new
        queue += new
    return [other for other in graph.tasks if other in found and other is not task]


def undo(context: Context, undoing: Undoing, reason: str) -> None:
    run, target, task = context.run, context.target, undoing.task
    assert target
    trailer = marks.trailer(task, marks.REVERTS_TASK)
    paragraphs = (f"Revert {marks.subject_of(task)}", marks.plain(reason), trailer)
    message = run.messages.accepted("\n\n".join(filter(None, paragraphs)) + "\n", kind="revert")

    # The lock is held through the check, or a busy run could overtake it for ever.
    with taken(run.project, task) as held, target.lock():
        for _ in range(_TRIES):
            at = target.position()
            reverted = _reverted(target, undoing, at.tip)
            _check(context, target, undoing, reverted, at.tip)
            if not target.position().checked_out:
                break
            if _land(run.project, target, Draft(reverted, message), at, undoing.task, reason):
                held.work = advance(held.work, Event(Kind.DISCARDED), context.options.mode)
                ending = {"reason": "", "commits": 1, "branch": None, "retry": False}
                run.emit(
                    "task_ended", task=task.ref, outcome="undone", needsAttention=False, **ending
                )
                return
    raise TaskgraphError(
        f"Your checkout of {target.name} changed meanwhile.", f"{_NOTHING_CHANGED} Run this again."
    )


def _land(
    project: Project, target: LocalBranch, revert: Draft, at: Position, task: Task, reason: str
) -> bool:
    """The task is opened first: if we are killed, it must not be done without its work."""
    with project.editing() as file:
        stored = file.locate(task.ref)
        if stored is None:
            raise TaskgraphError(f"Task {task.id} was removed meanwhile.", _NOTHING_CHANGED)
        before = clone(stored.raw)
        _open_again(stored, reason)
    has_moved = False
    try:
        # With any edit, the commit takes the tasks file as it is now.
        has_moved = target.offer_drafts([revert._replace(edit=lambda _: None)], at)
    except Obstructed as obstacle:
        raise TaskgraphError(
            f"Your checkout is in the way: {obstacle.message}",
            f"{_NOTHING_CHANGED} Clear that, then run this again.",
        ) from None
    finally:
        if not has_moved:
            _put_back(project, task, before)
    return has_moved


def _put_back(project: Project, task: Task, before: Json) -> None:
    with project.editing() as file:
        if stored := file.locate(task.ref):
            raw = stored.edit()
            raw.clear()
            raw.update(before)


def _reverted(target: LocalBranch, undoing: Undoing, tip: str) -> Spine:
    tree = tip
    for base, head in reversed(undoing.spans):
        tree, conflicts = replay(target.git, head, base, tree)
        if paths := [path for path in conflicts if path != target.tasks_path][:_MOST_NAMED]:
            log = ("log", f"-{_MOST_NAMED}", "--first-parent", "--no-show-signature", "--oneline")
            later = target.git(*log, f"{head}..{tip}", "--", *map(literal, paths))
            raise TaskgraphError(
                f"Later work has changed the same lines of {', '.join(paths)}:\n{later}",
                f"{_NOTHING_CHANGED} Undo that first, or add a task that takes this one out.",
            )
    return target.spine(tree).holding(target.spine(tip).blob)


def _check(context: Context, target: LocalBranch, undoing: Undoing, code: Spine, tip: str) -> None:
    run, checks = context.run, context.checks
    if checks is None:
        run.notice("The revert is unchecked. Give --verify CMD, or set loop.verifyCommand.")
        return
    if code.key == target.spine(tip).key:
        return
    run.notice(f"Checking the revert: {checks.command}")
    result = checks.judge(target.commit(code, [tip], "Trial\n"))
    if run.interrupted.is_set():
        raise TaskgraphError("The check was interrupted.", _NOTHING_CHANGED)
    if not result.ok:
        built_on = [other.id for other in undoing.dependents if other.status == "done"]
        advice = f" First undo what was built on it: {', '.join(built_on)}." if built_on else ""
        raise TaskgraphError(
            f"Without task {undoing.task.id}, {checks.complaint(result, 2000)}",
            _NOTHING_CHANGED + advice,
        )


def _open_again(task: Task, reason: str) -> None:
    for subtask in task.subtasks:
        if subtask.status == "done":
            edits.set_field(subtask, "status", "pending")
    edits.set_field(task, "status", "pending")
    edits.add_note(task, f"{notes.UNDONE} {reason}")
