"""Whether a file that stands for a merge really holds both sides."""

from pathlib import Path

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.conflicts import Sides
from taskgraph_git.merge.changes import changes_between
from taskgraph_git.merge.members import identity
from taskgraph_git.merge.rules import Rules
from taskgraph_git.merge.versions import merge_versions
from taskgraph_git.resolve import record
from taskgraph_git.resolve.repository import RunningMerge
from taskgraph_git.tasks.clashes import WHOLE_TASK, all_clashes
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.receipts import receipts_of


def drops_a_side(checkout: Path, path: str, sides: Sides, result: bytes) -> bool:
    """Without the driver's record, `result` must hold every change of both sides.

    With it, what differs is a person's choice, unless nothing is left of one side, as after
    `git checkout --ours`.
    """
    running = RunningMerge(checkout, path, sides.ours, sides.theirs)
    if record.has(running.git_dir, sides.ours, sides.theirs, result):
        return False
    try:
        text, outcome = merge_versions(*sides, Rules(), running)
        merged = TasksFile(text)
        *brought, missing = (_lacking(each, merged) for each in (sides.ours, sides.theirs, result))
    except TaskgraphError:
        return False  # A side is broken, and the file was put right by hand.
    if record.has(running.git_dir, sides.ours, sides.theirs):
        return any(changes and changes <= missing for changes in brought)
    return bool(outcome.clashes) or any(changes & missing for changes in brought)


def _lacking(text: bytes, merged: TasksFile) -> set[tuple[object, ...]]:
    """The changes that lead from `text` to `merged`, apart from those in dispute."""
    file = TasksFile(text, like=merged)
    disputed: dict[object, set[str]] = {}
    for clash in all_clashes(merged):
        for task in filter(None, (clash.task, clash.twin)):
            disputed.setdefault(task.top, set()).add(clash.field)
    found: set[tuple[object, ...]] = set()
    for change in changes_between(file, merged):
        task, fields = change.task, disputed.get(change.task.top, set())
        if not fields.isdisjoint(WHOLE_TASK):
            continue
        place = (task.graph.tag, task.id, task.title)
        if change.kind != "changed":
            found.add((*place, change.kind))
        found |= {
            (*place, each.field, identity(each.before))
            for each in change.fields
            if each.field not in {*fields, "clashes", "id"}
        }
    return found | (_receipts(merged) - _receipts(file))


def _receipts(file: TasksFile) -> set[tuple[str]]:
    tasks = (task for tag in file.tags for task in file.graph(tag).walk())
    return {(name,) for task in tasks if task.metadata for name in receipts_of(task.raw)}
