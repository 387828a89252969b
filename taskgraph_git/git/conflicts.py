"""The sides of a file that git could not merge."""

from pathlib import Path
from typing import NamedTuple

from taskgraph_git.git.command import Git, literal
from taskgraph_git.git.operations import read_note


class Sides(NamedTuple):
    base: bytes
    ours: bytes
    theirs: bytes


def conflicted_paths(git: Git, git_dir: Path | None, *specs: str) -> dict[str, dict[str, str]]:
    """Each with the blob of each stage, also after `git add`, until the merge is committed."""
    options = ["--unmerged"]
    # The index remembers resolved paths for longer than that.
    if read_note(git_dir, "MERGE_MSG"):
        options.insert(0, "--resolve-undo")
    found: dict[str, dict[str, str]] = {}
    for option in options:
        stages: dict[str, dict[str, str]] = {}
        for entry in git.paths("ls-files", "-z", "--full-name", option, "--", *specs):
            about, _, path = entry.partition("\t")
            _, blob, stage = about.split()
            stages.setdefault(path, {})[stage] = blob
        found |= stages
    return found


def sides_of(git: Git, git_dir: Path | None, path: str) -> Sides | None:
    """None unless both sides have the file. `path` is from the top of the working tree."""
    stages = conflicted_paths(git, git_dir, literal(path)).get(path, {})
    if not stages.keys() >= {"2", "3"}:
        return None
    return Sides(*((git.blob(stages[n]) or b"") if n in stages else b"" for n in "123"))
