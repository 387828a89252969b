"""One case for each row of the table in docs/architecture.md."""

from dataclasses import replace

import pytest

from taskgraph_git.agent.backend import OutcomeKind
from taskgraph_git.loop.events import Claim, Event, Kind
from taskgraph_git.loop.lifecycle import advance, keeps_branch, keeps_journal, status_for
from taskgraph_git.loop.options import Mode, Options
from taskgraph_git.loop.work import Action, Hold, Stage, Work
from taskgraph_git.tasks.graph import TaskRef
from taskgraph_git.workspace.base import Place

REF = TaskRef("master", "1", "A task")
MERGING = Mode(merges=True, has_check=True, has_reviewers=True, max_iterations=5)
KEEPING = replace(MERGING, merges=False)
SEQUENTIAL = Options(verify="true").mode

COMMITTED = Event(Kind.MOVED, place=Place(base="a", head="b"))
IDLE = [Event(Kind.ITERATED, outcome=OutcomeKind.SUCCESS), Kind.NO_REPORT]
BUSY = [Event(Kind.ITERATED, outcome=OutcomeKind.SUCCESS, progressed=True), Kind.NO_REPORT]
RELEASE = [Kind.RELEASED, Kind.CLOSED]


def claim(status="pending", unit=""):
    return Event(Kind.CLAIMED, claim=Claim(REF, unit, {"": status, unit: status}))


DEVELOP = [claim(), COMMITTED, Kind.READY]
REVIEW = [*DEVELOP, Kind.FINISHED]
LAND = [*REVIEW, Kind.CHECK_PASSED, Kind.SCORED_HIGH]
INTEGRATE = [*LAND, Kind.CONFLICT, Kind.READY]
OBSTRUCTED = [*LAND, Kind.OBSTRUCTED, *RELEASE]
UNRESOLVED = Event(Kind.NOT_RESOLVED, "markers")


def after(*events, mode=MERGING):
    work = Work(REF, "task-1", None if mode.in_place else "taskgraph/task-1")
    for event in events:
        work = advance(work, event if isinstance(event, Event) else Event(event), mode)
    return work


ROWS = {
    "claimed": ([claim()], "develop", None, "in-progress"),
    "reported finished": (REVIEW, "review", None, "review"),
    "no report": ([*DEVELOP, *IDLE], "develop", None, "in-progress"),
    "changed nothing": ([*DEVELOP, Kind.CHANGED_NOTHING], "develop", None, "in-progress"),
    "changed nothing again": (
        [*DEVELOP, Kind.CHANGED_NOTHING, Kind.CHANGED_NOTHING],
        "review",
        "attention",
        "review",
    ),
    "no commit twice": (
        [*DEVELOP, Kind.MISPLACED_WORK, Kind.MISPLACED_WORK],
        "review",
        "attention",
        "review",
    ),
    "protected": ([*REVIEW, Kind.TOUCHED_PROTECTED], "develop", None, "in-progress"),
    "protected again": (
        [*REVIEW, Kind.TOUCHED_PROTECTED, Kind.FINISHED, Kind.TOUCHED_PROTECTED],
        "review",
        "attention",
        "review",
    ),
    "left files out": ([*DEVELOP, Kind.LEFT_FILES_OUT], "develop", None, "in-progress"),
    "did harm": ([*DEVELOP, Kind.DID_HARM], "review", "attention", "review"),
    "did harm while integrating": ([*INTEGRATE, Kind.DID_HARM], "review", "attention", "review"),
    "two idle runs": ([*DEVELOP, *IDLE * 2], "develop", "blocked", "blocked"),
    "idle runs apart": ([*DEVELOP, *IDLE, *BUSY, *IDLE], "develop", None, "in-progress"),
    "iteration limit": ([*DEVELOP, *BUSY * 5], "develop", "blocked", "blocked"),
    "below the limit": ([*DEVELOP, *BUSY * 4], "develop", None, "in-progress"),
    "gave up": ([*DEVELOP, Kind.GAVE_UP], "develop", "blocked", "blocked"),
    "asked": ([*DEVELOP, Kind.ASKED], "develop", "question", "blocked"),
    "check alone passed": ([*REVIEW, Kind.CHECK_PASSED], "review", None, "review"),
    "check and reviewers passed": (LAND, "land", None, "review"),
    "no score": ([*REVIEW, Kind.CHECK_PASSED, Kind.NOT_SCORED], "review", "failed", "blocked"),
    "git mistake": ([*DEVELOP, Kind.MISTAKE], "develop", None, "in-progress"),
    "check failed": ([*REVIEW, Kind.CHECK_FAILED], "develop", None, "in-progress"),
    "check failed in the queue": ([*LAND, Kind.CHECK_FAILED], "develop", None, "in-progress"),
    "low score": ([*REVIEW, Kind.CHECK_PASSED, Kind.SCORED_LOW], "develop", None, "in-progress"),
    "conflict": (INTEGRATE, "integrate", None, "review"),
    "base rewritten": ([*LAND, Kind.BASE_REWRITTEN, Kind.RESOLVED], "land", None, "review"),
    "checkout in the way": (OBSTRUCTED, "land", "obstructed", "review"),
    "pull request": ([*LAND, Kind.PROPOSED], "land", "proposed", "review"),
    "landed": ([*LAND, Kind.LANDED], "land", None, "done"),
    "resolved": ([*INTEGRATE, Kind.RESOLVED], "land", None, "review"),
    "not resolved": ([*INTEGRATE, UNRESOLVED], "integrate", None, "review"),
    "third failure": (
        [*DEVELOP, Kind.MISTAKE, Kind.AGENT_FAILED, Kind.MISTAKE],
        "develop",
        "failed",
        "blocked",
    ),
    "third failed integration": ([*INTEGRATE, *[UNRESOLVED] * 3], "integrate", "failed", "blocked"),
    "stopped in develop": ([*DEVELOP, Kind.STOPPED], "develop", None, "pending"),
    "stopped as it was": ([claim("in-progress"), Kind.STOPPED], "develop", None, "in-progress"),
    "stopped later": ([*LAND, Kind.STOPPED], "land", None, "review"),
    "approved": ([*OBSTRUCTED, Kind.APPROVED], "land", None, "review"),
    "approved too early": (
        [*DEVELOP, Kind.GAVE_UP, *RELEASE, Kind.APPROVED],
        "develop",
        "blocked",
        "blocked",
    ),
    "reopened": ([*OBSTRUCTED, Kind.REOPENED], "develop", None, "pending"),
    "discarded": ([*OBSTRUCTED, Kind.DISCARDED], "develop", None, "pending"),
    "forgot its report": ([*DEVELOP, Kind.FORGOT_REPORT], "develop", None, "in-progress"),
    "signed off": ([*DEVELOP, Kind.GAVE_UP, *RELEASE, Kind.SIGNED_OFF], "review", None, "review"),
    "retried": ([*DEVELOP, Kind.ASKED, *RELEASE, Kind.RETRIED], "develop", None, "pending"),
}


@pytest.mark.parametrize("row", ROWS)
def test_a_row(row):
    events, *expected = ROWS[row]
    work = after(*events)
    assert [work.stage, work.hold, status_for(work)] == expected


def test_without_merge_passed_work_waits_for_approval_and_a_merging_run_lands_it():
    work = after(*LAND, *RELEASE, mode=KEEPING)
    assert (work.stage, work.hold, status_for(work)) == (Stage.LAND, Hold.APPROVAL, "review")
    assert work.is_resumable("review")
    for event in (Event(Kind.APPROVED), claim("review"), Event(Kind.READY)):
        work = advance(work, event, MERGING)
    assert work.action is Action.LAND


def test_a_run_does_not_take_up_what_waits_for_a_person():
    work = after(*DEVELOP, Kind.CHANGED_NOTHING, Kind.CHANGED_NOTHING, *RELEASE)
    assert not work.is_resumable("review")


@pytest.mark.parametrize("status", ["done", "cancelled", "deferred", "blocked"])
@pytest.mark.parametrize("before", [DEVELOP, REVIEW, LAND, INTEGRATE])
def test_a_persons_decision_stands_and_keeps_the_branch(before, status):
    work = after(*before, Event(Kind.WITHDRAWN, status=status), *RELEASE)
    assert (work.hold, status_for(work)) == (Hold.WITHDRAWN, status)
    assert keeps_branch(work)
    assert not work.is_resumable(status)


def test_the_check_comes_before_the_reviewers():
    assert after(*REVIEW).action is Action.CHECK
    assert after(*REVIEW, Kind.CHECK_PASSED).action is Action.SCORE


def test_without_reviewers_the_queue_runs_the_only_check():
    assert after(*REVIEW, mode=replace(MERGING, has_reviewers=False)).action is Action.LAND


def test_what_sends_work_back_reaches_its_developer():
    assert "3 failed" in after(*LAND, Event(Kind.CHECK_FAILED, "3 failed")).feedback
    assert "Use UTC" in after(*OBSTRUCTED, Event(Kind.REOPENED, text="Use UTC")).feedback


def test_work_that_keeps_conflicting_gets_eight_integrators():
    resolved = [Kind.CONFLICT, Kind.READY, Kind.RESOLVED]
    assert after(*LAND, *resolved * 7, Kind.CONFLICT).action is Action.MERGE_IN
    assert after(*LAND, *resolved * 8).action is Action.LAND
    work = after(*LAND, *resolved * 8, Kind.CONFLICT)
    assert (work.hold, work.reason) == (Hold.FAILED, "it kept conflicting with new work")


def test_the_next_run_retries_a_failure_but_not_a_block():
    assert after(*DEVELOP, *[Kind.MISTAKE] * 3, *RELEASE).is_resumable("blocked")
    assert not after(*DEVELOP, Kind.GAVE_UP, *RELEASE).is_resumable("blocked")


@pytest.mark.parametrize("ending", [[Kind.LANDED, *RELEASE], [Kind.DISCARDED]])
def test_the_journal_goes(ending):
    assert keeps_journal(after(*LAND))
    assert not keeps_journal(after(*LAND, *ending))


def test_in_the_checkout_landing_only_records():
    work = after(*REVIEW, Kind.CHECK_PASSED, mode=SEQUENTIAL)
    assert (work.action, status_for(work)) == (Action.RELEASE, "done")


def test_an_unchecked_review_stays_in_review():
    work = after(*DEVELOP, Event(Kind.FINISHED, status="review"), mode=Options().mode)
    assert (work.action, status_for(work)) == (Action.RELEASE, "review")


def test_a_sequential_run_chooses_again_after_each_iteration():
    work = after(*DEVELOP, *BUSY, mode=SEQUENTIAL)
    assert (work.action, work.goes_on) == (Action.RELEASE, True)
    assert after(*DEVELOP, *BUSY).action is Action.OPEN
