"""The everyday commands, through each tool's command line and its MCP server."""

import itertools
import json
import subprocess
import time
from collections.abc import Callable
from statistics import median
from typing import Any, NamedTuple

from inputs import backlog
from workspace import ARCH, TASKS, Workspace, peer, print_table, workspace

SIZES = (100, 1_000, 10_000)
JOBS = ("list", "next", "show", "set-status")
Tasks = list[dict[str, Any]]


class Tracker(NamedTuple):
    name: str
    set_up: Callable[[Workspace, Tasks], None]
    program: list[str]
    commands: list[str]  # One for each of JOBS.
    server: list[str]
    tools: list[tuple[str, dict[str, Any]]]
    statuses: tuple[str, str] = ("in-progress", "pending")


def for_taskgraph(space: Workspace, tasks: Tasks) -> None:
    space.write_tasks(tasks)
    space.run("taskgraph", "init")


def for_task_master(space: Workspace, tasks: Tasks) -> None:
    space.write_tasks(tasks, ".taskmaster/tasks/tasks.json")
    space.write(".taskmaster/config.json", {"global": {"anonymousTelemetry": False}})


def for_backlog(space: Workspace, tasks: Tasks) -> None:
    settings = 'project_name: "b"\nstatuses: ["To Do", "In Progress", "Done"]\n'
    space.write("backlog/config.yml", f"{settings}remote_operations: false\n")
    for task in tasks:
        front = {
            "id": f"TASK-{task['id']}",
            "title": task["title"],
            "status": "Done" if task["status"] == "done" else "To Do",
            "priority": task["priority"],
            "created_date": "2026-01-01",
            "dependencies": [f"TASK-{other}" for other in task["dependencies"]],
        }
        header = "".join(f"{key}: {json.dumps(value)}\n" for key, value in front.items())
        criteria = "".join(
            f"- [ ] {sub['title']}: {sub['details']!r}\n" for sub in task["subtasks"]
        )
        body = f"## Description\n\n{task['details']}\n\n## Acceptance Criteria\n{criteria}"
        space.write(f"backlog/tasks/task-{task['id']} - Task.md", f"---\n{header}---\n\n{body}")


_TASK_TOOLS: list[tuple[str, dict[str, Any]]] = [
    ("get_tasks", {}),
    ("next_task", {}),
    ("get_task", {"id": "90"}),
    ("set_task_status", {"id": "90"}),
]
_BACKLOG = peer("backlog.md", f"backlog.md-linux-{ARCH}/backlog")
TRACKERS = [
    Tracker(
        "taskgraph",
        for_taskgraph,
        ["taskgraph"],
        ["list", "next", "show 90", "set-status 90 done"],
        ["taskgraph", "mcp"],
        _TASK_TOOLS,
    ),
    Tracker(
        "backlog.md",
        for_backlog,
        [_BACKLOG],
        [
            "task list --plain",
            "task list --ready --limit 1 --plain",
            "task 90 --plain",
            "task edit 90 -s Done",
        ],
        [_BACKLOG, "mcp", "start"],
        [
            ("task_list", {}),
            ("task_list", {"ready": True, "limit": 1}),
            ("task_view", {"id": "TASK-90"}),
            ("task_edit", {"id": "TASK-90"}),
        ],
        ("In Progress", "To Do"),
    ),
    Tracker(
        "task-master",
        for_task_master,
        ["node", peer("task-master-ai", "task-master-ai/dist/task-master.js")],
        ["list", "next", "show 90", "set-status 90 done"],
        ["node", peer("task-master-ai", "task-master-ai/dist/mcp-server.js")],
        _TASK_TOOLS,
    ),
]
UNDO = "git checkout -q ."


def compare(title: str, measure: Callable[[Workspace, Tracker], dict[str, Any]]) -> None:
    rows = []
    for size in SIZES:
        tasks, columns = backlog(size), []
        for tracker in TRACKERS:
            with workspace() as space:
                tracker.set_up(space, tasks)
                space.commit()
                columns.append(measure(space, tracker))
        rows += [[f"{size:,}", job, *(column[job] for column in columns)] for job in columns[0]]
    print_table(title, ["Tasks", "", *(tracker.name for tracker in TRACKERS)], rows)


def side_by_side() -> None:
    def measure(space: Workspace, tracker: Tracker) -> dict[str, Any]:
        start = space.python_start()
        timings = [
            space.time(*tracker.program, *command.split(), prepare=UNDO * (job == "set-status"))
            for job, command in zip(JOBS, tracker.commands, strict=True)
        ]
        cells = [f"{timing} ({timing.seconds / start:.0f}x)" for timing in timings]
        peak = f"{max(timing.megabytes for timing in timings):.0f} MB"
        return dict(zip(JOBS, cells, strict=True)) | {"peak memory": peak}

    compare("Whole commands, ms (and as a multiple of an empty Python start)", measure)


def through_mcp() -> None:
    def measure(space: Workspace, tracker: Tracker) -> dict[str, Any]:
        pipes: dict[str, Any] = {"stdin": -1, "stdout": -1, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(tracker.server, cwd=space.path, env=space.env, **pipes) as server:
            try:
                return _time_tools(server, tracker, str(space.path))
            finally:
                server.kill()

    compare("MCP calls to a running server, ms", measure)


def _time_tools(server: Any, tracker: Tracker, root: str) -> dict[str, Any]:
    numbers, statuses = itertools.count(1), itertools.cycle(tracker.statuses)

    def send(**message: Any) -> None:
        server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        server.stdin.flush()

    def ask(method: str, **params: Any) -> float:
        number, began = next(numbers), time.perf_counter()
        send(id=number, method=method, params=params)
        for line in server.stdout:  # One peer also prints text that is not a message.
            if line.startswith(b"{") and (answer := json.loads(line)).get("id") == number:
                assert not answer["result"].get("isError"), answer
                return 1000 * (time.perf_counter() - began)
        raise EOFError(f"{tracker.name} ended")

    client = {"name": "bench", "version": "1"}
    start = ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
    send(method="notifications/initialized")
    cells = {"start": f"{start:,.0f}"}
    for job, (name, arguments) in zip(JOBS, tracker.tools, strict=True):
        given = arguments | ({"projectRoot": root} if tracker.name == "task-master" else {})
        calls = [
            given | ({"status": next(statuses)} if job == "set-status" else {}) for _ in "1234567"
        ]
        cells[job] = (
            f"{median(ask('tools/call', name=name, arguments=call) for call in calls):,.1f}"
        )
    return cells


def every_command() -> None:
    typed = """
        list --json|list --subtasks|next --claim|show 10|graph|why 100|tags|history 90|diff|validate
        |add-task --title T|add-subtask 90 --title T|edit 90 --title T|remove-task 90|depend 100 1
        |note 90 N|resolve|status|doctor|loop --dry-run|loop --dry-run --parallel --merge
    """
    commands = [command.strip() for command in typed.split("|")]
    columns = []
    for tasks in (*map(backlog, SIZES), backlog(SIZES[-1], chain=True)):
        with workspace() as space:
            for_taskgraph(space, tasks)
            space.commit()
            undo = f"git checkout -q {TASKS}"
            columns.append([space.time("taskgraph", *c.split(), prepare=undo) for c in commands])
    header = ["Command", *(f"{size:,}" for size in SIZES), "one chain of 10,000"]
    rows = [*zip((f"`{command}`" for command in commands), *columns, strict=True)]
    print_table("taskgraph's other commands by the number of tasks, ms", header, rows)
