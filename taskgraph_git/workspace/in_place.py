"""Work in the user's own checkout, where agents commit to the branch themselves."""

from dataclasses import replace

from taskgraph_git.git.command import GitError, literal, nul_separated
from taskgraph_git.git.status import status_of
from taskgraph_git.git.trees import differ_in_code
from taskgraph_git.run.commands import Site
from taskgraph_git.run.run import Run
from taskgraph_git.workspace.base import Mistake, Place
from taskgraph_git.workspace.tree import state_of


class InPlace:
    def __init__(self, run: Run, place: Place, *, is_judged: bool) -> None:
        """Where work `is_judged`, by a check or by reviewers, it has to be in a commit."""
        self._project, self.place = run.project, place
        checkout = run.project.checkout
        self._git = run.git(checkout) if checkout else None
        self._is_judged = is_judged
        self._has_just_worked = False

    def pick_up(self, *, is_integrating: bool) -> bool:
        self.place = replace(self.place, start=self._head())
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
        self._has_just_worked = True
        return Site(self._project.root)

    def collect(self) -> None:
        # A file that the user had changed too is not ours to commit.
        leftovers = tuple(path for path in self._changes() if path not in self.place.local_files)
        self.place = replace(self.place, head=self._head(), leftovers=leftovers)

    def drop_task_edits(self) -> None:
        """Its tasks file is the live one."""

    def has_new_code(self) -> bool:
        before, head = self.place.before, self.place.head
        if not (self._git and before and head):
            return before != head
        return differ_in_code(self._git, before, head, self._project.tasks_path_in_git)

    def finish(self, subject: str) -> None:
        """An agent that committed has chosen its files, and the rest may be the user's."""
        if not (self._git and self.place.head) or self.has_new_code():
            return
        if mixed := self._users_files_that_changed():
            raise Mistake(f"its changes to {', '.join(mixed[:10])} are not committed")
        if not self.place.leftovers:
            return
        if not self._has_just_worked:
            raise Mistake(f"these are not committed: {', '.join(self.place.leftovers[:10])}")
        listed = ("--pathspec-from-file=-", "--pathspec-file-nul")
        paths = nul_separated(map(literal, self.place.leftovers))
        try:
            self._git.attempt("add", "--all", *listed, stdin=paths)
            self._git("commit", "-q", "-m", f"Finish {subject}", "--only", *listed, stdin=paths)
        except GitError as error:
            raise Mistake(f"the commit of its changes was refused:\n{error.output}") from None
        self.collect()

    def misplaced_work(self) -> None:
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

    def _changes(self) -> dict[str, str]:
        """The state of each uncommitted file, apart from our own."""
        if not (self._git and self._is_judged):
            return {}
        files = {path: self._git.folder / path for path in status_of(self._git).changed}
        ours = self._project.folder
        return {name: state_of(path) for name, path in files.items() if ours not in path.parents}

    def _users_files_that_changed(self) -> list[str]:
        if not (self._has_just_worked and self.place.local_files):
            return []
        now = self._changes()
        return [path for path, was in self.place.local_files.items() if now.get(path, was) != was]
