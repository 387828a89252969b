"""Making and removing worktrees. Both are slow in a large repository, so they are reused."""

import os
import shutil
import subprocess
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from taskgraph_git.git.command import GitError
from taskgraph_git.git.operations import operation_in
from taskgraph_git.loop.furnishing import Furnishing
from taskgraph_git.loop.worktree import Worktree
from taskgraph_git.run.run import Run
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.project import Project

_MOST_SPARES = 2


class Worktrees:
    def __init__(self, run: Run) -> None:
        self._run, self._project = run, run.project
        assert self._project.checkout and self._project.git_common_dir
        self._git = run.git(self._project.checkout)
        # git fails if it lists the worktrees while another one is half made.
        self._listing_lock = self._project.git_common_dir / "taskgraph" / "worktrees.lock"
        self.furnishing = Furnishing(run)
        self.still_needed = 0
        self._spares: list[Path] = []
        self._preparing = 0
        self._lock = threading.Lock()
        self._numbers = count(1)
        self._background = ThreadPoolExecutor(1)

    def existing(self, name: str) -> Worktree | None:
        folder = self._project.worktrees / name
        if not (folder / ".git").is_file():
            return None
        if not _is_linked(folder):  # As after the project's folder was renamed.
            with disk.locked(self._listing_lock):
                self._git.attempt("worktree", "repair", str(folder))
        if _is_linked(folder):
            return Worktree(self._run, folder)
        aside = self._project.shown(folder.rename(folder.with_name(f"{name}-{self._run.id}")))
        self._run.notice(f"git has forgotten a worktree. Its files are kept in {aside}.")
        return None

    def is_checked_out(self, ref: str) -> bool:
        with disk.locked(self._listing_lock):
            return bool(self._git.maybe("for-each-ref", "--format=%(worktreepath)", ref))

    def open(self, name: str | None, commit: str, *switch: str) -> Worktree:
        """A clean checkout of `commit`. `switch` is how git checkout is to get there."""
        with self._lock:
            folder = self._spares.pop() if self._spares else None
        folder = folder or self._add(commit)
        try:
            if name:
                throw_away(self._project, self._project.worktrees / name)
                folder = self._move(folder, name)
            self._run.git(folder)("checkout", "-q", "-f", *switch or ("--detach", commit))
        except BaseException:
            throw_away(self._project, folder)
            raise
        with self._lock:
            if len(self._spares) + self._preparing < min(self.still_needed, _MOST_SPARES):
                self._preparing += 1
                self._background.submit(self._prepare_spare, commit)
        return Worktree(self._run, folder)

    @contextmanager
    def scratch(self, commit: str, *, furnished: bool = True) -> Iterator[Worktree]:
        """A checkout in which nothing is kept."""
        tree = self.open(None, commit)
        try:
            if furnished:
                self.furnishing.furnish(tree)
            yield tree
        finally:
            self.give_up(tree)

    def give_up(self, tree: Worktree) -> None:
        """Give up a worktree whose work is committed or not wanted."""
        folder, git_dir = tree.folder, tree.git_dir
        # What a sandboxed agent left must not reach the next, and git cannot move submodules.
        reusable = not (self._run.sandbox or (git_dir / "modules").exists())
        if reusable and not operation_in(git_dir).name:
            with suppress(GitError):
                folder = self._move(folder, self._spare_name())
                git = self._run.git(folder)
                git("-c", f"core.hooksPath={os.devnull}", "checkout", "-q", "-f", "--detach")
                git("clean", "-qffdx")
                with self._lock:
                    self._spares.append(folder)
                return
        throw_away(self._project, folder)

    def close(self) -> None:
        self._background.shutdown(cancel_futures=True)
        for folder in self._spares:
            throw_away(self._project, folder)
        with suppress(OSError):
            self._project.worktrees.rmdir()
        empty_trash(self._project)

    def _spare_name(self) -> str:
        return f"{scratch_prefix(self._run.id)}{next(self._numbers)}"

    def _add(self, commit: str) -> Path:
        folder = self._project.worktrees / self._spare_name()
        with disk.locked(self._listing_lock):
            self._git("worktree", "add", "-q", "--detach", "--no-checkout", str(folder), commit)
        return folder

    def _move(self, folder: Path, name: str) -> Path:
        with disk.locked(self._listing_lock):
            self._git("worktree", "move", str(folder), str(folder.with_name(name)))
        return folder.with_name(name)

    def _prepare_spare(self, commit: str) -> None:
        folder = self._add(commit)
        self._run.git(folder).attempt("reset", "-q", "--hard")
        with self._lock:
            self._preparing -= 1
            self._spares.append(folder)


def _is_linked(folder: Path) -> bool:
    git_dir = Project(folder).git_dir
    return bool(git_dir and git_dir.is_dir())


def scratch_prefix(run_id: str) -> str:
    return f"tmp-{run_id}-"


def throw_away(project: Project, folder: Path) -> None:
    """Remove a worktree at once, by moving it to the trash."""
    assert project.git_common_dir
    registry = project.git_common_dir / "worktrees"
    git_dir = (folder / ".git").is_file() and Project(folder).git_dir
    # An agent can point .git anywhere, and only an entry of the registry may go.
    entry = git_dir.resolve() if git_dir and git_dir.resolve().parent == registry else None
    trash = project.state_dir / "trash"
    for path in (folder, entry):
        if path and path.exists():
            trash.mkdir(parents=True, exist_ok=True)
            shutil.move(path, trash / os.urandom(6).hex())


def throw_away_scratch(project: Project, run_id: str) -> None:
    """Remove the spare and scratch worktrees of a run that was killed."""
    assert project.git_common_dir
    for folder in project.worktrees.glob(f"{scratch_prefix(run_id)}*"):
        throw_away(project, folder)
    for entry in (project.git_common_dir / "worktrees").glob(f"{scratch_prefix(run_id)}*"):
        pointer = entry / "gitdir"
        # A task's worktree keeps the entry of the spare that it was.
        if not pointer.exists() or scratch_prefix(run_id) in Path(pointer.read_text()).parent.name:
            shutil.rmtree(entry)


def empty_trash(project: Project) -> None:
    """Deleting 20,000 files takes seconds, for which nobody should have to wait."""
    if paths := [*(project.state_dir / "trash").glob("*")]:
        nothing = subprocess.DEVNULL
        remover = subprocess.Popen(
            ["rm", "-rf", *paths], stdout=nothing, stderr=nothing, start_new_session=True
        )
        waiter = threading.Thread(target=remover.wait, daemon=True)
        waiter.start()
        waiter.join(0.2)
