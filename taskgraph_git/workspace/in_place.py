"""Work in the user's own checkout, where agents commit to the branch themselves.

Nothing is committed for them: an uncommitted change may be the user's.
"""

import time
from collections.abc import Collection, Sequence
from dataclasses import replace

from taskgraph_git.git.command import Git, literal
from taskgraph_git.git.hooks import Hooks
from taskgraph_git.git.operations import operation_in
from taskgraph_git.git.status import status_of
from taskgraph_git.git.trees import changed_paths, differ_in_code
from taskgraph_git.guard.barred import File, barred_in, complaint_about, files_in, take_out
from taskgraph_git.guard.escort import Doings
from taskgraph_git.guard.kept import copy_file, kept_folder
from taskgraph_git.guard.user_edits import UserEdits
from taskgraph_git.run.commands import Site
from taskgraph_git.run.run import Run
from taskgraph_git.tasks.disk import state_of
from taskgraph_git.workspace import clues
from taskgraph_git.workspace.base import Changes, Harm, Mistake, Place
from taskgraph_git.workspace.own_commits import OwnCommits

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
        self._find_own_commits(head)
        return True

    def open(self, subject: str, worker: int) -> None:
        head, changes = self._head(), self._changes()
        self._find_own_commits(head)
        place = self.place
        local = {path: was for path, was in changes.items() if path not in place.leftovers}
        self.place = replace(
            place,
            base=place.base or head,
            start=place.start or head,
            before=head,
            head=head,
            opened_at=place.opened_at or time.time_ns(),
            local_files=local,
            users_files=tuple(p for p in changes if p in local or p in place.users_files),
            withdrawal="",
        )

    def enter(self) -> Site:
        if self._git:
            UserEdits(self._run, self._git).copy([*self.place.users_files, *self._private_files])
        return Site(self._project.root)

    def collect(self) -> None:
        local, changes = self.place.local_files, self._changes()
        changed = [path for path, state in changes.items() if state != local.get(path)]
        leftovers = [path for path in changed if self._could_be_work(path)]
        self.place = replace(self.place, head=self._head(), leftovers=tuple(leftovers))

    def after_developer(self, doings: Doings) -> None:
        git = self._git
        if git is None:
            return
        edits = UserEdits(self._run, git)
        self._note_unchanged(edits.unchanged())
        try:
            self._take_out_what_cannot_stay(git, doings)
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
        differing = changed_paths(self._git, base, head) if place.own_paths else []
        return Changes(base, head, sorted(set(differing) & set(place.own_paths)))

    def clues(self) -> list[str]:
        assert self._git
        return clues.new_ignored_files(self._git, self.place.opened_at, self._project.folder)

    def withdraw(self, paths: Collection[str], subject: str) -> None:
        """Commit the paths as they were before the work, apart from those that others changed."""
        git, place = self._git, self.place
        if not (git and paths and place.own_span):
            return
        since = git("rev-list", f"{place.own_span[0]}..HEAD", "--").split()
        others = [commit for commit in since if commit not in (place.own_commits or ())]
        if paths := set(paths).difference(file.path for file in files_in(git, others)):
            message = f"Put back protected files after {subject}"
            self._commit_as_in(git, place.own_span[0], paths, message)
            self.place = replace(self.place, withdrawal=self.place.head)

    def reinstate(self, subject: str) -> None:
        """Undo `withdraw`, for the paths that nobody has changed since."""
        git, withdrawal = self._git, self.place.withdrawal
        if git and withdrawal and git.commit_id(withdrawal):
            paths = set(changed_paths(git, f"{withdrawal}^", withdrawal))
            if paths := paths.difference(changed_paths(git, withdrawal, "HEAD")):
                self._commit_as_in(git, f"{withdrawal}^", paths, f"Accept all of {subject}")
        self.place = replace(self.place, withdrawal="")

    def keep(self, subject: str, *, is_finished: bool = False, as_it_is: bool = False) -> int:
        start, head = self.place.start, self.place.head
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

    def _commit_as_in(self, git: Git, source: str, paths: set[str], message: str) -> None:
        folder, specs = kept_folder(self._run, "protected"), [literal(path) for path in paths]
        for path in paths.intersection(self._changes()):
            copy_file(git.folder / path, folder / path)
            self._run.notice(f"The uncommitted version of {path} is kept in {folder}")
        git("restore", f"--source={source}", "--staged", "--worktree", "--", *specs)
        commit = ("commit", "-q", "-F", "-", "--", *specs)
        git.using(Hooks(git).off)(*commit, stdin=message.encode(errors="replace"))
        self.place = replace(self.place, head=self._head())
        self._find_own_commits(self.place.head, [self.place.head])

    def _find_own_commits(
        self, head: str, new: Collection[str] = ()
    ) -> tuple[OwnCommits, list[File]] | None:
        """Note them, and what they change. None if the work has never had any."""
        git, place = self._git, self.place
        if git is None or (place.own_commits == {} and not new):
            return None
        own = OwnCommits(git, place.base, head, place.own_commits, new)
        files = files_in(git, list(own.marks))
        paths = {file.path for file in files} - {self._project.tasks_path_in_git, *place.swept_up}
        self.place = replace(
            place, own_commits=own.marks, own_span=own.span(), own_paths=tuple(sorted(paths))
        )
        return own, files

    def _take_out_what_cannot_stay(self, git: Git, doings: Doings) -> None:
        """What is barred, and the user's files that `git add -A` has swept up."""
        head, secrets, earlier = self._head(), self._run.secrets, self.place.own_commits or {}
        if not (found := self._find_own_commits(head, doings.commits)):
            return
        own, files = found
        users = self._unchanged_local_files()
        new_files = [file for file in files if file.commit not in earlier]
        swept = [file for file in new_files if file.path in users and not doings.names(file.path)]
        self._note_swept_up({file.path for file in swept}, {file.path for file in new_files})
        barred = barred_in(git, secrets, list(own.marks), self.place.base, files)
        if not (barred or swept):
            return
        faulty = {each.commit for each in barred}.union(file.commit for file in swept)
        parent = own.parent_to_rewrite_from(faulty)
        if parent is None and barred:
            where = barred[0].commit[:12]
            raise Harm(f"{barred[0]}, in {where}; rewrite that commit before you push")
        if parent is None:
            return
        paths = sorted({file.path for file in swept})
        left = take_out(git.using(Hooks(git).off), secrets, parent, head, paths)
        if paths:
            names = ", ".join(paths[:10])
            self._run.notice(f"Changes from before the task are taken out of its commits: {names}")
        head = self._head()
        self._find_own_commits(head, [head] if head != parent else [])
        if its_own := [each for each in left if each.path not in paths]:
            raise Mistake(complaint_about(its_own))

    def _note_swept_up(self, swept: set[str], committed: set[str]) -> None:
        place = self.place
        meant = committed.difference(swept, [self._project.tasks_path_in_git])
        self.place = replace(
            place,
            swept_up=tuple(sorted(swept.union(place.swept_up) - meant)),
            own_paths=tuple(sorted(meant.union(place.own_paths) - swept)),
        )

    def _note_unchanged(self, paths: Collection[str]) -> None:
        """`git stash` and `git stash pop` write a file anew, and it is still the user's."""
        assert self._git
        local, top = self.place.local_files, self._git.folder
        states = {path: state_of(top / path) for path in paths if path in local}
        self.place = replace(self.place, local_files={**local, **states})

    def _unchanged_local_files(self) -> set[str]:
        assert self._git
        top, states = self._git.folder, self.place.local_files
        return {path for path, was in states.items() if state_of(top / path) == was}

    def _changes(self) -> dict[str, str]:
        """The state of each uncommitted file but the tasks file."""
        if not self._git:
            return {}
        paths = set(status_of(self._git).changed) - {self._project.tasks_path_in_git}
        return {path: state_of(self._git.folder / path) for path in sorted(paths)}

    def _could_be_work(self, path: str) -> bool:
        assert self._git
        file, project = self._git.folder / path, self._project
        is_ours = project.folder in file.parents and file != project.config_path
        return not (is_ours or path.endswith(_LOGS))
