"""Where a checkout stands, from one git command."""

from typing import NamedTuple

from taskgraph_git.git.command import Git

# How many fields stand before the path, for each kind of line.
_FIELDS = {"1": 8, "u": 10, "?": 1}


class Status(NamedTuple):
    head: str
    branch: str
    changed: list[str]
    unmerged: list[str]
    unstaged: list[str]
    untracked: list[str]


def status_of(git: Git) -> Status:
    options = ("--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "-z")
    lines = git.paths("status", *options, "--untracked-files=all", "--ignore-submodules=none")
    about = dict(line.split(" ", 2)[1:] for line in lines if line[0] == "#")
    entries = [
        (line[:4], line.split(" ", _FIELDS[line[0]])[-1]) for line in lines if line[0] != "#"
    ]
    unmerged = [path for kind, path in entries if kind[0] == "u"]
    unstaged = [path for kind, path in entries if not (kind[0] == "1" and kind[3] == ".")]
    untracked = [path for kind, path in entries if kind[0] == "?"]
    changed = [path for _, path in entries]
    return Status(about["branch.oid"], about["branch.head"], changed, unmerged, unstaged, untracked)
