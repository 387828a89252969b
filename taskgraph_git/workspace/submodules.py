"""A worktree's submodules. They come from the user's clones, which needs no network."""

from pathlib import Path

from taskgraph_git.git.submodules import submodules
from taskgraph_git.run.run import Run


def clone_into(run: Run, folder: Path, original: Path) -> None:
    git = run.git(folder)
    for name, path in submodules(git).items():
        if (original / path / ".git").exists() and (folder / path).is_dir():
            local = {
                "protocol.file.allow": "always",
                f"submodule.{name}.url": str(original / path),
                f"submodule.{name}.active": "true",
            }
            git.using(local)("submodule", "update", "--", path)
            clone_into(run, folder / path, original / path)


def save_commits(run: Run, folder: Path, original: Path) -> None:
    """Commits made in a submodule exist only in the worktree's clone, which will go."""
    for path in submodules(run.git(folder)).values():
        clone, users = folder / path, original / path
        if (clone / ".git").exists() and (users / ".git").exists():
            head, git = run.git(clone)("rev-parse", "HEAD"), run.git(users)
            if git.commit_id(head) is None:
                git("fetch", "-q", str(clone), f"HEAD:refs/taskgraph/{head}")
