"""What changes when the caller is one of the loop's agents."""

import os

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.tasks import fields, marks
from taskgraph_git.tasks.graph import Graph, Task

# Set for agents whose work is done only once it has been checked or has landed.
UNLANDED_VARIABLE = "TASKGRAPH_UNLANDED"
# The agent's top-level task: a mark that renumbering does not change, and the id that it had.
KEY_VARIABLE = "TASKGRAPH_TASK_KEY"
AGENT_VARIABLES = (UNLANDED_VARIABLE, KEY_VARIABLE, "TASKGRAPH_TASK_ID", "TASKGRAPH_ROLE")


def as_meant(graph: Graph, typed_id: str) -> str:
    """An agent goes on using the id that it was given, even after a merge has moved its task."""
    key = os.environ.get(KEY_VARIABLE)
    if not key or os.environ.get("TASKGRAPH_TAG") != graph.tag:
        return typed_id
    old_id = key.partition(" ")[2]
    at_id = graph.find(old_id)
    if not f"{typed_id}.".startswith(f"{old_id}.") or (at_id and _has_key(at_id, key)):
        return typed_id
    moved = next((task for task in graph.tasks if _has_key(task, key)), None)
    return moved.id + typed_id.removeprefix(old_id) if moved else typed_id


def key_for(task: Task) -> str:
    return f"{marks.key_of(task.top).encode(errors='replace').hex()} {task.top.id}"


def _has_key(task: Task, key: str) -> bool:
    mark = bytes.fromhex(key.partition(" ")[0]).decode()
    return mark in (marks.key_of(task), *marks.former_marks(task.raw))


def status_allowed(task: Task, status: str) -> str:
    """The status to store when the caller asks for this one."""
    own = task.graph.find(as_meant(task.graph, os.environ.get("TASKGRAPH_TASK_ID", "")))
    if own is task and task.status in fields.WITHDRAWN and status not in fields.WITHDRAWN:
        raise TaskgraphError(
            f"Task {task.id} was set to {task.status} while you worked, and stays so.",
            "Commit what you have, and stop.",
        )
    if status not in ("done", "review") or not os.environ.get(UNLANDED_VARIABLE):
        return status
    if own and own.top is not task.top:
        raise TaskgraphError(
            f"Only the agent that works on {task.id} can finish it. Your task is {own.id}.",
            f"If you did part of it, say so with `taskgraph note {task.id} TEXT`.",
        )
    return status if task.parent else "review"
