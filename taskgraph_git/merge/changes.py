"""What changed between two versions, task by task."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from taskgraph_git.merge.identity import match
from taskgraph_git.merge.values import is_timestamp
from taskgraph_git.tasks import fields, marks, receipts
from taskgraph_git.tasks.clashes import CLASHES, open_records
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.jsontext import Json

_OUR_BOOKKEEPING = (*receipts.PARTS, CLASHES, *marks.KEYS, marks.HIGHEST_ID)


class FieldChange(NamedTuple):
    field: str
    before: Any
    after: Any


class Change(NamedTuple):
    task: Task
    kind: str  # "added", "removed" or "changed"
    fields: list[FieldChange]

    def as_json(self) -> Json:
        return {
            "tag": self.task.graph.tag,
            "id": self.task.id,
            "title": self.task.title,
            "change": self.kind,
            "fields": [change._asdict() for change in self.fields],
        }


def changes_between(old: TasksFile, new: TasksFile) -> Iterator[Change]:
    for tag in dict.fromkeys([*new.tags, *old.tags]):
        before, after = (file.graph(tag).tasks if tag in file.tags else [] for file in (old, new))
        yield from _list_changes(before, after)


def task_changes(old: Task | None, new: Task) -> list[Change]:
    """The changes to one task and its subtasks."""
    if old is None:
        return [Change(new, "added", [])]
    if old.raw is new.raw:
        return []
    before, after = _comparable(old), _comparable(new)
    changed = [
        FieldChange(field, before.get(field), after.get(field))
        for field in {**after, **before}
        if not fields.equivalent(field, before.get(field), after.get(field))
        and not is_timestamp(field, after.get(field))
    ]
    own = [Change(new, "changed", changed)] if changed else []
    return [*own, *_list_changes(old.subtasks, new.subtasks)]


def earlier_version(task: Task, old: TasksFile) -> Task | None:
    if task.graph.tag not in old.tags:
        return None
    if task.parent:
        parent = earlier_version(task.parent, old)
        pairs = match(parent.subtasks, task.parent.subtasks) if parent else {}
    else:
        pairs = match(old.graph(task.graph.tag).tasks, task.graph.tasks)
    return next((before for before, after in pairs.items() if after is task), None)


def _list_changes(old: list[Task], new: list[Task]) -> Iterator[Change]:
    pairs = match(old, new)
    earlier = {after: before for before, after in pairs.items()}
    for task in new:
        yield from task_changes(earlier.get(task), task)
    yield from (Change(task, "removed", []) for task in old if task not in pairs)


def _comparable(task: Task) -> Json:
    spend = receipts.spend_of(task.raw)
    return {
        **{k: v for k, v in task.raw.items() if k not in ("subtasks", "parentId", "parentTaskId")},
        "id": task.own_id,
        "dependencies": task.dependencies,
        "spend": spend.as_field() if spend else None,
        "metadata": {k: v for k, v in task.metadata.items() if k not in _OUR_BOOKKEEPING},
        "clashes": [record["field"] for record in open_records(task.raw)],
    }
