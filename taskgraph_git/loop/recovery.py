"""Carrying on after a run that was killed, or that could not finish its records."""

from dataclasses import replace
from pathlib import Path

from taskgraph_git.agent.watchdog import clear_up
from taskgraph_git.git.command import Git
from taskgraph_git.guard.escort import Escort
from taskgraph_git.land.target import LocalBranch
from taskgraph_git.loop.claims import FileClaims
from taskgraph_git.loop.events import Event, Kind
from taskgraph_git.loop.lifecycle import advance, keeps_branch
from taskgraph_git.loop.options import Mode
from taskgraph_git.loop.records import Records, subject_for
from taskgraph_git.loop.reports import Report, subtask_event, verdict_in
from taskgraph_git.loop.store import Journals
from taskgraph_git.loop.work import Action, Stage, Work
from taskgraph_git.run.folders import worktree_root
from taskgraph_git.run.markers import Marker, markers
from taskgraph_git.run.run import Run
from taskgraph_git.spend.view import RunView
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.project import Project
from taskgraph_git.workspace import trash
from taskgraph_git.workspace.base import Harm, Mistake, Place
from taskgraph_git.workspace.in_place import InPlace

# Finished work stays in review, because the dead run may have had a check.
_CAUTIOUS = Mode(has_check=True)
_MERGING = (Action.CATCH_UP, Action.MERGE_IN, Action.REBASE)


def recover(run: Run, records: Records, target: LocalBranch | None, *, commits_edits: bool) -> None:
    """Count what dead runs spent, and give back what they held.

    With `commits_edits`, the tasks file is committed even if only the user has changed it.
    """
    project = run.project
    root = worktree_root(project, run.settings)
    with disk.locked(project.state_dir / "recovery.lock"):
        dead = [marker for marker in markers(project) if not marker.is_live]
        for marker in dead:
            _close_run(run, root, marker)
            records.paying.append(RunView.read(project, marker.run_id, calls=False))
        claims = FileClaims(project, run.tag)
        found = claims.abandoned()
        if held := [task.id for work, task in found if work.claimed]:
            run.notice(f"Carrying on after a run that was cut off, which held: {', '.join(held)}.")
        ended = [(_wind_down(run, records, target, work, task), task) for work, task in found]
        for work, _ in ended:
            Journals(project).save(work)
        if commits_edits or dead or ended:
            records.release([(work, subject_for(task)) for work, task in ended if work.claimed])
        for work, _ in ended:
            claims.release(_close(run, records, root, work))
        for marker in dead:
            marker.remove()
        trash.empty_trash(project, root)


def remove_branch(project: Project, git: Git, root: Path, work: Work) -> None:
    _remove_worktree(project, root, work)
    git.attempt("branch", "-D", str(work.branch))


def _remove_worktree(project: Project, root: Path, work: Work) -> None:
    """The journal names it only once it is set up."""
    trash.throw_away(project, root / work.name)
    if work.place.folder:
        trash.throw_away(project, Path(work.place.folder))


def _close_run(run: Run, root: Path, marker: Marker) -> None:
    project = run.project
    # Its watchdog holds this lock while it stops the agents. It may have been killed too.
    with disk.locked(marker.watched):
        clear_up(project, marker.run_id)
    if project.checkout:
        for folder in (root, project.folder / "worktrees"):
            trash.throw_away_scratch(project, folder, marker.run_id)
        trial = f"refs/heads/{trash.trial_branch(marker.run_id)}"
        run.git(project.checkout).attempt("update-ref", "-d", trial)


def _wind_down(
    run: Run, records: Records, target: LocalBranch | None, work: Work, task: Task
) -> Work:
    """Apply what the dead run would have learned next, and stop the work."""
    work, objections = _look_at_its_agent(run, work)
    events = []
    if work.claimed and work.action in (None, Action.DEVELOP):
        events += _last_report(run, records, work)
    events += objections
    if work.claimed and work.place.has_worktree:
        merging = work.place.merging or (work.place.head if work.action in _MERGING else "")
        place = replace(work.place, has_loose_work=True, merging=merging)
        events.append(Event(Kind.MOVED, place=place))
    if target and _has_landed(target, work, task):
        events.append(Event(Kind.LANDED))
    elif not work.has_branch and task.finished and not work.claimed:
        events.append(Event(Kind.DISCARDED))
    for event in (*events, Event(Kind.STOPPED)):
        work = advance(work, event, _CAUTIOUS)
    return work


def _look_at_its_agent(run: Run, work: Work) -> tuple[Work, list[Event]]:
    """What the guards do when an agent ends, for one that ended with its run."""
    escort = Escort.cut_off(run, work.name)
    if escort is None:
        return work, []
    harm, events = escort.end(work.branch, work.place.base, ()), []
    if work.branch is None and escort.fence.in_checkout:
        workspace = InPlace(run, work.place, (), is_judged=work.gated)
        try:
            workspace.after_developer(escort.doings)
        except Mistake as mistake:
            events.append(Event(Kind.MISTAKE, str(mistake)))
        except Harm as error:
            harm.append(str(error))
        # The user may have changed any of them since.
        place = workspace.place
        work = replace(work, place=replace(place, users_files=place.users_files + place.leftovers))
    if harm:
        events.append(Event(Kind.DID_HARM, "; ".join(harm)))
    return work, events


def _last_report(run: Run, records: Records, work: Work) -> list[Event]:
    report = Report(run, records, work)
    # A run of format 1, whose journals name no action, kept its claims in the file.
    if work.branch is None or work.action is None:
        report.take_from_live_file()
    report.merge_edits()
    task = run.project.read().locate(work.ref)
    if task is None:
        return []
    statuses = report.statuses(task)
    verdict = None if work.is_finished else verdict_in(work, task, statuses, work.prior)
    if verdict:
        verdict = replace(verdict, needs_no_changes=report.folder.no_changes.exists())
    return [subtask_event(work, statuses), *filter(None, [verdict])]


def _has_landed(target: LocalBranch, work: Work, task: Task) -> bool:
    if work.landed or not work.has_branch:
        return False
    head = target.git.commit_id(f"refs/heads/{work.branch}") or work.place.head
    is_all_there = task.status == "done" and keeps_branch(work) and not work.place.has_loose_work
    could_have = work.stage is Stage.LAND or (is_all_there and head != work.place.base)
    return could_have and target.has_landed(work.place.base, head)


def _close(run: Run, records: Records, root: Path, work: Work) -> Work:
    project = run.project
    if work.claimed:
        work = advance(work, Event(Kind.RELEASED), _CAUTIOUS)
    if work.branch and project.checkout:
        if not keeps_branch(work):
            remove_branch(project, run.git(project.checkout), root, work)
            work = advance(work, Event(Kind.MOVED, place=Place()), _CAUTIOUS)
        elif not work.place.has_worktree:
            _remove_worktree(project, root, work)
    Report(run, records, work).close()
    return advance(work, Event(Kind.CLOSED), _CAUTIOUS)
