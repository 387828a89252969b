"""What a worktree needs besides its tracked files: ignored files, submodules and setup."""

import os
import re
import shutil
from functools import cached_property
from pathlib import Path

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.command import Git
from taskgraph_git.git.status import status_of
from taskgraph_git.git.submodules import submodules
from taskgraph_git.loop.worktree import Worktree
from taskgraph_git.run.commands import Site, shell
from taskgraph_git.run.run import Run
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.project import Project

# Secrets lie near the top. A rule for each file of a copied node_modules would slow git down.
_MOST_PINNED = 200


class SetupFailed(TaskgraphError):
    pass


def ignore_locally(project: Project, paths: list[str]) -> None:
    """Have git ignore these paths in every worktree of this clone, without a commit."""
    assert project.git_common_dir
    escaped = (re.sub(r"([\\*?\[ ])", r"\\\1", path) for path in paths if "\n" not in path)
    with project.lock():
        disk.add_lines(project.git_common_dir / "info" / "exclude", [f"/{p}" for p in escaped])


class Furnishing:
    def __init__(self, run: Run) -> None:
        assert run.project.checkout
        self._run, self._checkout = run, run.project.checkout

    def furnish(self, tree: Worktree) -> dict[str, str]:
        """Returns the state of the files that setup made, which is no part of any task's work."""
        self._clone_submodules(tree.folder, self._checkout)
        self._copy_included(tree)
        if not (command := self._run.settings.setup_command):
            return {}
        result = shell(self._run, command, Site(tree.project_folder))
        if not result.ok:
            raise SetupFailed(
                f"loop.setupCommand failed: {command}\n{result.output[-2000:]}".strip(),
                "Make it work in a fresh checkout, then run this again.",
            )
        return {path: tree.state_of(path) for path in status_of(tree.git).changed}

    def save_submodule_commits(self, tree: Worktree) -> None:
        """Commits made in a submodule exist only in the worktree's clone, which will go."""
        for path in submodules(tree.git).values():
            clone, original = tree.folder / path, self._checkout / path
            if (clone / ".git").exists() and (original / ".git").exists():
                head, git = self._run.git(clone)("rev-parse", "HEAD"), self._run.git(original)
                if git.commit_id(head) is None:
                    git("fetch", "-q", str(clone), f"HEAD:refs/taskgraph/{head}")

    @cached_property
    def _included(self) -> list[str]:
        project = self._run.project
        listed: list[str] = []
        own = project.worktrees.relative_to(self._checkout).as_posix()
        for folder in dict.fromkeys((self._checkout, project.root)):
            if (folder / ".worktreeinclude").is_file():
                options = ("-z", "--others", "--ignored", "--full-name", "-X", ".worktreeinclude")
                everywhere_else = (".", f":(top,exclude,literal){own}")
                listed += self._run.git(folder).paths("ls-files", *options, *everywhere_else)
        files = [path for path in dict.fromkeys(listed) if not path.endswith("/")]
        return _ignored(self._run.git(self._checkout), files)

    def _copy_included(self, tree: Worktree) -> None:
        wanted = [path for path in self._included if not os.path.lexists(tree.folder / path)]
        # The rule that ignores a file may be uncommitted, or an agent may drop it.
        nearest = sorted(wanted, key=lambda path: path.count("/"))[:_MOST_PINNED]
        if exposed := {*wanted} - {*_ignored(tree.git, wanted)} | {*nearest}:
            ignore_locally(self._run.project, sorted(exposed))
        for path in wanted:
            source, target = self._checkout / path, tree.folder / path
            if os.path.lexists(source) and target.resolve().is_relative_to(tree.folder):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, target, follow_symlinks=False)

    def _clone_submodules(self, folder: Path, original: Path) -> None:
        """From the user's own clones of them, which needs no network and no credentials."""
        git = self._run.git(folder)
        for name, path in submodules(git).items():
            if (original / path / ".git").exists() and (folder / path).is_dir():
                source = f"submodule.{name}.url={original / path}"
                local = ("-c", "protocol.file.allow=always", "-c", source)
                git(
                    *local, "-c", f"submodule.{name}.active=true", "submodule", "update", "--", path
                )
                self._clone_submodules(folder / path, original / path)


def _ignored(git: Git, paths: list[str]) -> list[str]:
    if not paths:
        return []
    done = git.attempt("check-ignore", "-z", "--stdin", stdin=os.fsencode("\0".join(paths)))
    return [path for path in os.fsdecode(done.stdout).split("\0") if path]
