"""Tasks as scripts and agents get them: with one spelling for ids, statuses and spend."""

from taskgraph_git.tasks.clashes import clashing_fields
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.receipts import has_unreadable_spend, spend_of
from taskgraph_git.tasks.scores import Scores


def task_json(task: Task, scores: Scores | None = None) -> Json:
    """Every field of the task, including those that we don't know."""
    data = {**task.raw, "id": task.id, "status": task.status, "dependencies": task.dependencies}
    if task.parent:
        return data | {"parentId": task.parent.id}
    data["priority"] = task.priority
    data["subtasks"] = [task_json(subtask) for subtask in task.subtasks]
    if score := scores.of(task) if scores else None:
        data["complexity"] = score
    if has_unreadable_spend(task.raw):
        data["spendUnreadable"] = True
    elif spend := spend_of(task.raw):
        data["spend"] = spend.as_field()
    if clashing := clashing_fields(task):
        data["clashes"] = clashing
    return data


def task_for_prompt(task: Task) -> Json:
    """What a model may see: never spend, receipts or clash records."""
    hidden = ("spend", "spendUnreadable", "metadata", "clashes", "subtasks", "parentId")
    data = {k: v for k, v in task_json(task).items() if k not in hidden and v not in ("", None, [])}
    if task.subtasks:
        data["subtasks"] = [task_for_prompt(subtask) for subtask in task.subtasks]
    return data


def task_in_brief(task: Task) -> str:
    return f"{task.id} ({task.status}): {task.title}"
