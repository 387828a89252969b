"""Work in the user's own checkout, where agents commit to the branch themselves.

Nothing is committed for them: an uncommitted change may be the user's.
"""

import time
from collections.abc import Collection, Sequence
from dataclasses import replace

from taskgraph_git.git.operations import operation_in
from taskgraph_git.git.status import status_of
from taskgraph_git.git.trees import changed_paths, differ_in_code
from taskgraph_git.guard.escort import Doings
from taskgraph_git.guard.user_edits import UserEdits
from taskgraph_git.run.commands import Site
from taskgraph_git.run.run import Run
from taskgraph_git.tasks.disk import state_of
from taskgraph_git.workspace import clues
from taskgraph_git.workspace.base import Changes, Harm, Place
from taskgraph_git.workspace.shared_branch import SharedBranch

# Such as the one that this run is writing.
_LOGS = (".log", "nohup.out")


class InPlace:
    def __init__(
        self, run: Run, place: Place, private_files: Sequence[str], *, is_judged: bool
    ) -> None:
        """Where work `is_judged`, by a check or by reviewers, it has to be in a commit.

        `private_files` are ignored files of the user's that could not be made again.
        """
        self._run, self._project, self.place = run, run.project, place
        checkout = run.project.checkout
        self._git = run.git(checkout) if checkout else None
        self.branch = SharedBranch(run, self._git, self) if self._git else None
        self._is_judged, self._private_files = is_judged, private_files

    def pick_up(self, *, is_integrating: bool) -> bool:
        head = self._head()
        if self._was_undone_by(head):
            self.place = Place()
            return False
        self.place = replace(self.place, start=head)
        if self.branch:
            self.branch.find_own_commits(head)
        return True

    def open(self, subject: str, worker: int) -> None:
        head, changes = self._head_and_changes()
        if self.branch:
            self.branch.find_own_commits(head)
        place = self.place
        leftovers = set(place.leftovers)
        local = {path: was for path, was in changes.items() if path not in leftovers}
        users = {*local, *place.users_files}
        self.place = replace(
            place,
            base=place.base or head,
            start=place.start or head,
            before=head,
            head=head,
            opened_at=place.opened_at or time.time_ns(),
            local_files=local,
            users_files=tuple(path for path in changes if path in users),
            withdrawal="",
        )

    def enter(self) -> Site:
        if self._git:
            UserEdits(self._run, self._git).copy([*self.place.users_files, *self._private_files])
        return Site(self._project.root)

    def collect(self) -> None:
        local, (head, changes) = self.place.local_files, self._head_and_changes()
        changed = [path for path, state in changes.items() if state != local.get(path)]
        leftovers = [path for path in changed if self._could_be_work(path)]
        self.place = replace(self.place, head=head, leftovers=tuple(leftovers))

    def after_developer(self, doings: Doings) -> None:
        if not (self._git and self.branch):
            return
        edits = UserEdits(self._run, self._git)
        self._note_unchanged(edits.unchanged())
        try:
            self.branch.take_out_what_cannot_stay(doings)
        finally:
            edits.restore(self.place.before, doings)
            self._note_unchanged(edits.unchanged())
            self.collect()

    def drop_task_edits(self) -> None:
        """Its tasks file is the live one."""

    def has_new_code(self) -> bool:
        before, head = self.place.before, self.place.head
        if not (self._git and before and head):
            return before != head
        return differ_in_code(self._git, before, head, self._project.tasks_path_in_git)

    def has_loose_changes(self) -> bool:
        return not set(self.place.leftovers).issubset(self.place.users_files)

    def finish(self, subject: str) -> None:
        """Its commits are on the branch already, unless they are on none."""
        if operation_in(self._project.git_dir).name == "rebase":
            raise Harm("a rebase is unfinished in your checkout, so its commits are on no branch")

    def misplaced_work(self) -> str | None:
        if self._is_judged and self.place.leftovers and not self.place.own_paths:
            names = ", ".join(self.place.leftovers[:10])
            return f"it has no commit, and these changes are in none: {names}"
        return None

    def changes(self) -> Changes | None:
        place = self.place
        if not (self._git and place.base and place.head):
            return None
        base, head = place.own_span or (place.base, place.head)
        differing: Collection[str] = place.own_paths
        if differing and len(place.own_commits or ()) > 1:  # One may have undone another.
            differing = changed_paths(self._git, base, head)
        return Changes(base, head, sorted(set(differing) & set(place.own_paths)))

    def clues(self) -> list[str]:
        assert self._git
        return clues.new_ignored_files(self._git, self.place.opened_at, self._project.folder)

    def keep(self, subject: str, *, is_finished: bool = False, as_it_is: bool = False) -> int:
        start, head = self.place.start, self.place.head
        if not (self._git and start and head) or start == head:
            return 0
        if self.place.own_span == (start, head):
            return len(self.place.own_commits or ())
        return int(self._git.maybe("rev-list", "--count", f"{start}..{head}") or 0)

    def close(self, *, keep: bool) -> None:
        self.place = replace(self.place, start="")

    def _head(self) -> str:
        return (self._git and self._git.commit_id("HEAD")) or ""

    def _was_undone_by(self, commit: str) -> bool:
        """Whether the user has reverted or dropped all that the work changed."""
        git, base, head = self._git, self.place.base, self.place.head
        if not (git and commit and all(git.commit_id(known) for known in (base, head))):
            return False
        own = set(changed_paths(git, base, head)) - {self._project.tasks_path_in_git}
        return bool(own) and own.isdisjoint(changed_paths(git, base, commit))

    def _note_unchanged(self, paths: Collection[str]) -> None:
        """`git stash` and `git stash pop` write a file anew, and it is still the user's."""
        assert self._git
        local, top = self.place.local_files, self._git.folder
        states = {path: state_of(top / path) for path in paths if path in local}
        self.place = replace(self.place, local_files={**local, **states})

    def _head_and_changes(self) -> tuple[str, dict[str, str]]:
        """The changes are the state of each uncommitted file but the tasks file."""
        if not self._git:
            return "", {}
        status, top = status_of(self._git), self._git.folder
        paths = sorted(set(status.changed) - {self._project.tasks_path_in_git})
        head = "" if status.head == "(initial)" else status.head
        return head, {path: state_of(top / path) for path in paths}

    def _could_be_work(self, path: str) -> bool:
        assert self._git
        file, project = self._git.folder / path, self._project
        is_ours = project.folder in file.parents and file != project.config_path
        return not (is_ours or path.endswith(_LOGS))
