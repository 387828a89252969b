"""Clashes that a merge recorded in the file, until someone settles them.

A record stands in the `metadata` of the task, tag or file that it is about. It holds `field`,
and the `base`, `ours` and `theirs` values; a side that lacks the field has no key.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from taskgraph_git.tasks import marks
from taskgraph_git.tasks.fields import equivalent, metadata_of, own_metadata
from taskgraph_git.tasks.file import TasksFile, is_bare
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.jsontext import Json

CLASHES = "mergeClashes"
# The `field` of a clash over whether its task or tag should exist at all.
EXISTENCE = "(removed)"
# The `field` of a clash over whether its task is the same as another, its twin.
IDENTITY = "(identity)"
# On such a record: the twin's id and key, and the task that both may have come from.
TWIN = "twin"
BASE_TASK = "baseTask"
WHOLE_TASK = (EXISTENCE, IDENTITY)
# On a clash record: the link of ours, [task, dependency], that closes a cycle with theirs.
CYCLE_WITH = "cycleWith"


class Clash(NamedTuple):
    tag: str | None
    task: Task | None
    record: Json

    @property
    def field(self) -> str:
        return str(self.record["field"])

    @property
    def twin(self) -> Task | None:
        return twin_of(self.task, self.record) if self.task else None

    @property
    def place(self) -> str:
        if self.task:
            return f"task {self.task.id}"
        return "the file" if self.tag is None else f"tag {self.tag}"


def records_of(holder: Mapping[str, Any]) -> list[Json]:
    records = metadata_of(holder).get(CLASHES)
    if not isinstance(records, list):
        return []
    return [record for record in records if isinstance(record, dict) and "field" in record]


def path_of(record: Json) -> list[str]:
    path = record.get("path")
    return [*map(str, path)] if path and isinstance(path, list) else [str(record["field"])]


def is_open(holder: Mapping[str, Any], record: Json) -> bool:
    """A value that was edited since the merge is the user's choice. Dropping `spend` is not."""
    if record["field"] in WHOLE_TASK or (record["field"] == "spend" and "spend" not in holder):
        return True
    value: Any = holder
    for key in path_of(record):
        value = value.get(key) if isinstance(value, dict) else None
    return equivalent(str(record["field"]), value, record.get("ours"))


def open_records(holder: Mapping[str, Any]) -> list[Json]:
    return [record for record in records_of(holder) if is_open(holder, record)]


def open_on(field: str, holder: Mapping[str, Any]) -> list[Json]:
    return [record for record in open_records(holder) if record["field"] == field]


def fields_in_clash(*holders: Mapping[str, Any]) -> set[str]:
    return {record["field"] for holder in holders for record in open_records(holder)}


def store_records(holder: Json, records: list[Json]) -> None:
    if records:
        holder["metadata"] = own_metadata(holder) | {CLASHES: records}
    elif CLASHES in metadata_of(holder):
        holder["metadata"] = {k: v for k, v in holder["metadata"].items() if k != CLASHES}
        if not holder["metadata"]:
            del holder["metadata"]


def drop_record(task: Task, record: Json) -> None:
    store_records(task.edit(), [other for other in records_of(task.raw) if other != record])


def twin_of(task: Task, record: Json) -> Task | None:
    twin = record.get(TWIN)
    if not isinstance(twin, dict):
        return None
    # Its id has seldom changed, and tells copies apart.
    in_turn = sorted(task.siblings, key=lambda peer: peer.own_id != twin.get("id"))
    others = (peer for peer in in_turn if peer is not task)
    return next((peer for peer in others if str(twin.get("key")) in marks.all_keys_of(peer)), None)


def clashes_of(task: Task) -> list[Clash]:
    """The open clashes of a task and its subtasks."""
    stored = task.raw.get("subtasks")
    holders = [task.raw, *stored] if isinstance(stored, list) else [task.raw]
    # Views of subtasks are slow to build for every task in a list.
    if not any(CLASHES in metadata_of(h) for h in holders if type(h) is dict and "metadata" in h):
        return []
    return [
        Clash(task.graph.tag, holder, record)
        for holder in (task, *task.subtasks)
        for record in open_records(holder.raw)
    ]


def clashing_fields(task: Task) -> list[str]:
    names = (
        clash.field if clash.task is task else f"{clash.field} of {clash.place}"
        for clash in clashes_of(task)
    )
    return list(dict.fromkeys(names))


def all_clashes(file: TasksFile) -> Iterator[Clash]:
    if not is_bare(root := file.value):
        yield from (Clash(None, None, record) for record in open_records(root))
    for tag in file.tags:
        graph = file.graph(tag)
        yield from (Clash(tag, None, record) for record in open_records(graph.raw))
        for task in graph.tasks:
            yield from clashes_of(task)


def settle_field(task: Task, field: str) -> None:
    """Setting a field is a decision, even when the value stays the same."""
    records = records_of(task.raw)
    if any(record["field"] == field for record in records):
        store_records(task.edit(), [record for record in records if record["field"] != field])
