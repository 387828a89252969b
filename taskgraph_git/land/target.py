"""The user's branch. It only moves forward, and this is the only code that moves it."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from enum import StrEnum, auto
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.command import GitError, literal
from taskgraph_git.git.operations import operation_in
from taskgraph_git.git.trees import Spine
from taskgraph_git.git.unlanded import has_landed
from taskgraph_git.land.checkout import restored_on_failure
from taskgraph_git.run.processes import is_waiting_in
from taskgraph_git.run.run import Run
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.file import TasksFile

_SPINES_KEPT = 100
_TRIES = 20
_LOCK_SECONDS = 2
_EDITOR_SECONDS = 1800


class Position(NamedTuple):
    tip: str
    checked_out: bool


class Style(StrEnum):
    """What a landing leaves in the history."""

    MERGE = auto()
    SQUASH = auto()
    REBASE = auto()


class Draft(NamedTuple):
    """A commit that is still to be made: its code, and what it changes in the tasks file."""

    spine: Spine
    message: str
    edit: Callable[[TasksFile], None] | None = None
    author: Mapping[str, str] = {}  # As git's variables.


class Obstructed(TaskgraphError):
    """The checkout is in the way. Nothing was changed."""


class LocalBranch:
    def __init__(self, run: Run, ref: str) -> None:
        """The `ref` HEAD stands for whichever branch is checked out."""
        project = self._project = run.project
        assert project.checkout
        self._run, self._state_dir = run, project.shared_state_dir
        self.git = run.git(project.checkout)
        self.ref, self.name = ref, ref.removeprefix("refs/heads/")
        self.tasks_path = project.tasks_path_in_git
        self._spines: dict[str, Spine] = {}
        self.own_commits: set[str] = set()

    @cached_property
    def style(self) -> Style:
        if chosen := self._run.settings.land:
            return Style(chosen)
        wants_no_merges = self.git.maybe("config", "merge.ff") == "only"
        return Style.SQUASH if wants_no_merges else Style.MERGE

    def position(self) -> Position:
        found = self.git.maybe("rev-parse", self.ref, "--symbolic-full-name", "HEAD")
        tip, _, head = (found or self.git("rev-parse", "--verify", self.ref)).partition("\n")
        return Position(tip, self.ref in ("HEAD", head))

    def spine(self, tree_or_commit: str) -> Spine:
        known = self._spines.get(tree_or_commit)
        return known or self._keep(tree_or_commit, Spine(self.git, tree_or_commit, self.tasks_path))

    def commit(
        self,
        spine: Spine,
        parents: list[str],
        message: str,
        author: Mapping[str, str] | None = None,
    ) -> str:
        """A commit that is on no branch yet."""
        links = [word for parent in parents for word in ("-p", parent)]
        text = message.replace("\0", "").encode(errors="replace")
        commit = self.git.using(env=author)(
            "commit-tree", *self._signing, *links, f"{spine.tree}^{{tree}}", stdin=text
        )
        self._keep(commit, spine)
        self.own_commits.add(commit)
        return commit

    def lock(self) -> AbstractContextManager[object]:
        """Excludes every other loop of this repository. Take it before the tasks file's lock."""
        return disk.locked(self._state_dir / "landing.lock")

    def offer(self, commit: str, at: Position) -> bool:
        """Fast-forward, or raise Obstructed. False if the branch is no longer where `at` says."""
        try:
            self._fast_forward(commit, at)
        except GitError as error:
            if self.position() != at:
                return False
            if self.git.commit_id(commit) is None:
                raise  # `git gc` has taken it.
            raise Obstructed(error.output) from None
        tip = self.position().tip
        return tip == commit or self.git.is_ancestor(commit, tip)

    def offer_drafts(self, drafts: Sequence[Draft], at: Position) -> bool:
        """As `offer`, for commits that change the tasks file too. The caller holds the lock."""
        project = self._project
        was = disk.state_of(project.tasks_path.resolve())
        file = project.read() if self._is_live(at) else self._tasks_in(at.tip)
        top, blob = at.tip, self.spine(at.tip).blob
        for draft in drafts:
            if draft.edit:
                draft.edit(file)
                blob = self._store(file.render()) if self._tracks_tasks else blob
            top = self.commit(draft.spine.holding(blob), [top], draft.message, draft.author)
        if not self._offer_past_live_file(top, at):
            return False
        if self._is_live(at):
            with project.lock():
                if was != disk.state_of(project.tasks_path.resolve()):
                    file = project.read()
                    for edit in filter(None, (draft.edit for draft in drafts)):
                        edit(file)
                project.save(file)
        return True

    def has_landed(self, base: str, head: str) -> bool:
        """Whether the work is on the branch, also if the user squashed or picked it."""
        return has_landed(self.git, base, head, self.ref, self.tasks_path)

    def record(self, edit: Callable[[TasksFile], None], message: str) -> None:
        """Change the tasks file and commit it alone. The caller holds the lock."""
        has_edited_live_file = False
        for tries_left in reversed(range(_TRIES)):
            at = self.position()
            if self._is_live(at):
                with self._project.editing() as file:
                    if not has_edited_live_file:
                        edit(file)
                has_edited_live_file = True
            else:
                file = self._tasks_in(at.tip)
                edit(file)
            try:
                if self._commit_tasks(at, file.render(), message):
                    return
            except GitError as error:
                # `git gc` can take an object between two commands.
                if ".lock" in error.output or not tries_left:
                    raise
        raise TaskgraphError(
            f"The tasks file could not be committed: {self.name} keeps changing or is locked.",
            "Run this again when nothing else is writing to it.",
        )

    def rehearse(self) -> None:
        """Do what every landing does, to no effect."""
        self._run.messages.accepted("Update the tasks file\n")
        with self.lock():
            tip = self.position().tip
            if self._signing:
                self.commit(self.spine(tip), [tip], "Try signing\n")
            self._despite_locks("update-index", "--force-write-index")
            if self.git.maybe("update-ref", self.ref, tip, tip) is None:
                self._despite_locks("update-ref", self.ref, *[self.position().tip] * 2)

    @cached_property
    def _tracks_tasks(self) -> bool:
        is_inside = self._project.tasks_path.resolve().is_relative_to(self.git.folder)
        return is_inside and self.git.maybe("check-ignore", "--", self.tasks_path) is None

    @cached_property
    def _signing(self) -> list[str]:
        return self.git.signing_flags()

    def _is_live(self, at: Position) -> bool:
        """Whether the live file is the one to record in. The user may have switched branch."""
        return at.checked_out or not self._tracks_tasks

    def _tasks_in(self, commit: str) -> TasksFile:
        return TasksFile(self.git.output("cat-file", "--filters", f"{commit}:{self.tasks_path}"))

    def _store(self, tasks: bytes) -> str:
        return self.git("hash-object", "-w", "--stdin", f"--path={self.tasks_path}", stdin=tasks)

    def _stage(self, spine: Spine) -> None:
        entry = f"{spine.mode},{spine.blob},{self.tasks_path}"
        self._despite_locks("update-index", "--add", "--cacheinfo", entry)

    def _offer_past_live_file(self, commit: str, at: Position) -> bool:
        """git leaves a file alone, live edits and all, if its new version is staged already."""
        spine = self.spine(commit)
        is_free = at.checked_out and not operation_in(self._project.git_dir).name
        if not is_free or spine.blob == self.spine(at.tip).blob:
            return self.offer(commit, at)
        try:
            self._stage(spine)
        except GitError as error:
            raise Obstructed(error.output) from None
        has_moved = False
        try:
            has_moved = self.offer(commit, at)
        finally:
            if not has_moved:
                self.git.attempt("reset", "-q", "--", literal(self.tasks_path))
        return has_moved

    def _keep(self, name: str, spine: Spine) -> Spine:
        self._spines = {name: spine, **dict(islice(self._spines.items(), _SPINES_KEPT))}
        return spine

    def _fast_forward(self, commit: str, at: Position) -> None:
        if not at.checked_out:
            # Unlike update-ref, this refuses a branch that another worktree is using.
            quiet = ("-q", "--no-write-fetch-head", "--no-recurse-submodules", "--no-tags")
            self._despite_locks("fetch", *quiet, ".", f"{commit}:{self.ref}", at=at)
            return
        if operation := operation_in(self._project.git_dir).name:
            raise Obstructed(f"a {operation} is in progress in your checkout")
        plainly = ("-c", f"branch.{self.name}.mergeOptions=", "merge", "--no-verify-signatures")
        safely = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--quiet")
        with restored_on_failure(self.git, at.tip, commit, self._state_dir):
            self._despite_locks(*plainly, *safely, commit, at=at)

    def _despite_locks(self, *args: str, at: Position | None = None) -> None:
        """A prompt holds git's lock for a moment, and `git commit -a` while its editor is open."""
        began = last_in_use = time.monotonic()
        has_told = False
        while at is None or self.position() == at:
            done = self.git.attempt(*args)
            if not done.returncode:
                return
            error, now = self.git.failure(args, done), time.monotonic()
            if ".lock" not in error.output:
                raise error
            if now - last_in_use > _LOCK_SECONDS / 2 and is_waiting_in("git", self.git.folder):
                last_in_use = now
                if not has_told:
                    self._run.notice(
                        "git's index is locked. Waiting for your git command to finish."
                    )
                has_told = True
            is_too_long = now - last_in_use > _LOCK_SECONDS or now - began > _EDITOR_SECONDS
            if is_too_long or (has_told and self._run.interrupted.is_set()):
                raise error
            time.sleep(0.1)

    def _commit_tasks(self, at: Position, data: bytes, message: str) -> bool:
        """Commit `data` as the tasks file, and nothing else. False if the branch has moved."""
        if not self._tracks_tasks or (at.checked_out and operation_in(self._project.git_dir).name):
            return True
        blob, spine = self._store(data), self.spine(at.tip)
        if blob == spine.blob:
            return True
        commit = self.commit(spine.holding(blob), [at.tip], self._run.messages.accepted(message))
        if not at.checked_out:
            return self.offer(commit, at)
        self._stage(self.spine(commit))
        subject = message.partition("\n")[0]
        return self.git.maybe("update-ref", "-m", subject, self.ref, commit, at.tip) is not None
