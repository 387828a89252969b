"""A scratch repository in which a tool is measured, cut off from the user's own settings."""

import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).parent
TOOLS = Path(os.environ["TASKGRAPH_BENCH_TOOLS"])
TASKS = ".taskgraph/tasks/tasks.json"
ARCH = "x64" if platform.machine() == "x86_64" else "arm64"


def peer(package: str, path: str) -> str:
    return str(TOOLS / package / "node_modules" / path)


class Timing(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds * 1000:,.0f}"


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.path, self.jobs, programs = folder / "repo", folder / "jobs", folder / "bin"
        for path in (self.path, self.jobs, programs):
            path.mkdir()
        for name, target in {
            "claude": HERE / "agent",
            "taskgraph": TOOLS / "taskgraph/bin/taskgraph",
            "bun": peer("bun", f"@oven/bun-linux-{ARCH}/bin/bun"),
            "node": shutil.which("node"),
            "git": shutil.which("git"),
        }.items():
            (programs / name).symlink_to(str(target))
        self.env = {
            "PATH": f"{programs}:/usr/bin:/bin",
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            "BENCH_JOBS": str(self.jobs),
            "DO_NOT_TRACK": "1",
            "TASKMASTER_SKIP_AUTO_UPDATE": "1",
        }
        (folder / ".gitconfig").write_text(
            "[user]\nname = Bench\nemail = bench@example.invalid\n[gc]\nauto = 0\n"
        )
        self.run("git", "init", "-q", "-b", "main")

    def run(self, *argv: Any, check: bool = True) -> str:
        done = subprocess.run(
            [*map(str, argv)],
            cwd=self.path,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )
        if check and done.returncode:
            sys.exit(f"{argv} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return done.stdout

    def write(self, name: str, content: Any) -> None:
        text = content if isinstance(content, str) else json.dumps(content, indent=2) + "\n"
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)

    def write_tasks(self, tasks: list[dict[str, Any]], name: str = TASKS) -> None:
        self.write(name, {"master": {"tasks": tasks, "metadata": {}}})

    def commit(self) -> None:
        self.run("git", "add", "-A")
        self.run("git", "commit", "-q", "--no-verify", "-m", "Change")

    def time(self, *argv: Any, prepare: str = "") -> Timing:
        """The median of 3 to 21 runs. `prepare` is a shell command to run before each."""
        stopwatch = (sys.executable, "-S", HERE / "stopwatch.py", prepare)
        return Timing(*json.loads(self.run(*stopwatch, *argv)))

    def python_start(self) -> float:
        """The best of three medians: a slow moment here would flatter every ratio."""
        return min(self.time(sys.executable, "-c", "pass").seconds for _ in range(3))


@contextmanager
def workspace() -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory(prefix="taskgraph-bench-", ignore_cleanup_errors=True) as path:
        yield Workspace(Path(path))


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
