"""Work in the user's own checkout, where agents commit to the branch themselves.

Nothing is committed for them: an uncommitted change may be the user's.
"""

import time
from collections.abc import Collection, Sequence
from dataclasses import replace

from taskgraph_git.git.command import Git, literal
from taskgraph_git.git.hooks import Hooks
from taskgraph_git.git.status import status_of
from taskgraph_git.git.trees import changed_paths, differ_in_code
from taskgraph_git.guard.barred import Barred, barred_in, complaint_about, files_in, take_out
from taskgraph_git.guard.kept import copy_file, kept_folder
from taskgraph_git.guard.user_edits import UserEdits
from taskgraph_git.run.commands import Site
from taskgraph_git.run.run import Run
from taskgraph_git.tasks.disk import state_of
from taskgraph_git.workspace import clues
from taskgraph_git.workspace.base import Changes, Harm, Mistake, Place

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
        self._is_judged, self._private_files = is_judged, private_files

    def pick_up(self, *, is_integrating: bool) -> bool:
        head = self._head()
        if self._was_undone_by(head):
            self.place = Place()
            return False
        self.place = replace(self.place, start=head)
        self._look_at_what_was_cut_off(head)
        return True

    def open(self, subject: str, worker: int) -> None:
        head = self._head()
        self._look_at_what_was_cut_off(head)
        place, changes = self.place, self._changes()
        self.place = replace(
            place,
            base=place.base or head,
            start=place.start or head,
            before=head,
            head=head,
            is_unseen=True,
            opened_at=place.opened_at or time.time_ns(),
            local_files={path: was for path, was in changes.items() if path not in place.leftovers},
        )

    def enter(self) -> Site:
        if self._git:
            UserEdits(self._run, self._git).copy([*self.place.local_files, *self._private_files])
        return Site(self._project.root)

    def collect(self) -> None:
        local, changes = self.place.local_files, self._changes()
        changed = [path for path, state in changes.items() if state != local.get(path)]
        leftovers = [path for path in changed if not path.endswith(_LOGS)]
        self.place = replace(self.place, head=self._head(), leftovers=tuple(leftovers))

    def after_developer(self, own_commits: Collection[str] | None) -> None:
        git, place = self._git, self.place
        if git is None:
            return
        commits = self._new_commits(git)
        own = [commit for commit in commits if own_commits is None or commit in own_commits]
        try:
            self._take_out_what_is_barred(git, commits, own)
        finally:
            if restored := UserEdits(self._run, git).restore(place.before):
                states = {path: state_of(git.folder / path) for path in restored}
                self.place = replace(self.place, local_files={**place.local_files, **states})
                self.collect()

    def drop_task_edits(self) -> None:
        """Its tasks file is the live one."""

    def has_new_code(self) -> bool:
        before, head = self.place.before, self.place.head
        if not (self._git and before and head):
            return before != head
        return differ_in_code(self._git, before, head, self._project.tasks_path_in_git)

    def finish(self, subject: str) -> None:
        """Its commits are on the branch already."""

    def misplaced_work(self) -> str | None:
        if self._is_judged and self.place.leftovers and not self.place.own_paths:
            names = ", ".join(self.place.leftovers[:10])
            return f"it has no commit, and these changes are in none: {names}"
        return None

    def changes(self) -> Changes | None:
        place = self.place
        if not (self._git and place.base and place.head):
            return None
        differing = changed_paths(self._git, place.base, place.head) if place.own_paths else []
        return Changes(place.base, place.head, sorted(set(differing) & set(place.own_paths)))

    def clues(self) -> list[str]:
        assert self._git
        return clues.new_ignored_files(self._git, self.place.opened_at, self._project.folder)

    def withdraw(self, paths: Collection[str], subject: str) -> None:
        """Commit the paths as they were before the work."""
        if not (self._git and paths):
            return
        git, specs = self._git, [literal(path) for path in paths]
        folder = kept_folder(self._run, "protected")
        for path in set(paths).intersection(self._changes()):
            copy_file(git.folder / path, folder / path)
            self._run.notice(f"The uncommitted version of {path} is kept in {folder}")
        git("restore", f"--source={self.place.base}", "--staged", "--worktree", "--", *specs)
        message = f"Put back protected files after {subject}".encode(errors="replace")
        git.using(Hooks(git).off)("commit", "-q", "-F", "-", "--", *specs, stdin=message)
        self.place = replace(self.place, head=self._head())

    def keep(self, subject: str, *, is_finished: bool = False, as_it_is: bool = False) -> int:
        start, head = self.place.start, self.place.head
        self.place = replace(self.place, is_unseen=False)
        if not (self._git and start and head) or start == head:
            return 0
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

    def _new_commits(self, git: Git) -> list[str]:
        """Since its developer began, oldest first."""
        before, head = self.place.before, self.place.head
        if not head or head == before:
            return []
        known = ("--not", "--remotes", *filter(None, [before]))
        return git("rev-list", "--reverse", "--topo-order", head, *known, "--").split()

    def _look_at(self, git: Git, own: list[str]) -> list[Barred]:
        """Note what those commits change. The user's files that they swept up are no work."""
        place, files = self.place, files_in(git, own)
        not_work = {self._project.tasks_path_in_git, *self._unchanged_local_files()}
        paths = {file.path for file in files}.difference(not_work).union(place.own_paths)
        self.place = replace(place, own_paths=tuple(sorted(paths)), is_unseen=False)
        return barred_in(git, self._run.secrets, own, place.before, files)

    def _look_at_what_was_cut_off(self, head: str) -> None:
        """Others may have committed since, so nothing can be rewritten any more."""
        if self._git and self.place.is_unseen and self._git.commit_id(self.place.before):
            self.place = replace(self.place, head=head)
            if found := self._look_at(self._git, self._new_commits(self._git)):
                raise _cannot_take_out(found[0])

    def _take_out_what_is_barred(self, git: Git, commits: list[str], own: list[str]) -> None:
        place, secrets, users = self.place, self._run.secrets, self._unchanged_local_files()
        found = self._look_at(git, own)
        if not found:
            return
        first = min(commits.index(each.commit) for each in found)
        parent = git.commit_id(f"{commits[first]}^")
        since = git("rev-list", f"{parent}..{place.head}", "--").split() if parent else []
        if parent is None or not set(since).issubset(own):
            raise _cannot_take_out(found[0])
        left = take_out(git.using(Hooks(git).off), secrets, parent, place.head)
        self.collect()
        # `git add -A` sweeps up the user's own files, for which the work is none the worse.
        if its_own := [each for each in left if each.path not in users]:
            raise Mistake(complaint_about(its_own))

    def _unchanged_local_files(self) -> set[str]:
        assert self._git
        top, states = self._git.folder, self.place.local_files
        return {path for path, was in states.items() if state_of(top / path) == was}

    def _changes(self) -> dict[str, str]:
        """The state of each uncommitted file, apart from our own."""
        if not self._git:
            return {}
        project = self._project
        files = {path: self._git.folder / path for path in status_of(self._git).changed}
        return {
            name: state_of(path)
            for name, path in files.items()
            if project.folder not in path.parents or path == project.config_path
        }


def _cannot_take_out(barred: Barred) -> Harm:
    return Harm(f"{barred}, in {barred.commit[:12]}; rewrite that commit before you push")
