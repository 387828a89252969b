"""Making worktrees. That is slow in a large repository, so they are reused."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.command import GitError
from taskgraph_git.git.hooks import Hooks
from taskgraph_git.git.ignoring import ignore_rules
from taskgraph_git.run.folders import is_worktree_of, outer_environment_of, worktree_root
from taskgraph_git.run.run import Run
from taskgraph_git.tasks import disk
from taskgraph_git.workspace import trash
from taskgraph_git.workspace.copies import remove
from taskgraph_git.workspace.setup import Setup
from taskgraph_git.workspace.tree import OWN_FILES, Tree

_MOST_SPARES = 2
# In a worktree's git folder. With anything else there, as from a bisect, it is not reused.
_LASTING_STATE = ("HEAD", "commondir", "gitdir", "index", *OWN_FILES)
_PASSING_STATE = ("AUTO_MERGE", "COMMIT_EDITMSG", "FETCH_HEAD", "ORIG_HEAD", "logs", "refs")


class Pool:
    def __init__(self, run: Run, check: str | None) -> None:
        project = self._project = run.project
        assert project.checkout and project.git_common_dir
        self._run, self._common_dir = run, project.git_common_dir
        self.root = worktree_root(project, run.settings)
        if self.root.is_relative_to(project.checkout):
            raise TaskgraphError(
                f"Worktrees would be in {self.root.parent}, inside your checkout, "
                "where its tools would find them.",
                "Set loop.worktreeRoot to a folder outside it.",
            )
        self.root.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._git = run.git(project.checkout)
        self._hooks = Hooks(self._git)
        self.setup = Setup(run, self._hooks, self.root, check)
        self.still_needed = 0
        # git fails if it lists the worktrees while another one is half made.
        self._listing_lock = project.shared_state_dir / "worktrees.lock"
        self._spares: list[Path] = []
        self._preparing = 0
        self._lock = threading.Lock()
        self._numbers = count(1)
        self._background = ThreadPoolExecutor(1)

    def reopen(self, folder: Path) -> Tree | None:
        """A worktree that was set up earlier, unless it is gone."""
        if not self._is_still_there(folder):
            return None
        tree = self._tree(folder)
        tree.mark_as_ours()  # The project may have moved.
        tree.use(self.setup.dependencies.variables(folder))
        return tree

    def is_checked_out(self, ref: str) -> bool:
        with disk.locked(self._listing_lock):
            return bool(self._git.maybe("for-each-ref", "--format=%(worktreepath)", ref))

    def open(self, commit: str, *, name: str | None = None, branch: str | None = None) -> Tree:
        """A clean checkout of `commit`, which is not yet set up."""
        with self._lock:
            folder = self._spares.pop() if self._spares else None
        folder = folder or self._add(commit)
        try:
            if name:
                trash.throw_away(self._project, self.root / name)
                folder = self._move(folder, name)
            tree = self._tree(folder)
            switch = ("-B", branch) if branch else ("--detach",)
            tree.git_without_hooks("checkout", "-q", "-f", *switch, commit)
        except BaseException:
            trash.throw_away(self._project, folder)
            raise
        with self._lock:
            if len(self._spares) + self._preparing < min(self.still_needed, _MOST_SPARES):
                self._preparing += 1
                self._background.submit(self._prepare_spare, commit)
        return tree

    @contextmanager
    def scratch(self, commit: str) -> Iterator[Tree]:
        """A checkout in which nothing is kept."""
        tree = self.open(commit)
        try:
            yield tree
        finally:
            self.give_up(tree)

    def give_up(self, tree: Tree) -> None:
        """Give up a worktree whose work is committed or not wanted."""
        self.setup.shared_hooks.repair()
        folder = tree.folder
        with suppress(GitError, OSError):
            if self._is_reusable(tree):
                remove(outer_environment_of(folder))
                if not folder.name.startswith(trash.scratch_prefix(self._run.id)):
                    folder = self._move(folder, self._spare_name())
                self._wipe(self._tree(folder))
                with self._lock:
                    self._spares.append(folder)
                return
        trash.throw_away(self._project, folder)

    def close(self) -> None:
        self._background.shutdown(cancel_futures=True)
        for folder in self._spares:
            trash.throw_away(self._project, folder)
        trash.empty_trash(self._project, self.root)

    def _tree(self, folder: Path) -> Tree:
        return Tree(self._run, folder, self._hooks.off)

    def _is_still_there(self, folder: Path) -> bool:
        if (folder / ".git").is_file() and not trash.is_another_clones(self._project, folder):
            if not is_worktree_of(self._project, folder):  # The project's folder was renamed.
                with disk.locked(self._listing_lock):
                    self._git.attempt("worktree", "repair", str(folder))
            if is_worktree_of(self._project, folder):
                return True
            aside = folder.rename(folder.with_name(f"{folder.name}-{self._run.id}"))
            self._run.notice(f"git has forgotten a worktree. Its files are kept in {aside}.")
        trash.throw_away(self._project, folder)
        return False

    def _is_reusable(self, tree: Tree) -> bool:
        # What a sandboxed agent left must not reach the next.
        if self._run.is_wholly_confined or tree.folder.parent != self.root:
            return False
        known = (*_LASTING_STATE, *_PASSING_STATE)
        if any(path.name not in known for path in tree.git_dir.iterdir()):
            return False
        # Any other letter is a flag that hides a file's changes from git.
        return all(entry[0] == "H" for entry in tree.git.paths("ls-files", "-v", "-z"))

    def _wipe(self, tree: Tree) -> None:
        git = tree.git_without_hooks
        git("checkout", "-q", "-f", "--detach")
        kept = ignore_rules(self.setup.copied_folders)
        git("clean", "-qffdx", *(f"--exclude={rule}" for rule in kept))
        for name in _PASSING_STATE:
            remove(tree.git_dir / name)

    def _spare_name(self) -> str:
        return f"{trash.scratch_prefix(self._run.id)}{next(self._numbers)}"

    def _add(self, commit: str) -> Path:
        folder = self.root / self._spare_name()
        self.root.mkdir(exist_ok=True, mode=0o700)  # Another loop may have ended, and removed it.
        with disk.locked(self._listing_lock):
            self._git("worktree", "add", "-q", "--detach", "--no-checkout", str(folder), commit)
        tree = self._tree(folder)
        tree.mark_as_ours()
        if (keys := self._common_dir / "git-crypt").is_dir():
            (tree.git_dir / keys.name).symlink_to(keys)  # It looks in each worktree's own.
        return folder

    def _move(self, folder: Path, name: str) -> Path:
        with disk.locked(self._listing_lock):
            self._git("worktree", "move", str(folder), str(folder.with_name(name)))
        return folder.with_name(name)

    def _prepare_spare(self, commit: str) -> None:
        folder = self._add(commit)
        self._tree(folder).git_without_hooks.attempt("reset", "-q", "--hard")
        with self._lock:
            self._preparing -= 1
            self._spares.append(folder)
