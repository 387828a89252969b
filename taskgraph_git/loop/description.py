"""Noting in the ledger what a task's work comes to, for the review and for later tasks."""

from taskgraph_git.guard.weakened_tests import weakened_tests
from taskgraph_git.loop.context import Job
from taskgraph_git.run.run import Run
from taskgraph_git.tasks.graph import TaskRef
from taskgraph_git.workspace.base import Changes

_MOST_FILES = 1000
_MOST_NAMED = 20


def describe(job: Job, changes: Changes | None) -> None:
    if changes and job.work.has_task:
        describe_changes(job.run, job.work.ref, changes, left_out(job))


def describe_changes(run: Run, task: TaskRef, changes: Changes, loose: list[str]) -> None:
    assert run.project.checkout
    removed, skipped = weakened_tests(run.git(run.project.checkout), *changes)
    run.emit(
        "changed",
        task=task,
        files=changes.paths[:_MOST_FILES],
        removedTests=removed[:_MOST_NAMED],
        skippedTests=skipped[:_MOST_NAMED],
        leftOut=loose[:_MOST_NAMED],
    )


def left_out(job: Job) -> list[str]:
    """Without the files on which the user is working."""
    place = job.workspace.place
    users = set(place.users_files)
    return [path for path in place.leftovers if path not in users]
