"""One run of an agent under guard: the fence around it, and a look at what got past."""

from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

from taskgraph_git.guard import stash
from taskgraph_git.guard.fence import Fence
from taskgraph_git.guard.refs import MovedRefs, Refs
from taskgraph_git.guard.trace import Trace
from taskgraph_git.run.commands import Site
from taskgraph_git.run.run import Run


class Escort:
    def __init__(self, run: Run, site: Site, notes: Path, branch: str | None) -> None:
        """`branch` is the task's own, if it has one."""
        self._run, self._fence = run, Fence(run, site, notes)
        self._git = run.git(self._fence.top)
        self._trace = cache(lambda: Trace(self._fence))
        self._before = Refs.of(self._git)
        self._stash = stash.users_entries(self._git) if "refs/stash" in self._before.commits else []
        current = self._before.checked_out
        self._own = (f"refs/heads/{branch}" if branch else current, current)
        # Those that the agent has made in the user's checkout. None if that cannot be told.
        self.commits: set[str] | None = None

    def begin(self, owner: str, placeholders: Iterable[str]) -> Site:
        return self._fence.put_up(owner, self._own, placeholders)

    def end(self, base: str, landed: Collection[str]) -> list[str]:
        """Undo what it should not have done, and say what that was."""
        fence, git = self._fence, self._git
        start = None if fence.in_checkout else self._before.commits.get(self._own[0], base)
        unlanded = start and f"{base}..{start}"
        try:
            if not (fence.top / ".git").exists():
                return []
            moved = MovedRefs(git, self._run.git, self._trace, self._own, unlanded, landed)
            found = [*moved.put_back(self._before, Refs.of(git))]
            found += stash.put_back(git, self._stash, self._trace, start)
            if fence.in_checkout and not self._trace().without_hooks:
                self.commits = self._trace().commits
            return found
        finally:
            fence.take_down()
