"""The sides of a file in the merge that git is making."""

from pathlib import Path
from typing import NamedTuple

from taskgraph_git.git.command import Git, literal
from taskgraph_git.git.operations import incoming_commit, read_note


class Sides(NamedTuple):
    base: bytes
    ours: bytes
    theirs: bytes


def sides_of(git: Git, git_dir: Path | None, path: str) -> Sides | None:
    """None unless both sides have changed it. `path` is from the top of the working tree."""
    stages = _stages(git, path, "--unmerged")
    # The index remembers what `git add` resolved, and for longer than the merge lasts.
    if not stages and read_note(git_dir, "MERGE_MSG"):
        stages = _stages(git, path, "--resolve-undo")
    if not stages and (incoming := incoming_commit(git_dir)):
        stages = _stages_if_changed_back(git, path, incoming)
    if not stages.keys() >= {"2", "3"}:
        return None
    return Sides(*((git.blob(stages[n]) or b"") if n in stages else b"" for n in "123"))


def _stages(git: Git, path: str, option: str) -> dict[str, str]:
    entries = git.paths("ls-files", "-z", option, "--", literal(path))
    rows = (entry.partition("\t")[0].split() for entry in entries)
    return {stage: blob for _, blob, stage in rows}


def _stages_if_changed_back(git: Git, path: str, incoming: str) -> dict[str, str]:
    """To git, a side that added a task and removed it again has not changed the file."""
    base = git.maybe("merge-base", "HEAD", incoming)
    names = [f"{commit}:{path}" for commit in (base, "HEAD", incoming)]
    blobs = (git.maybe("rev-parse", *names) or "").split() if base else []
    for blob, tip in zip(blobs[1:], ("HEAD", incoming), strict=False):
        changes = ("rev-list", "-1", "--full-history", f"{base}..{tip}", "--", literal(path))
        if blob == blobs[0] and git.maybe(*changes):
            return dict(zip("123", blobs, strict=True))
    return {}
