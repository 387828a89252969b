"""Work in the user's own checkout, where agents commit to the branch themselves.

Nothing is committed for them: an uncommitted change may be the user's.
"""

from dataclasses import replace

from taskgraph_git.git.status import status_of
from taskgraph_git.git.trees import changed_paths, differ_in_code
from taskgraph_git.run.commands import Site
from taskgraph_git.run.run import Run
from taskgraph_git.tasks.disk import state_of
from taskgraph_git.workspace.base import Place

# Such as the one that this run is writing.
_LOGS = (".log", "nohup.out")


class InPlace:
    def __init__(self, run: Run, place: Place, *, is_judged: bool) -> None:
        """Where work `is_judged`, by a check or by reviewers, it has to be in a commit."""
        self._run, self._project, self.place = run, run.project, place
        checkout = run.project.checkout
        self._git = run.git(checkout) if checkout else None
        self._is_judged = is_judged

    def pick_up(self, *, is_integrating: bool) -> bool:
        head = self._head()
        if self._was_undone_by(head):
            self.place = Place()
            return False
        self.place = replace(self.place, start=head)
        return True

    def open(self, subject: str, worker: int) -> None:
        place, head = self.place, self._head()
        changes = self._changes()
        self.place = replace(
            place,
            base=place.base or head,
            start=place.start or head,
            before=head,
            head=head,
            local_files={path: was for path, was in changes.items() if path not in place.leftovers},
        )

    def enter(self) -> Site:
        return Site(self._project.root)

    def collect(self) -> None:
        local, changes = self.place.local_files, self._changes()
        changed = [path for path, state in changes.items() if state != local.get(path)]
        leftovers = [path for path in changed if not path.endswith(_LOGS)]
        self.place = replace(self.place, head=self._head(), leftovers=tuple(leftovers))

    def drop_task_edits(self) -> None:
        """Its tasks file is the live one."""

    def has_new_code(self) -> bool:
        return self._has_code_since(self.place.before)

    def finish(self, subject: str) -> None:
        if self.place.leftovers and self._has_code_since(self.place.base):
            self._run.notice(f"Not committed, and so not checked: {self._leftover_names()}.")

    def misplaced_work(self) -> str | None:
        if self.place.leftovers and not self._has_code_since(self.place.base):
            return f"it has no commit, and these changes are in none: {self._leftover_names()}"
        return None

    def keep(self, subject: str) -> int:
        start, head = self.place.start, self.place.head
        if not (self._git and start and head) or start == head:
            return 0
        return int(self._git.maybe("rev-list", "--count", f"{start}..{head}") or 0)

    def close(self, *, keep: bool) -> None:
        self.place = replace(self.place, start="")

    def _head(self) -> str:
        return (self._git and self._git.commit_id("HEAD")) or ""

    def _has_code_since(self, commit: str) -> bool:
        head = self.place.head
        if not (self._git and commit and head):
            return commit != head
        return differ_in_code(self._git, commit, head, self._project.tasks_path_in_git)

    def _was_undone_by(self, commit: str) -> bool:
        """Whether the user has reverted or dropped all that the work changed."""
        git, base, head = self._git, self.place.base, self.place.head
        if not (git and commit and all(git.commit_id(known) for known in (base, head))):
            return False
        own = set(changed_paths(git, base, head)) - {self._project.tasks_path_in_git}
        return bool(own) and own.isdisjoint(changed_paths(git, base, commit))

    def _leftover_names(self) -> str:
        return ", ".join(self.place.leftovers[:10])

    def _changes(self) -> dict[str, str]:
        """The state of each uncommitted file, apart from our own."""
        if not (self._git and self._is_judged):
            return {}
        files = {path: self._git.folder / path for path in status_of(self._git).changed}
        ours = self._project.folder
        return {name: state_of(path) for name, path in files.items() if ours not in path.parents}
