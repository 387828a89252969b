"""Whole runs with a sleeping agent: the makespan, and the gap between agents."""

import json
import time
from itertools import pairwise
from pathlib import Path
from statistics import median

import inputs
from inputs import Job
from workspace import ARCH, Workspace, peer, print_table, workspace

own_graph: Path | None = None


def taskgraph(space: Workspace, graph: list[Job], workers: int) -> list[str]:
    names = ("id", "dependencies", "complexity")
    space.write_tasks(
        [
            {"title": f"job-{job.id}", "status": "pending"} | {n: getattr(job, n) for n in names}
            for job in graph
        ]
    )
    space.run("taskgraph", "init")
    flags = f"--parallel {workers} --merge" if workers else ""
    return f"taskgraph loop --trust {flags}".split()


def ralph_tui(space: Workspace, graph: list[Job], workers: int) -> list[str]:
    stories = [
        {"id": f"T{job.id}", "title": f"job-{job.id}", "description": "", "passes": False}
        | {"priority": 1, "dependsOn": [f"T{other}" for other in job.dependencies]}
        for job in graph
    ]
    space.write("prd.json", {"name": "bench", "branchName": "main", "userStories": stories})
    space.write(".ralph-tui/config.toml", "autoCommit = true\n")
    space.write(".gitignore", ".ralph-tui/\n")
    flags = "--prd prd.json --headless --no-setup --no-notify --iterations 0 --delay 0 "
    flags += f"--parallel {workers} --direct-merge" if workers else "--serial"
    return ["bun", peer("ralph-tui", "ralph-tui/dist/cli.js"), "run", *flags.split()]


def ralphy(space: Workspace, graph: list[Job], workers: int) -> list[str]:
    depth: dict[int, int] = {}
    for job in graph:  # It knows no dependencies, only groups.
        depth[job.id] = 1 + max((depth[other] for other in job.dependencies), default=0)
    tasks = [
        {"title": f"job-{number}", "completed": False, "parallel_group": depth[number]}
        for number in sorted(depth, key=depth.__getitem__)
    ]
    space.write("tasks.json", {"tasks": tasks})
    flags = "--json tasks.json --no-browser" + f" --parallel --max-parallel {workers}" * bool(
        workers
    )
    return [peer("ralphy-cli", f"ralphy-cli/dist/ralphy-linux-{ARCH}"), *flags.split()]


RUNNERS = [taskgraph, ralph_tui, ralphy]


def names() -> list[str]:
    return [runner.__name__.replace("_", "-") for runner in RUNNERS]


def work_through(space: Workspace, graph: list[Job], argv: list[str]) -> tuple[float, int]:
    """The seconds that it took, and how many jobs' work is on the branch."""
    for job in graph:
        (space.jobs / str(job.id)).write_text(f"{job.seconds} {int(job.registers)}\n")
    space.write("registry.txt", "")
    space.commit()
    began = time.perf_counter()
    space.run(*argv, check=False)
    seconds = time.perf_counter() - began
    files = space.run("git", "ls-tree", "--name-only", "main").split()
    registry = space.run("git", "show", "main:registry.txt").split()
    return seconds, sum(
        f"done-{job.id}.txt" in files and (str(job.id) in registry) == job.registers
        for job in graph
    )


def row(name: str, graph: list[Job], workers: int, *, check: int = 0, files: int = 0) -> list[str]:
    bound = inputs.lower_bound(graph, workers, check)
    cells = [name, f"{bound:.1f} s"]
    for runner in RUNNERS:
        if runner is not taskgraph and (check or workers > 4):
            cells.append("no such check" if check else "not run")
            continue
        with workspace() as space:
            for number in range(files):
                space.write(f"src/{number % 200}/{number}.txt", f"Line {number}\n" * 50)
            argv = runner(space, graph, workers) + ["--verify", f"sleep {check}"] * bool(check)
            seconds, landed = work_through(space, graph, argv)
        lost = f", {landed} of {len(graph)} landed" if landed < len(graph) else ""
        cells.append(f"{seconds / bound:.2f}x{lost}")
    return cells


def makespan() -> None:
    if own_graph:
        rows = [row(own_graph.name, [Job(**job) for job in json.loads(own_graph.read_text())], 4)]
    else:
        chains = inputs.jobs(24, inputs.chains, 11)
        clashing = [job._replace(registers=job.id % 3 == 0) for job in chains]
        rows = [
            row("six chains", chains, 4),
            row("random links", inputs.jobs(24, inputs.random_links, 12), 4),
            row("four layers", inputs.jobs(24, inputs.layers, 13), 4),
            row("fan out and in", inputs.jobs(24, inputs.fan_out_and_in, 14), 4),
            row("chains, 8 tasks edit one file", clashing, 4),
            row("chains, a 2 s check", chains, 4, check=2),
        ]
    print_table("Makespan over the lower bound", ["Graph", "Bound", *names()], rows)


def scale() -> None:
    def slower(graph: list[Job], factor: int) -> list[Job]:
        return [job._replace(seconds=job.seconds * factor) for job in graph]

    chains, many = inputs.jobs(24, inputs.chains, 11), inputs.jobs(500, inputs.random_links, 15)
    rows = [
        row("chains, 20,000 files", slower(chains, 3), 4, files=20_000),
        row("500 tasks, 32 workers", slower(many, 3), 32),
    ]
    print_table("Makespan with tasks of 1.5 to 18 s", ["Graph", "Bound", *names()], rows)


def gap() -> None:
    graph, cells = [Job(number, 0.2, [], 5) for number in range(1, 31)], []
    for runner in RUNNERS:
        with workspace() as space:
            work_through(space, graph, runner(space, graph, 0))
            spans = [line.split() for line in (space.jobs / "log").read_text().splitlines()]
        cells.append(f"{1000 * median(float(b[0]) - float(a[1]) for a, b in pairwise(spans)):.0f}")
    print_table("From one agent's end to the next one's start, ms", names(), [cells])
