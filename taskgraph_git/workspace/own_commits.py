"""Telling a task's commits from the others on a branch that it shares with the user."""

import hashlib
import os
from collections.abc import Collection, Mapping

from taskgraph_git.git.command import Git

_LOG = ("log", "--no-show-signature", "--format=%H %P:%at %s")


class OwnCommits:
    def __init__(
        self, git: Git, base: str, head: str, known: Mapping[str, str] | None, new: Collection[str]
    ) -> None:
        """`known` are those of earlier iterations, or None for all since `base`."""
        self._git, self._head = git, head
        self.history: dict[str, str] = {}  # Everybody's, oldest first.
        self._parents: dict[str, str] = {}
        if head and head != base:
            since = ("--ignore-missing", head, *filter(None, [base and f"^{base}"]), "--")
            self.history = self._read_log("--reverse", "--topo-order", *since)
        known = self.history if known is None else known
        gone = {mark for commit, mark in known.items() if commit not in self.history}
        if rewritten := set(new).difference(self.history, known):
            gone.update(self._read_log("--no-walk", "--ignore-missing", *rewritten).values())
        self.marks = {
            commit: mark
            for commit, mark in self.history.items()
            if commit in known or commit in new or mark in gone
        }

    def span(self) -> tuple[str, ...]:
        own = list(self.marks)
        parent = own and self._parents.get(own[0])
        return (parent, own[-1]) if parent else ()

    def parent_to_rewrite_from(self, commits: Collection[str]) -> str | None:
        """None if others have built on the first of them, or it has been pushed."""
        first = next(commit for commit in self.marks if commit in commits)
        parent = self._parents.get(first)
        if parent is None:
            return None
        since = self._git("rev-list", f"{parent}..{self._head}", "--").split()
        is_pushed = self._git("for-each-ref", "--count=1", "--contains", first, "refs/remotes")
        return parent if self.marks.keys() >= set(since) and not is_pushed else None

    def _read_log(self, *revisions: str) -> dict[str, str]:
        """A mark is a digest of the author's date and the subject, which outlive a rebase."""
        marks = {}
        for line in filter(None, self._git(*_LOG, *revisions).split("\n")):
            ids, _, written = line.partition(":")
            commit, *parents = ids.split()
            marks[commit] = hashlib.sha256(os.fsencode(written)).hexdigest()[:12]
            if parents:
                self._parents[commit] = parents[0]
        return marks
