"""Asking the model, checking its answer, and applying that to the file as it is by then."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from taskgraph_git.agent.backend import Access, Request
from taskgraph_git.agent.invoke import Agents
from taskgraph_git.agent.pauses import Pauses
from taskgraph_git.agent.prompting import instructions, with_data
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.merge.files import merge_files
from taskgraph_git.merge.rules import Rules
from taskgraph_git.run.commands import Site
from taskgraph_git.spend.bands import Setup
from taskgraph_git.spend.budget import FLOOR
from taskgraph_git.tasks import schemas
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.jsontext import Json

_AT_ONCE = 4
_UNCHANGED = "The tasks file was not changed."


class Planner:
    def __init__(
        self, agents: Agents, model: str | None = None, *, is_patient: bool = False
    ) -> None:
        """One that `is_patient` has nobody waiting for it, and sits out a usage limit."""
        self._agents, self._pauses = agents, Pauses(agents.run, waits_for_resets=is_patient)
        run = self.run = agents.run
        self._setup = Setup(model).over(run.settings.role("planner"))
        self._base = run.project.read()
        self.graph = self._base.graph(run.tag, create=True)
        self.clashes = 0

    def ask[Result](
        self, job: str, schema: str, data: Json, use: Callable[[Json], Result], task_id: str = ""
    ) -> Result:
        """What `use` makes of the answer. If it raises, the answer is sent back once."""
        prompt = with_data(instructions("planner", job), **data)
        answer = self._answer(prompt, schema, task_id)
        try:
            return _checked(schema, answer, use)
        except TaskgraphError as error:
            self.run.notice(f"The answer is sent back: {error.message}")
            prompt = with_data(prompt, rejected_answer=answer, reason=error.message)
        answer = self._answer(f"{prompt}\n{instructions('rejected')}", schema, task_id)
        try:
            return _checked(schema, answer, use)
        except TaskgraphError as error:
            raise TaskgraphError(
                f"The model's second answer{f' on task {task_id}' * bool(task_id)} "
                f"cannot be used either: {error.message}",
                f"{_UNCHANGED} Try again, or with a stronger --model.",
            ) from None

    def change(
        self,
        job: str,
        schema: str,
        data: Json,
        edit: Callable[[Graph, Json], Sequence[Task]],
        task_id: str = "",
    ) -> list[Task]:
        """Let `edit` apply the answer to a copy, then merge that copy into the live file."""

        def on_a_copy(answer: Json) -> tuple[TasksFile, Sequence[Task]]:
            copy = self._base.unedited()
            return copy, edit(copy.graph(self.run.tag, create=True), answer)

        theirs, touched = self.ask(job, schema, data, on_a_copy, task_id)
        with self.run.project.editing() as live:
            merged = merge_files(self._base.value, live.value, theirs.value, Rules())
            live.replace(merged.value)
            graph = live.graph(self.run.tag, create=True)
        self.clashes += len(merged.clashes)
        return [found for task in touched if (found := graph.locate(task.ref))]

    def for_each[Item, Result](
        self, items: Sequence[Item], work: Callable[[Item], Result]
    ) -> list[Result]:
        """Several at once; under a budget one by one, so that each can have what is left."""
        with ThreadPoolExecutor(1 if self.run.budget else _AT_ONCE) as pool:
            futures = [pool.submit(work, item) for item in items]
            try:
                return [future.result() for future in futures]
            except TaskgraphError as error:
                pool.shutdown(cancel_futures=True)
                if saved := sum(not (f.cancelled() or f.exception()) for f in futures):
                    partly = f"{saved} of {len(items)} answers were good, and are saved."
                    error.hint = error.hint.replace(_UNCHANGED, partly)
                raise
            finally:
                pool.shutdown(cancel_futures=True)

    def _answer(self, prompt: str, schema: str, task_id: str) -> Json:
        run = self.run
        run.interrupted.wait(self._pauses.seconds_left)
        left = run.budget and run.budget - run.spent
        if run.interrupted.is_set():
            raise TaskgraphError("Interrupted.", _UNCHANGED)
        if left is not None and left < FLOOR:
            raise TaskgraphError("--max-budget-usd reached before the plan was made.", _UNCHANGED)
        request = Request(
            "planner",
            prompt,
            Site(run.project.root),
            self._setup,
            budget=left,
            access=Access.READ,
            schema=schemas.load_schema(schema),
            task_id=task_id,
        )
        outcome = self._agents.invoke(request)
        if outcome.structured is None and self._pauses.learn_from(outcome):
            return self._answer(prompt, schema, task_id)
        if outcome.structured is None:
            cause = outcome.error or "The model gave no answer in the form that was asked for."
            cause = f"Task {task_id}: {cause}" if task_id else cause
            raise TaskgraphError(cause, f"{_UNCHANGED} {outcome.hint or 'Try again.'}")
        answer: Json = outcome.structured
        return answer


def _checked[Result](schema: str, answer: Json, use: Callable[[Json], Result]) -> Result:
    faults = [f"{schemas.path_text(at)} {why}" for at, why in schemas.violations(schema, answer)]
    if faults:
        raise TaskgraphError("; ".join(faults[:5]).strip() + ".")
    return use(answer)
