"""Files that do not land, and must not be lost."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from taskgraph_git.run.run import Run


def kept_folder(run: Run, name: str) -> Path:
    """A new one. It is not in git's objects, from where a secret could be pushed."""
    return run.project.state_dir / "kept" / run.id / f"{name}-{os.urandom(2).hex()}"


def copy_file(source: Path, target: Path) -> None:
    """A link stays a link. Nothing is copied of a deleted file or of a nested repository."""
    if not (source.is_symlink() or (source.is_file() and os.access(source, os.R_OK))):
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    shutil.copy2(source, target, follow_symlinks=False)


def move_files(paths: Iterable[str], source: Path, target: Path) -> None:
    for path in paths:
        copy_file(source / path, target / path)
        if (source / path).is_symlink() or (source / path).is_file():
            (source / path).unlink()
