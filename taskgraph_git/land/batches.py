"""Checking a chain of merges, each on top of the one before, in as few runs as can be.

The whole chain is checked at once. If that fails it is halved, until the first merge is known to
be the culprit. Its failure must happen twice, and not on the branch without it.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from taskgraph_git.git.trees import Spine
from taskgraph_git.land.checks import Checks
from taskgraph_git.run.commands import CommandResult

_FAILURES_TO_BLAME = 2


class Merged(NamedTuple):
    commit: str
    spine: Spine

    @property
    def key(self) -> str:
        return self.spine.key


class Batches:
    def __init__(self, checks: Checks, on_result: Callable[[], None]) -> None:
        self._checks, self._on_result = checks, on_result
        self._threads = ThreadPoolExecutor(checks.jobs)
        self._running: dict[str, tuple[Future[CommandResult], threading.Event]] = {}
        self._failures: dict[str, list[CommandResult]] = {}

    def update(self, wanted: Sequence[Merged]) -> None:
        """Take in results, and give up on merges that will not land as they are."""
        keys = {merged.key for merged in wanted}
        self._failures = {key: found for key, found in self._failures.items() if key in keys}
        for key, (future, cancelled) in list(self._running.items()):
            if key not in keys:
                cancelled.set()
            if future.done():
                del self._running[key]
                if not (cancelled.is_set() or future.result().ok):
                    self._failures.setdefault(key, []).append(future.result())

    def passed(self, chain: Sequence[Merged]) -> int:
        """How many merges of the chain may land."""
        lengths = range(len(chain), 0, -1)
        return next((n for n in lengths if self._checks.has_passed(chain[n - 1].key)), 0)

    def failure_of(self, merged: Merged) -> CommandResult | None:
        failures = self._failures.get(merged.key, [])
        return failures[-1] if len(failures) >= _FAILURES_TO_BLAME else None

    def narrow_down(self, chain: Sequence[Merged]) -> int:
        """Start the most telling check. Returns how many merges it covers."""
        failed = [n for n, merged in enumerate(chain, 1) if merged.key in self._failures]
        length = max(failed[0] // 2, 1) if failed else len(chain)
        return length if self.start(chain[length - 1]) else 0

    def start(self, merged: Merged) -> bool:
        """It waits for a free turn, so that a later batch takes in all that has come meanwhile."""
        if merged.key in self._running or len(self._running) >= self._checks.jobs:
            return False
        cancelled = threading.Event()
        run = self._checks.run_once
        future = self._threads.submit(run, merged.commit, merged.key, cancelled.is_set)
        self._running[merged.key] = (future, cancelled)
        future.add_done_callback(lambda _: self._on_result())
        return True

    def close(self) -> None:
        for _, cancelled in self._running.values():
            cancelled.set()
        self._threads.shutdown()
