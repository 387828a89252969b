"""Removing worktrees. Deleting 20,000 files takes seconds, for which nobody should wait."""

import os
import shutil
import subprocess
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from taskgraph_git.run.folders import is_worktree_of, outer_environment_of
from taskgraph_git.tasks.project import Project

_TRASH = ".taskgraph-trash"


def scratch_prefix(run_id: str) -> str:
    return f"tmp-{run_id}-"


def trial_branch(run_id: str) -> str:
    """On which a run tries the user's hook."""
    return f"taskgraph/{scratch_prefix(run_id)}trial"


def is_another_clones(project: Project, folder: Path) -> bool:
    """A copy of a repository has journals that name the worktrees of the original."""
    git_dir = Project(folder).git_dir if (folder / ".git").is_file() else None
    is_linked = git_dir is not None and (git_dir / "commondir").exists()
    return is_linked and not is_worktree_of(project, folder)


def throw_away(project: Project, folder: Path) -> None:
    """Remove a worktree at once, by moving it to a trash on the same file system."""
    entries = [entry for entry, named in _registered(project) if named == folder]
    if not is_another_clones(project, folder):
        is_in_checkout = folder.is_relative_to(project.checkout or project.root)
        trash = project.state_dir / "trash" if is_in_checkout else folder.parent.parent / _TRASH
        _move_into(trash, folder)
        _move_into(trash, outer_environment_of(folder))
    for entry in entries:
        _move_into(project.state_dir / "trash", entry)


def throw_away_scratch(project: Project, root: Path, run_id: str) -> None:
    """Remove the spare and scratch worktrees of a run that was killed."""
    prefix = scratch_prefix(run_id)
    for folder in root.glob(f"{prefix}*"):
        throw_away(project, folder)
    for entry, named in _registered(project):
        # A task's worktree keeps the entry of the spare that it was, so the folder decides.
        if named and named.name.startswith(prefix):
            throw_away(project, named)
        elif named is None and entry.name.startswith(prefix):
            shutil.rmtree(entry)


def empty_trash(project: Project, root: Path) -> None:
    with suppress(OSError):
        root.rmdir()
    paths = [*(project.state_dir / "trash").glob("*"), *(root.parent / _TRASH).glob("*")]
    if not paths:
        return
    nothing = subprocess.DEVNULL
    remover = subprocess.Popen(
        ["rm", "-rf", *paths], stdout=nothing, stderr=nothing, start_new_session=True
    )
    waiter = threading.Thread(target=remover.wait, daemon=True)
    waiter.start()
    waiter.join(0.2)


def _registered(project: Project) -> Iterator[tuple[Path, Path | None]]:
    """git's entry for each linked worktree, and its folder unless the entry is half made."""
    assert project.git_common_dir
    for entry in list((project.git_common_dir / "worktrees").glob("*")):
        try:
            pointer = os.fsdecode((entry / "gitdir").read_bytes()).strip()
        except OSError:
            pointer = ""
        yield entry, Path(os.path.normpath(entry / pointer)).parent if pointer else None


def _move_into(trash: Path, path: Path) -> None:
    if path.exists():
        trash.mkdir(parents=True, exist_ok=True, mode=0o700)
        shutil.move(path, trash / os.urandom(6).hex())
