"""`approve`: a person's word that held work is to land, once it has passed the check."""

from taskgraph_git.actions.taking import refuse_if_busy, taken, work_of
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.command import Git
from taskgraph_git.git.status import status_of
from taskgraph_git.loop.events import Event, Kind
from taskgraph_git.loop.lifecycle import advance, keeps_branch
from taskgraph_git.loop.options import Mode
from taskgraph_git.loop.work import Work
from taskgraph_git.review.hints import Hints
from taskgraph_git.tasks import edits
from taskgraph_git.tasks.clashes import clashing_fields
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.project import Project


def work_to_approve(project: Project, task: Task) -> Work:
    """Raises if there is none, or if it cannot land from here."""
    refuse_if_busy(project, task)
    work, hints = work_of(project, task), Hints(project, task.graph)
    if not (work and (keeps_branch(work) or work.place.own_paths or work.is_finished)):
        if task.status == "done":
            raise TaskgraphError(f"Task {task.id} is done already, and no work of it waits.")
        raise TaskgraphError(
            f"Task {task.id} has no work that waits to land.",
            f"`{hints.command('review', task)}` shows where it stands.",
        )
    if clashing_fields(task):
        raise TaskgraphError(f"Task {task.id} has an unsettled clash.", "Run `taskgraph resolve`.")
    if work.branch is None and project.checkout and not work.place.own_paths:
        _refuse_uncommitted_work(Git(project.checkout), task, work)
    onto = work.place.onto
    if onto and Git(project.root).maybe("symbolic-ref", "HEAD") != onto:
        name = onto.removeprefix("refs/heads/")
        if Git(project.root).commit_id(onto):
            raise TaskgraphError(
                f"The work of task {task.id} is for the branch {name}.", "Switch to it first."
            )
    return work


def _refuse_uncommitted_work(git: Git, task: Task, work: Work) -> None:
    """In the user's checkout we commit nothing, because a change there may be theirs."""
    if paths := sorted(set(work.place.leftovers).intersection(status_of(git).changed)):
        raise TaskgraphError(
            f"Task {task.id} has no commit, and these are in none: {', '.join(paths[:10])}.",
            "Commit those that are its work, and put the others away. Then run this again.",
        )


def sign_off(project: Project, task: Task) -> None:
    """From here on, any run that merges takes it straight to the check."""
    with taken(project, task) as held:
        with project.editing_graph(task.graph.tag) as graph:
            edits.set_field(graph.get(task.id), "status", "review")
        held.work = advance(held.work, Event(Kind.SIGNED_OFF), Mode())
