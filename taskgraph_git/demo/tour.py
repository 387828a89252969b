"""The demo's steps. Each runs the same command that a user would type."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from taskgraph_git.config import set_setting
from taskgraph_git.demo.agent import CHORES
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.executable import own_executable
from taskgraph_git.git.command import scrubbed_environment
from taskgraph_git.install import setup
from taskgraph_git.tasks import edits
from taskgraph_git.tasks.project import Project
from taskgraph_git.ui.text import paint, wrapped

_NOT_INHERITED = (
    "TASKGRAPH_PROJECT_ROOT",
    "TASKGRAPH_REPORT",
    "TASKGRAPH_TAG",
    "TASKGRAPH_TASK_",
    "TASKGRAPH_UNLANDED",
    "ANTHROPIC_",
)


class _Stage:
    def __init__(self, folder: Path) -> None:
        self.repository = folder / "notes-app"
        self.repository.mkdir()
        inherited = scrubbed_environment().items()
        self._env = {key: value for key, value in inherited if not key.startswith(_NOT_INHERITED)}
        # The user's own git settings, and their record of trusted projects, stay out of it.
        self._env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        self._env["TASKGRAPH_SANDBOX"] = "off"  # Its agent is our own script.
        self._env["XDG_STATE_HOME"] = str(folder / "state")

    def run(self, command: str, *, shown: bool = False, expected: int = 0) -> None:
        program, *arguments = shlex.split(command)
        if shown:
            print(paint(f"\n$ {command}", "cyan"), flush=True)
        argv = [str(own_executable()) if program == "taskgraph" else program, *arguments]
        done = subprocess.run(
            argv,
            cwd=self.repository,
            env=self._env,
            stdout=None if shown else subprocess.PIPE,
            stderr=None if shown and not expected else subprocess.STDOUT,
            text=True,
        )
        if done.returncode == 130:
            raise KeyboardInterrupt
        if done.returncode != expected:
            raise TaskgraphError(
                f"The demo stopped at `{command}`.\n{done.stdout or ''}".strip(),
                "It needs git 2.39 or later.",
            )


def _say(heading: str, text: str) -> None:
    print(f"\n{paint(heading, 'bold')}\n{wrapped(text)}", flush=True)


def _prepare(stage: _Stage) -> None:
    stage.run("git init -q -b main")
    stage.run("git config user.name 'taskgraph demo'")
    stage.run("git config user.email demo@example.invalid")
    (stage.repository / "README.md").write_text("A small app for notes.\n")
    project = Project(stage.repository)
    setup.create_files(project)
    with project.editing() as file:
        for chore in CHORES.values():
            values = {"title": chore.title, "complexity": chore.complexity}
            edits.add_task(file.graph("master"), values, map(str, chore.after))
    agent = [sys.executable, "-Pm", "taskgraph_git.demo.agent"]
    set_setting(project, ["loop", "agentCommand"], agent)
    set_setting(project, ["loop", "verifyCommand"], "test -f README.md")
    stage.run("taskgraph init")
    stage.run("git add -A")
    stage.run("git commit -qm 'Plan the app'")


def _clash(stage: _Stage) -> None:
    stage.run("taskgraph add-task --title 'Polish the app' --complexity 2")
    stage.run("git commit -qam 'Plan the polish'")
    stage.run("git branch laptop")
    for branch, flags in (("laptop", "--model opus"), ("main", "")):
        stage.run(f"git switch -q {branch}")
        stage.run(f"taskgraph loop --parallel --merge --trust {flags}")
    stage.run("git merge laptop", shown=True, expected=1)
    stage.run("taskgraph resolve --spend sum", shown=True)
    stage.run("git commit --no-edit", shown=True)


def run_demo(*, keep: bool, plain: bool) -> None:
    folder = Path(tempfile.mkdtemp(prefix="taskgraph-demo-")).resolve()
    try:
        stage = _Stage(folder)
        _prepare(stage)
        _say(
            "1. A parallel run",
            "The loop, the worktrees and the merges are real. The agent is a built-in scripted "
            "one: it calls no model, its costs are made up, and nothing is spent.",
        )
        stage.run("taskgraph graph", shown=True)
        flags = "--parallel --merge --max-budget-usd 10 --trust" + " --plain" * plain
        stage.run(f"taskgraph loop {flags}", shown=True)
        _say("2. A clash in spend", "Two branches, main and laptop, each run the loop on task 8.")
        _clash(stage)
        _say(
            "3. The morning after",
            "What needs you comes first, then what has landed. In a terminal of its own, "
            "`taskgraph review` is a screen with each diff, and keys to answer, approve and undo.",
        )
        stage.run("taskgraph review --plain", shown=True)
        _say("That is all.", "In your own repository, start with `taskgraph init`.")
        print(f"The demo's is in {stage.repository}" if keep else "--keep keeps the demo's own.")
    finally:
        if not keep:
            shutil.rmtree(folder, ignore_errors=True)
