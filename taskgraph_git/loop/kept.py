"""Work that stays on its branch between runs."""

from typing import NamedTuple

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.command import Git
from taskgraph_git.loop import statuses
from taskgraph_git.loop.recovery import remove_branch
from taskgraph_git.loop.work import Work, WorkStore
from taskgraph_git.loop.worktrees import empty_trash
from taskgraph_git.tasks import edits
from taskgraph_git.tasks.claims import claims_folder, is_locked
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.project import Project

_STATES = {
    "develop": "unfinished",
    "review": "waits for review",
    "land": "ready to land",
    "integrate": "has a conflict",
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
        return "cut off" if self.work.claimed else _STATES[self.work.stage]


def kept_work(project: Project) -> list[Kept]:
    file = project.read()
    return [
        Kept(work, file.locate(work.ref)) for work in WorkStore(project).all() if work.has_branch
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
    head = git.commit_id(f"refs/heads/{work.branch}") or work.head
    with project.editing() as file:
        if is_locked(claims_folder(project, work.ref.tag) / work.name):
            raise TaskgraphError(
                f"A loop is working on task {kept.id}.", "Run `taskgraph stop` first."
            )
        remove_branch(project, git, work)
        if git.commit_id(f"refs/heads/{work.branch}"):
            raise TaskgraphError(f"{work.branch} is checked out.", "Switch away from it first.")
        if task := file.locate(work.ref):
            if work.claimed:
                statuses.give_back(task, work, None, "")
            if not task.finished:
                statuses.reopen_subtasks(task, work)
            if task.status in ("review", "blocked"):
                edits.set_field(task, "status", "pending")
        WorkStore(project).remove(work)
    empty_trash(project)
    return head
