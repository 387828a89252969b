"""Where the work of an agent that seems to have changed nothing may have gone."""

import os
from collections.abc import Iterable
from pathlib import Path

from taskgraph_git.git.command import Git
from taskgraph_git.git.status import status_of

_MOST_NAMED = 10
_CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache")


def edits_in_checkout(git: Git, since: int, ours: Path) -> list[str]:
    names = _newer(git.folder, status_of(git).changed, since, ours)
    return (
        [f"these have changed in the user's checkout, which does not land: {names}"]
        if names
        else []
    )


def new_ignored_files(git: Git, since: int, ours: Path) -> list[str]:
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    paths = [path for path in git.paths(*listing) if Path(path).name not in _CACHES]
    names = _newer(git.folder, paths, since, ours)
    return [f"these are new, and git ignores them: {names}"] if names else []


def _newer(top: Path, paths: Iterable[str], since: int, ours: Path) -> str:
    found = [
        path
        for path in paths
        if os.path.lexists(top / path) and not (top / path).is_relative_to(ours)
        if (top / path).lstat().st_ctime_ns >= since
    ]
    return ", ".join(found[:_MOST_NAMED])
