"""What the user asked of one run of the loop."""

from dataclasses import dataclass

from taskgraph_git.agent.prompting import OWN_WORK_PRESETS

QA_MODES = ("code", "visual", "interactive")
OWN_WORK_ITERATIONS = 10


@dataclass(frozen=True)
class Options:
    iterations: int | None = None
    task_id: str | None = None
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
    def picks_own_work(self) -> bool:
        return self.task_id is None and self.prompt.strip().lower() in OWN_WORK_PRESETS
