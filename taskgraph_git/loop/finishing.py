"""What stands between a developer's "done" and the check."""

from taskgraph_git.loop.context import Job
from taskgraph_git.loop.description import describe, left_out
from taskgraph_git.loop.events import Event, Kind
from taskgraph_git.workspace.base import Changes, Mistake
from taskgraph_git.workspace.in_place import InPlace

_MOST_NAMED = 10


def fault_in_finished_work(
    job: Job, needs_no_changes: bool, *, is_approved: bool = False
) -> Event | None:
    """Commit it if need be. A person's approval answers every doubt, but no mistake."""
    work, workspace = job.work, job.workspace
    try:
        if work.branch and work.is_finished:
            job.worktree.finish_parked_work(job.assignment.subject)
        workspace.finish(job.assignment.subject)
    except Mistake as mistake:
        return Event(Kind.MISTAKE, str(mistake))
    if is_approved:
        if isinstance(workspace, InPlace) and workspace.branch:
            workspace.branch.reinstate(job.assignment.subject)
        describe(job, workspace.changes())
        return None
    # In a worktree all is committed by now, and a stash may be meant, so it is asked only once.
    was_asked = work.branch and Kind.MISPLACED_WORK in work.strikes.warnings
    if not was_asked and (problem := workspace.misplaced_work()):
        return Event(Kind.MISPLACED_WORK, problem)
    changes = workspace.changes()
    describe(job, changes)
    if changes is None:
        return None
    # With nothing to judge it, uncommitted work in the user's checkout is theirs to commit.
    is_uncommitted = not work.gated and left_out(job)
    if not (changes.paths or is_uncommitted or needs_no_changes):
        return _changed_nothing(job)
    return touched_protected(job, changes) or _left_files_out(job, changes)


def objection_to(job: Job, changes: Changes) -> str:
    return _in_words(_protected_in(job, changes))


def _protected_in(job: Job, changes: Changes) -> dict[str, str]:
    protected = job.context.protected
    return protected.changed(*changes, job.work.asked) if protected and changes.paths else {}


def _in_words(found: dict[str, str]) -> str:
    return "; ".join(f"{path}, {what}" for path, what in list(found.items())[:_MOST_NAMED])


def touched_protected(job: Job, changes: Changes) -> Event | None:
    found = _protected_in(job, changes)
    if not found:
        return None
    advice = ". The task does not ask for that. Undo it, or say why it has to be and report again"
    return Event(Kind.TOUCHED_PROTECTED, _in_words(found), advice)


def withdraw_protected_changes(job: Job) -> None:
    """In the user's checkout, where they would judge and steer the next task."""
    workspace = job.workspace
    if isinstance(workspace, InPlace) and workspace.branch and (changes := workspace.changes()):
        workspace.branch.withdraw(_protected_in(job, changes), job.assignment.subject)


def _changed_nothing(job: Job) -> Event:
    seen = job.workspace.clues()
    if leftovers := job.workspace.place.leftovers:
        seen.append(f"these cannot land: {', '.join(leftovers[:_MOST_NAMED])}")
    advice = (
        ". Do the work in the current directory, and commit it. If none is needed, run "
        f"`taskgraph set-status {job.assignment.id} done --no-changes REASON`"
    )
    return Event(Kind.CHANGED_NOTHING, "; ".join(["it has changed nothing", *seen]), advice)


def _left_files_out(job: Job, changes: Changes) -> Event | None:
    work, leftovers = job.work, left_out(job)
    if not leftovers:
        return None
    names = ", ".join(leftovers[:_MOST_NAMED])
    if len(leftovers) > _MOST_NAMED:
        names += f" and {len(leftovers) - _MOST_NAMED:,} more"
    options, strikes = job.context.options, work.strikes
    was_asked = Kind.LEFT_FILES_OUT in strikes.warnings or work.is_finished
    has_a_turn_left = strikes.iterations + 1 < options.max_iterations and strikes.failures < 2
    if options.verify or was_asked or not (changes.paths and has_a_turn_left):
        job.run.notice(
            f"Task {job.assignment.id} did not commit these, so they do not land: {names}"
        )
        return None
    advice = ". Commit those that belong to the work, leave the others, and report again"
    return Event(Kind.LEFT_FILES_OUT, f"these are in none of its commits: {names}", advice)
