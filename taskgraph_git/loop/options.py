"""What the user asked of one run of the loop."""

import sys
from dataclasses import dataclass

from taskgraph_git.agent.prompting import OWN_WORK_PRESETS
from taskgraph_git.tasks.graph import Graph
from taskgraph_git.tasks.people import Person

QA_MODES = ("code", "visual", "interactive")
OWN_WORK_ITERATIONS = 10


@dataclass(frozen=True)
class Options:
    iterations: int | None = None
    task_id: str | None = None
    # Only the tasks that are assigned to this person.
    assignee: Person | None = None
    prompt: str = "default"
    model: str | None = None
    max_cost: int | None = None
    budget: int | None = None
    reuse_session: bool = False
    workers: int = 0  # 0 works in the user's checkout, one task after another.
    merge: bool = False
    verify: str | None = None
    reviewers: int = 0
    qa_threshold: int = 80
    qa_mode: str = "code"
    max_iterations: int = 10
    # A project that is still to be built cannot pass its check before the first task.
    starts_empty: bool = False

    @property
    def only_lands(self) -> bool:
        """It starts no developer."""
        return self.iterations == 0

    def left_to_others(self, graph: Graph) -> set[str]:
        person = self.assignee
        return {task.id for task in graph.tasks if not person.has(task)} if person else set()

    @property
    def picks_own_work(self) -> bool:
        return self.task_id is None and self.prompt.strip().lower() in OWN_WORK_PRESETS

    @property
    def mode(self) -> Mode:
        in_place = not self.workers
        return Mode(
            merges=self.merge,
            has_check=bool(self.verify),
            has_reviewers=bool(self.reviewers),
            max_iterations=sys.maxsize if self.picks_own_work else self.max_iterations,
            in_place=in_place,
            chooses_each_iteration=in_place and not self.picks_own_work,
            errors_end_the_run=in_place,
            tolerates_a_failing_start=in_place,
            reuses_sessions=in_place and self.reuse_session,
        )


@dataclass(frozen=True)
class Mode:
    """All that makes one kind of run decide otherwise than another."""

    merges: bool = False
    has_check: bool = False
    has_reviewers: bool = False
    max_iterations: int = Options.max_iterations
    # The rest is true of a sequential run alone.
    in_place: bool = False
    # After each iteration it takes what `next` would, which may be a subtask.
    chooses_each_iteration: bool = False
    errors_end_the_run: bool = False
    tolerates_a_failing_start: bool = False
    reuses_sessions: bool = False

    @property
    def is_gated(self) -> bool:
        """Whether anything stands between an agent's "done" and the task's."""
        return self.has_check or self.has_reviewers or not self.in_place
