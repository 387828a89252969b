"""The check and the reviewers, for work that was done in the user's own checkout."""

import tempfile
from contextlib import closing
from pathlib import Path

from taskgraph_git.loop.attempt import Strikes
from taskgraph_git.loop.checks import complaint_about
from taskgraph_git.loop.crew import Crew
from taskgraph_git.loop.gate import Seat
from taskgraph_git.loop.review import Review, Reviewers
from taskgraph_git.loop.work import Work
from taskgraph_git.loop.worktrees import Worktrees
from taskgraph_git.run.commands import Site, shell
from taskgraph_git.tasks.graph import Task


class InPlaceChecks:
    def __init__(self, crew: Crew) -> None:
        self._run, self._options, self._gate = crew.run, crew.options, crew.gate
        self._agents = crew.agents
        self.are_wanted = bool(self._options.verify or self._options.reviewers)
        self._has_passed: bool | None = None

    def before_work(self, work: Work | None) -> bool:
        """Whether the task is held to the check."""
        command = self._options.verify
        self._has_passed = (work and work.owes_check) or self._has_passed
        if command and self._has_passed is None:
            self._run.notice(f"Checking first: {command}")
            result = shell(self._run, command, Site(self._run.project.root))
            self._has_passed = result.ok
            if not (result.ok or self._run.interrupted.is_set()):
                self._run.notice(
                    f"Before any work, {complaint_about(command, result, 1000)}\n"
                    "No task is held to this check until it has passed once."
                )
        return bool(self._has_passed)

    def is_left_failing(self, work: Work) -> bool:
        command, run = self._options.verify, self._run
        fails = command and work.owes_check and not shell(run, command, Site(run.project.root)).ok
        return bool(fails) and not run.interrupted.is_set()

    def judge(self, seat: Seat, task: Task, work: Work, strikes: Strikes) -> Review:
        run = self._run
        if command := self._options.verify:
            run.emit("phase", task=work.ref, phase="checking")
            result = shell(run, command, Site(run.project.root))
            if run.interrupted.is_set():
                return Review("stopped")
            if self._has_passed and not result.ok:
                problem = complaint_about(command, result)
                run.emit("sent_back", task=work.ref, reason=problem)
                strikes.fail(problem)
                return Review("failed", problem, f"It is not finished, because {problem}")
            self._has_passed = self._has_passed or result.ok
        if not self._options.reviewers:
            return Review("passed")
        with closing(Worktrees(run)) as worktrees:
            reviewers = Reviewers(self._agents, self._options, self._gate, worktrees)
            return reviewers.review(seat, task, work, strikes, self._snapshot())

    def _snapshot(self) -> str:
        """The checkout as a commit, with what is uncommitted. The user's index is not touched."""
        project = self._run.project
        assert project.checkout
        git = self._run.git(project.checkout)
        with tempfile.TemporaryDirectory(dir=project.git_dir) as folder:
            git.env["GIT_INDEX_FILE"] = str(Path(folder, "index"))
            git("read-tree", "HEAD")
            git("add", "-A")
            return git("commit-tree", "-p", "HEAD", "-m", "For review", git("write-tree"))
