"""Carrying on after a run that was killed, or that could not finish its records."""

from taskgraph_git.agent.watchdog import clear_up
from taskgraph_git.git.command import Git
from taskgraph_git.loop import statuses
from taskgraph_git.loop.board import Board, Claim, Release
from taskgraph_git.loop.work import Work
from taskgraph_git.loop.worktrees import empty_trash, throw_away, throw_away_scratch
from taskgraph_git.run.markers import Marker, markers
from taskgraph_git.run.run import Run
from taskgraph_git.spend.view import RunView
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.claims import claims_folder, is_locked
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.project import Project


def recover(run: Run, board: Board, git: Git | None) -> None:
    """Count what dead runs spent, give back what they held, and commit the tasks file."""
    project = run.project
    with disk.locked(project.state_dir / "recovery.lock"):
        dead = [marker for marker in markers(project) if not marker.is_live]
        for marker in dead:
            _close_run(project, marker)
            board.paying.append(RunView.read(project, marker.run_id, calls=False))
        graph = board.graph()
        held = []
        with project.lock():
            for path in claims_folder(project, run.tag).glob("*"):
                if not is_locked(path):
                    path.unlink()
            for task_id, work in board.store.by_task(graph).items():
                task = graph.get(task_id)
                if (work.claimed or task.finished) and (claim := board.hold(work, task)):
                    held.append(claim)
        landed = [claim for claim in held if git and _has_landed(git, claim.work)]
        stale = [claim for claim in held if claim.work.claimed]
        if stale:
            names = ", ".join(claim.unit.id for claim in stale)
            run.notice(f"Carrying on after a run that was cut off, which held: {names}.")
        board.record([_release(claim, landed=claim in landed) for claim in stale])
        for claim in held:
            if git and claim in landed:
                remove_branch(project, git, claim.work)
            is_over = claim.work.branch is None and claim.unit.finished
            is_over &= not (claim.work.gated and claim in stale)
            board.let_go(claim, forget=claim in landed or is_over)
        for marker in dead:
            marker.remove()
        empty_trash(project)


def remove_branch(project: Project, git: Git, work: Work) -> None:
    throw_away(project, project.worktrees / work.name)
    git.attempt("branch", "-D", str(work.branch))


def _close_run(project: Project, marker: Marker) -> None:
    # Its watchdog holds this lock while it stops the agents. It may have been killed too.
    with disk.locked(marker.watched):
        clear_up(project, marker.run_id)
    if project.git_common_dir:
        throw_away_scratch(project, marker.run_id)


def _has_landed(git: Git, work: Work) -> bool:
    if not work.branch or work.stage != "land":
        return False
    return git.is_ancestor(git.commit_id(f"refs/heads/{work.branch}") or work.head, "HEAD")


def _release(claim: Claim, *, landed: bool) -> Release:
    work, task = claim.work, claim.unit
    if landed:
        return Release(claim, "done")
    if work.gated and _said_finished(task, work):
        work.stage = "review" if work.stage == "develop" else work.stage
        return Release(claim, "review")
    return Release(claim)


def _said_finished(task: Task, work: Work) -> bool:
    is_finished = work.stage != "develop" and task.status in statuses.UNDER_WAY
    return is_finished or task.status in statuses.SAID_FINISHED
