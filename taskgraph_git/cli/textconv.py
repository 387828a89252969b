"""What git calls to show the tasks file task by task, in `git diff` and `git log -p`."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.file import DEFAULT_TAG, TasksFile, is_bare
from taskgraph_git.tasks.graph import Task
from taskgraph_git.ui.text import one_line, safe


def run(path: str) -> int:
    """Prints nothing for a file that cannot be read: git then shows it as it is."""
    try:
        lines = list(_file_lines(TasksFile(disk.read_limited(Path(path)))))
    except TaskgraphError:
        return 1
    print(safe("\n".join(lines)))
    return 0


def _file_lines(file: TasksFile) -> Iterator[str]:
    if not is_bare(root := file.value):
        yield from _field_lines(root, besides=file.tags)
    for tag in file.tags:
        graph = file.graph(tag)
        yield one_line(f"tag {tag}")
        is_all_shown = len(graph.tasks) == len(graph.raw["tasks"])
        yield from _field_lines(graph.raw, besides=[*file.tags, *["tasks"] * is_all_shown])
        for task in graph.walk():
            yield from _task_lines(task)


def _task_lines(task: Task) -> Iterator[str]:
    tag = "" if task.graph.tag == DEFAULT_TAG else f" [{task.graph.tag}]"
    yield ""
    yield one_line(f"task {task.id}{tag}: {task.text('title')}")
    shown = ["id", "title", "dependencies"]
    if task.subtasks and len(task.subtasks) == len(task.raw["subtasks"]):
        shown.append("subtasks")
    if task.dependencies:
        yield one_line(f"  dependencies: {', '.join(task.dependencies)}")
    yield from _field_lines(task.raw, besides=shown)


def _field_lines(holder: Mapping[str, Any], besides: list[str], path: str = "") -> Iterator[str]:
    for key in sorted(holder.keys() - besides):
        name, value = one_line(f"{path}{key}"), holder[key]
        if isinstance(value, dict):
            yield from _field_lines(value, [], f"{name}.")
        elif isinstance(value, str) and "\n" in value:
            yield f"  {name}:"
            yield from (f"    {line}".rstrip() for line in value.splitlines())
        elif value not in (None, "", []):
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield f"  {name}: {text}"
