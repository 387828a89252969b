"""The commands that we suggest. They repeat the user's own flags, and so keep a cap or a check."""

import shlex
from collections.abc import Sequence
from functools import cached_property

from taskgraph_git.run.markers import Marker, markers
from taskgraph_git.spend.stories import LOOPS, Stories
from taskgraph_git.spend.view import RunView
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.project import Project
from taskgraph_git.tasks.running import journals_with_a_branch

_USUAL_LOOP = ("loop", "--parallel", "--merge")


def as_command(typed: Sequence[str]) -> str:
    return shlex.join(["taskgraph", *typed])


def live_loops(project: Project) -> list[RunView]:
    live = (marker.run_id for marker in markers(project) if marker.is_live)
    runs = (RunView.read(project, run_id, calls=False) for run_id in live)
    return [run for run in runs if run.command in LOOPS]


class Hints:
    def __init__(self, project: Project, graph: Graph, stories: Stories | None = None) -> None:
        self._project, self._graph = project, graph
        self._stories = stories or Stories(project)

    def command(self, name: str, task: Task) -> str:
        return as_command([name, task.id, *self._tag_flag])

    def carry_on(self, task: Task | None = None) -> str:
        """The last loop as it was typed, with what it needs in order to take that task."""
        last = self._stories.last_loop(self._graph.tag)
        if last is None:
            return as_command([*_USUAL_LOOP, *self._tag_flag])
        typed = last.typed or [*(_USUAL_LOOP if last.workers else ["loop"]), *self._tag_flag]
        if task and not self._could_take(last, task):
            typed = [*typed, "--parallel", "--merge"]
        return as_command(_for_task(typed, task) if task else typed)

    def unless_running(self, task: Task | None = None) -> str | None:
        """As `carry_on`, or None if a loop is going on that takes it up."""
        for run in live_loops(self._project):
            is_stopping = Marker(self._project, run.id).stop.exists()
            takes_any = run.tag == self._graph.tag and not (is_stopping or _names_a_task(run))
            if takes_any and (task is None or self._could_take(run, task)):
                return None
        return self.carry_on(task)

    def _could_take(self, run: RunView, task: Task) -> bool:
        return bool(run.workers) or task.top.id not in self._ids_with_a_branch

    @cached_property
    def _ids_with_a_branch(self) -> set[str]:
        journals = journals_with_a_branch(self._project.state_dir, self._graph)
        return {task.id for journal, task in journals if journal.get("base")}

    @cached_property
    def _tag_flag(self) -> list[str]:
        is_usual = self._project.usual_tag(self._project.read()) == self._graph.tag
        return [] if is_usual else ["--tag", self._graph.tag]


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
