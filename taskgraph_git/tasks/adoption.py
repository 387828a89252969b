"""Giving uids to tasks that other tools or people wrote.

A uid comes from the task's first known text, so clones that adopt separately agree.
"""

from collections import Counter
from hashlib import blake2s

from taskgraph_git.tasks import fields, marks
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.graph import Task


def without_uid(file: TasksFile) -> list[Task]:
    return [task for tag in file.tags for task in file.graph(tag).walk() if not task.uid]


def adopt(file: TasksFile) -> int:
    """Returns how many tasks and subtasks got one."""
    tasks = without_uid(file)
    taken = {(tag, task.uid) for tag in file.tags for task in file.graph(tag).walk()}
    copies: Counter[tuple[str, str]] = Counter()
    for task in tasks:
        uid = stem = _first_choice(task)
        while (task.graph.tag, uid) in taken:
            copies[task.graph.tag, stem] += 1
            uid = f"{stem}-{copies[task.graph.tag, stem] + 1}"
        taken.add((task.graph.tag, uid))
        fields.own_metadata(task.edit())["uid"] = uid
    return len(tasks)


def _first_choice(task: Task) -> str:
    first = next(iter(marks.former_marks(task.raw)), None) or marks.fingerprint(task.raw)
    if task.parent is None:
        return first
    # Many tasks have a subtask called "Write tests".
    parent = blake2s(str(task.parent.uid).encode(errors="replace"), digest_size=3)
    return f"{first}-{parent.hexdigest()}"
