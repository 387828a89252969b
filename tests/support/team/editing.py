"""Random edits to a backlog: by our commands, or as an editor and Task Master make them."""

import json
from contextlib import suppress

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.tasks import edits
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.receipts import Spend, add_receipt

from support.team.oracle import TEMPLATE, entries

KINDS = "add add add subtask status status priority retitle note note depend remove spend promote"


class Editor:
    def __init__(self, chance):
        self.chance = chance
        self.key_of_title = {}
        self._count = 0

    def edit(self, text, kind=None, *, by_hand):
        kind = kind or self.chance.choice(KINDS.split())
        self._count += 1
        file = TasksFile(text.encode())
        graph = file.graph("master")
        tasks = list(graph.walk())
        if not tasks:
            kind = "add"
        task, other = (self.chance.choice(tasks or [None]) for _ in range(2))
        if by_hand and kind in ("add", "retitle", "remove"):
            return self._by_hand(json.loads(text), kind, task)
        with suppress(TaskgraphError):
            self._by_command(graph, kind, task, other, by_hand)
            return file.render().decode()
        return text

    def _by_command(self, graph, kind, task, other, by_hand):
        mark = task and f"m{self._count}@{self.key_of_title[task.title]}"
        if kind == "add":
            edits.add_task(graph, self._new_task())
        elif kind == "subtask":
            added = edits.add_subtask(task.top, self._new_task())
            if by_hand:
                del added.edit()["metadata"]
        elif kind == "status":
            edits.set_status(task, self.chance.choice(["done", "done", "review", "pending"]))
        elif kind == "priority":
            edits.set_field(task.top, "priority", self.chance.choice(["high", "low"]))
        elif kind == "retitle":
            edits.set_fields(task, {"title": self._title(self.key_of_title[task.title])})
        elif kind == "note":
            edits.add_note(task, mark)
        elif kind == "depend":
            edits.add_dependency(task, other)
        elif kind == "remove":
            edits.remove_tasks(graph, [task])
        elif kind == "spend":
            name = f"m{self._count}@{self.key_of_title[task.top.title]}"
            add_receipt(task.top, name, Spend(self._count * 1000, 1, 1))
        elif kind == "promote":
            edits.promote(task)

    def _by_hand(self, root, kind, task):
        tasks = root["master"]["tasks"]
        if kind == "add":
            # As Task Master does, this hands out a removed task's id again.
            number = max((int(entry["id"]) for entry in tasks), default=0) + 1
            tasks.append(
                {"id": number, **self._new_task(), "status": "pending", "dependencies": []}
            )
        elif kind == "retitle":
            for entry in (part for top in tasks for part in (top, *top.get("subtasks", []))):
                if entry["title"] == task.title:
                    entry["title"] = self._title(self.key_of_title[task.title])
        elif not any(name.split(".")[0] == task.top.id for name in _links(root)):
            tasks[:] = [entry for entry in tasks if str(entry["id"]) != task.top.id]
        return json.dumps(root, indent=2) + "\n"

    def _new_task(self):
        descriptions = [TEMPLATE, self._words(3), self._words(10), self._words(10)]
        title = self._title(f"k{self._count}")
        return {"title": title, "description": self.chance.choice(descriptions)}

    def _title(self, key):
        title = self._words(3)
        self.key_of_title[title] = key
        return title

    def _words(self, number):
        return " ".join("".join(self.chance.choices("abcdefgh", k=6)) for _ in range(number))


def _links(root):
    rows = entries(json.dumps(root))
    return [str(name) for _, entry, _ in rows for name in entry.get("dependencies", [])]
