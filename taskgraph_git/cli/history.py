"""`history` and `diff`."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Annotated

import typer

from taskgraph_git.cli.common import (
    IdArgument,
    JsonOption,
    ProjectOption,
    TagOption,
    git_of,
    open_project,
    print_json,
)
from taskgraph_git.errors import TaskgraphError, UsageError
from taskgraph_git.git.history import FileHistory, Revision, open_history
from taskgraph_git.merge.changes import Change, changes_between, earlier_version, task_changes
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.project import Project, named_tag
from taskgraph_git.ui.change_views import change_lines
from taskgraph_git.ui.text import fit, paint, width


def _open_history(project: Project) -> AbstractContextManager[FileHistory]:
    return open_history(git_of(project), project.tasks_path_in_git)


def _version(log: FileHistory, commit: str, like: TasksFile) -> TasksFile:
    return TasksFile(log.content(commit) or b"{}", f"The tasks file in {commit[:7]}", like)


def _changes_to(
    task: Task, file: TasksFile, log: FileHistory
) -> Iterator[tuple[Revision | None, list[Change]]]:
    """Newest first, following the task itself through renumberings and along both parents."""

    def step_back(task: Task, file: TasksFile, commit: str) -> tuple[Task | None, TasksFile]:
        try:
            old = _version(log, commit, file)
        except TaskgraphError:
            return task, file  # A broken version says nothing; compare with the one before it.
        return earlier_version(task, old), old

    head = log.commit("HEAD")
    committed, head_file = step_back(task, file, head)
    if changes := task_changes(committed, task):
        yield None, changes
    revisions = log.newest_first(head) if committed else []
    waiting = {revisions[0].id: (committed, head_file)} if committed and revisions else {}
    for revision in revisions:
        if not waiting:
            return
        if revision.id not in waiting:
            continue
        task, file = waiting.pop(revision.id)
        blob = log.blob_id(revision.id)
        earlier = {
            parent: (task, file) if log.blob_id(parent) == blob else step_back(task, file, parent)
            for parent in revision.parents
        }
        versions = [old for old, _ in earlier.values() if old]
        found = [task_changes(old, task) for old in versions] or [task_changes(None, task)]
        if all(found):  # A merge that only passes one side's version on changed nothing.
            yield revision, found[0]
        waiting |= {parent: (old, source) for parent, (old, source) in earlier.items() if old}


def history(
    task_id: IdArgument,
    tag: TagOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show how a task's fields and spend changed, commit by commit."""
    opened = open_project(project)
    file = opened.read()
    task = file.graph(opened.current_tag(file, tag)).get(task_id)
    with _open_history(opened) as log:
        entries = list(_changes_to(task, file, log))
    if as_json:
        rows = [
            {
                "commit": revision and revision.id,
                "time": revision and revision.time,
                "author": revision and revision.author,
                "subject": revision and revision.subject,
                "changes": [change.as_json() for change in changes],
            }
            for revision, changes in entries
        ]
        return print_json(id=task.id, history=rows)
    for revision, changes in entries:
        heading = "Not committed yet"
        if revision:
            day = time.strftime("%Y-%m-%d", time.localtime(revision.time))
            heading = f"{revision.id[:7]} {day} {revision.subject} ({revision.author})"
        print(paint(fit(heading, width()).rstrip(), "bold"))
        print("\n".join(line for change in changes for line in change_lines(change, "  ")))
    return None


def diff(
    revisions: Annotated[
        list[str] | None,
        typer.Argument(metavar="[REV [REV]]", help="Default: HEAD, and the file as it is now."),
    ] = None,
    tag: TagOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what changed in the tasks between two revisions. A..B and A...B work as in git."""
    opened = open_project(project)
    names = revisions or ["HEAD"]
    if len(names) > 2:
        raise UsageError("diff takes at most two revisions.", "Like this: taskgraph diff main HEAD")
    with _open_history(opened) as log:
        if len(names) == 1 and ".." in names[0]:
            dots = "..." if "..." in names[0] else ".."
            first, last = (name or "HEAD" for name in names[0].split(dots, 1))
            names = [log.merge_base(first, last) if dots == "..." else first, last]
        new = _version(log, log.commit(names[1]), TasksFile(b"{}")) if names[1:] else opened.read()
        old = _version(log, log.commit(names[0]), new)
    if (tag := named_tag(tag)) and tag not in old.tags:
        tag = new.graph(opened.current_tag(new, tag)).tag
    found = changes_between(old, new)
    changes = [change for change in found if tag in (None, change.task.graph.tag)]
    if as_json:
        print_json(changes=[change.as_json() for change in changes])
    else:
        print("\n".join(line for c in changes for line in change_lines(c)) or "No task changed.")
