"""Listing and dropping the work that stays on its branch between runs."""

from typing import NamedTuple

from taskgraph_git.actions.taking import refuse_agents
from taskgraph_git.config import load_settings
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.command import Git
from taskgraph_git.loop.events import Event, Kind
from taskgraph_git.loop.lifecycle import advance, status_for
from taskgraph_git.loop.options import Mode
from taskgraph_git.loop.recovery import remove_branch
from taskgraph_git.loop.store import Journals
from taskgraph_git.loop.work import Hold, Stage, Work
from taskgraph_git.run.folders import worktree_root
from taskgraph_git.tasks import edits
from taskgraph_git.tasks.claims import claims_folder, is_locked
from taskgraph_git.tasks.fields import SAID_FINISHED, status_of
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.project import Project
from taskgraph_git.tasks.reports import ReportFolder
from taskgraph_git.workspace.trash import empty_trash

_STATES = {
    Stage.DEVELOP: "unfinished",
    Stage.REVIEW: "waits for review",
    Stage.LAND: "ready to land",
    Stage.INTEGRATE: "has a conflict",
}


class Kept(NamedTuple):
    work: Work
    task: Task | None

    @property
    def id(self) -> str:
        return (self.task or self.work.ref).id

    @property
    def state(self) -> str:
        if self.task is None:
            return "its task is gone"
        if self.task.finished and not self.work.claimed:
            return f"not landed; its task is {self.task.status}"
        if self.work.hold is Hold.ATTENTION:
            return "waits for you"
        return "cut off" if self.work.claimed else _STATES[self.work.stage]


def kept_work(project: Project) -> list[Kept]:
    file = project.read()
    return [
        Kept(work, file.locate(work.ref)) for work in Journals(project).all() if work.has_branch
    ]


def find(project: Project, typed_id: str, tag: str | None) -> Kept:
    tag = project.current_tag(project.read(), tag)
    for each in kept_work(project):
        if each.work.ref.tag == tag and each.id.casefold() == typed_id.strip().casefold():
            return each
    raise TaskgraphError(
        f"No branch is kept for task {typed_id}.", "`taskgraph status` lists them."
    )


def commits_on(project: Project, work: Work) -> int:
    span = f"HEAD..refs/heads/{work.branch}"
    return int(Git(project.root).maybe("rev-list", "--count", "--no-merges", span) or 0)


def discard(project: Project, kept: Kept) -> str:
    """Returns the commit that the branch was at."""
    work, git = kept.work, Git(project.root)
    refuse_agents(project, "discard")
    root = worktree_root(project, load_settings(project))
    head = git.commit_id(f"refs/heads/{work.branch}") or work.place.head
    with project.editing() as file:
        if is_locked(claims_folder(project, work.ref.tag) / work.name):
            raise TaskgraphError(
                f"A loop is working on task {kept.id}.", f"Run `taskgraph stop {kept.id}` first."
            )
        remove_branch(project, git, root, work)
        if git.commit_id(f"refs/heads/{work.branch}"):
            raise TaskgraphError(f"{work.branch} is checked out.", "Switch away from it first.")
        task = file.locate(work.ref)
        if task and not task.finished:
            _open_again(task, work)
        Journals(project).remove(work)
        ReportFolder(project.state_dir, work.name).remove()
    empty_trash(project, root)
    return head


def _open_again(task: Task, work: Work) -> None:
    status = status_for(advance(work, Event(Kind.DISCARDED), Mode()))
    for subtask in task.subtasks:
        was_open = status_of(work.prior.get(subtask.own_id)) != "done"
        is_on_branch = subtask.own_id in work.subtasks or (work.claimed and was_open)
        if is_on_branch and subtask.status in SAID_FINISHED:
            edits.set_field(subtask, "status", status)
    if task.status in ("review", "blocked") or (work.claimed and task.status == "in-progress"):
        edits.set_field(task, "status", status)
