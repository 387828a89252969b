"""The commands that we suggest. They repeat the user's own flags, and so keep a cap or a check."""

import shlex
from collections.abc import Sequence
from functools import cached_property

from taskgraph_git.run.markers import markers
from taskgraph_git.spend.stories import LOOPS, Stories
from taskgraph_git.spend.view import RunView
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.project import Project

_USUAL_LOOP = ("loop", "--parallel", "--merge")


def as_command(typed: Sequence[str]) -> str:
    return shlex.join(["taskgraph", *typed])


class Hints:
    def __init__(self, project: Project, graph: Graph, stories: Stories | None = None) -> None:
        self._project, self._tag, self._stories = project, graph.tag, stories

    def command(self, name: str, task: Task) -> str:
        return as_command([name, task.id, *self._tag_flag])

    def carry_on(self, task: Task | None = None) -> str:
        """The last loop as it was typed. If that named a task, it names this one."""
        last = (self._stories or Stories(self._project)).last_loop(self._tag)
        if last and last.typed:
            return as_command(_for_task(last.typed, task) if task else last.typed)
        usual = ("loop",) if last and not last.workers else _USUAL_LOOP
        return as_command([*usual, *self._tag_flag])

    def unless_running(self, task: Task | None = None) -> str | None:
        """As `carry_on`, or None if a loop is going on that takes up any open task."""
        for marker in markers(self._project):
            if marker.is_live and not marker.stop.exists():
                run = RunView.read(self._project, marker.run_id, calls=False)
                if run.command in LOOPS and run.tag == self._tag and not _names_a_task(run):
                    return None
        return self.carry_on(task)

    @cached_property
    def _tag_flag(self) -> list[str]:
        is_usual = self._project.usual_tag(self._project.read()) == self._tag
        return [] if is_usual else ["--tag", self._tag]


def _names_a_task(run: RunView) -> bool:
    return any(word.partition("=")[0] == "--id" for word in run.typed)


def _for_task(typed: Sequence[str], task: Task) -> list[str]:
    words = list(typed)
    for number, word in enumerate(typed):
        if word == "--id":
            words[number + 1] = task.id
        elif word.startswith("--id="):
            words[number] = f"--id={task.id}"
    return words
