"""What changes when the caller is one of the loop's agents."""

import os

from taskgraph_git.tasks import marks
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.reports import REPORT_VARIABLE

# Set for agents whose work is done only once it has been checked or has landed.
UNLANDED_VARIABLE = "TASKGRAPH_UNLANDED"
# The agent's top-level task: a mark that renumbering does not change, and the id that it had.
KEY_VARIABLE = "TASKGRAPH_TASK_KEY"
AGENT_VARIABLES = (
    UNLANDED_VARIABLE,
    KEY_VARIABLE,
    REPORT_VARIABLE,
    "TASKGRAPH_TASK_ID",
    "TASKGRAPH_ROLE",
)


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


def own_task_in(graph: Graph) -> Task | None:
    """The task or subtask that the calling agent works on."""
    if os.environ.get("TASKGRAPH_TAG") != graph.tag:
        return None
    return graph.find(as_meant(graph, os.environ.get("TASKGRAPH_TASK_ID", "")))


def is_gated() -> bool:
    return bool(os.environ.get(UNLANDED_VARIABLE))
