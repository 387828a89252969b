"""The state of a task's unlanded work. Its journal holds it, and `lifecycle` changes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from taskgraph_git.tasks.graph import TaskRef
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.workspace.base import Place


class Stage(StrEnum):
    DEVELOP = "develop"
    REVIEW = "review"
    LAND = "land"
    INTEGRATE = "integrate"


class Hold(StrEnum):
    """Why work waits."""

    APPROVAL = "approval"
    ATTENTION = "attention"
    BLOCKED = "blocked"
    FAILED = "failed"
    OBSTRUCTED = "obstructed"
    PROPOSED = "proposed"
    QUESTION = "question"
    WITHDRAWN = "withdrawn"


class Action(StrEnum):
    """The next step of claimed work, within its stage."""

    PICK_UP = "pick-up"
    CATCH_UP = "catch-up"
    OPEN = "open"
    DEVELOP = "develop"
    CHECK = "check"
    SCORE = "score"
    BRIEF = "brief"
    LAND = "land"
    REBASE = "rebase"
    MERGE_IN = "merge-in"
    INTEGRATE = "integrate"
    RELEASE = "release"
    CLEAN_UP = "clean-up"


@dataclass(frozen=True)
class Strikes:
    """What counts against paying for a task again in this run."""

    iterations: int = 0
    idle_runs: int = 0
    failures: int = 0
    integrations: int = 0
    scoreless_rounds: int = 0
    last_failure: str = ""
    last_error: str = ""  # Of the last developer, if it ended in one.
    warnings: tuple[str, ...] = ()  # The kinds of event for which it went back once.
    # The model and effort of a developer that worked and did not report, until it is reminded.
    reminder: tuple[str | None, ...] = ()
    was_reminded: bool = False


@dataclass(frozen=True)
class Work:
    ref: TaskRef
    name: str
    branch: str | None  # None for work in the user's own checkout.
    stage: Stage = Stage.DEVELOP
    hold: Hold | None = None
    reason: str = ""  # Why it is held or was given back, in words.
    action: Action | None = None
    claimed: bool = False
    landed: bool = False
    is_recorded: bool = False  # The commit that landed it holds its status and spend too.
    # The status that it ends with, once it has landed or was withdrawn.
    final_status: str = "done"
    # It was given back only to choose again, and this run may go on with it.
    goes_on: bool = False

    # The subtask that was claimed. "" is the task itself, here and in the two mappings.
    unit: str = ""
    prior: Mapping[str, Any] = field(default_factory=dict)  # Statuses as stored at the claim.
    subtasks: Mapping[str, str] = field(default_factory=dict)  # Statuses as agents reported them.
    receipts: Mapping[str, str] = field(default_factory=dict)  # Not yet in the tasks file.

    # The task's text as it was first claimed, without the notes of the loop and of agents.
    asked: str = ""
    needs_no_changes: bool = False  # So its last developer has said.
    is_approved: bool = False  # A person has looked at it as it is, and wants it to land.
    is_recalled: bool = False  # A person has approved or retried it since a run gave it back.
    model: str | None = None  # A person's choice for its developers.
    session: tuple[str, int] | None = None  # Its last developer's, with the cost so far.

    place: Place = field(default_factory=Place)
    obstacles: tuple[str, ...] = ()  # The files that the user's changes may overlap.
    strikes: Strikes = field(default_factory=Strikes)
    feedback: str = ""
    last_answer: str = ""
    lesson: str = ""  # What its developer has learned about the project, for later tasks.
    setback: str = ""  # Why the last developer or integrator did not get it done.

    # Whether "done" from its agent only means that it is ready for the checks.
    gated: bool = True
    # In the user's checkout, the check passed before this work began, so a failure is its own.
    owes_check: bool = False
    fails_check: bool = False
    reviews: tuple[Json, ...] = ()  # Those of this round, while some are still missing.
    reviewed: bool = False
    # Only the reviewers stand between it and landing, so the user may accept it as it is.
    awaits_acceptance: bool = False

    # What another version of taskgraph has put in its journal.
    unknown: Mapping[str, Any] = field(default_factory=dict)

    @property
    def has_task(self) -> bool:
        """False for a preset that picks its own work."""
        return bool(self.ref.id)

    @property
    def has_branch(self) -> bool:
        return bool(self.branch and self.place.base)

    @property
    def is_finished(self) -> bool:
        return self.stage is not Stage.DEVELOP

    @property
    def is_ending(self) -> bool:
        return self.action in (Action.RELEASE, Action.CLEAN_UP)

    def begun_as(self, fresh: Work) -> Work:
        """For the other kind of run, which takes over only what agents are to be told."""
        told = ("feedback", "last_answer", "setback", "model", "session", "is_recalled")
        return replace(fresh, **{name: getattr(self, name) for name in told})

    def is_for_another(self, branch: str | None, status: str) -> bool:
        """Finished for another branch of the user's, where its task stands in review."""
        is_elsewhere = self.has_branch and self.place.onto != branch
        return is_elsewhere and self.is_finished and status == "pending"

    def needs_no_developer(self, status: str) -> bool:
        return self.is_finished and self.is_resumable(status)

    def is_resumable(self, status: str) -> bool:
        """Whether a run takes it up where it stands, given its task's status."""
        if self.claimed or self.landed:
            return False
        if status == "blocked":
            return self.hold is Hold.FAILED
        waits_for_a_person = self.hold in (Hold.ATTENTION, Hold.PROPOSED) and not self.is_approved
        return status == "review" and self.is_finished and not waits_for_a_person
