"""What the repository knows beyond the three versions. A merge asks only when it must."""

from collections.abc import Iterable, Iterator

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.graph import Graph


class Repository:
    """This one knows nothing."""

    def published(self) -> Iterable[bytes]:
        """The file as others have it, in the version that counts most first."""
        return ()

    def past_of(self, side: str) -> Iterable[bytes]:
        """The file as "ours" or "theirs" has had it since they parted."""
        return ()

    def still_to_come(self) -> Iterable[bytes]:
        """In a rebase, the file in the commits that follow the incoming one."""
        return ()


class Outside:
    """The same, parsed."""

    def __init__(self, repository: Repository, like: TasksFile | None = None) -> None:
        self._repository = repository
        self._like = like
        self._published: list[TasksFile] | None = None

    def published(self, tag: str) -> list[Graph]:
        if self._published is None:
            self._published = list(self._parse(self._repository.published()))
        return list(_graphs(self._published, tag))

    def past_of(self, side: str, tag: str) -> Iterator[Graph]:
        return _graphs(self._parse(self._repository.past_of(side)), tag)

    def still_to_come(self, tag: str) -> Iterator[Graph]:
        return _graphs(self._parse(self._repository.still_to_come()), tag)

    def _parse(self, versions: Iterable[bytes]) -> Iterator[TasksFile]:
        like = self._like
        for data in versions:
            try:
                like = TasksFile(data, like=like)
            except TaskgraphError:
                continue  # A broken version says nothing.
            yield like


def _graphs(files: Iterable[TasksFile], tag: str) -> Iterator[Graph]:
    for file in files:
        try:
            yield file.graph(tag)
        except TaskgraphError:
            continue


NOTHING_OUTSIDE = Outside(Repository())
