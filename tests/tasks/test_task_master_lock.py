import os
import subprocess

import pytest

from support.repo import BIN, finished, task


@pytest.fixture(params=["file", "folder"])
def lock(repo, request):
    repo.tasks_file = ".taskmaster/tasks/tasks.json"
    repo.plan(task(1))
    path = repo.path / f"{repo.tasks_file}.lock"
    path.mkdir() if request.param == "folder" else path.write_text('{"pid": 1}')
    return path


def test_a_write_waits_for_it_and_then_reads_afresh(repo, lock):
    writer = repo.start(BIN / "taskgraph", "set-status", 1, "done")
    with pytest.raises(subprocess.TimeoutExpired):
        writer.wait(1.5)
    repo.write_tasks(task(1), task(2))
    lock.rmdir() if lock.is_dir() else lock.unlink()
    finished(writer)
    assert repo.statuses() == {"1": "done", "2": "pending"}


def test_an_abandoned_one_is_taken_over(repo, lock):
    os.utime(lock, (0, 0))
    repo.taskgraph("set-status", 1, "done")
    assert not lock.exists()
