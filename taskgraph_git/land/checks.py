"""The project's check. It runs on a commit, in a worktree of its own."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.trees import Spine
from taskgraph_git.run.commands import CommandResult, Site, shell
from taskgraph_git.run.run import Run
from taskgraph_git.tasks.claims import try_lock
from taskgraph_git.workspace.pool import Pool
from taskgraph_git.workspace.setup import SetupFailed

_POLL_SECONDS = 0.1


class Checks:
    """Results go by the code that was checked, so a change to the tasks file voids none."""

    def __init__(self, run: Run, command: str, pool: Pool | None, workers: int) -> None:
        self._run, self._pool, self._workers = run, pool, workers
        self.command, self.jobs = command, run.settings.verify_jobs
        self._turns = threading.Semaphore(self.jobs)
        self._passed: set[str] = set()
        self._failed: dict[str, CommandResult] = {}
        self.seconds = 0.0  # What the last one took.

    @property
    def has_ever_passed(self) -> bool:
        return bool(self._passed)

    @property
    def has_only_failed(self) -> bool:
        return bool(self._failed) and not self._passed

    def has_passed(self, key: str) -> bool:
        return key in self._passed

    def doubt(self, tip: str) -> None:
        """After a task was blamed, the branch must pass again before another is.

        What the check needs, such as a database, may have broken since it last passed.
        """
        self._passed.discard(self.key_of(tip))

    def complaint(self, result: CommandResult, most: int = 12_000) -> str:
        said = f":\n{result.output[-most:]}" if result.output else ", and printed nothing"
        return f"the check `{self.command}` failed{said}"

    def broken_branch(self, name: str, result: CommandResult) -> TaskgraphError:
        return TaskgraphError(
            f"On {name} itself, {self.complaint(result, 2000)}",
            "No task is to blame. Fix the branch, then run this again.",
        )

    def needs_uncommitted_files(self, result: CommandResult) -> TaskgraphError:
        return TaskgraphError(
            f"On the last commit, {self.complaint(result, 2000)}",
            "It passes in your checkout, so it needs something that is not committed. Commit that, "
            "list it in .worktreeinclude, or have loop.setupCommand make it.",
        )

    def judge(self, commit: str, key: str = "") -> CommandResult:
        """A failure counts only if it happens again."""
        result = self.run_once(commit, key)
        if result.ok or self._run.interrupted.is_set():
            return result
        return self.run_once(commit, key)

    def run_once(
        self, commit: str, key: str = "", is_cancelled: Callable[[], bool] = lambda: False
    ) -> CommandResult:
        """With no `commit`, as where there is no repository, it checks the project's folder."""
        if commit and not key:
            key = self.key_of(commit)
        if key and key in self._passed:
            return CommandResult(True, "")

        def should_stop() -> bool:
            return is_cancelled() or self._run.interrupted.is_set()

        with self._slot(should_stop) as worker:
            if worker is None:
                return CommandResult(False, "")
            began = monotonic()
            result = self._run_on(commit, worker, should_stop)
            if result.ok or not should_stop():
                self.seconds = monotonic() - began
                self._note(key, result)
        return result

    def passes_in_checkout(self) -> bool:
        return self.would_pass("")

    def would_pass(self, commit: str) -> bool:
        """Nothing is remembered of this, because it runs with other rights than a check has."""
        with self._slot(self._run.interrupted.is_set) as worker:
            return worker is not None and self._run_on(commit, worker, lambda: False).ok

    def key_of(self, commit: str) -> str:
        project = self._run.project
        return Spine(self._run.git(project.root), commit, project.tasks_path_in_git).key

    def _run_on(self, commit: str, worker: int, should_stop: Callable[[], bool]) -> CommandResult:
        if not (commit and self._pool):
            return shell(self._run, self.command, Site(self._run.project.root).for_worker(worker))
        setup = self._pool.setup
        with self._pool.scratch(commit) as tree:
            try:
                setup.run(tree, commit, worker)
            except SetupFailed as error:
                return CommandResult(False, error.message)
            command = setup.dependencies.check_for(tree.folder, self.command)
            return shell(self._run, command, tree.site.for_worker(worker), should_stop)

    def _note(self, key: str, result: CommandResult) -> None:
        if not result.ok:
            self._failed[key] = result
            return
        self._passed.add(key)
        if key and (failure := self._failed.pop(key, None)):
            self._run.emit("flaky", command=self.command, code=key, output=failure.output[-2000:])

    @contextmanager
    def _slot(self, should_stop: Callable[[], bool]) -> Iterator[int | None]:
        """Waits for a turn among all loops of the clone. Gives a number that no agent has."""
        folder = self._run.project.shared_state_dir
        with self._turns:
            while not should_stop():
                for slot in range(1, self.jobs + 1):
                    if lock := try_lock(folder / "checks" / f"{slot}.lock"):
                        with lock:
                            yield self._workers + slot
                        return
                self._run.interrupted.wait(_POLL_SECONDS)
            yield None
