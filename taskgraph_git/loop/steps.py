"""What a worker does for each action. A step changes no state: it returns events."""

from collections.abc import Callable

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.land.checks import Checks
from taskgraph_git.loop import developer, finishing, integrator, qa
from taskgraph_git.loop.context import Context, Job
from taskgraph_git.loop.description import describe
from taskgraph_git.loop.events import Event, Kind
from taskgraph_git.loop.lifecycle import SET_ASIDE, advance, keeps_branch
from taskgraph_git.loop.step import Result, Step
from taskgraph_git.loop.work import Action, Hold, Stage
from taskgraph_git.run.commands import CommandResult
from taskgraph_git.run.run import Ending
from taskgraph_git.workspace.base import Harm
from taskgraph_git.workspace.setup import SetupFailed


def run_step(context: Context, step: Step) -> Result:
    assert step.work.action
    job = Job(context, step)
    try:
        last = _STEPS[step.work.action](job)
    except TaskgraphError as error:
        last = _after_error(job, error)
    except Harm as harm:
        job.harm.append(str(harm))
    if job.harm:
        last = Event(Kind.DID_HARM, "; ".join(job.harm))
    job.result.events.insert(0, Event(Kind.MOVED, place=job.workspace.place))
    job.note(last)
    return job.result


def _after_error(job: Job, error: TaskgraphError) -> Event:
    place = job.workspace.place
    if job.run.interrupted.is_set() and not job.work.is_ending:
        return Event(Kind.STOPPED)
    if isinstance(error, SetupFailed) and place.head != place.base:
        return Event(Kind.GAVE_UP, error.message)  # Its own commits may be the cause.
    job.result.fail(error)
    return Event(Kind.STOPPED)


def _pick_up(job: Job) -> Event:
    """Go on with what an earlier run has left."""
    work, workspace = job.work, job.workspace
    if not workspace.pick_up(is_integrating=work.stage is Stage.INTEGRATE):
        job.note(Event(Kind.BRANCH_LOST))
        if work.is_finished:
            lost = "its branch was deleted" if work.branch else "its commits were undone"
            return Event(Kind.MISTAKE, lost)
    if not work.is_finished or workspace.place.merging:
        return Event(Kind.READY)
    job.report.merge_edits(workspace)
    # It was cut off before its work was committed, or the user may have added to it.
    fault = finishing.fault_in_finished_work(
        job, work.needs_no_changes, is_approved=work.is_approved
    )
    if _has_landed(job):
        return Event(Kind.LANDED)
    return fault or Event(Kind.READY)


def _has_landed(job: Job) -> bool:
    place = job.workspace.place
    has_commits = job.work.branch and place.head != place.base
    return bool(has_commits) and job.target.has_landed(place.base, place.head)


def _open(job: Job) -> Event:
    job.report.reset()
    job.workspace.open(job.assignment.subject, job.step.worker)
    return Event(Kind.READY)


def _check(job: Job) -> Event:
    checks, work, place = job.context.checks, job.work, job.work.place
    assert checks
    key = place.head and checks.key_of(place.head)
    job.run.emit("phase", task=work.ref, phase="checking", code=key)
    is_held_to_it = work.branch is not None or work.owes_check or checks.has_ever_passed
    result = checks.judge(place.head, key) if is_held_to_it else checks.run_once(place.head, key)
    if result.ok:
        return Event(Kind.CHECK_PASSED)
    is_to_blame = is_held_to_it or _is_to_blame(job, checks, result)
    if work.branch and not job.context.options.starts_empty:
        # The user may have committed something that fails by itself.
        tip = job.target.position().tip
        without = checks.judge(tip)
        checks.doubt(tip)
        if not without.ok:
            raise checks.broken_branch(job.target.name, without)
    if job.run.interrupted.is_set():
        return Event(Kind.STOPPED)
    if not is_to_blame:
        return Event(Kind.CHECK_PASSED)
    complaint = checks.complaint(result)
    if names := ", ".join(place.leftovers[:10]):
        complaint += f"\nIt runs on the commit, and these are not committed: {names}"
    if names := ", ".join(place.swept_up[:10]):
        complaint += f"\nThese are the user's, and land only if you add them by name: {names}"
    return Event(Kind.CHECK_FAILED, complaint)


def _is_to_blame(job: Job, checks: Checks, result: CommandResult) -> bool:
    """For a check that has never passed: only if it would with what its agent did not commit."""
    place = job.work.place
    if not (place.head and checks.passes_in_checkout()):
        return False
    if not place.leftovers:
        raise checks.needs_uncommitted_files(result)
    return True


def _catch_up(job: Job) -> Event:
    """Let the developer see the code with which its work failed."""
    job.worktree.catch_up(job.target.position().tip, job.step.worker)
    return Event(Kind.READY)


def _merge_in(job: Job) -> Event:
    if job.work.place.merging or job.worktree.merge_in(job.target.position().tip, job.step.worker):
        return Event(Kind.READY)
    return Event(Kind.RESOLVED)


def _rebase(job: Job) -> Event:
    target, work = job.target, job.work
    if job.worktree.rebase(target.position().tip):
        return Event(Kind.RESOLVED)
    command = f"git rebase --onto {target.name} {work.place.base[:12]} {work.branch}"
    return Event(Kind.OBSTRUCTED, f"{target.name} was rewritten under it; run `{command}`")


def _release(job: Job) -> Event:
    """Make the work safe, and record what became of its task."""
    work, subject, commits = job.work, job.assignment.subject, 0
    needs_attention = work.hold is Hold.ATTENTION
    if needs_attention or not work.is_finished:
        finishing.withdraw_protected_changes(job)
    if not (work.landed and work.branch):
        commits = job.workspace.keep(
            subject, is_finished=work.is_finished, as_it_is=needs_attention
        )
    if commits and not work.is_finished:
        describe(job, job.workspace.changes())
    if _leaves_check_failing(job):
        job.note(Event(Kind.LEFT_FAILING))
        job.result.failure = Ending(
            "error",
            f"Task {job.assignment.id} left the check failing, and others would be blamed for it.",
            "Fix or revert its commits, or run this again to let it try once more.",
        )
    if work.has_task and not work.is_recorded:
        kept = advance(work, Event(Kind.MOVED, place=job.workspace.place), job.context.options.mode)
        job.context.records.release([(kept, subject)])
    return Event(Kind.RELEASED, commits=commits)


def _leaves_check_failing(job: Job) -> bool:
    work, checks = job.work, job.context.checks
    is_left = work.hold in (*SET_ASIDE, Hold.ATTENTION)
    if not (checks and work.branch is None and work.owes_check and is_left):
        return False
    fails = work.fails_check or not checks.judge(job.workspace.place.head).ok
    return fails and not job.run.interrupted.is_set()


def _clean_up(job: Job) -> Event:
    job.workspace.close(keep=keeps_branch(job.work))
    job.report.close()
    return Event(Kind.CLOSED)


# Landing is not here, because it takes no worker: the runner hands it to the merge queue.
_STEPS: dict[Action, Callable[[Job], Event]] = {
    Action.PICK_UP: _pick_up,
    Action.OPEN: _open,
    Action.DEVELOP: developer.develop,
    Action.CHECK: _check,
    Action.SCORE: qa.score,
    Action.BRIEF: qa.brief,
    Action.CATCH_UP: _catch_up,
    Action.MERGE_IN: _merge_in,
    Action.INTEGRATE: integrator.integrate,
    Action.REBASE: _rebase,
    Action.RELEASE: _release,
    Action.CLEAN_UP: _clean_up,
}
