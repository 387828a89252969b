"""What the loop knows of the place where a task is worked on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

lazy from taskgraph_git.guard.escort import Doings
lazy from taskgraph_git.run.commands import Site


@dataclass(frozen=True)
class Place:
    """Where a task's work stands in git. It is a part of the task's journal."""

    base: str = ""
    head: str = ""
    # The head as it was when the last developer began.
    before: str = ""
    # The head as it was when the worktree was set up, or in the checkout at the claim.
    start: str = ""
    # Changes that are no part of the work, with the state of each file: in a worktree those
    # that setup made, and in the checkout the user's own. A large folder, with a slash, has
    # the time at which setup had made it.
    local_files: Mapping[str, str] = field(default_factory=dict)
    leftovers: tuple[str, ...] = ()  # What its agents changed and did not commit.
    opened_at: int = 0  # When the first developer in this place began, in nanoseconds.

    # In a worktree only.
    onto: str = ""  # The user's branch, for which the work was begun.
    # The last commit of that branch in the work. An agent that merges or rebases moves it.
    fork: str = ""
    folder: str = ""
    has_worktree: bool = False
    has_loose_work: bool = False  # Something in the worktree could not be committed.
    parked: str = ""  # A commit of unfinished work, which is undone when its developer starts.
    merging: str = ""  # While a merge is in progress: the commit being merged.
    conflicts: tuple[str, ...] = ()

    # In the user's checkout only.
    # Its agents' commits, among those of the user and of other tasks, each with its mark.
    # None where they were never told apart.
    own_commits: Mapping[str, str] | None = field(default_factory=dict)
    own_span: tuple[str, ...] = ()  # The commit before the first of them, and the last.
    own_paths: tuple[str, ...] = ()  # What they change.
    users_files: tuple[str, ...] = ()  # Those with the user's edits, whoever has added to them.
    swept_up: tuple[str, ...] = ()  # Of those, the ones that an agent committed by accident.
    withdrawal: str = ""  # Our commit that put protected files back.


class TaskEdits(NamedTuple):
    """A copy of the tasks file, before and after an agent changed it."""

    before: bytes
    after: bytes


class Mistake(Exception):
    """Something that an agent did with git, and has to put right. The text says what."""


class Harm(Exception):
    """Something that an agent did, and that a person has to look at. The text says what."""


class Changes(NamedTuple):
    base: str
    head: str
    paths: list[str]  # Never the tasks file.


class Workspace(Protocol):
    """It is made anew for each step, and all that it has to remember is in `place`."""

    place: Place

    def pick_up(self, *, is_integrating: bool) -> bool:
        """Take kept work as it is now, whatever the user did to it. False if it is gone."""
        ...

    def open(self, subject: str, worker: int) -> None:
        """Get ready for a developer. `subject` names the task in any commit of ours."""
        ...

    def enter(self) -> Site:
        """Where the developer is to run."""
        ...

    def collect(self) -> TaskEdits | None:
        """Note what an agent did. Returns its changes to a copy of the tasks file."""
        ...

    def drop_task_edits(self) -> None:
        """Take those changes out of the work, once they are in the live file."""
        ...

    def has_new_code(self) -> bool:
        """Whether the last developer committed anything but the tasks file."""
        ...

    def has_loose_changes(self) -> bool:
        """Whether its agents have changed something, and not committed it."""
        ...

    def after_developer(self, doings: Doings) -> None:
        """Repair at once what cannot wait until it has finished. May raise Mistake or Harm."""
        ...

    def finish(self, subject: str) -> None:
        """Make the head hold the work that its developer calls finished, or raise Mistake."""
        ...

    def changes(self) -> Changes | None:
        """What the work comes to. None where there is no commit to compare with."""
        ...

    def clues(self) -> list[str]:
        """Where work that changed nothing may have gone."""
        ...

    def misplaced_work(self) -> str | None:
        """Where work seems to have gone, other than onto its branch."""
        ...

    def keep(self, subject: str, *, is_finished: bool = False, as_it_is: bool = False) -> int:
        """Make unlanded work safe. Returns how many commits it has."""
        ...

    def close(self, *, keep: bool) -> None: ...
