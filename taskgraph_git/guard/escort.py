"""One run of an agent under guard: the fence around it, and a look at what got past."""

import json
import os
from collections.abc import Collection
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from taskgraph_git.guard import stash
from taskgraph_git.guard.fence import Fence
from taskgraph_git.guard.refs import MovedRefs, Refs
from taskgraph_git.guard.trace import Trace
from taskgraph_git.run.run import Run
from taskgraph_git.tasks import disk


class Doings(NamedTuple):
    """What an agent did in the user's checkout, among all that the user did there."""

    head: str = ""  # Of the branch that it ended on, if any.
    commits: Collection[str] = ()
    named_paths: Collection[str] = ()  # As it typed them, when it staged or committed files.
    discarded: Path | None = None  # Has a folder for each command that discarded changes.
    stashed_by_user: Collection[str] = ()
    is_long_ago: bool = False  # Its run was killed, and the user may have done anything since.

    def names(self, path: str) -> bool:
        """From whichever folder it ran git in."""
        typed = (f"/{os.path.normpath(word)}" for word in self.named_paths)
        return any(f"/{path}".endswith(word) or word.endswith(f"/{path}") for word in typed)

    def names_folder_of(self, path: str) -> bool:
        return any(self.names(str(folder)) for folder in PurePosixPath(path).parents[:-1])


class Escort:
    """What it has to know is on disk, so that a later run can end it for one that was killed."""

    def __init__(self, run: Run, fence: Fence, before: Refs, entries: list[stash.Entry]) -> None:
        self._run, self.fence, self._git = run, fence, run.git(fence.top)
        self._before, self._stash = before, entries
        self._trace = cache(lambda: Trace(fence))
        self._stopped_at: float | None = None
        self.doings = Doings()

    @classmethod
    def begin(cls, run: Run, owner: str, folder: Path, notes: Path) -> Escort:
        """`owner` names the work, and `notes` is a folder that its agent can write."""
        fence = Fence(run, owner, folder, notes, run.helpers / os.urandom(4).hex())
        git = run.git(fence.top)
        before = Refs.of(git)
        entries = stash.users_entries(git) if "refs/stash" in before.commits else []
        record = [str(folder), str(notes), str(fence.folder), before, entries]
        _record_of(run, owner).parent.mkdir(exist_ok=True)
        _record_of(run, owner).write_text(json.dumps(record))
        return cls(run, fence, before, entries)

    @classmethod
    def cut_off(cls, run: Run, owner: str) -> Escort | None:
        record = _record_of(run, owner)
        if not (record.exists() and record.stat().st_size):
            return None
        folder, notes, own_folder, before, entries = disk.read_json(record)
        if not (os.path.isdir(folder) and os.path.isdir(notes)):
            record.unlink()  # The worktree is deleted, or the repository has been moved.
            return None
        fence = Fence(run, owner, Path(folder), Path(notes), Path(own_folder))
        escort = cls(run, fence, Refs(*before), [stash.Entry(*entry) for entry in entries])
        escort._stopped_at = (fence.trace if fence.trace.exists() else record).stat().st_mtime
        return escort

    def own_refs(self, branch: str | None) -> tuple[str, str]:
        """The task's branch, if it has one, and the one that is checked out."""
        current = self._before.checked_out
        return (f"refs/heads/{branch}" if branch else current, current)

    def end(self, branch: str | None, base: str, landed: Collection[str]) -> list[str]:
        """Undo what it should not have done, and say what that was."""
        fence, git, own = self.fence, self._git, self.own_refs(branch)
        start = None if fence.in_checkout else self._before.commits.get(own[0], base)
        try:
            if not (fence.top / ".git").exists():
                return []
            after = Refs.of(git)
            moved = MovedRefs(
                git,
                self._run,
                self._trace,
                own,
                start,
                self._before,
                landed=landed,
                stopped_at=self._stopped_at,
            )
            if fence.in_checkout:
                self.doings = self._doings(moved, after)
            return [*moved.put_back(after), *stash.put_back(git, self._stash, self._trace, start)]
        finally:
            fence.take_down()
            _record_of(self._run, fence.owner).unlink(missing_ok=True)

    def _doings(self, moved: MovedRefs, after: Refs) -> Doings:
        trace, stashed = self._trace(), []
        if after.commits.get("refs/stash") != self._before.commits.get("refs/stash"):
            stashed = stash.paths_stashed_since(self._git, self._stash)
            if left := stash.entries_of(self._git, self.fence.stash_owner):
                self._run.notice(f"The agent left changes in your stash: {', '.join(left)}")
        commits = trace.commits | moved.committed_without_hooks(after)
        is_long_ago = self._stopped_at is not None
        head = after.commits.get(after.checked_out, "")
        return Doings(head, commits, trace.named_paths, self.fence.discarded, stashed, is_long_ago)


def _record_of(run: Run, owner: str) -> Path:
    return run.project.state_dir / "escorts" / f"{owner}.json"
