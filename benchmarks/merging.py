"""The merge driver. No peer has one, so it is set beside an empty Python start and git's own."""

import json
import time
from typing import Any

from inputs import backlog
from workspace import TASKS, print_table, workspace

Tasks = list[dict[str, Any]]


def changed(base: Tasks, seed: int, additions: int) -> Tasks:
    """Five tasks are edited. The new ones take the ids that the other side's take too."""
    edited = [
        task | {"status": "review"} if task["id"] in range(seed, 50, 10) else task for task in base
    ]
    new = backlog(additions, seed=seed)
    for task in new:
        task["id"] += len(base)
        task["dependencies"] = [other + len(base) for other in task["dependencies"]]
    return edited + new


def restyled(tasks: Tasks) -> Tasks:
    return [t | {"id": str(t["id"]), "dependencies": [*map(str, t["dependencies"])]} for t in tasks]


def driver() -> None:
    rows = []
    for name, size, additions, restyle in (
        ("100 tasks", 100, 0, False),
        ("100 tasks, one id collides", 100, 1, False),
        ("1,000 tasks, 100 ids collide", 1_000, 100, False),
        ("10,000 tasks", 10_000, 0, False),
        ("10,000 tasks, 1,000 ids collide", 10_000, 1_000, False),
        ("10,000 tasks, every id restyled", 10_000, 0, True),
    ):
        base = backlog(size)
        ours, theirs = changed(base, 2, additions), changed(base, 3, additions)
        with workspace() as space:
            space.write_tasks(base, "base")
            space.write_tasks(ours, "ours")
            space.write_tasks(restyled(theirs) if restyle else theirs, "theirs")
            merge = ("taskgraph", "merge-driver", "base", "result", "theirs")
            timing = space.time(*merge, prepare="cp ours result")
            result = json.loads((space.path / "result").read_text())["master"]["tasks"]
            assert len(result) == size + 2 * additions
            ratio = timing.seconds / space.python_start()
        rows.append([name, timing, f"{ratio:.1f}x", f"{timing.megabytes:.0f} MB"])
    print_table("The driver as a whole process", ["Merge", "ms", "Python starts", "Memory"], rows)


def in_git() -> None:
    """Called by git, the driver also asks what is published, and what each side once had."""
    rows = []
    for size, commits in ((100, 1), (100, 200), (10_000, 1), (10_000, 10)):
        base = backlog(size)
        with workspace() as space:
            space.write_tasks(base)
            space.run("taskgraph", "init")
            space.commit()
            space.run("git", "branch", "side")
            for branch, seed in (("side", 3), ("main", 2)):
                space.run("git", "switch", "-q", branch)
                tasks = changed(base, seed, additions=1)
                for number in range(commits):
                    tasks[seed + 50] = tasks[seed + 50] | {"details": f"Version {number}"}
                    space.write_tasks(tasks)
                    space.commit()
            space.run("git", "tag", "start")
            timing = space.time("git", "merge", "side", prepare="git reset -q --hard start")
            assert len(json.loads((space.path / TASKS).read_text())["master"]["tasks"]) == size + 2
        rows.append([f"{size:,}", commits, timing])
    print_table("git merge, with one id colliding", ["Tasks", "Commits a side", "ms"], rows)


def rebase() -> None:
    rows = []
    for size in (100, 1_000):
        with workspace() as space:
            space.write_tasks(backlog(size))
            space.run("taskgraph", "init")
            space.commit()
            space.run("git", "branch", "side")
            for branch, ids in (("main", [100]), ("side", range(41, 91))):
                space.run("git", "switch", "-q", branch)
                for task_id in ids:
                    space.run("taskgraph", "set-status", task_id, "review")
                    space.commit()
            start, cells = space.run("git", "rev-parse", "HEAD").strip(), []
            for merger in ("taskgraph", "text"):
                space.write(".git/info/attributes", f"{TASKS} merge={merger}\n")
                space.run("git", "reset", "-q", "--hard", start)
                began = time.perf_counter()
                space.run("git", "rebase", "main")
                cells.append(f"{time.perf_counter() - began:.2f}")
        rows.append([f"{size:,}", *cells])
    print_table("A rebase of 50 commits, s", ["Tasks", "taskgraph", "git's text merge"], rows)
