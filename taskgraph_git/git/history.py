"""One file through history."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.command import Git, literal
from taskgraph_git.git.objects import Objects, open_objects

_FORMAT = "--format=%H%x00%ct%x00%at%x00%an%x00%s%x00%P"


class Revision(NamedTuple):
    id: str
    time: int
    # Earlier than `time` once it is rebased.
    written: int
    author: str
    subject: str
    # The nearest earlier revisions of the file.
    parents: list[str]


class FileHistory:
    def __init__(self, git: Git, path: str, objects: Objects) -> None:
        """`path` is from the top of the working tree."""
        self._git, self._path, self._objects = git, path, objects

    def commit(self, name: str) -> str:
        if found := None if name.startswith("-") else self._git.commit_id(name):
            return found
        if name == "HEAD":
            raise TaskgraphError("There is no history yet.", "Make a first commit.")
        raise TaskgraphError(f'"{name}" does not name a commit.', "`git log --oneline` lists them.")

    def merge_base(self, one: str, other: str) -> str:
        return self._git.maybe("merge-base", self.commit(one), self.commit(other)) or one

    def blob_id(self, commit: str) -> str | None:
        return self._objects.id_of(f"{commit}:{self._path}")

    def read(self, blob_id: str) -> bytes:
        return self._objects.read(blob_id)

    def content(self, commit: str) -> bytes | None:
        blob = self.blob_id(commit)
        return self.read(blob) if blob else None

    def newest_first(self, *revisions: str) -> list[Revision]:
        """The commits that change the file, and merges, each before its parents."""
        walk = ("--full-history", *revisions, "--", literal(self._path))
        self._fetch_missing(walk)
        shape = ("--date-order", "--parents", "--no-show-signature", "--no-follow", _FORMAT)
        listed = self._git.output("log", *shape, *walk).decode(errors="replace")
        rows = (line.split("\0") for line in listed.split("\n") if line)
        return [
            Revision(commit, int(time), int(written), author, subject, parents.split())
            for commit, time, written, author, subject, parents in rows
        ]

    def _fetch_missing(self, walk: tuple[str, ...]) -> None:
        """A partial clone would otherwise ask its server for each version in turn."""
        for key, _ in self._git.settings(r"^remote\..*\.promisor$")[:1]:
            listed = self._git.maybe("rev-list", "--objects", "--missing=print", *walk) or ""
            if missing := [line[1:] for line in listed.splitlines() if line.startswith("?")]:
                remote = key.removeprefix("remote.").removesuffix(".promisor")
                self._git.using({"fetch.negotiationAlgorithm": "noop"}).attempt(
                    *("fetch", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no"),
                    *("--filter=blob:none", "--stdin", "--", remote),
                    stdin="\n".join(missing).encode(),
                )


@contextmanager
def open_history(git: Git, path: str) -> Iterator[FileHistory]:
    with open_objects(git) as objects:
        yield FileHistory(git, path, objects)
