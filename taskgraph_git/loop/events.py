"""What can happen to a task's work."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any

from taskgraph_git.agent.backend import OutcomeKind, Session
from taskgraph_git.loop.work import Strikes
from taskgraph_git.spend.bands import Setup
from taskgraph_git.tasks.graph import TaskRef
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.workspace.base import Place


class Kind(StrEnum):
    # From the scheduler.
    CLAIMED = auto()
    STOPPED = auto()
    ACCEPTED = auto()

    # Facts that a step has learned. They leave the next action as it is.
    MOVED = auto()
    PAID = auto()
    ITERATED = auto()
    SUBTASKS_REPORTED = auto()
    BRANCH_LOST = auto()
    LEFT_FAILING = auto()

    # From a step that prepares or clears up.
    READY = auto()
    RELEASED = auto()
    CLOSED = auto()

    # From a developer.
    FINISHED = auto()
    SUBTASK_ENDED = auto()
    NO_REPORT = auto()
    FORGOT_REPORT = auto()
    AGENT_FAILED = auto()
    GAVE_UP = auto()
    ASKED = auto()
    MISTAKE = auto()
    MISPLACED_WORK = auto()
    CHANGED_NOTHING = auto()
    LEFT_FILES_OUT = auto()
    TOUCHED_PROTECTED = auto()
    DID_HARM = auto()

    # From the check and the reviewers.
    CHECK_PASSED = auto()
    CHECK_FAILED = auto()
    PARTLY_SCORED = auto()
    SCORED_HIGH = auto()
    SCORED_LOW = auto()
    NOT_SCORED = auto()
    BRIEFED = auto()

    # From landing and integrating.
    LANDED = auto()
    CONFLICT = auto()
    BASE_REWRITTEN = auto()
    OBSTRUCTED = auto()
    PROPOSED = auto()
    RESOLVED = auto()
    NOT_RESOLVED = auto()

    # From a person.
    WITHDRAWN = auto()
    APPROVED = auto()
    REOPENED = auto()
    DISCARDED = auto()
    SIGNED_OFF = auto()
    RETRIED = auto()


@dataclass(frozen=True)
class Claim:
    ref: TaskRef
    unit: str
    prior: Mapping[str, Any]
    strikes: Strikes = field(default_factory=Strikes)
    owes_check: bool = False
    asked: str = ""


@dataclass(frozen=True)
class Event:
    """Each kind uses the few fields that it needs."""

    kind: Kind
    reason: str = ""
    text: str = ""  # For an agent to read: feedback, or an earlier answer.
    status: str = ""
    claim: Claim | None = None
    place: Place | None = None
    values: Mapping[str, str] = field(default_factory=dict)  # Statuses or receipts.
    paths: tuple[str, ...] = ()
    reviews: tuple[Json, ...] = ()
    outcome: OutcomeKind | None = None
    progressed: bool = False
    commits: int = 0
    needs_no_changes: bool = False
    is_recorded: bool = False
    session: Session | None = None
    setup: Setup = field(default_factory=Setup)
