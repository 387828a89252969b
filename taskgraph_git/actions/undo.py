"""`undo`: one commit that reverts a task and opens it again. It needs no journal."""

from typing import NamedTuple

from taskgraph_git.actions.taking import refuse_if_busy, work_of
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.command import Git, literal
from taskgraph_git.git.task_commits import Span, files_in_spans, landed_spans
from taskgraph_git.git.trees import Spine, replay
from taskgraph_git.land.target import Draft, LocalBranch, Obstructed
from taskgraph_git.loop.context import Context
from taskgraph_git.loop.store import Journals
from taskgraph_git.review.hints import Hints
from taskgraph_git.tasks import edits, marks, notes
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.graph import Task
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
        raise TaskgraphError(
            f"The work of task {task.id} has not landed.",
            f"`{hints.command('discard', task)}` drops it.",
        )
    spans = landed_spans(git, task) or []
    files = files_in_spans(git, spans, project.tasks_path_in_git)
    if not (files or (spans and task.status == "done")):
        raise TaskgraphError(
            f"No commit on this branch holds work of task {task.id}.",
            f"To open it again as it is: {hints.command('set-status', task)} pending",
        )
    return Undoing(task, spans, files, _all_dependents(task))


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

    def open_again(file: TasksFile) -> None:
        if stored := file.locate(task.ref):
            _open_again(stored, reason)

    # Held through the check, or a busy run could overtake it for ever.
    with target.lock():
        for _ in range(_TRIES):
            at = target.position()
            reverted = _reverted(target, undoing, at.tip)
            _check(context, target, undoing, reverted, at.tip)
            try:
                if target.offer_drafts([Draft(reverted, message, open_again)], at):
                    return _forget_its_work(context, task)
            except Obstructed as obstacle:
                raise TaskgraphError(
                    f"Your checkout is in the way: {obstacle.message}",
                    f"{_NOTHING_CHANGED} Clear that, then run this again.",
                ) from None
    raise TaskgraphError(f"{target.name} keeps changing.", f"{_NOTHING_CHANGED} Run this again.")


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


def _forget_its_work(context: Context, task: Task) -> None:
    """A sequential run may have kept a journal of the commits that are now taken back."""
    run = context.run
    if work := work_of(run.project, task):
        Journals(run.project).remove(work)
    ending = {"reason": "", "commits": 1, "branch": None, "retry": False, "needsAttention": False}
    run.emit("task_ended", task=task.ref, outcome="undone", **ending)
