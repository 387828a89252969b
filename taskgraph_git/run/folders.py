"""Where the loop's worktrees are."""

import hashlib
import os
import re
from pathlib import Path

from taskgraph_git.config import Settings
from taskgraph_git.tasks.project import Project, user_state_folder


def worktree_root(project: Project, settings: Settings) -> Path:
    """A folder for this clone alone. It is outside the checkout, where tools would find it."""
    parent = user_state_folder() / "worktrees"
    if settings.worktree_root:
        parent = project.root / os.path.expandvars(os.path.expanduser(settings.worktree_root))
    return parent.resolve() / _name_of_clone(project)


def cache_folder(project: Project) -> Path:
    """For the package managers of confined commands. It is safe to delete."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return caches.resolve() / "taskgraph" / _name_of_clone(project)


def _name_of_clone(project: Project) -> str:
    name = re.sub(r"[^A-Za-z0-9_]+", "-", project.root.name)[:30].strip("-")
    digest = hashlib.sha256(os.fsencode(project.state_dir)).hexdigest()[:8]
    return f"{name}-{digest}".lstrip("-")


def outer_environment_of(worktree: Path) -> Path:
    """The worktree's stand-in for a Python environment that is outside the checkout."""
    return worktree.with_name(f"{worktree.name}.venv")


def is_worktree_of(project: Project, folder: Path) -> bool:
    """Whether git lists the folder as a linked worktree of the project's repository."""
    if not (project.git_common_dir and (folder / ".git").is_file()):
        return False
    git_dir = Project(folder).git_dir
    if git_dir is None or not git_dir.is_dir():
        return False
    return git_dir.resolve().parent == project.git_common_dir / "worktrees"
