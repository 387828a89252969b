"""The tasks file as a set of tags."""

from collections.abc import Mapping
from typing import Any
lazy import copy

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.tasks import fields
from taskgraph_git.tasks.graph import Graph, Task, TaskRef
from taskgraph_git.tasks.jsontext import Json, JsonText

DEFAULT_TAG = "master"
_DECISIVE_KEYS = frozenset({"id", "title", "status", "dependencies", "subtasks"})
EMPTY_FILE = b'{\n  "master": {\n    "tasks": [],\n    "metadata": {}\n  }\n}\n'


def holds_tasks(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("tasks"), list)


def is_bare(root: Mapping[str, Any]) -> bool:
    """Whether the root itself is the tag `master`, as in files from before tags."""
    return holds_tasks(root) and not holds_tasks(root.get(DEFAULT_TAG))


def recount(tag: Json) -> None:
    """Correct the counts that other tools keep beside the tasks. None are added."""
    for holder in ("metadata", "meta"):
        marks = tag.get(holder)
        if not isinstance(marks, dict):
            continue
        counts = {key: len(tag["tasks"]) for key in ("taskCount", "totalTasks") if key in marks}
        if "completedCount" in marks:
            counts["completedCount"] = sum(
                isinstance(task, dict) and fields.status_of(task.get("status")) == "done"
                for task in tag["tasks"]
            )
        tag[holder] = marks | counts


class TasksFile:
    def __init__(
        self, data: bytes, name: str = "tasks.json", like: TasksFile | None = None
    ) -> None:
        self.source: JsonText = JsonText(data, name, like.source if like else None)
        if not isinstance(self.source.value, dict):
            raise TaskgraphError(
                f"{name} must hold a JSON object, with the tasks in a list inside it.",
                'Write it as {"master": {"tasks": [...]}}.',
            )
        self.name = name
        self._root: Json = self.source.value
        self._graphs: dict[str, Graph] = {}

    @property
    def tags(self) -> list[str]:
        bare = [DEFAULT_TAG] if is_bare(self._root) else []
        stored = [key for key, value in self._root.items() if holds_tasks(value)]
        return list(dict.fromkeys([*bare, *stored, *self._graphs]))

    def graph(self, tag: str, *, create: bool = False) -> Graph:
        if tag not in self._graphs:
            raw = self._root if self._is_root(tag) else self._root.get(tag)
            if holds_tasks(raw):
                assert raw is not None
                self._refuse_miscased_keys(raw["tasks"])
                self._graphs[tag] = Graph(tag, raw)
            elif raw is None and (create or not self._root):
                self._graphs[tag] = Graph(tag, {"tasks": [], "metadata": {}})
            else:
                raise self._no_such_tag(tag)
        return self._graphs[tag]

    def locate(self, ref: TaskRef) -> Task | None:
        return self.graph(ref.tag).locate(ref) if ref.tag in self.tags else None

    @property
    def value(self) -> Json:
        """The whole file, with all edits."""
        edited = {tag: graph.edit() for tag, graph in self._graphs.items() if graph.edited}
        for raw in edited.values():
            recount(raw)
        root = edited.pop(DEFAULT_TAG, self._root) if is_bare(self._root) else self._root
        if is_bare(root) and edited.keys() - root.keys():
            # Other tools read a bare file as one tag, so a second tag needs the tagged form.
            others = {key: value for key, value in root.items() if holds_tasks(value)}
            root = {DEFAULT_TAG: {key: root[key] for key in root if key not in others}, **others}
        return root | edited if edited else root

    @property
    def edited(self) -> bool:
        return self._root is not self.source.value or any(g.edited for g in self._graphs.values())

    def replace(self, root: Json) -> None:
        """Make `root` the whole file, as after a merge. Earlier views no longer count."""
        self._root = root
        self._graphs = {}

    def unedited(self) -> TasksFile:
        """Another view of the same text, with edits of its own."""
        other = copy.copy(self)
        other.replace(self.source.value)
        return other

    def render(self) -> bytes:
        return self.source.render(self.value)

    def _refuse_miscased_keys(self, entries: list[Any]) -> None:
        """Read as unknown fields, they would make finished or waiting tasks look ready."""
        for number, entry in enumerate(entries, 1):
            if type(entry) is dict and not entry.keys() >= _DECISIVE_KEYS:
                for key in entry:
                    if key.lower() in _DECISIVE_KEYS and key.lower() not in entry:
                        raise TaskgraphError(
                            f'{self.name}: entry {number} of the task list has the key "{key}".',
                            f'Write it as "{key.lower()}", there and in any other task.',
                        )

    def _is_root(self, tag: str) -> bool:
        return tag == DEFAULT_TAG and is_bare(self._root)

    def _no_such_tag(self, tag: str) -> TaskgraphError:
        if tag in self._root or not self.tags:
            found = self._root.get(tag, self._root)
            keys = ", ".join(list(found)[:8]) if isinstance(found, dict) else ""
            return TaskgraphError(
                f'{self.name} has no "tasks" list for the tag "{tag}"'
                + (f" (its keys are: {keys})." if keys else "."),
                f'Write it as {{"{tag}": {{"tasks": [...]}}}}, with "tasks" in lower case.',
            )
        return TaskgraphError(
            f'There is no tag "{tag}". The tags are: {", ".join(self.tags)}.',
            "Choose one with --tag.",
        )
