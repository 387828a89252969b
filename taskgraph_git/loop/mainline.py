"""The user's branch. It only moves forward, and this is the only code that moves it."""

import time
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import count, islice
from typing import NamedTuple

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.command import GitError
from taskgraph_git.git.operations import operation_in
from taskgraph_git.git.trees import Spine
from taskgraph_git.run.processes import is_waiting_in
from taskgraph_git.run.run import Run
from taskgraph_git.tasks import disk

_SPINES_KEPT = 100
_TRIES = 20
_MOST_TRIES = 3600  # Half an hour.


class Position(NamedTuple):
    tip: str
    checked_out: bool


class CannotMove(TaskgraphError):
    """The checkout is in the way. Nothing was changed."""


class Mainline:
    def __init__(self, run: Run, branch: str | None) -> None:
        """With no `branch`, it is whichever one is checked out."""
        project = self._project = run.project
        assert project.checkout
        self.git = run.git(project.checkout)
        self.ref = branch or "HEAD"
        self.name = self.ref.removeprefix("refs/heads/")
        real_path = project.tasks_path.resolve()
        is_inside = real_path.is_relative_to(project.checkout)
        path = real_path if is_inside else project.tasks_path
        self.tasks_path = path.relative_to(project.checkout).as_posix()
        self._is_inside, self._run, self._was_in_use = is_inside, run, False
        self._spines: dict[str, Spine] = {}

    @cached_property
    def tracks_tasks(self) -> bool:
        return self._is_inside and self.git.maybe("check-ignore", "--", self.tasks_path) is None

    @cached_property
    def _signing(self) -> list[str]:
        # commit-tree does not read this setting.
        return ["-S"] if self.git.maybe("config", "--type=bool", "commit.gpgsign") == "true" else []

    def lock(self) -> AbstractContextManager[object]:
        """Excludes every other loop of this repository. Take it before the tasks file's lock."""
        assert self._project.git_common_dir
        return disk.locked(self._project.git_common_dir / "taskgraph" / "landing.lock")

    def position(self) -> Position:
        found = self.git.maybe("rev-parse", self.ref, "--symbolic-full-name", "HEAD")
        tip, _, head = (found or self.git("rev-parse", "--verify", self.ref)).partition("\n")
        return Position(tip, self.ref in ("HEAD", head))

    def spine(self, tree_or_commit: str) -> Spine:
        known = self._spines.get(tree_or_commit)
        return known or self._keep(tree_or_commit, Spine(self.git, tree_or_commit, self.tasks_path))

    def _keep(self, name: str, spine: Spine) -> Spine:
        self._spines = {name: spine, **dict(islice(self._spines.items(), _SPINES_KEPT))}
        return spine

    def commit(self, spine: Spine, parents: list[str], message: str) -> str:
        links = [word for parent in parents for word in ("-p", parent)]
        text = message.replace("\0", "").encode(errors="replace")
        commit = self.git("commit-tree", *self._signing, *links, spine.tree, stdin=text)
        self._keep(commit, spine)
        return commit

    def advance(self, at: Position, commit: str) -> bool:
        """Fast-forward. False when the branch is no longer where `at` says."""
        for tries in count():
            if self.position() != at:
                return False
            try:
                self._fast_forward(at, commit)
                break
            except GitError as error:
                if not self._wait_for_lock(error, tries):
                    if self.position() != at:
                        return False
                    raise CannotMove(error.output) from None
        tip = self.position().tip
        return tip == commit or self.git.is_ancestor(commit, tip)

    def _wait_for_lock(self, error: GitError, tries: int) -> bool:
        """A prompt holds git's lock for a moment, and `git commit -a` while its editor is open."""
        if ".lock" not in error.output:
            return False
        time.sleep(0.1)
        is_in_use = _TRIES <= tries < _MOST_TRIES and is_waiting_in("git", self.git.folder)
        if is_in_use and tries == _TRIES:
            self._run.notice("git's index is locked. Waiting for your git command to finish.")
        if is_in_use:
            self._was_in_use = True
            return not self._run.interrupted.wait(0.4)
        was_in_use, self._was_in_use = self._was_in_use, False
        return tries < _TRIES or was_in_use

    def _fast_forward(self, at: Position, commit: str) -> None:
        if not at.checked_out:
            # Unlike update-ref, this refuses a branch that another worktree is using.
            quiet = ("-q", "--no-write-fetch-head", "--no-recurse-submodules", "--no-tags")
            self.git("fetch", *quiet, ".", f"{commit}:{self.ref}")
            return
        if operation := operation_in(self._project.git_dir).name:
            raise CannotMove(f"a {operation} is in progress in your checkout")
        safely = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--quiet")
        self.git("-c", f"branch.{self.name}.mergeOptions=", "merge", *safely, commit)

    def commit_tasks(self, at: Position, data: bytes, message: str) -> bool:
        """Commit `data` as the tasks file, and nothing else. The live file is left alone."""
        if not self.tracks_tasks or (at.checked_out and operation_in(self._project.git_dir).name):
            return True
        blob = self.git("hash-object", "-w", "--stdin", f"--path={self.tasks_path}", stdin=data)
        spine = self.spine(at.tip)
        if blob == spine.blob:
            return True
        commit = self.commit(spine.holding(blob), [at.tip], message)
        if not at.checked_out:
            return self.advance(at, commit)
        entry = f"{spine.mode},{blob},{self.tasks_path}"
        for tries in count():
            try:
                self.git("update-index", "--add", "--cacheinfo", entry)
                break
            except GitError as error:
                if not self._wait_for_lock(error, tries):
                    raise
        subject = message.partition("\n")[0]
        return self.git.maybe("update-ref", "-m", subject, self.ref, commit, at.tip) is not None
