"""The commits that belong to a task."""

import re
from typing import NamedTuple

from taskgraph_git.git.command import Git
from taskgraph_git.tasks import marks
from taskgraph_git.tasks.graph import Task

# Keeps `show` quick in a long history.
_COMMITS_SEARCHED = 5000
_FORMAT = "--format=%h%x1f%P%x1f%s%x1f%b"

SET_UP_SUBJECT = "Set up taskgraph"


class Commit(NamedTuple):
    id: str
    subject: str


def commits_of(git: Git, task: Task) -> list[Commit]:
    """Commits with the task's trailer, and the work that such a commit merged or names."""
    recent = git.attempt("rev-list", f"-{_COMMITS_SEARCHED}", "HEAD").stdout
    if not recent:
        return []
    keys = marks.all_keys_of(task)
    searches = [f"--grep={text}" for text in (*(f"({key})" for key in keys), f"Task: {task.id}")]
    wanted = re.compile(
        rf"^Task: ({re.escape(task.id)}|.* \(({'|'.join(map(re.escape, keys))})\))$", re.MULTILINE
    )
    found: dict[str, Commit] = {}
    log = ("log", "-z", "--no-show-signature", _FORMAT)
    for entry in git(*log, "--no-walk", "--stdin", "-F", *searches, stdin=recent).split("\0")[:-1]:
        commit, parents, subject, body = entry.split("\x1f", 3)
        if not wanted.search(body):
            continue
        found[commit] = Commit(commit, subject)
        ranges = re.findall(r"^Commits: ([0-9a-f]+\.\.[0-9a-f]+)$", body, re.MULTILINE)
        for span in [*ranges, "..".join(parents.split()[:2])] if " " in parents else ranges:
            for work in (git.maybe(*log, "--no-merges", "-50", span) or "").split("\0")[:-1]:
                commit, _, subject, _ = work.split("\x1f", 3)
                found[commit] = Commit(commit, subject)
    return list(found.values())
