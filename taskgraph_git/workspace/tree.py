"""One of the loop's worktrees, and how git and other programs are run in it."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from taskgraph_git.git.command import Git, config_file_text, config_variables
from taskgraph_git.git.ignoring import escaped, ignore_rules
from taskgraph_git.git.messages import Messages
from taskgraph_git.run.commands import Site
from taskgraph_git.run.run import Run
from taskgraph_git.tasks.disk import state_of
from taskgraph_git.tasks.project import OWNER_FILE, Project

_IGNORE_FILE = "taskgraph-ignore"
_CONFIG_FILE = "taskgraph-config"
# What we keep in its git folder.
OWN_FILES = (OWNER_FILE, _IGNORE_FILE, _CONFIG_FILE, "git-crypt")


class Tree:
    def __init__(self, run: Run, folder: Path, hooks_off: Mapping[str, str]) -> None:
        self._run = run
        project = self._project = run.project
        git_dir = Project(folder).git_dir
        assert project.checkout and git_dir
        self.folder, self.git_dir = folder, git_dir.resolve()
        self.project_folder = folder / project.root.relative_to(project.checkout)
        self.git = self.git_with_users_rules = run.git(folder)
        self.git_without_hooks = self.git.using(hooks_off)
        self._env: dict[str, str] = {}
        if (self.git_dir / _IGNORE_FILE).exists():
            self._use_own_ignore_file()

    @property
    def site(self) -> Site:
        self.project_folder.mkdir(parents=True, exist_ok=True)
        # For this worktree alone: tests may make repositories of their own.
        include = (f"includeIf.gitdir:{escaped(str(self.git_dir))}.path", self._config_file)
        return Site(self.project_folder, self._env | config_variables(os.environ, [include]))

    @property
    def git_with_hooks(self) -> Git:
        return self._run.for_hooks(self.git)

    @property
    def messages(self) -> Messages:
        """Its hook may go by the name of the branch."""
        return Messages(self.git_with_hooks, self._run.settings.commit_message)

    def use(self, env: Mapping[str, str]) -> None:
        """Give these variables to everything that runs here, git's hooks included."""
        self._env |= env
        self.git = self.git.using(env=env)

    def mark_as_ours(self) -> None:
        """Commands that are typed in it then work on the live tasks, and not on its copy."""
        self._write(OWNER_FILE, os.fsencode(self._project.root))

    def ignore(self, users_rules: bytes, paths: Iterable[str]) -> None:
        """Have git ignore the paths here and nowhere else. This replaces core.excludesFile."""
        self._write(_IGNORE_FILE, users_rules + os.fsencode("\n".join(["", *ignore_rules(paths)])))
        self._write(
            _CONFIG_FILE,
            config_file_text([("core.excludesFile", str(self.git_dir / _IGNORE_FILE))]),
        )
        self._use_own_ignore_file()

    def head(self) -> str:
        return self.git("rev-parse", "HEAD")

    def read(self, path: str) -> bytes | None:
        file = self.folder / path
        return file.read_bytes() if file.is_file() else None

    def untouched(self, states: Mapping[str, str]) -> set[str]:
        """Those of the files that are still in the given state."""
        return {path for path, was in states.items() if state_of(self.folder / path) == was}

    def unlock(self) -> None:
        """Call it when no agent is at work here: a killed git leaves its lock behind."""
        for name in ("index.lock", "HEAD.lock"):
            (self.git_dir / name).unlink(missing_ok=True)

    @property
    def _config_file(self) -> str:
        return str(self.git_dir / _CONFIG_FILE)

    def _use_own_ignore_file(self) -> None:
        setting = {"core.excludesFile": str(self.git_dir / _IGNORE_FILE)}
        self.git = self.git.using(setting)
        self.git_without_hooks = self.git_without_hooks.using(setting)

    def _write(self, name: str, data: bytes) -> None:
        path = self.git_dir / name
        path.unlink(missing_ok=True)  # It may have been replaced by a link.
        path.write_bytes(data)
