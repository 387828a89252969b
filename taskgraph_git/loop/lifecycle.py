"""The life of a task in a run. `advance` is pure, and nothing else changes a task's state."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from taskgraph_git.agent.answers import lesson_in
from taskgraph_git.agent.backend import OutcomeKind
from taskgraph_git.loop.events import Event, Kind
from taskgraph_git.loop.options import Mode
from taskgraph_git.loop.work import Action, Hold, Stage, Work
from taskgraph_git.tasks.fields import FINISHED, OPEN, status_of

_MOST_FAILURES = 3
_MOST_IDLE_RUNS = 2
# Each follows a change that somebody else landed, so they are not the task's failures.
_MOST_INTEGRATIONS = 8
_ANSWER_KEPT = 2000
_COUNTED_OUTCOMES = (OutcomeKind.SUCCESS, OutcomeKind.ERROR, OutcomeKind.BUDGET)
SET_ASIDE = (Hold.BLOCKED, Hold.FAILED, Hold.QUESTION)

Rule = Callable[[Work, Event, Mode], Work]
_RULES: dict[Kind, Rule] = {}


def advance(work: Work, event: Event, mode: Mode) -> Work:
    return _RULES[event.kind](work, event, mode)


def status_for(work: Work) -> str:
    """The status of the work's task, or of the subtask that was claimed."""
    if work.landed or work.hold is Hold.WITHDRAWN:
        return work.final_status
    if work.hold in SET_ASIDE:
        return "blocked"
    if work.hold or work.is_finished:
        return "review"
    if work.claimed and not work.is_ending:
        return "in-progress"
    before = status_of(work.prior.get(work.unit))
    return before if before in OPEN else "pending"


def own_key(work: Work) -> str:
    """Whose status `status_for` gives: the claimed subtask's, until the whole task is finished."""
    return "" if work.is_finished else work.unit


def statuses_for(work: Work) -> dict[str, str]:
    """Of the task under "", and of those subtasks that the work has changed."""
    statuses = dict(work.subtasks)
    if work.branch and work.is_ending and not work.landed:
        # Their code is on the task's branch at best.
        finished = [key for key, status in statuses.items() if status == "done"]
        statuses |= dict.fromkeys(finished, "review" if keeps_branch(work) else "pending")
    if work.hold or own_key(work) not in statuses:
        statuses[own_key(work)] = status_for(work)
    return statuses


class TaskEnding(NamedTuple):
    outcome: str  # As reports name it: done, review, held, blocked, failed or unfinished.
    reason: str


def ending_of(work: Work) -> TaskEnding:
    status = status_for(work)
    if work.landed or status == "blocked":
        return TaskEnding(status, work.reason)
    if work.hold in (Hold.APPROVAL, Hold.PROPOSED):
        return TaskEnding("review", work.reason)
    if work.hold in (Hold.OBSTRUCTED, Hold.ATTENTION):
        return TaskEnding("held", work.reason)
    if work.strikes.last_error and not (work.hold or work.reason):
        return TaskEnding("failed", work.strikes.last_error)
    return TaskEnding("unfinished", work.reason)


def keeps_branch(work: Work) -> bool:
    place = work.place
    holds_work = work.is_finished or place.head != place.base or place.has_loose_work
    return work.has_branch and holds_work and not work.landed


def keeps_journal(work: Work) -> bool:
    """Whether a later run has anything to learn from it."""
    if work.landed or not work.has_task:
        return False
    is_stopped = work.hold is Hold.WITHDRAWN and work.final_status not in FINISHED
    if work.hold in SET_ASIDE or work.is_recalled or (is_stopped and work.session):
        return True
    if work.branch:
        return keeps_branch(work)
    has_begun = work.place.own_paths or work.place.leftovers or (work.gated and work.place.base)
    is_judged_later = work.is_finished or work.owes_check or has_begun
    return bool(work.feedback or work.last_answer or is_judged_later)


def _on(*kinds: Kind) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(kinds, rule))
        return rule

    return register


# Entering a stage.


def _develop(work: Work, mode: Mode) -> Work:
    work, strikes = replace(work, stage=Stage.DEVELOP), work.strikes
    if strikes.failures >= _MOST_FAILURES:
        return _failed_too_often(work)
    if strikes.iterations >= mode.max_iterations:
        noun = "iteration" if mode.max_iterations == 1 else "iterations"
        reason = f"it reached the limit of {mode.max_iterations} {noun}"
        if strikes.last_failure:
            reason += f", and {strikes.last_failure}"
        return _hold(work, Hold.BLOCKED, reason)
    return replace(work, action=Action.OPEN)


def _review(work: Work, mode: Mode) -> Work:
    work = replace(work, stage=Stage.REVIEW, reviews=())
    # The merge queue runs the check too, so it runs here only where that would be too late.
    if mode.has_check and (mode.has_reviewers or not mode.merges):
        return replace(work, action=Action.CHECK)
    return _score(work, mode)


def _score(work: Work, mode: Mode) -> Work:
    if mode.has_reviewers and not work.reviewed:
        return replace(_with_strikes(work, scoreless_rounds=0), action=Action.SCORE)
    return _land(work, mode)


def _land(work: Work, mode: Mode) -> Work:
    work = replace(work, stage=Stage.LAND)
    if work.branch is None:
        return replace(work, landed=True, action=Action.RELEASE)
    if not mode.merges:
        return _hold(work, Hold.APPROVAL, "")
    return replace(work, action=Action.LAND)


def _integrate(work: Work) -> Work:
    work = replace(work, stage=Stage.INTEGRATE)
    if work.strikes.failures >= _MOST_FAILURES:
        return _failed_too_often(work)
    if work.strikes.integrations >= _MOST_INTEGRATIONS:
        return _hold(work, Hold.FAILED, "it kept conflicting with new work")
    return replace(work, action=Action.MERGE_IN)


def _resume(work: Work, mode: Mode) -> Work:
    if work.stage is Stage.DEVELOP:
        return _develop(work, mode)
    if work.stage is Stage.INTEGRATE:
        return _integrate(work)
    lacks_review = mode.has_reviewers and not work.reviewed
    if work.stage is Stage.REVIEW or lacks_review or not mode.merges:
        return _review(work, mode)
    return _land(work, mode)


def _hold(work: Work, hold: Hold, reason: str) -> Work:
    if hold in (*SET_ASIDE, Hold.ATTENTION):
        work = replace(work, setback=reason)
    return replace(work, hold=hold, reason=reason, action=Action.RELEASE)


def _failed_too_often(work: Work) -> Work:
    return _hold(work, Hold.FAILED, f"it failed three times: {work.strikes.last_failure}")


def _with_strikes(work: Work, **changes: Any) -> Work:
    return replace(work, strikes=replace(work.strikes, **changes))


def _with_failure(work: Work, reason: str) -> Work:
    return _with_strikes(work, failures=work.strikes.failures + 1, last_failure=reason)


def _sent_back(work: Work, reason: str) -> Work:
    opening = "It could not be merged" if work.branch else "It is not finished"
    feedback = f"{opening}, because {reason}"
    work = replace(work, stage=Stage.DEVELOP, unit="", feedback=feedback, setback="")
    return _with_failure(work, reason)


# The scheduler's events.


@_on(Kind.CLAIMED)
def _claimed(work: Work, event: Event, mode: Mode) -> Work:
    claim = event.claim
    assert claim
    # A subtask that is done on the branch stands in review. Any other status is a person's.
    still_done = {
        key: status
        for key, status in work.subtasks.items()
        if status_of(claim.prior.get(key)) == "review"
    }
    work = replace(
        work,
        ref=claim.ref,
        unit=claim.unit,
        prior=claim.prior,
        strikes=claim.strikes,
        subtasks=still_done,
        owes_check=work.owes_check or claim.owes_check,
        asked=work.asked or claim.asked,
        gated=mode.is_gated and work.has_task,
        claimed=True,
        goes_on=False,
        is_recalled=False,
        hold=None,
        reason="",
    )
    if work.has_branch or work.is_finished:
        return replace(work, action=Action.PICK_UP)
    return _develop(work, mode)


@_on(Kind.STOPPED)
def _stopped(work: Work, event: Event, mode: Mode) -> Work:
    if work.is_finished and not (work.branch or work.is_ending):
        work = replace(work, reason="it still has to be checked")
    return replace(work, action=Action.RELEASE)


@_on(Kind.SCORED_HIGH, Kind.ACCEPTED)
def _passed_review(work: Work, event: Event, mode: Mode) -> Work:
    work = replace(work, reviewed=True, reviews=(), feedback="", awaits_acceptance=False)
    return _land(work, mode)


# Facts.


@_on(Kind.MOVED)
def _moved(work: Work, event: Event, mode: Mode) -> Work:
    assert event.place
    return replace(work, place=event.place)


@_on(Kind.PAID)
def _paid(work: Work, event: Event, mode: Mode) -> Work:
    return replace(work, receipts={**work.receipts, **event.values})


@_on(Kind.SUBTASKS_REPORTED)
def _subtasks_reported(work: Work, event: Event, mode: Mode) -> Work:
    return replace(work, subtasks={**work.subtasks, **event.values})


@_on(Kind.ITERATED)
def _iterated(work: Work, event: Event, mode: Mode) -> Work:
    answers = f"{work.last_answer}\n{event.text}".strip()[-_ANSWER_KEPT:]
    work = replace(
        _with_strikes(work, last_error=event.reason, reminder=()),
        session=event.session or work.session,
        last_answer=answers,
        lesson=lesson_in(event.text) or work.lesson,
        fails_check=False,
        reviewed=False,
        awaits_acceptance=False,
        is_approved=False,
    )
    if event.outcome not in _COUNTED_OUTCOMES:
        return work
    was_idle = event.outcome is OutcomeKind.SUCCESS and not event.progressed
    idle_runs = work.strikes.idle_runs + 1 if was_idle else 0
    return _with_strikes(work, iterations=work.strikes.iterations + 1, idle_runs=idle_runs)


@_on(Kind.BRANCH_LOST)
def _branch_lost(work: Work, event: Event, mode: Mode) -> Work:
    return replace(work, last_answer="", subtasks=dict.fromkeys(work.subtasks, "pending"))


@_on(Kind.LEFT_FAILING)
def _left_failing(work: Work, event: Event, mode: Mode) -> Work:
    if work.hold in SET_ASIDE:
        work = replace(work, hold=Hold.FAILED)  # The next run holds it to the check again.
    return replace(work, fails_check=True)


# Preparing and clearing up.


@_on(Kind.READY)
def _ready(work: Work, event: Event, mode: Mode) -> Work:
    if work.action is Action.OPEN:
        return replace(work, action=Action.DEVELOP)
    if work.action is Action.MERGE_IN:
        return replace(work, action=Action.INTEGRATE)
    return _resume(work, mode)


@_on(Kind.RELEASED)
def _released(work: Work, event: Event, mode: Mode) -> Work:
    on_the_branch = {key: "done" for key, status in work.subtasks.items() if status == "done"}
    if not keeps_branch(work):
        on_the_branch = {}
    return replace(work, claimed=False, action=Action.CLEAN_UP, subtasks=on_the_branch, receipts={})


@_on(Kind.CLOSED)
def _closed(work: Work, event: Event, mode: Mode) -> Work:
    return replace(work, action=None)


# A developer's events.


@_on(Kind.FINISHED)
def _finished(work: Work, event: Event, mode: Mode) -> Work:
    work = replace(_with_strikes(work, last_error=""), unit="", feedback="", reason=event.reason)
    work = replace(work, needs_no_changes=event.needs_no_changes, setback="")
    if not work.gated:
        return _land(replace(work, final_status=event.status), mode)
    return _review(replace(work, final_status="done"), mode)


@_on(Kind.SUBTASK_ENDED)
def _subtask_ended(work: Work, event: Event, mode: Mode) -> Work:
    work = replace(work, feedback="", last_answer="", setback="")
    return replace(work, reason=event.reason, action=Action.RELEASE)


@_on(Kind.NO_REPORT)
def _no_report(work: Work, event: Event, mode: Mode) -> Work:
    if work.has_task:
        work = replace(work, setback=f"it ended without setting the status {event.reason}".strip())
    if work.strikes.idle_runs >= _MOST_IDLE_RUNS:
        reason = f"two runs in a row made no commit and changed no status {event.reason}".strip()
        if work.strikes.last_failure:
            reason = f"{reason}, after {work.strikes.last_failure}"
        return _hold(work, Hold.BLOCKED, reason)
    return _go_on(work, mode)


def _go_on(work: Work, mode: Mode) -> Work:
    work = _develop(work, mode)
    if mode.chooses_each_iteration and not work.hold:
        return replace(work, goes_on=True, action=Action.RELEASE)
    return work


@_on(Kind.AGENT_FAILED)
def _agent_failed(work: Work, event: Event, mode: Mode) -> Work:
    if not mode.errors_end_the_run:
        work = _with_failure(work, event.reason)
    return _go_on(replace(work, setback=f"it ended in an error: {event.reason}"), mode)


@_on(Kind.FORGOT_REPORT)
def _forgot_report(work: Work, event: Event, mode: Mode) -> Work:
    return _no_report(_with_strikes(work, reminder=event.setup, was_reminded=True), event, mode)


@_on(Kind.GAVE_UP)
def _gave_up(work: Work, event: Event, mode: Mode) -> Work:
    return _hold(work, Hold.BLOCKED, event.reason)


@_on(Kind.ASKED)
def _asked(work: Work, event: Event, mode: Mode) -> Work:
    return _hold(work, Hold.QUESTION, event.reason)


@_on(Kind.MISTAKE)
def _mistake(work: Work, event: Event, mode: Mode) -> Work:
    return _develop(_sent_back(work, event.reason), mode)


@_on(Kind.MISPLACED_WORK, Kind.CHANGED_NOTHING, Kind.TOUCHED_PROTECTED)
def _doubtful(work: Work, event: Event, mode: Mode) -> Work:
    if event.kind in work.strikes.warnings:
        return _needs_attention(work, event, mode)
    again = _warned(work, event, mode)
    # With no iteration left for it, it is still a person who has to look.
    return _needs_attention(work, event, mode) if again.hold else again


@_on(Kind.LEFT_FILES_OUT)
def _warned(work: Work, event: Event, mode: Mode) -> Work:
    warned = _with_strikes(work, warnings=(*work.strikes.warnings, event.kind))
    return _develop(_sent_back(warned, f"{event.reason}{event.text}"), mode)


@_on(Kind.DID_HARM)
def _needs_attention(work: Work, event: Event, mode: Mode) -> Work:
    work = replace(work, stage=Stage.REVIEW, unit="", is_approved=False)
    return _hold(work, Hold.ATTENTION, event.reason)


# The check's and the reviewers' events.


@_on(Kind.CHECK_PASSED)
def _check_passed(work: Work, event: Event, mode: Mode) -> Work:
    return _score(replace(work, fails_check=False), mode)


@_on(Kind.CHECK_FAILED)
def _check_failed(work: Work, event: Event, mode: Mode) -> Work:
    work = replace(_sent_back(work, event.reason), fails_check=True, awaits_acceptance=False)
    if mode.merges:
        return replace(work, action=Action.CATCH_UP)  # It may fail only with what has landed.
    return _develop(work, mode)


@_on(Kind.PARTLY_SCORED)
def _partly_scored(work: Work, event: Event, mode: Mode) -> Work:
    if not event.progressed:
        work = _with_strikes(work, scoreless_rounds=work.strikes.scoreless_rounds + 1)
    return replace(work, reviews=event.reviews)


@_on(Kind.NOT_SCORED)
def _not_scored(work: Work, event: Event, mode: Mode) -> Work:
    return _hold(work, Hold.FAILED, event.reason)


@_on(Kind.SCORED_LOW)
def _scored_low(work: Work, event: Event, mode: Mode) -> Work:
    work = _with_strikes(work, last_failure=event.reason)
    work = _develop(replace(work, feedback=event.text, reviews=(), awaits_acceptance=True), mode)
    if work.hold:
        return work  # No developer is going to read a brief.
    return replace(work, action=Action.BRIEF)


@_on(Kind.BRIEFED)
def _briefed(work: Work, event: Event, mode: Mode) -> Work:
    return _develop(replace(work, feedback=event.text or work.feedback), mode)


# Landing and integrating.


@_on(Kind.LANDED)
def _landed(work: Work, event: Event, mode: Mode) -> Work:
    work = replace(work, landed=True, is_recorded=event.is_recorded)
    return replace(work, stage=Stage.LAND, hold=None, action=Action.RELEASE)


@_on(Kind.CONFLICT)
def _conflict(work: Work, event: Event, mode: Mode) -> Work:
    return _integrate(work)


@_on(Kind.BASE_REWRITTEN)
def _base_rewritten(work: Work, event: Event, mode: Mode) -> Work:
    return replace(work, action=Action.REBASE)


@_on(Kind.OBSTRUCTED)
def _obstructed(work: Work, event: Event, mode: Mode) -> Work:
    return _hold(replace(work, obstacles=event.paths), Hold.OBSTRUCTED, event.reason)


@_on(Kind.PROPOSED)
def _proposed(work: Work, event: Event, mode: Mode) -> Work:
    return _hold(work, Hold.PROPOSED, event.reason)


@_on(Kind.RESOLVED)
def _resolved(work: Work, event: Event, mode: Mode) -> Work:
    if work.action is Action.INTEGRATE:
        work = _with_strikes(work, integrations=work.strikes.integrations + 1)
    return _resume(replace(work, stage=Stage.LAND, setback=""), mode)


@_on(Kind.NOT_RESOLVED)
def _not_resolved(work: Work, event: Event, mode: Mode) -> Work:
    """With no reason, the integrator was cut off through no fault of its own."""
    if event.reason:
        work = _with_failure(replace(work, setback=event.reason), event.reason)
    return _integrate(work)


# A person's events.


@_on(Kind.WITHDRAWN)
def _withdrawn(work: Work, event: Event, mode: Mode) -> Work:
    return _hold(replace(work, final_status=event.status), Hold.WITHDRAWN, event.reason)


@_on(Kind.APPROVED)
def _approved(work: Work, event: Event, mode: Mode) -> Work:
    if not work.is_finished:
        return work
    if work.hold is Hold.WITHDRAWN:
        work = replace(work, final_status="done")
    return replace(work, hold=None, reason="", obstacles=())


@_on(Kind.REOPENED)
def _reopened(work: Work, event: Event, mode: Mode) -> Work:
    feedback = "\n".join(filter(None, (work.feedback, event.text)))
    prior = {**work.prior, work.unit: "pending"}
    work = replace(work, stage=Stage.DEVELOP, hold=None, reason="", is_approved=False)
    return replace(work, feedback=feedback, prior=prior)


@_on(Kind.DISCARDED)
def _discarded(work: Work, event: Event, mode: Mode) -> Work:
    return Work(work.ref, work.name, work.branch)


@_on(Kind.SIGNED_OFF)
def _signed_off(work: Work, event: Event, mode: Mode) -> Work:
    """Their word stands for the developer's and the reviewers', and never for the check."""
    stage = work.stage if work.is_finished else Stage.REVIEW
    work = replace(work, stage=stage, unit="", final_status="done", feedback="", reviewed=True)
    return replace(
        _approved(work, event, mode), is_approved=True, is_recalled=True, owes_check=True
    )


@_on(Kind.RETRIED)
def _retried(work: Work, event: Event, mode: Mode) -> Work:
    """What they say is a part of the task from now on, and may name a protected file."""
    asked = work.asked and f"{work.asked}\n{event.text}"
    said = event.text and f"A person says: {event.text}"
    work = _reopened(work, replace(event, text=said), mode)
    return replace(work, asked=asked, model=event.setup.model or work.model, is_recalled=True)
