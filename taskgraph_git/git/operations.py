"""What git is in the middle of. Read from its files, because the driver has no time to ask."""

import os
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


def incoming_commit(git_dir: Path | None) -> str:
    """Of a merge or a squash. Until git stops, only the environment of its children has it."""
    named = [key.removeprefix("GITHEAD_") for key in os.environ if key.startswith("GITHEAD_")]
    named += read_note(git_dir, "MERGE_HEAD").split()
    squashed = read_note(git_dir, "SQUASH_MSG").splitlines()
    named += [line.removeprefix("commit ") for line in squashed if line.startswith("commit ")]
    return named[0] if named else ""


def operation_in(git_dir: Path | None) -> Operation:
    for marker, words in _BY_MARKER.items():
        if git_dir and (git_dir / marker).exists():
            return Operation(*words)
    return NO_OPERATION
