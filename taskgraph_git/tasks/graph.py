"""Views of the tasks in one tag. They read any shape that real files have."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.tasks import fields, ids
from taskgraph_git.tasks.jsontext import Json, clone


class TaskRef(NamedTuple):
    """Enough to find a task again after it was renumbered or retitled."""

    tag: str
    id: str
    title: str
    uid: str | None = None


class Task:
    """A task or subtask. `raw` is for reading; change it through `edit`."""

    __slots__ = ("_index", "_owned", "_subtasks", "graph", "id", "parent", "raw")

    def __init__(
        self, graph: Graph, parent: Task | None, index: int, task_id: str, raw: Json
    ) -> None:
        self.graph = graph
        self.parent = parent
        self.id = task_id
        self.raw: Mapping[str, Any] = raw
        self._index = index
        self._owned = False
        self._subtasks: list[Task] | None = None

    @property
    def top(self) -> Task:
        return self.parent or self

    @property
    def own_id(self) -> str:
        return self.id[len(self.parent.id) + 1 :] if self.parent else self.id

    @property
    def title(self) -> str:
        return fields.title_of(self.raw)

    @property
    def status(self) -> str:
        return fields.status_of(self.raw.get("status"))

    @property
    def finished(self) -> bool:
        return self.status in fields.FINISHED

    @property
    def priority(self) -> str:
        return fields.priority_of(self.raw.get("priority") or self.top.raw.get("priority"))

    @property
    def metadata(self) -> Mapping[str, Any]:
        return fields.metadata_of(self.raw)

    @property
    def uid(self) -> str | None:
        return fields.text_of(self.metadata.get("uid")) or None

    @property
    def ref(self) -> TaskRef:
        return TaskRef(self.graph.tag, self.id, self.title, self.uid)

    @property
    def subtasks(self) -> list[Task]:
        if self._subtasks is None:
            stored = None if self.parent else self.raw.get("subtasks")
            self._subtasks = [
                Task(self.graph, self, index, self._subtask_id(index, raw), raw)
                for index, raw in enumerate(stored if isinstance(stored, list) else ())
                if isinstance(raw, dict)
            ]
        return self._subtasks

    @property
    def children(self) -> list[Task]:
        return self.subtasks

    @property
    def siblings(self) -> list[Task]:
        """The list that it is in."""
        return (self.parent or self.graph).children

    @property
    def dependencies(self) -> list[str]:
        """The full ids that this task waits for, including ones that do not exist."""
        stored = self.raw.get("dependencies")
        if not stored:
            return []
        named = map(self.meaning_of, ids.dependency_values(stored))
        return [task_id for task_id in dict.fromkeys(named) if task_id]

    def meaning_of(self, reference: Any) -> str:
        """The full id that `reference` names when it stands in this task's dependencies."""
        if self.parent is None:
            return ids.canonical(reference)
        return ids.resolve_reference(reference, self.parent.id, self._has_sibling)

    def text(self, field: str) -> str:
        return fields.text_of(self.raw.get(field))

    def edit(self) -> Json:
        """This task as a dict that may be changed in place, and is saved with the file."""
        if self.parent:
            self.parent.edit()
        elif not self._owned:
            self._owned = True
            self.raw = self.graph.edit()["tasks"][self._index] = clone(self.raw)
            for subtask in self._subtasks or ():
                subtask.raw = self.raw["subtasks"][subtask._index]
        assert isinstance(self.raw, dict)
        return self.raw

    def _has_sibling(self, own_id: str) -> bool:
        return f"{self.top.id}.{own_id}" in self.graph.subtasks_by_id(self.top)

    def _subtask_id(self, index: int, raw: Json) -> str:
        return f"{self.id}.{ids.own_subtask_id(self.id, raw.get('id')) or index + 1}"


class Graph:
    """The tasks of one tag. Where ids repeat, the first task answers to the id."""

    def __init__(self, tag: str, raw: Json) -> None:
        self.tag = tag
        self.raw: Mapping[str, Any] = raw
        self.edited = False
        self.reload()

    @property
    def children(self) -> list[Task]:
        return self.tasks

    def reload(self) -> None:
        """Build the views again, after tasks or subtasks were added or removed."""
        self.tasks = [
            Task(self, None, index, task_id, raw)
            for index, raw in enumerate(self.raw["tasks"])
            if isinstance(raw, dict) and (task_id := ids.canonical(raw.get("id")))
        ]
        self._by_id = {task.id: task for task in reversed(self.tasks)}
        self._subtasks_by_id: dict[Task, dict[str, Task]] = {}

    def edit(self) -> Json:
        """This tag as a dict that may be changed. Change its tasks through `Task.edit`."""
        if not self.edited:
            self.edited = True
            self.raw = {
                key: list(value) if key == "tasks" else clone(value) if key == "metadata" else value
                for key, value in self.raw.items()
            }
        assert isinstance(self.raw, dict)
        return self.raw

    def walk(self) -> Iterator[Task]:
        """Every task, each followed by its subtasks."""
        for task in self.tasks:
            yield task
            yield from task.subtasks

    def besides(self, *others: Graph) -> list[Task]:
        """The tasks whose parsed text is shared with none of these other versions."""
        unshared = set(map(id, self.raw["tasks"]))
        for other in others:
            unshared.difference_update(map(id, other.raw["tasks"]))
        return [task for task in self.tasks if id(task.raw) in unshared]

    def subtasks_by_id(self, parent: Task) -> dict[str, Task]:
        if parent not in self._subtasks_by_id:
            self._subtasks_by_id[parent] = {sub.id: sub for sub in reversed(parent.subtasks)}
        return self._subtasks_by_id[parent]

    def find(self, task_id: str) -> Task | None:
        if task := self._by_id.get(task_id):
            return task
        parent = self._by_id.get(task_id.rpartition(".")[0])
        return self.subtasks_by_id(parent).get(task_id) if parent else None

    def get(self, typed_id: str) -> Task:
        """The task that a person means by `typed_id`."""
        task_id = ids.canonical(typed_id.strip().removeprefix("#"))
        if task := self.find(task_id):
            return task
        alike = [task for task in self.walk() if task.id.casefold() == task_id.casefold()]
        if len(alike) == 1:
            return alike[0]
        raise TaskgraphError(
            f'There is no task {typed_id} in the tag "{self.tag}".',
            "`taskgraph list` shows the ids, and `taskgraph tags` the tags.",
        )

    def locate(self, ref: TaskRef) -> Task | None:
        """The task that `ref` was taken from, or None when it is gone."""
        at_id = self.find(ref.id)
        if at_id and (at_id.uid == ref.uid if ref.uid else at_id.title == ref.title):
            return at_id
        if ref.uid and (marked := [task for task in self.walk() if task.uid == ref.uid]):
            return marked[0]
        unmarked = [task for task in self.walk() if not (ref.uid and task.uid)]
        titled = [task for task in unmarked if task.title == ref.title]
        if len(titled) == 1:
            return titled[0]
        # With its title nowhere else, the task under the same id was retitled.
        return at_id if at_id in (titled or unmarked) else None
