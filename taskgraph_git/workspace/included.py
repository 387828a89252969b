"""The user's ignored files that every worktree gets."""

import os
from pathlib import PurePosixPath

from taskgraph_git.agent.backends import backend_for
from taskgraph_git.git.command import Git, literal, nul_separated
from taskgraph_git.git.hooks import Hooks
from taskgraph_git.run.run import Run

_OTHERS = ("ls-files", "-z", "--others", "--full-name")


def included_files(run: Run, git: Git, hooks: Hooks) -> list[str]:
    """Agents' instructions, the helpers of hooks, and what .worktreeinclude names."""
    wanted = [f":(glob)**/{name}" for name in backend_for(run.settings).instruction_paths]
    if folder := _hooks_in_checkout(hooks):
        wanted.append(literal(folder))
    elsewhere = ("node_modules", "site-packages", "worktrees")
    listed = git.paths(*_OTHERS, *(f"--exclude={name}/" for name in elsewhere), "--", *wanted)
    files = dict.fromkeys((*listed, *_named_by_the_user(run, git)))
    return ignored_among(git, [path for path in files if not path.endswith("/")])


def files_with_secrets(run: Run, git: Git) -> list[str]:
    """Those that .worktreeinclude names, and the .env files that git does not track."""
    untracked = git.paths(*_OTHERS, "--directory")
    env_files = [path for path in untracked if PurePosixPath(path).name.startswith(".env")]
    # At the top of an ignored folder too. Deeper down lie those of dependencies.
    for folder in (path for path in untracked if path.endswith("/")):
        inside = filter(os.path.isfile, (git.folder / folder).glob(".env*"))
        env_files += [f"{folder}{path.name}" for path in inside]
    paths = dict.fromkeys((*env_files, *_named_by_the_user(run, git)))
    return [path for path in paths if not (path.endswith("/") or is_template(path))]


def ignored_among(git: Git, paths: list[str]) -> list[str]:
    if not paths:
        return []
    done = git.attempt("check-ignore", "-z", "--stdin", stdin=nul_separated(paths))
    return [path for path in os.fsdecode(done.stdout).split("\0") if path]


def is_template(path: str) -> bool:
    return path.endswith((".example", ".sample", ".template"))


def _named_by_the_user(run: Run, git: Git) -> list[str]:
    found = []
    for folder in dict.fromkeys((git.folder, run.project.root)):
        if (folder / ".worktreeinclude").is_file():
            found += run.git(folder).paths(*_OTHERS, "-i", "-X", ".worktreeinclude")
    return found


def _hooks_in_checkout(hooks: Hooks) -> str | None:
    path = hooks.path
    if path is None or path.is_absolute() or not path.parts or ".." in path.parts:
        return None
    # husky points git at .husky/_, whose scripts call those in .husky.
    return (path.parent if path.name == "_" and path.parent.parts else path).as_posix()
