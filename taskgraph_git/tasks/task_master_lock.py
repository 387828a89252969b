"""Task Master's lock on the tasks file.

It is `tasks.json.lock`, a file or a folder, and counts as abandoned once it is ten seconds old.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from taskgraph_git.errors import TaskgraphError

_SECONDS_UNTIL_STALE = 10
_MOST_SECONDS_TO_WAIT = 30


@contextmanager
def held(tasks_path: Path) -> Iterator[None]:
    lock = tasks_path.with_name(f"{tasks_path.name}.lock")
    deadline = time.monotonic() + _MOST_SECONDS_TO_WAIT
    while not _take(lock):
        if time.monotonic() > deadline:
            raise TaskgraphError(
                f"Task Master has held {lock} for {_MOST_SECONDS_TO_WAIT} seconds.",
                "Let it finish, or stop it. Then run this again.",
            )
        time.sleep(0.02)
    try:
        yield
    finally:
        with suppress(OSError):
            lock.rmdir()


def _take(lock: Path) -> bool:
    # An empty folder never shows in git status.
    with suppress(FileExistsError):
        lock.mkdir(parents=True)
        return True
    with suppress(FileNotFoundError):
        if abs(time.time() - lock.lstat().st_mtime) > _SECONDS_UNTIL_STALE:
            lock.rmdir() if lock.is_dir() else lock.unlink()
    return False
