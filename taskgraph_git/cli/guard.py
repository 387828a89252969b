"""What the git hooks call once a tasks file is about to be committed."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.command import Git
from taskgraph_git.git.conflicts import sides_of
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.problems import new_problems
from taskgraph_git.tasks.project import FOLDERS, Project
from taskgraph_git.ui.problem_views import problem_lines
from taskgraph_git.ui.text import safe
lazy from taskgraph_git.resolve.dropped import drops_a_side


def run() -> int:
    # `git commit -a` and `git commit FILE` stage into an index of their own.
    index = (
        {"GIT_INDEX_FILE": os.path.abspath(path)} if (path := os.getenv("GIT_INDEX_FILE")) else {}
    )
    git = Git(Path(), index)
    patterns = [f":(top,glob)**/{folder}/tasks/tasks.json" for folder in FOLDERS]
    staged = git.paths("diff", "--cached", "--name-only", "--no-renames", "-z", "--", *patterns)
    tracked = dict.fromkeys(git.paths("ls-files", "-z", "--full-name", "--", *patterns))
    lines = [line for name in tracked for line in _dropped_side(git, name)]
    lines += [line for name in staged for line in _new_faults(git, name)]
    if lines:
        print("taskgraph stopped this commit.", *lines, sep="\n", file=sys.stderr)
        print("To commit it as it is, add --no-verify.", file=sys.stderr)
    return 1 if lines else 0


def _dropped_side(git: Git, name: str) -> list[str]:
    here = Project(Path.cwd())
    sides = sides_of(git, here.git_dir, name)
    if not (sides and here.checkout and (staged := git.blob(f":0:{name}"))):
        return []
    if not drops_a_side(here.checkout, name, sides, staged):
        return []
    return [
        safe(f"{name} does not hold the changes of both sides of this merge."),
        "Run `taskgraph resolve`: it merges them field by field.",
    ]


def _new_faults(git: Git, name: str) -> list[str]:
    data = git.blob(f":0:{name}")
    if data is None:
        return []
    old: TasksFile | None = None
    with suppress(TaskgraphError):
        old = TasksFile(git.blob(f"HEAD:{name}") or b"{}", name)
    try:
        problems = new_problems(TasksFile(data, name, like=old), old or TasksFile(b"{}"))
    except TaskgraphError as error:
        return [safe(error.message), error.hint] if old else []
    # Anything is better than no file or an unreadable one, except an open clash.
    return problem_lines([p for p in problems if p.kind == "clash" or (old and old.tags)])
