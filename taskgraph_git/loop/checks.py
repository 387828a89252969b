"""The project's check, run on commits away from the user's checkout."""

from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from time import monotonic

from taskgraph_git.loop.furnishing import SetupFailed
from taskgraph_git.loop.worktrees import Worktrees
from taskgraph_git.run.commands import CommandResult, Site, shell
from taskgraph_git.run.run import Run


def complaint_about(command: str, result: CommandResult, most: int = 12_000) -> str:
    said = f":\n{result.output[-most:]}" if result.output else ", and printed nothing"
    return f"the check `{command}` failed{said}"


class Checks:
    """Results are kept by the code that was checked, so a change to the tasks file voids none."""

    def __init__(self, run: Run, command: str, worktrees: Worktrees, at_once: int) -> None:
        self._run, self.command, self._worktrees = run, command, worktrees
        self._pool = ThreadPoolExecutor(at_once)
        self._results: dict[str, Future[CommandResult]] = {}
        self._tokens: dict[str, object] = {}
        self.seconds = 0.0
        self.on_result: Callable[[], None] = lambda: None

    def start(self, key: str, commit: str) -> Future[CommandResult]:
        if key not in self._results:
            token = self._tokens[key] = object()
            future = self._pool.submit(self.run, commit, lambda: self._tokens.get(key) is not token)
            self._results[key] = future
            future.add_done_callback(lambda _: self.on_result())
        return self._results[key]

    def run_now(self, key: str, commit: str) -> CommandResult:
        result = self.run(commit)
        if result.ok:
            self._results[key] = Future()
            self._results[key].set_result(result)
        return result

    def keep_only(self, keys: Collection[str]) -> None:
        """Stop checks of merges that will not land, and forget failures, which may be flaky."""
        for key in self._tokens.keys() - keys:
            del self._tokens[key]
            future = self._results[key]
            if not (future.done() and not future.exception() and future.result().ok):
                del self._results[key]

    def run(self, commit: str, cancelled: Callable[[], bool] = lambda: False) -> CommandResult:
        if cancelled():
            return CommandResult(False, "")
        began = monotonic()
        try:
            with self._worktrees.scratch(commit) as tree:
                result = shell(self._run, self.command, Site(tree.project_folder), cancelled)
        except SetupFailed as error:
            return CommandResult(False, error.message)
        self.seconds = monotonic() - began
        return result

    def close(self) -> None:
        self._tokens.clear()
        self._pool.shutdown()
