"""Merging one file as a server does: as text, with git's own merge and no driver."""

import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from taskgraph_git.git.command import Git


def merge_as_text(root: bytes, bases: Sequence[bytes], ours: bytes, theirs: bytes) -> bytes | None:
    """None on a conflict. `root` is what the bases themselves come from.

    `git merge-file` finds other changes than a merge does, and in the project's own repository
    nothing turns the driver off. So the history is rebuilt in a scratch one.
    """
    names = [f"base{number}" for number in range(len(bases))]
    commits = [
        ("root", root, []),
        *((n, text, ["root"]) for n, text in zip(names, bases, strict=True)),
    ]
    commits += [("ours", ours, names), ("theirs", theirs, names)]
    with TemporaryDirectory() as folder:
        git = Git(Path(folder), {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"})
        git = git.using({"core.attributesFile": os.devnull})
        git("init", "--quiet", "--template=")
        git("fast-import", "--quiet", stdin=b"".join(_commit(*commit) for commit in commits))
        tree = git.maybe("merge-tree", "--write-tree", "ours", "theirs")
        return git.blob(f"{tree}:file") if tree else None


def _commit(branch: str, text: bytes, parents: list[str]) -> bytes:
    lines = [f"commit refs/heads/{branch}", "committer taskgraph <> 0 +0000"]
    lines += [f"data {len(branch)}", branch]
    lines += [f"{'merge' if n else 'from'} refs/heads/{name}" for n, name in enumerate(parents)]
    lines += ["M 644 inline file", f"data {len(text)}", ""]
    return "\n".join(lines).encode() + text + b"\n"
