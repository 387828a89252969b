"""The review of a long night, and the actions on it. It needs tmux for the screen."""

import shlex
import time
from statistics import median

import loops
from inputs import Job
from workspace import Workspace, print_table, workspace

SIZES = (20, 200)
TRIES = 9


def until_on_screen(space: Workspace, command: str, text: str) -> float:
    """Seconds from the start of the command until the terminal shows that text."""
    tmux = ("tmux", "-u", "-S", space.jobs / "tmux", "-f", "/dev/null")
    space.run(*tmux, "new-session", "-d", "-x", 80, "-y", 24, "sh")
    times = []
    try:
        for _ in range(TRIES):
            began = time.perf_counter()
            space.run(*tmux, "respawn-pane", "-k", f"exec {command}")
            while text not in space.run(*tmux, "capture-pane", "-p"):
                time.sleep(0.01)
            times.append(time.perf_counter() - began)
            space.run(*tmux, "respawn-pane", "-k", "sh")
            time.sleep(0.2)
    finally:
        space.run(*tmux, "kill-server")
    return median(times)


def column(size: int) -> dict[str, object]:
    graph = [Job(number, 0, [], 5) for number in range(1, size + 1)]
    with workspace() as space:
        loops.work_through(space, graph, loops.taskgraph(space, graph, 4))
        seconds = until_on_screen(space, "taskgraph review", "Files")
        cells: dict[str, object] = {"`review`, until the screen is drawn": f"{seconds * 1000:.0f}"}
        for command in ("review --plain", "review --json", "review 7", "show 7 --diff", "status"):
            cells[f"`{command}`"] = space.time("taskgraph", *shlex.split(command))
        back = f"git reset -q --hard {space.run('git', 'rev-parse', 'HEAD')}"
        cells["`undo 7`, with no check"] = space.time("taskgraph", "undo", 7, "--yes", prepare=back)
    return cells


def of_a_night() -> None:
    columns = [column(size) for size in SIZES]
    rows = [[name, *(cells[name] for cells in columns)] for name in columns[0]]
    print_table("After one run, ms", ["Command", *(f"{size} tasks" for size in SIZES)], rows)
