"""The tasks file through history, read with pygit2: many objects, and no process for each."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pygit2
from pygit2.enums import SortMode

from taskgraph_git.errors import TaskgraphError


class Revision(NamedTuple):
    id: str
    time: int
    author: str
    subject: str
    parents: list[str]


class FileHistory:
    def __init__(self, checkout: Path, path: Path) -> None:
        self._path = path.relative_to(checkout).as_posix()
        try:
            self._repository = pygit2.Repository(str(checkout))
        except (pygit2.GitError, ValueError) as error:
            raise TaskgraphError(
                "History is read with libgit2, which cannot open this kind of repository "
                f"(reftable, SHA-256 or a newer extension): {error}",
                f"Every other command works here. For history, use `git log -p {self._path}`.",
            ) from None

    def commit(self, name: str) -> str:
        if name == "HEAD" and self._repository.head_is_unborn:
            raise TaskgraphError("There is no history yet.", "Make a first commit.")
        try:
            return str(self._repository.revparse_single(name).peel(pygit2.Commit).id)
        except (KeyError, ValueError, pygit2.GitError):
            raise TaskgraphError(
                f'"{name}" does not name a commit.', "`git log --oneline` lists them."
            ) from None

    def merge_base(self, one: str, other: str) -> str:
        return str(self._repository.merge_base(self.commit(one), self.commit(other)) or one)

    def blob_id(self, commit: str) -> str | None:
        try:
            return str(self._repository[commit].peel(pygit2.Tree)[self._path].id)
        except KeyError:
            return None

    def read(self, blob_id: str) -> bytes:
        return self._repository[blob_id].read_raw()

    def newest_first(self, start: str) -> Iterator[Revision]:
        """Every commit before its parents."""
        for commit in self._repository.walk(start, SortMode.TOPOLOGICAL | SortMode.TIME):
            yield Revision(
                str(commit.id),
                commit.commit_time,
                commit.author.raw_name.decode(errors="replace"),
                commit.raw_message.decode(errors="replace").partition("\n")[0],
                [str(parent) for parent in commit.parent_ids],
            )
