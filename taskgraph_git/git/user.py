"""Who git takes the user to be."""

import os
from pathlib import Path

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.command import Git
from taskgraph_git.tasks.people import Person


def current_user(folder: Path) -> Person | None:
    settings = dict(Git(folder).settings(r"^user\.(email|name)$"))
    email = settings.get("user.email") or os.environ.get("GIT_AUTHOR_EMAIL")
    name = settings.get("user.name") or os.environ.get("GIT_AUTHOR_NAME", "")
    return Person(email, name) if email else None


def require_user(folder: Path) -> Person:
    if user := current_user(folder):
        return user
    raise TaskgraphError(
        "git does not know who you are, so no task is yours.",
        "Set it with `git config user.email ADDRESS`.",
    )
