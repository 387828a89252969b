"""Complexity scores: the report's where it covers a task, else the task's own."""

from pathlib import Path
from typing import Any

from taskgraph_git.tasks import disk, fields, ids
from taskgraph_git.tasks.file import DEFAULT_TAG
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.project import Project, file_name_for


def report_path(project: Project, tag: str) -> Path:
    suffix = "" if tag == DEFAULT_TAG else f"_{file_name_for(tag) if '/' in tag else tag}"
    return project.folder / "reports" / f"task-complexity-report{suffix}.json"


class Scores:
    def __init__(self, project: Project, graph: Graph) -> None:
        path = report_path(project, graph.tag)
        report = disk.read_json(path, project.shown(path))
        entries = report.get("complexityAnalysis") if isinstance(report, dict) else None
        self.entries = _match(graph, entries if isinstance(entries, list) else [])

    def of(self, task: Task) -> int | float | None:
        if task.parent:
            return None
        reported = fields.score_of(self.entries.get(task.id, {}).get("complexityScore"))
        return reported or fields.score_of(task.raw.get("complexity"))


def _match(graph: Graph, entries: list[Any]) -> dict[str, Json]:
    """Report entries by the id that their task has now, which a merge may have changed."""
    if not entries:
        return {}
    by_title: dict[str, list[Task]] = {}
    for task in graph.tasks:
        by_title.setdefault(_plain(task.title), []).append(task)
    by_uid = {task.uid: task for task in graph.tasks if task.uid}
    matched: dict[str, Json] = {}
    for entry in entries:
        if not isinstance(entry, dict):
            continue
        at_id = graph.find(ids.canonical(entry.get("taskId")))
        title = _plain(fields.text_of(entry.get("taskTitle")))
        titled = by_title.get(title, [])
        if marked := by_uid.get(fields.text_of(entry.get("taskUid"))):
            matched[marked.id] = entry
        elif at_id and (not title or at_id in titled):
            matched[at_id.id] = entry
        elif len(titled) == 1:
            matched.setdefault(titled[0].id, entry)
        elif at_id and not titled and _reads_as_retitled(title, _plain(at_id.title)):
            matched.setdefault(at_id.id, entry)
    return matched


def _plain(title: str) -> str:
    return " ".join(title.casefold().split())


def _reads_as_retitled(old: str, new: str) -> bool:
    old_words, new_words = set(old.split()), set(new.split())
    return 2 * len(old_words & new_words) > min(len(old_words), len(new_words))
