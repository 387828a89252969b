"""Real repositories and the real command, cut off from the machine's own settings."""

import json
import os
import pwd
import shlex
import subprocess
import sys
from pathlib import Path

import pexpect

from taskgraph_git.tasks.project import Project
from taskgraph_git.tasks.receipts import Spend, add_receipt

BIN = Path(sys.executable).parent
TASKS = ".taskgraph/tasks/tasks.json"


def task(id, *dependencies, **fields):
    return {
        "id": id,
        "title": f"Task {id}",
        "status": "pending",
        "dependencies": list(dependencies),
        **fields,
    }


def tasks_text(*tasks, tag="master"):
    return json.dumps({tag: {"tasks": list(tasks), "metadata": {}}}, indent=2) + "\n"


def clean_environment(home):
    home.mkdir(parents=True, exist_ok=True)
    return {
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_AUTHOR_NAME": "Test",
        "GIT_AUTHOR_EMAIL": "test@example.invalid",
        "GIT_COMMITTER_NAME": "Test",
        "GIT_COMMITTER_EMAIL": "test@example.invalid",
        "GIT_EDITOR": "true",
        # The scripted agent has no sandbox. Tests with the real one turn it on.
        "TASKGRAPH_SANDBOX": "off",
    }


class Repo:
    def __init__(self, path, home=None):
        self.path = path
        self.home = home or path.parent / "home"
        self.env = clean_environment(self.home)
        self.user = {}  # Popen's user and group, once the repository is handed to someone else.
        self.tasks_file = TASKS

    @classmethod
    def create(cls, path, *init_options):
        path.mkdir(parents=True)
        repo = cls(path)
        repo.git("init", "-q", "-b", "main", *init_options)
        repo.write("README.md", "A project\n")
        repo.commit("Start")
        return repo

    def start(self, *argv, env=None, cwd=None, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [str(arg) for arg in argv],
            cwd=cwd or self.path,
            env={**self.env, **(env or {})},
            encoding="utf-8",
            errors="replace",
            **{**pipes, **self.user, **options},
        )

    def run(self, *argv, code=0, timeout=180, **options):
        """Run a program and check its exit code, unless `code` is None."""
        with self.start(*argv, **options) as process:
            try:
                out, err = process.communicate(timeout=timeout)
            finally:
                process.kill()
        assert code in (None, process.returncode), f"{argv} gave {process.returncode}\n{out}{err}"
        assert "Traceback" not in err, err
        return subprocess.CompletedProcess(argv, process.returncode, out, err)

    def git(self, *args, **options):
        return self.run("git", *args, **options).stdout.strip()

    def taskgraph(self, *args, **options):
        return self.run(BIN / "taskgraph", *args, **options)

    def json(self, *args, **options):
        return json.loads(self.taskgraph(*args, "--json", **options).stdout)

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, name):
        return (self.path / name).read_text()

    def commit(self, message="Change"):
        self.git("add", "-A")
        self.git("commit", "-q", "--no-verify", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def on(self, branch, *steps):
        """Commit each step on the branch: a taskgraph command, or a function to call."""
        self.git("switch", "-q", branch)
        for step in steps:
            self.taskgraph(*shlex.split(step)) if isinstance(step, str) else step()
            self.commit(f"On {branch}: {step if isinstance(step, str) else 'a change'}")

    def edit_by_hand(self, change):
        root = json.loads(self.read(self.tasks_file))
        change(root["master"]["tasks"])
        self.write(self.tasks_file, json.dumps(root, indent=2) + "\n")

    def add_spend(self, id, usd):
        """Record an iteration, as the loop does."""
        with Project(self.path).editing() as file:
            spend = Spend(round(usd * 1_000_000), 1000, 1)
            add_receipt(file.graph("master").get(str(id)), os.urandom(5).hex(), spend)

    def write_tasks(self, *tasks, tag="master"):
        self.write(self.tasks_file, tasks_text(*tasks, tag=tag))

    def configure(self, **sections):
        self.write(Path(self.tasks_file).parents[1] / "config.json", json.dumps(sections, indent=2))

    def tasks(self, tag="master", revision=None):
        """The tasks as stored, by id: in the working tree, or in a commit."""
        name = self.tasks_file
        root = json.loads(self.git("show", f"{revision}:{name}") if revision else self.read(name))
        return {str(entry["id"]): entry for entry in root.get(tag, root)["tasks"]}

    def statuses(self, **options):
        return {id: entry["status"] for id, entry in self.tasks(**options).items()}

    def hand_to_ordinary_user(self):
        """Claude Code refuses to skip permissions as root, so root runs it as nobody."""
        if os.getuid() == 0:
            nobody = pwd.getpwnam("nobody")
            owner = f"{nobody.pw_uid}:{nobody.pw_gid}"
            subprocess.run(["chown", "-R", owner, self.home.parent], check=True)
            self.user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            reachable = [p for p in self.env["PATH"].split(os.pathsep) if not p.startswith("/root")]
            self.env["PATH"] = os.pathsep.join(reachable)

    def plan(self, *tasks, tag="master", **loop_settings):
        """Set the project up with these tasks, and commit that."""
        self.write_tasks(*tasks, tag=tag)
        if loop_settings:
            self.configure(loop=loop_settings)
        self.taskgraph("init")
        self.commit("Plan")

    def loop(self, *args, **options):
        return self.taskgraph("loop", "--trust", *args, **options)

    def parallel(self, *args, workers=3, **options):
        return self.loop("--parallel", workers, "--merge", *args, **options)

    def start_loop(self, *args, **options):
        return self.start(BIN / "taskgraph", "loop", "--trust", *args, **options)

    def in_terminal(self, *args, program=BIN / "taskgraph"):
        options = {"cwd": self.path, "env": self.env, "encoding": "utf-8", "timeout": 60}
        return pexpect.spawn(str(program), [*args], **options)

    def spend(self, **options):
        """Dollars and iterations, for each task that has any."""
        found = {id: entry.get("spend") for id, entry in self.tasks(**options).items()}
        return {id: (spend["usd"], spend["iterations"]) for id, spend in found.items() if spend}

    def reviewed(self, *args):
        return {entry["id"]: entry for entry in self.json("review", *args)["tasks"]}

    def subjects(self, span="HEAD"):
        return self.git("log", "--format=%s", span).splitlines()

    def hook(self, name, script):
        self.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)

    def kept_branches(self):
        return self.git("branch", "--list", "--format=%(refname:short)", "taskgraph/*").split()

    def assert_tidy(self):
        """No change, worktree, branch or claim is left."""
        assert self.git("status", "--porcelain") == ""
        assert self.git("worktree", "list").count("\n") == 0
        assert self.kept_branches() == []
        state = self.path / ".git" / "taskgraph"
        left = [*state.glob("**/claims/*/*"), *state.glob("**/work/*"), *state.glob("**/active/*")]
        assert [path for path in left if not path.name.startswith(".")] == []


def finished(process, code=0):
    """What a started command printed."""
    try:
        out, err = process.communicate(timeout=180)
    finally:
        process.kill()
    assert code in (None, process.returncode), f"it gave {process.returncode}\n{out}{err}"
    assert "Traceback" not in err, err
    return out + err
