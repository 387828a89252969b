"""Whose a task is."""

from typing import NamedTuple

from taskgraph_git.tasks.graph import Task

ASSIGNEE = "assignee"


class Person(NamedTuple):
    email: str
    name: str = ""

    def has(self, task: Task) -> bool:
        """People write either of the two, in any letter case."""
        assignee = assignee_of(task).casefold()
        return bool(assignee) and assignee in (self.email.casefold(), self.name.casefold())


def assignee_of(task: Task) -> str:
    """A subtask is with whoever has its parent, unless it names someone."""
    return task.text(ASSIGNEE).strip() or task.top.text(ASSIGNEE).strip()
