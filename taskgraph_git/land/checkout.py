"""Undoing a fast-forward that git gave up halfway, as on a full disk or when a filter fails."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from taskgraph_git.git.command import Git, literal, nul_separated
from taskgraph_git.git.trees import changed_paths
from taskgraph_git.tasks.disk import state_of


@contextmanager
def restored_on_failure(git: Git, tip: str, commit: str, scratch: Path) -> Iterator[None]:
    """Files are copied first, because git may be as unable to write the old ones as the new."""
    paths = changed_paths(git, tip, commit)
    before = {path: _file_state(git.folder / path) for path in paths}
    with TemporaryDirectory(dir=scratch) as folder:
        copies = {path: Path(folder, str(n)) for n, path in enumerate(paths) if before[path]}
        for path, copy in copies.items():
            shutil.copy2(git.folder / path, copy, follow_symlinks=False)
        try:
            yield
        except Exception:
            touched = [path for path in paths if _file_state(git.folder / path) != before[path]]
            if touched and git.commit_id("HEAD") == tip:
                _restore(git, [path for path in touched if _is_gits(git, commit, path)], copies)
            raise


def _file_state(path: Path) -> str:
    return "" if os.path.isdir(path) and not path.is_symlink() else state_of(path)


def _is_gits(git: Git, commit: str, path: str) -> bool:
    """False for a file that the user has saved at this very moment."""
    file = git.folder / path
    if file.is_symlink() or not file.is_file():
        return True
    if git.maybe("hash-object", "--", path) == git.maybe("rev-parse", f"{commit}:{path}"):
        return True
    return (git.blob(f"{commit}:{path}") or b"").startswith(file.read_bytes())


def _restore(git: Git, paths: list[str], copies: dict[str, Path]) -> None:
    for file in (git.folder / path for path in paths):
        if _file_state(file):
            file.unlink()
            with suppress(OSError):
                os.removedirs(file.parent)
    for path in paths:
        if path in copies:
            (git.folder / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(copies[path], git.folder / path)
    if paths:
        listed = ("--pathspec-from-file=-", "--pathspec-file-nul")
        git.attempt("reset", "-q", *listed, stdin=nul_separated(map(literal, paths)))
