"""What git can tell a merge beyond its three versions."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.operations import incoming_commit, read_note
from taskgraph_git.merge.outside import Repository
from taskgraph_git.tasks.project import Project
lazy from taskgraph_git.git.command import Git
lazy from taskgraph_git.git.history import FileHistory, open_history
lazy from taskgraph_git.git.published import published_refs

# How far back a merge looks on each side.
MOST_VERSIONS = 1000
MOST_BYTES = 200 << 20


class Branches(Repository):
    """For a merge of two known commits."""

    def __init__(self, folder: Path, path: str, ours: str, theirs: str) -> None:
        self._folder, self._path = folder, path
        self._commits = (ours, theirs)

    def published(self) -> Iterator[bytes]:
        with suppress(TaskgraphError), self._history() as log:
            blobs = dict.fromkeys(map(log.blob_id, self._published_commits()))
            yield from (log.read(blob) for blob in blobs if blob)

    def past_of(self, side: str) -> Iterator[bytes]:
        with suppress(TaskgraphError), self._history() as log:
            if span := self._span_of(side, log):
                yield from _versions(log, span, besides=log.blob_id(span.partition("..")[2]))

    def _published_commits(self) -> list[str]:
        return [self._commits[0]]

    def _span_of(self, side: str, log: FileHistory) -> str | None:
        ours, theirs = self._commits
        return f"{theirs}..{ours}" if side == "ours" else f"{ours}..{theirs}"

    @cached_property
    def _git(self) -> Git:
        return Git(self._folder)

    def _history(self) -> AbstractContextManager[FileHistory]:
        return open_history(self._git, self._path)


class RunningMerge(Branches):
    """For what git is in the middle of. It tells a driver no commits, so they are looked for."""

    def __init__(self, folder: Path, path: str, ours: bytes, theirs: bytes) -> None:
        self.git_dir = Project(folder).git_dir
        super().__init__(folder, path, "HEAD", incoming_commit(self.git_dir))
        self._texts = (ours, theirs)

    def merges_bases(self) -> bool:
        """Whether git is only joining the bases of a criss-cross, before the real merge."""
        if not self._commits[1]:
            return False
        bases = self._git.maybe("merge-base", "--all", *self._commits) or ""
        if len(bases.split()) < 2:
            return False
        with self._history() as log:
            return not self._is_of_the_commits(log)

    def still_to_come(self) -> Iterator[bytes]:
        picked = re.findall(r"(?m)^\w+ (?:-[Cc] )?([0-9a-f]{7,})", self._rebase_note("done"))
        if picked and not self._commits[1]:
            with suppress(TaskgraphError), self._history() as log:
                yield from _versions(log, f"{picked[-1]}..{self._rebase_note('orig-head')}")

    def _rebase_note(self, name: str) -> str:
        return read_note(self.git_dir, f"rebase-merge/{name}")

    def _is_of_the_commits(self, log: FileHistory) -> bool:
        return tuple(map(log.content, self._commits)) == self._texts

    def _published_commits(self) -> list[str]:
        rebased = self._rebase_note("head-name")
        return published_refs(self._git, rebased or self._git.maybe("symbolic-ref", "HEAD"))

    def _span_of(self, side: str, log: FileHistory) -> str | None:
        """To pick or revert a commit is to ask for its tasks, whatever became of them before."""
        if self._commits[1]:
            return super()._span_of(side, log) if self._is_of_the_commits(log) else None
        onto, tip = self._rebase_note("onto"), self._rebase_note("orig-head")
        return f"{tip}..{onto}" if onto and tip and side == "ours" else None


def _versions(log: FileHistory, span: str, besides: str | None = None) -> Iterator[bytes]:
    seen, size = {besides}, 0
    for revision in log.newest_first(f"-{MOST_VERSIONS}", span):
        blob = log.blob_id(revision.id)
        if blob and blob not in seen and size < MOST_BYTES:
            seen.add(blob)
            size += len(data := log.read(blob))
            yield data
