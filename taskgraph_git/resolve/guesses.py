"""Settling a clash over whether two tasks are one."""

from typing import Any

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.merge.clashes import MISSING, record_of
from taskgraph_git.merge.identity import match
from taskgraph_git.merge.rules import Rules
from taskgraph_git.merge.tasks import merge_tasks
from taskgraph_git.tasks import edits, ids, marks, queries
from taskgraph_git.tasks.clashes import (
    BASE_TASK,
    CYCLE_WITH,
    drop_record,
    records_of,
    store_records,
    twin_of,
)
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.jsontext import Json, clone
from taskgraph_git.tasks.renumbering import overwrite, redirect, renumbered


def settle_identity(theirs: Task, record: Json, choice: str, rules: Rules) -> None:
    """Keep "both", only "ours" or "theirs", or merge them as the "same" task."""
    ours = twin_of(theirs, record)
    if ours is None and choice != "both":
        raise TaskgraphError(
            f"The task that {theirs.id} may be the same as is no longer there.",
            f"Keep it with `taskgraph resolve {theirs.id} --both`, or remove it with remove-task.",
        )
    drop_record(theirs, record)
    if ours is None or choice == "both":
        return
    # The higher id was only given so that each had one.
    staying, leaving = sorted((ours, theirs), key=lambda task: ids.sort_key(task.own_id))
    mine, other = renumbered(ours, staying.own_id), renumbered(theirs, staying.own_id)
    if choice == "same":
        _fold(leaving, staying, _as_one_task(record.get(BASE_TASK), mine, other, rules))
    else:
        _fold(leaving, staying, mine if choice == "ours" else other)


def _as_one_task(base: Any, ours: Json, theirs: Json, rules: Rules) -> Json:
    old = [clone(base) | {"id": ours["id"]}] if isinstance(base, dict) else []
    # With each other's fingerprints they are one task in this merge, and in later ones.
    fingerprints = [*map(marks.fingerprint, (*old, ours, theirs))]
    for raw in (*old, ours, theirs):
        for fingerprint in fingerprints:
            marks.remember(raw, fingerprint)
    before, mine, other = (Graph("", {"tasks": tasks}) for tasks in (old, [ours], [theirs]))
    merged: Json = merge_tasks(before, mine, other, rules).tasks[0]
    return merged


def _fold(leaving: Task, staying: Task, content: Json) -> None:
    """Leave one task, with this content, to which all links to either lead."""
    graph = staying.graph
    parts = Graph("", {"tasks": [content]}).tasks[0].subtasks
    new_ids: dict[str, str] = {}
    for task in (leaving, staying):
        new_ids |= {part.id: staying.id for part in (task, *task.subtasks)}
        new_ids |= {old.id: new.id for old, new in match(task.subtasks, parts).items()}
    own_id = staying.id
    for task in graph.walk():
        if task.id not in new_ids:
            redirect(task, lambda name: [new_ids.get(name, name)])
    overwrite(staying, content)
    edits.remove_tasks(graph, [leaving])
    if own_id in (task := graph.get(own_id)).dependencies:
        edits.remove_dependency(task, own_id)
    _hold_back_cycles(task)


def _hold_back_cycles(task: Task) -> None:
    """Links to one of the two and from the other can meet in a cycle. That is a new clash."""
    wanted, closing = task.raw.get("dependencies"), None
    for target in filter(None, map(task.graph.find, task.dependencies)):
        chain = queries.chain_between(target, task) or []
        if target is not task.parent and len(chain) > 1:
            edits.remove_dependency(task, target.id)
            closing = chain[-2:]
    if closing:
        record = record_of("dependencies", MISSING, task.raw["dependencies"], wanted)
        store_records(task.edit(), [*records_of(task.raw), record | {CYCLE_WITH: closing}])
