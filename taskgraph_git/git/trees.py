"""A tree seen as one file and everything else, without an index or a checkout."""

import copy
import hashlib
import os
from typing import NamedTuple

from taskgraph_git.git.command import Git


class Spine:
    """The folders from the root of a tree down to one file, with their other entries."""

    def __init__(self, git: Git, tree: str, path: str) -> None:
        self._git, self.tree = git, tree
        self._names = os.fsencode(path).split(b"/")
        folders = [b"/".join(self._names[:depth]) for depth in range(len(self._names))]
        on_the_way = {b"/".join(self._names[: depth + 1]) for depth in range(len(self._names))}
        specs = [f"./{os.fsdecode(folder)}/" for folder in folders[1:]]
        listing = git.output("ls-tree", "-z", "--full-tree", tree, "--", ".", *specs)
        self._others: dict[bytes, list[bytes]] = {folder: [] for folder in folders}
        self.blob: str | None = None
        self.mode = "100644"
        for line in listing.split(b"\0")[:-1]:
            about, _, name = line.partition(b"\t")
            folder, _, own_name = name.rpartition(b"/")
            if name not in on_the_way:
                self._others[folder].append(b"%s\t%s\0" % (about, own_name))
            elif folder == folders[-1]:
                self.mode, _, self.blob = about.decode().split()
        # The same for all trees that differ in that file alone.
        self.key = hashlib.sha256(repr(self._others).encode()).hexdigest()

    def holding(self, blob: str | None) -> Spine:
        """This tree with the file replaced, or removed."""
        if blob == self.blob:
            return self
        about = blob and f"{self.mode} blob {blob}"
        tree = ""
        with self._git.conversation("mktree", "-z", "--missing", "--batch") as make_tree:
            for name, others in zip(self._names[::-1], [*self._others.values()][::-1], strict=True):
                entries = [*others, b"%s\t%s\0" % (about.encode(), name)] if about else others
                tree = make_tree(b"".join(entries) + b"\0")
                about = f"040000 tree {tree}" if entries else None
        changed = copy.copy(self)
        changed.tree, changed.blob = tree, blob
        return changed


class TreeMerge(NamedTuple):
    tree: str
    conflicts: list[str]


# The tasks file is merged on its own, so git need not start the driver for it.
WITHOUT_DRIVER = {"merge.taskgraph.driver": "true"}


def merge_trees(git: Git, ours: str, theirs: str) -> TreeMerge:
    """Merge two commits with the user's drivers, touching no file."""
    args = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z")
    done = git.using(WITHOUT_DRIVER).attempt(*args, ours, theirs)
    if done.returncode > 1 or not done.stdout:
        raise git.failure(args, done)
    tree, *conflicts = os.fsdecode(done.stdout).rstrip("\0").split("\0")
    # Some conflicts, such as those of renamed folders, name no file.
    return TreeMerge(tree, conflicts or ["."] * done.returncode)


def replay(git: Git, old: str, new: str, onto: str) -> TreeMerge:
    """Apply the change from the commit `old` to `new` to the tree of `onto`."""
    # Before git 2.40, merge-tree takes its base from the history alone.
    ours, theirs = (
        git("commit-tree", "-m", "Trial", "-p", old, f"{side}^{{tree}}") for side in (onto, new)
    )
    return merge_trees(git, ours, theirs)


def differ_in_code(git: Git, one: str, other: str, tasks_path: str) -> bool:
    """Whether two commits differ in anything but the tasks file."""
    if one == other:
        return False
    others = f":(top,literal,exclude){tasks_path}"
    return git.maybe("diff-tree", "--quiet", "-r", one, other, "--", ":(top)", others) is None


def changed_paths(git: Git, *revisions: str) -> list[str]:
    return git.paths("diff", "--name-only", "--no-renames", "--no-relative", "-z", *revisions, "--")
