"""Guarding the user's own branch, to which a sequential run's agents commit directly."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from taskgraph_git.git.command import Git, literal
from taskgraph_git.git.hooks import Hooks
from taskgraph_git.git.status import status_of
from taskgraph_git.git.task_commits import SET_UP_SUBJECT
from taskgraph_git.git.trees import changed_paths
from taskgraph_git.guard.barred import File, barred_in, complaint_about, files_in, take_out
from taskgraph_git.guard.escort import Doings
from taskgraph_git.guard.kept import copy_file, kept_folder
from taskgraph_git.run.run import Run
from taskgraph_git.tasks.disk import state_of
from taskgraph_git.workspace.base import Harm, Mistake, Workspace
from taskgraph_git.workspace.own_commits import OwnCommits


class SharedBranch:
    def __init__(self, run: Run, git: Git, workspace: Workspace) -> None:
        """What it learns goes into the place of `workspace`."""
        self._run, self._git, self._workspace = run, git, workspace
        self._tasks_path = run.project.tasks_path_in_git

    def find_own_commits(
        self, head: str, new: Collection[str] = ()
    ) -> tuple[OwnCommits, list[File]] | None:
        """Note them, and what they change. None if the work has never had any."""
        git, place = self._git, self._workspace.place
        if place.own_commits == {} and not new:
            return None
        own = OwnCommits(git, place.base, head, place.own_commits, new)
        files = files_in(git, list(own.marks))
        paths = {file.path for file in files} - {self._tasks_path, *place.swept_up}
        self._update(own_commits=own.marks, own_span=own.span(), own_paths=tuple(sorted(paths)))
        return own, files

    def take_out_what_cannot_stay(self, doings: Doings) -> None:
        """What is barred, and the user's files that `git add -A` has swept up."""
        git, secrets = self._git, self._run.secrets
        head, earlier = doings.head or self._head(), self._workspace.place.own_commits or {}
        if not (found := self.find_own_commits(head, doings.commits)):
            return
        own, files = found
        new_files = [file for file in files if file.commit not in earlier]
        swept = self._swept_up(new_files, doings)
        self._note_swept_up({file.path for file in swept}, {file.path for file in new_files})
        barred = barred_in(git, secrets, list(own.marks), self._workspace.place.base, files)
        if not (barred or swept):
            return
        faulty = {each.commit for each in barred}.union(file.commit for file in swept)
        parent = own.parent_to_rewrite_from(faulty)
        if parent is None and barred:
            where = barred[0].commit[:12]
            raise Harm(f"{barred[0]}, in {where}; rewrite that commit before you push")
        if parent is None:
            return
        paths = {file.path for file in swept}
        left = take_out(git.using(Hooks(git).off), secrets, parent, head, paths)
        if paths:
            names = ", ".join(sorted(paths)[:10])
            self._run.notice(f"Changes from before the task are taken out of its commits: {names}")
        head = self._head()
        self.find_own_commits(head, [head] if head != parent else [])
        if its_own := [each for each in left if each.path not in paths]:
            raise Mistake(complaint_about(its_own))

    def withdraw(self, paths: Collection[str], subject: str) -> None:
        """Commit the paths as they were before the work, apart from those that others changed."""
        git, place = self._git, self._workspace.place
        if not (paths and place.own_span):
            return
        since = git("rev-list", f"{place.own_span[0]}..HEAD", "--").split()
        others = [commit for commit in since if commit not in (place.own_commits or ())]
        if paths := set(paths).difference(file.path for file in files_in(git, others)):
            message = f"Put back protected files after {subject}"
            self._commit_as_in(place.own_span[0], paths, message)
            self._update(withdrawal=self._workspace.place.head)

    def reinstate(self, subject: str) -> None:
        """Undo `withdraw`, for the paths that nobody has changed since."""
        git, withdrawal = self._git, self._workspace.place.withdrawal
        if withdrawal and git.commit_id(withdrawal):
            paths = set(changed_paths(git, f"{withdrawal}^", withdrawal))
            if paths := paths.difference(changed_paths(git, withdrawal, "HEAD")):
                self._commit_as_in(f"{withdrawal}^", paths, f"Accept all of {subject}")
        self._update(withdrawal="")

    def _commit_as_in(self, source: str, paths: set[str], message: str) -> None:
        git = self._git
        folder, specs = kept_folder(self._run, "protected"), [literal(path) for path in paths]
        for path in paths.intersection(status_of(git).changed):
            copy_file(git.folder / path, folder / path)
            self._run.notice(f"The uncommitted version of {path} is kept in {folder}")
        git("restore", f"--source={source}", "--staged", "--worktree", "--", *specs)
        commit = ("commit", "-q", "-F", "-", "--", *specs)
        message = self._run.messages.best(message)
        git.using(Hooks(git).off)(*commit, stdin=message.encode(errors="replace"))
        self._update(head=self._head())
        self.find_own_commits(self._workspace.place.head, [self._workspace.place.head])

    def _swept_up(self, files: list[File], doings: Doings) -> list[File]:
        git, place = self._git, self._workspace.place
        states = place.local_files
        users = {path for path, was in states.items() if state_of(git.folder / path) == was}
        swept = [file for file in files if file.path in users and not doings.names(file.path)]
        if not (swept and place.before) or self._has_no_code_yet(place.before):
            return []
        tracked = set(git.paths("ls-tree", "-r", "-z", "--name-only", place.before))
        return [f for f in swept if f.path in tracked or not doings.names_folder_of(f.path)]

    def _has_no_code_yet(self, commit: str) -> bool:
        """`go` has made the repository, so no work runs without the user's files."""
        code = f":(top,literal,exclude){self._tasks_path}"
        subjects = self._git("log", "-2", "--no-show-signature", "--format=%s", commit, "--", code)
        return "\n" not in subjects and SET_UP_SUBJECT.lower() in subjects.lower()

    def _note_swept_up(self, swept: set[str], committed: set[str]) -> None:
        place = self._workspace.place
        meant = committed.difference(swept, [self._tasks_path])
        self._update(
            swept_up=tuple(sorted(swept.union(place.swept_up) - meant)),
            own_paths=tuple(sorted(meant.union(place.own_paths) - swept)),
        )

    def _head(self) -> str:
        return self._git.commit_id("HEAD") or ""

    def _update(self, **changes: Any) -> None:
        self._workspace.place = replace(self._workspace.place, **changes)
