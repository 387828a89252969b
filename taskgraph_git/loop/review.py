"""QA: independent reviewers score finished work, each in a copy that is thrown away."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from taskgraph_git.agent.backend import Access, Outcome
from taskgraph_git.agent.invoke import Agents
from taskgraph_git.agent.prompting import instructions, with_data
from taskgraph_git.loop.attempt import Strikes
from taskgraph_git.loop.gate import Gate, Seat
from taskgraph_git.loop.options import Options
from taskgraph_git.loop.work import Work
from taskgraph_git.loop.worktrees import Worktrees
from taskgraph_git.run.commands import Site, shell
from taskgraph_git.spend.budget import FLOOR
from taskgraph_git.spend.view import NOT_AN_ATTEMPT
from taskgraph_git.tasks.export import task_for_prompt
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.jsontext import Json

_DIFF_KEPT = 200_000
_MOST_SCREENSHOTS = 20


class Review(NamedTuple):
    kind: str  # passed, failed, unscored, or stopped (by a cap or an interrupt).
    reason: str = ""
    feedback: str = ""


class Reviewers:
    def __init__(self, agents: Agents, options: Options, gate: Gate, worktrees: Worktrees) -> None:
        self._agents = agents
        self._run, self._options, self._gate, self._worktrees = agents.run, options, gate, worktrees

    def review(self, seat: Seat, task: Task, work: Work, strikes: Strikes, head: str) -> Review:
        review = self._score(seat, task, work.base, head)
        if review.kind != "failed":
            return review
        strikes.last_failure, work.awaits_acceptance = review.reason, True
        if strikes.verdict():
            return review  # No developer is going to read a brief.
        return review._replace(feedback=self._condense(seat, task, review))

    def _score(self, seat: Seat, task: Task, base: str, head: str) -> Review:
        reviews: list[Json] = []
        rounds = 0
        # A reviewer that gives no score is asked again: the developer could not fix that.
        while (missing := self._options.reviewers - len(reviews)) and rounds < 2:
            if not self._gate.enter(seat, "qa"):
                return Review("passed" if self._gate.accepts_work else "stopped")
            self._gate.begin(seat)
            at_once = min(missing, max(seat.budget // FLOOR, 1)) if seat.budget else missing
            budget = seat.budget and seat.budget // at_once
            with ThreadPoolExecutor(at_once) as pool:
                asked = [
                    pool.submit(self._ask, seat, budget, task, base, head) for _ in range(at_once)
                ]
            outcomes = [future.result() for future in asked]
            self._gate.settle(seat, outcomes)
            reviews += [o.structured for o in outcomes if _is_review(o.structured)]
            excused = (*NOT_AN_ATTEMPT, "interrupted", "budget")
            rounds += any(not _is_review(o.structured) and o.kind not in excused for o in outcomes)
        score = None if missing else mean(review["score"] for review in reviews)
        threshold = self._options.qa_threshold
        self._run.emit("reviewed", task=task.ref, score=score, threshold=threshold)
        if score is None:
            return Review("unscored", "a reviewer gave no score, twice")
        if score >= threshold:
            return Review("passed")
        reason = f"reviewers scored it {score:.4g}, below {threshold}"
        return Review("failed", reason, with_data(f"The {reason}.\n", findings=reviews))

    def _condense(self, seat: Seat, task: Task, review: Review) -> str:
        """The findings as one brief; as they are, if the feedback role cannot run."""
        if not self._gate.enter(seat, "feedback"):
            return review.feedback
        self._gate.begin(seat)
        prompt = instructions("feedback")
        prompt = with_data(prompt, task=task_for_prompt(task), reviews=review.feedback)
        request = seat.request(
            prompt, self._run.project.root, self._run.settings.role("feedback"), task
        )
        outcome = self._agents.invoke(replace(request, access=Access.NONE))
        self._gate.settle(seat, [outcome])
        brief = outcome.answer.strip() if outcome.kind == "success" else ""
        return f"The {review.reason}.\n{brief}" if brief else review.feedback

    def _ask(self, seat: Seat, budget: int | None, task: Task, base: str, head: str) -> Outcome:
        from taskgraph_git.tasks.schemas import load_schema

        mode, project = self._options.qa_mode, self._run.project
        with self._worktrees.scratch(head, furnished=mode != "code") as tree:
            assert project.checkout
            others = f":(top,literal,exclude){project.tasks_path.relative_to(project.checkout)}"
            plain = ("--no-color", "--no-ext-diff", "--stat", "--patch")
            diff = tree.git.output("diff", *plain, base, head, "--", others).decode(
                errors="replace"
            )
            cut = "\n[The rest is cut off. Read the files.]" if len(diff) > _DIFF_KEPT else ""
            prompt = with_data(
                instructions("qa", *(() if mode == "code" else (f"qa-{mode}",))),
                task=task_for_prompt(task),
                diff=diff[:_DIFF_KEPT] + cut or "Nothing was changed.",
                screenshots=self._screenshots(tree.project_folder) if mode == "visual" else None,
            )
            request = seat.request(prompt, tree.project_folder, self._run.settings.role("qa"), task)
            access = Access.ALL if mode == "interactive" else Access.READ
            request = replace(request, access=access, budget=budget, schema=load_schema("review"))
            return self._agents.invoke(request)

    def _screenshots(self, folder: Path) -> list[str] | str:
        command = self._run.settings.screenshot_command
        assert command
        target = folder / ".taskgraph-screenshots"
        target.mkdir(exist_ok=True)
        result = shell(self._run, command, Site(folder, {"TASKGRAPH_SCREENSHOTS": str(target)}))
        kinds = (".png", ".jpg", ".jpeg", ".webp", ".gif")
        images = sorted(str(path) for path in target.rglob("*") if path.suffix.lower() in kinds)
        if result.ok and images:
            return images[:_MOST_SCREENSHOTS]
        self._run.notice(f"loop.screenshotCommand gave no screenshots. {result.output[-500:]}")
        return f"None: `{command}` failed or wrote no image. Its output:\n{result.output}"


def _is_review(answer: Any) -> bool:
    score = answer.get("score") if isinstance(answer, dict) else None
    return type(score) in (int, float) and 0 <= score <= 100  # type: ignore[operator]
