"""The parts that one run of the loop shares among its tasks."""

from dataclasses import dataclass

from taskgraph_git.agent.invoke import Agents
from taskgraph_git.loop.attempt import Developer
from taskgraph_git.loop.board import Board, Claim
from taskgraph_git.loop.gate import Gate
from taskgraph_git.loop.options import Options
from taskgraph_git.run.run import Run
from taskgraph_git.tasks.graph import Graph


@dataclass
class Crew:
    run: Run
    options: Options
    board: Board
    gate: Gate
    developer: Developer
    agents: Agents

    def is_asked_to_stop(self) -> bool:
        if asked := self.run.marker.stop.exists():
            self.gate.refusal = self.gate.refusal or ("stopped", "", "")
        return asked

    def announce(self, claim: Claim) -> None:
        task = claim.unit.top
        self.run.emit("task_started", task=task.ref, dependencies=task.dependencies)

    def report(
        self, claim: Claim, outcome: str, reason: str, commits: int, *, is_kept: bool
    ) -> None:
        """`outcome` is done, review, held, blocked, failed or unfinished."""
        work = claim.work
        branch = work.branch if is_kept else None
        fields = {"outcome": outcome, "reason": reason, "commits": commits, "branch": branch}
        self.run.emit("task_ended", task=work.ref, retry=work.retry, **fields)

    def report_progress(self, graph: Graph) -> None:
        view = self.run.view
        finished = sum(task.finished for task in graph.tasks)
        if (view.finished_tasks, view.all_tasks) != (finished, len(graph.tasks)):
            self.run.emit("progress", finished=finished, all=len(graph.tasks))
