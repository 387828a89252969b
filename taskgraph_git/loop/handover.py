"""What a developer is told of the tasks before its own."""

from pathlib import Path
from typing import Any

from taskgraph_git.agent.answers import LESSON_KEPT
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.task_commits import files_in_spans, landed_work
from taskgraph_git.loop.context import Job
from taskgraph_git.run.commands import Site
from taskgraph_git.tasks import disk, notes
from taskgraph_git.tasks.export import task_in_brief
from taskgraph_git.tasks.fields import metadata_of
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.marks import PLANNED_FROM, prd_checksum
from taskgraph_git.tasks.receipts import spend_of
from taskgraph_git.tasks.running import parts_of

# All of it is paid for in every call that the developer makes.
_MOST_LESSONS = 10
_MOST_TASKS = 10
_MOST_FILES = 20
_MOST_NOTES = 5
_TEXT_KEPT = 600
_USUAL_PRDS = ("docs/prd.txt", "docs/prd.md")


def handover_for(job: Job, task: Task, site: Site) -> dict[str, Any]:
    """The blocks of its prompt."""
    needed = _needed_by(task, job.work.unit)[-_MOST_TASKS:]
    lessons = notes.lessons_in(task.graph.tasks)[:_MOST_LESSONS]
    return {
        "prd_path": "\n".join(_prd_paths(job, task, site)),
        "learned": "\n".join(f"- {lesson[:LESSON_KEPT]}" for lesson in lessons),
        "earlier_work": [told for other in needed if (told := _told_of(job, other))],
    }


def _needed_by(task: Task, unit: str) -> list[Task]:
    part = parts_of(task).get(unit, task)
    waiters = [task, part] if unit else [task, *task.subtasks]
    found = (task.graph.find(task_id) for waiter in waiters for task_id in waiter.dependencies)
    return list(dict.fromkeys(other.top for other in found if other and other.top is not task))


def _told_of(job: Job, task: Task) -> Json:
    with job.run.lock:
        story = job.context.stories.of(task)
    files, target = story.files, job.context.target
    if files is None and target and spend_of(task.raw):  # No run here has landed it.
        files = files_in_spans(
            target.git, landed_work(target.git, task, target.tasks_path).spans, target.tasks_path
        )
    is_discarded = files == [] and story.files is None
    noted = [note for part in parts_of(task).values() for note in notes.notes_on(part)]
    noted = [note for note in noted if not note.startswith((notes.SET_ASIDE, notes.LESSON))]
    told = {
        "answer": "" if is_discarded else story.answer[:_TEXT_KEPT],
        "notes": [note[:_TEXT_KEPT] for note in noted[-_MOST_NOTES:]],
        "changedFiles": (files or [])[:_MOST_FILES],
    }
    told = {name: value for name, value in told.items() if value}
    return told and {"task": task_in_brief(task), **told}


def _prd_paths(job: Job, task: Task, site: Site) -> list[str]:
    project = job.run.project
    planned = task.metadata.get(PLANNED_FROM) or metadata_of(task.graph.raw).get(PLANNED_FROM)
    names = [f"{project.folder.name}/{name}" for name in _USUAL_PRDS]
    paths = []
    for name in list(planned) if isinstance(planned, dict) else names:
        in_checkout = (project.root / name).resolve()
        # The name comes from the tasks file, so it must not open the way to any other file.
        if not (in_checkout.is_relative_to(project.root) and in_checkout.is_file()):
            continue
        if (site.folder / name).is_file():
            paths.append(name)
        elif isinstance(planned, dict) and planned[name] == _checksum_of(in_checkout):
            job.run.let_read([in_checkout])  # It is not committed.
            paths.append(str(in_checkout))
    return paths


def _checksum_of(path: Path) -> str:
    try:
        return prd_checksum(disk.read_document(path))
    except TaskgraphError:
        return ""
