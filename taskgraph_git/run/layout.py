"""Which paths a confined process sees, and which it may change."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from taskgraph_git.config import Settings
from taskgraph_git.run.folders import (
    cache_folder,
    is_worktree_of,
    outer_environment_of,
    worktree_root,
)
from taskgraph_git.run.rules import Right, Rule, rules
from taskgraph_git.run.toolchain import strictly_inside
from taskgraph_git.tasks.project import Project

# In a git folder, these say which programs git runs, or where it looks for such settings.
_GIT_SETTINGS = ("config", "config.worktree", "hooks", "info", "commondir", "gitdir")
_SHOWN_STATE = ("active", "claims", "decisions", "guards", "ledger", "work")
_HIDDEN_STATE = ("kept", "logs")


class Layout:
    def __init__(self, project: Project, settings: Settings, personal: Iterable[Path]) -> None:
        """`personal` has the folders to hide besides the user's home."""
        self._project, self._checkout = project, project.checkout or project.root
        self.worktrees, self.cache = worktree_root(project, settings), cache_folder(project)
        named = (os.environ.get(name) for name in ("XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"))
        paths = (Path.home(), Path("/run/user"), *map(Path, filter(None, named)), *personal)
        self._personal = [path for path in map(Path.resolve, paths) if path != path.parent]
        self._personal += _users_worktrees(project, self.worktrees)
        self._wanted: set[Path] = set()
        self._readable: dict[tuple[Path, ...], list[Path]] = {}

    def prepare(self) -> None:
        """Only what exists can be given a rule."""
        project = self._project
        folders = [self.cache, *(project.state_dir / n for n in (*_SHOWN_STATE, *_HIDDEN_STATE))]
        if common := project.git_common_dir:
            folders += [common / name for name in ("hooks", "info", "worktrees")]
        with project.lock():
            for folder in folders:
                folder.mkdir(parents=True, exist_ok=True)

    def let_read(self, paths: Iterable[Path]) -> None:
        wanted = self._wanted.union(paths)
        if wanted != self._wanted:
            self._wanted, self._readable = wanted, {}

    def rules_for(
        self, folder: Path, more_hidden: Iterable[Path] = (), *, sees_checkout: bool = False
    ) -> list[Rule]:
        project, top = self._project, self.top_of(folder)
        hidden = [*self._personal, *more_hidden, self.worktrees]
        if top != self._checkout:
            hidden += [self._checkout, project.in_main_checkout().checkout or self._checkout]
        readable = self._readable.get(tuple(hidden)) or strictly_inside(self._wanted, hidden)
        self._readable[tuple(hidden)] = readable
        found = rules(Right.HIDE, hidden)
        found += rules(Right.READ, (path for path in readable if not path.is_relative_to(top)))
        found += self._in_checkout() if top == self._checkout else self._in_worktree(top)
        if sees_checkout and top != self._checkout:
            found.append(Rule(Right.READ, self._checkout))
        if common := project.git_common_dir:
            found += self._in_git_folder(common, Project(top).git_dir or common)
        found += rules(Right.READ, (project.state_dir / name for name in ("", *_SHOWN_STATE)))
        found += rules(Right.HIDE, (project.state_dir / name for name in _HIDDEN_STATE))
        found += rules(Right.READ, filter(os.path.isfile, [top / ".git"]))
        return [*found, Rule(Right.WRITE, self.cache)]

    def top_of(self, folder: Path) -> Path:
        """The worktree or checkout around it: the outermost, since an agent can make a .git."""
        around = (path for path in (*reversed(folder.parents), folder) if path != self._checkout)
        ours = (path for path in around if is_worktree_of(self._project, path))
        return next(ours, self._checkout)

    def _in_checkout(self) -> Iterator[Rule]:
        project = self._project
        yield Rule(Right.WRITE, self._checkout)
        # As a mount point it cannot be moved aside to get at the config inside it.
        yield Rule(Right.WRITE, project.folder)
        yield from rules(
            Right.READ, filter(None, (project.config_path, project.task_masters_config))
        )

    def _in_worktree(self, top: Path) -> Iterator[Rule]:
        project = self._project
        # Its `taskgraph` commands read the live tasks.
        yield from rules(Right.READ, (project.folder, project.tasks_path.resolve().parent))
        yield Rule(Right.READ, self._checkout / ".git")
        yield from rules(Right.WRITE, (top, outer_environment_of(top)))

    def _in_git_folder(self, common: Path, own: Path) -> Iterator[Rule]:
        yield Rule(Right.WRITE, common)
        yield Rule(Right.READ, common / "worktrees")
        own = own.resolve()
        if own.parent == common / "worktrees":
            yield Rule(Right.WRITE, own)
        modules = list(_git_folders_in(common / "modules"))
        for git_dir in (common, own, *modules):
            if git_dir in modules:
                yield Rule(Right.WRITE, git_dir)
            yield from (Rule(Right.READ, git_dir / name) for name in _GIT_SETTINGS)


def _git_folders_in(modules: Path) -> Iterator[Path]:
    """A submodule's name may have slashes, and it may have submodules of its own."""
    for folder, folders, files in os.walk(modules):
        if "HEAD" in files:
            folders[:] = [name for name in folders if name == "modules"]
            yield Path(folder)


def _users_worktrees(project: Project, ours: Path) -> Iterator[Path]:
    """Those beside the checkout."""
    checkout, common = project.checkout, project.git_common_dir
    if not (checkout and common):
        return
    for pointer in common.glob("worktrees/*/gitdir"):
        with suppress(OSError):
            top = (pointer.parent / os.fsdecode(pointer.read_bytes()).rstrip("\n")).resolve().parent
            is_apart = not (top.is_relative_to(checkout) or checkout.is_relative_to(top))
            if is_apart and not top.is_relative_to(ours):
                yield top
