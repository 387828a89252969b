"""What git is in the middle of. Read from its files, because the driver has no time to ask."""

from pathlib import Path
from typing import NamedTuple


class Operation(NamedTuple):
    name: str
    ours: str
    theirs: str
    next_step: str


_BY_MARKER = {
    "rebase-merge": ("rebase", "upstream", "your commit", "git rebase --continue"),
    "rebase-apply": ("rebase", "upstream", "your commit", "git rebase --continue"),
    "MERGE_HEAD": ("merge", "this branch", "incoming", "git commit"),
    "CHERRY_PICK_HEAD": (
        "cherry-pick",
        "this branch",
        "picked commit",
        "git cherry-pick --continue",
    ),
    "REVERT_HEAD": ("revert", "this branch", "the revert", "git revert --continue"),
}
NO_OPERATION = Operation("", "this branch", "incoming", "git commit")


def read_note(git_dir: Path | None, name: str) -> str:
    """One of the files in which git keeps the state of an operation. Empty if there is none."""
    path = git_dir / name if git_dir else None
    return path.read_text(errors="replace").strip() if path and path.is_file() else ""


def operation_in(git_dir: Path | None) -> Operation:
    for marker, words in _BY_MARKER.items():
        if git_dir and (git_dir / marker).exists():
            return Operation(*words)
    return NO_OPERATION
