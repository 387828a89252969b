"""What a worktree needs besides its tracked files: dependencies, ignored files and setup."""

import os
import shutil
import time
from collections import Counter
from functools import cached_property
from pathlib import Path, PurePosixPath

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.hooks import Hooks
from taskgraph_git.git.ignoring import users_rules
from taskgraph_git.git.status import status_of
from taskgraph_git.run.commands import CommandResult, Site, shell
from taskgraph_git.run.denials import what_is_denied
from taskgraph_git.run.run import Run
from taskgraph_git.tasks.disk import state_of
from taskgraph_git.workspace import submodules
from taskgraph_git.workspace.dependencies import (
    Dependencies,
    is_installed_file,
    is_installed_folder,
)
from taskgraph_git.workspace.included import ignored_among, included_files
from taskgraph_git.workspace.shared_hooks import SharedHooks
from taskgraph_git.workspace.tree import Tree

# A rule for each file of a large folder would slow git down.
_MOST_RULES = 200
SETUP_FAILED = "loop.setupCommand failed"


class SetupFailed(TaskgraphError):
    pass


class Setup:
    def __init__(self, run: Run, hooks: Hooks, root: Path, check: str | None) -> None:
        project = run.project
        assert project.checkout and project.git_common_dir
        self._run, self._hooks = run, hooks
        self._checkout, self._common_dir = project.checkout, project.git_common_dir
        self._git = run.git(project.checkout)
        self.shared_hooks = SharedHooks(self._git, self._common_dir, root)
        self.dependencies = Dependencies(run, check)
        # The folders that were last copied. A worktree keeps them for its next use.
        self.copied_folders: list[str] = []

    def bring_ignored_files(self, tree: Tree) -> list[str]:
        """All that reviewers need who only read. Returns the paths."""
        return self._copy_missing(tree, self._ignored_files)

    def run(self, tree: Tree, head: str, worker: int) -> dict[str, str]:
        """Returns the state of the files that setup changed, which is no part of any work."""
        submodules.clone_into(self._run, tree.folder, self._checkout)
        files = self.bring_ignored_files(tree) + self._bring_dependencies(tree)
        # The rule that ignores a file may be uncommitted, or an agent may drop it.
        own = [*self.copied_folders, *self._fewest_rules(tree, files)]
        tree.ignore(self._users_ignore_rules, own)
        tree.use(self.dependencies.variables(tree.folder))
        has_hook = self.has_hook("post-checkout", tree.folder)
        if has_hook:
            # git would have run it before the files that it may need were there.
            tree.git_with_hooks.attempt(
                "hook", "run", "post-checkout", "--", "0" * len(head), head, "1"
            )
        if command := self._run.settings.setup_command:
            self._run_command(tree, command, worker)
        elif not has_hook:
            return {}
        return self._set_changes_apart(tree, own)

    def shell(self, tree: Tree, command: str, site: Site) -> CommandResult:
        return shell(self._run, self.dependencies.command_for(tree.folder, command), site)

    def has_hook(self, event: str, top: Path) -> bool:
        folder = self._hooks.folder(top, self._common_dir)
        return not self._run.is_wholly_confined and self._hooks.has_users_own(event, folder)

    def _run_command(self, tree: Tree, command: str, worker: int) -> None:
        site = tree.site.for_worker(worker)._replace(sees_checkout=True)
        with self.shared_hooks.kept_as_they_are():
            result = self.shell(tree, command, site)
        if not result.ok:
            raise SetupFailed(
                f"{SETUP_FAILED}: {command}\n{result.output[-2000:]}".strip(),
                "Make it work in a fresh checkout, then run this again. "
                + what_is_denied(self._run),
            )
        tree.use(self.dependencies.variables(tree.folder))

    def _set_changes_apart(self, tree: Tree, own: list[str]) -> dict[str, str]:
        changed = status_of(tree.git).changed
        if not changed:
            return {}
        listing = ("ls-files", "-z", "--others", "--directory", "--exclude-standard")
        new = {path.rstrip("/") for path in tree.git.paths(*listing)}
        holders = {path: _entry_holding(path, new) for path in changed}
        sizes = Counter(holders.values())
        installed = {path for path in new if is_installed_folder(tree.folder / path)}
        large = {path for path in new - installed if sizes[path] > _MOST_RULES}
        whole = installed | large
        single = [path for path in changed if holders[path] not in whole]
        untracked = [path for path in single if holders[path]]
        tree.ignore(self._users_ignore_rules, [*own, *whole, *untracked])
        states = {path: state_of(tree.folder / path) for path in single}
        return states | {f"{path}/": str(time.time_ns()) for path in large}

    def _bring_dependencies(self, tree: Tree) -> list[str]:
        """Looked for each time, because an agent in the checkout may have installed some."""
        listed = self._git.paths("ls-files", "-z", "--others", "--directory")
        untracked = [path.rstrip("/") for path in listed]
        self.copied_folders = folders = self.dependencies.folders_among(untracked)
        self._run.let_read(self._checkout / folder for folder in folders)
        self.dependencies.copy(folders, tree.folder)
        files = ignored_among(self._git, [path for path in untracked if is_installed_file(path)])
        return self._copy_missing(tree, files)

    def _copy_missing(self, tree: Tree, paths: list[str]) -> list[str]:
        """Returns those that the worktree lacked."""
        missing = [path for path in paths if not os.path.lexists(tree.folder / path)]
        for path in missing:
            source, target = self._checkout / path, tree.folder / path
            if not (os.path.exists(source) and target.resolve().is_relative_to(tree.folder)):
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_symlink() and not source.resolve().is_relative_to(self._checkout):
                target.symlink_to(source.resolve())
                self._run.let_read([source.resolve()])
            else:
                shutil.copy2(source, target, follow_symlinks=False)
        return missing

    def _fewest_rules(self, tree: Tree, files: list[str]) -> list[str]:
        if len(files) <= _MOST_RULES:
            return files
        nearest_the_top = sorted(files, key=lambda path: path.count("/"))[:_MOST_RULES]
        exposed = set(files).difference(ignored_among(self._run.git(tree.folder), files))
        return [*nearest_the_top, *sorted(exposed)]

    @cached_property
    def _ignored_files(self) -> list[str]:
        return included_files(self._run, self._git, self._hooks)

    @cached_property
    def _users_ignore_rules(self) -> bytes:
        return users_rules(self._checkout, self._git.maybe("config", "core.excludesFile"))


def _entry_holding(path: str, entries: set[str]) -> str:
    own = PurePosixPath(path)
    return next((str(entry) for entry in (own, *own.parents) if str(entry) in entries), "")
