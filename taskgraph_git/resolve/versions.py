"""Earlier versions of one tag, with their tasks traced to those of today."""

import time
from collections.abc import Sequence
from functools import cached_property

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.history import FileHistory, Revision
from taskgraph_git.merge.identity import match
from taskgraph_git.resolve.repository import MOST_VERSIONS
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.graph import Graph, Task


class Version:
    """The tag in one commit."""

    def __init__(self, timeline: Timeline, revision: Revision) -> None:
        self._timeline, self.revision = timeline, revision

    @property
    def parents(self) -> list[Version]:
        return [found for name in self.revision.parents if (found := self._timeline.get(name))]

    @cached_property
    def then(self) -> dict[Task, Task]:
        """For each of today's tasks and subtasks that it has, its own."""
        today = self._timeline.today
        if not self.revision.id:
            return {task: task for task in today.walk()}
        pairs = match(self._timeline.tasks_in(self.revision.id), today.tasks)
        found = {new: old for old, new in pairs.items()}
        for old, new in pairs.items():
            found |= {b: a for a, b in match(old.subtasks, new.subtasks).items()}
        return found

    def holders(self, tasks: Sequence[Task]) -> list[Task]:
        """Those of today's tasks that it has."""
        return [task for task in tasks if task in self.then]

    def named_by(self, waiter: Task, tasks: Sequence[Task]) -> list[Task]:
        """Those whose id stood in the waiter's dependencies."""
        names = self.then[waiter].dependencies if waiter in self.then else []
        return [task for task in self.holders(tasks) if self.then[task].id in names]


class Timeline:
    def __init__(
        self, file: TasksFile, today: Graph, log: FileHistory | None, tips: list[str]
    ) -> None:
        """`tips` are the commits that the working file comes from, HEAD first."""
        self.today, self._file, self._log = today, file, log
        self._versions: dict[str, Version] = {}
        newest = []
        for tip in tips:
            revisions = log.newest_first(f"-{MOST_VERSIONS}", tip) if log else []
            self._versions |= {revision.id: Version(self, revision) for revision in revisions}
            newest += [revision.id for revision in revisions[:1]]
        now = int(time.time())
        self.working = Version(self, Revision("", now, now, "", "", newest))

    def get(self, commit: str) -> Version | None:
        return self._versions.get(commit)

    def at(self, name: str) -> Version:
        return Version(self, Revision(name, 0, 0, "", "", []))

    def tasks_in(self, commit: str) -> list[Task]:
        data = self._log.content(commit) if self._log else None
        try:
            return TasksFile(data or b"{}", like=self._file).graph(self.today.tag).tasks
        except TaskgraphError:
            return []
