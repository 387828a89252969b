"""What the user has installed for the project, made to work in a worktree."""

import os
import re
import shutil
import threading
from functools import cached_property
from pathlib import Path, PurePosixPath

from taskgraph_git.run.folders import outer_environment_of
from taskgraph_git.run.run import Run
from taskgraph_git.workspace import python_env
from taskgraph_git.workspace.copies import Mirror, Relocation
from taskgraph_git.workspace.python_env import OuterEnvironment

# Files that installing leaves among the sources, and that importing them needs.
_INSTALLED_FILES = ("_version.py", "*.so", ".pnp.*", ".yarn/install-state.gz")
# Libraries often have git ignore these.
_LOCK_FILES = ("package-lock.json", "pnpm-lock.yaml", "yarn.lock", "poetry.lock", "uv.lock")
_INSTALLED_FOLDERS = ("node_modules", "*.egg-info", ".yarn", ".yarn/cache", ".yarn/unplugged")
# pnpm writes the checkout's path into these.
_NODE_FILES_WITH_PATHS = (".bin/*", ".pnpm/node_modules/.bin/*", ".pnpm-workspace-state*.json")
_PATH_LISTS = ("PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV")


def is_installed_folder(path: Path) -> bool:
    is_named_so = any(path.match(pattern) for pattern in _INSTALLED_FOLDERS)
    return (is_named_so and os.path.isdir(path)) or python_env.is_environment(path)


def is_installed_file(path: str) -> bool:
    return any(PurePosixPath(path).match(pattern) for pattern in _INSTALLED_FILES + _LOCK_FILES)


class Dependencies:
    def __init__(self, run: Run, check: str | None) -> None:
        assert run.project.checkout
        self._run, self._checkout = run, run.project.checkout
        self._commands = [check or "", run.settings.setup_command or ""]
        self._lock = threading.Lock()

    def folders_among(self, untracked: list[str]) -> list[str]:
        folders = [path for path in untracked if is_installed_folder(self._checkout / path)]
        if self._inner and (inner := str(self._inner.relative_to(self._checkout))) not in folders:
            folders.append(inner)  # It lies deep in an untracked folder, as direnv's does.
        if re.match(r"npm ci\b(?![^;&]*--prefix)", self._run.settings.setup_command or ""):
            # It begins by deleting this one.
            own = self._run.project.root / "node_modules"
            return [path for path in folders if self._checkout / path != own]
        return folders

    def copy(self, folders: list[str], worktree: Path) -> None:
        relocation = Relocation(self._checkout, worktree)
        for path in folders:
            copy = worktree / path
            if not copy.parent.resolve().is_relative_to(worktree):
                continue
            if self._checkout / path == self._inner:
                copy.parent.mkdir(parents=True, exist_ok=True)
            if not copy.parent.is_dir():
                continue  # This commit does not have the package that it belongs to.
            Mirror(relocation, path).update()
            if python_env.is_environment(copy):
                self._run.let_read([(copy / "bin/python").resolve().parent.parent])
                python_env.relocate_copy(self._checkout / path, copy, relocation)
            else:
                relocation.rewrite(copy, _NODE_FILES_WITH_PATHS)
        if outer := self._outer():
            installed = (outer.prefix, *outer.sites, os.path.dirname(outer.program))
            self._run.let_read([*map(Path, installed), Path(outer.program).parent.parent / "lib"])
            outer.make_stand_in(outer_environment_of(worktree), relocation)

    def variables(self, worktree: Path) -> dict[str, str]:
        """Those that must differ in the worktree, so that nothing leads back to the checkout."""
        relocation = Relocation(self._checkout, worktree)
        env = {}
        for name in filter(os.environ.get, _PATH_LISTS):
            entries = os.environ[name].split(os.pathsep)
            env[name] = os.pathsep.join(_if_there(relocation, entry) for entry in entries)
        if os.path.isabs(named := os.environ.get("UV_PROJECT_ENVIRONMENT", "")):
            moved = relocation.of_path(named)
            env["UV_PROJECT_ENVIRONMENT"] = ".venv" if moved == named else moved
        if stand_in := self._python_for(worktree):
            env["PATH"] = f"{stand_in / 'bin'}{os.pathsep}{env.get('PATH', os.defpath)}"
            outer = self._outer()
            if outer is None or outer.is_isolated:
                env["VIRTUAL_ENV"] = str(stand_in)
        return {name: value for name, value in env.items() if value != os.environ.get(name)}

    def command_for(self, worktree: Path, command: str) -> str:
        """A command may name a program of the user's environment by its path."""
        relocation, outer = Relocation(self._checkout, worktree), self._outer()
        for typed, environment in python_env.named_in(command):
            if outer and environment.resolve() == Path(outer.prefix).resolve():
                stand_in = str(outer_environment_of(worktree))
            else:
                stand_in = _if_there(relocation, str(environment))
            command = command.replace(f"{typed}/bin/", f"{stand_in}/bin/")
        return command

    def check_for(self, worktree: Path, command: str) -> str:
        """Unlike setup, which may copy from the checkout, a check must not look there."""
        relocation = Relocation(self._checkout, worktree)
        in_checkout = re.escape(str(self._checkout)) + r"[^\s'\":;&|)]*"
        command = self.command_for(worktree, command)
        return re.sub(in_checkout, lambda found: _if_there(relocation, found[0]), command)

    def _python_for(self, worktree: Path) -> Path | None:
        if self._outer():
            return outer_environment_of(worktree)
        if self._inner:
            return worktree / self._inner.relative_to(self._checkout)
        return None

    @cached_property
    def _inner(self) -> Path | None:
        """The environment in the checkout that is active, or that has the project installed."""
        active = Path(shutil.which("python3") or os.devnull).absolute().parent.parent
        if not python_env.is_environment(active):
            active = Path(os.environ.get("VIRTUAL_ENV") or os.devnull)
        folder = active.parent.resolve() / active.name
        if python_env.is_environment(folder) and self._checkout in folder.parents:
            return folder
        if os.environ.get("VIRTUAL_ENV"):
            return None
        found = (path.parent for path in sorted(self._run.project.root.glob("*/pyvenv.cfg")))
        return next((path for path in found if python_env.links_to(path, self._checkout)), None)

    def _outer(self) -> OuterEnvironment | None:
        with self._lock:
            return self._probed

    @cached_property
    def _probed(self) -> OuterEnvironment | None:
        named = [path for command in self._commands for _, path in python_env.named_in(command)]
        elsewhere = [path for path in named if self._checkout not in path.resolve().parents]
        if self._inner and not elsewhere:
            return None
        outer = python_env.find_outer(self._run, next(iter(elsewhere), None))
        if outer and python_env.is_environment(prefix := Path(outer.prefix)):
            return None if prefix.is_relative_to(self._checkout) else outer
        return outer


def _if_there(relocation: Relocation, path: str) -> str:
    """A folder of tools that git does not track may exist only in the checkout."""
    moved = relocation.of_path(path)
    return moved if os.path.exists(moved) else path
