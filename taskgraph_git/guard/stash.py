"""Noticing that an agent has taken the user's stash after all, and putting it back."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from taskgraph_git.git.command import Git, literal
from taskgraph_git.git.trees import changed_paths
from taskgraph_git.guard.trace import Trace

_MOST_PATHS = 200


class Entry(NamedTuple):
    commit: str
    subject: str


def users_entries(git: Git) -> list[Entry]:
    """Newest first. Those made on a task's branch are an agent's, or a hook's."""
    return [
        Entry(commit, subject)
        for commit, by, subject, origin, _ in _rows(git)
        if "@taskgraph.invalid" not in by and " taskgraph/" not in origin.partition(":")[0]
    ]


def entries_of(git: Git, address: str) -> list[str]:
    return [name for _, by, _, _, name in _rows(git) if by == address]


def paths_stashed_since(git: Git, before: list[Entry]) -> list[str]:
    """By the user."""
    show = ("stash", "show", "--include-untracked", "--name-only", "-z")
    new = (entry for entry in users_entries(git) if entry not in before)
    return [path for entry in new for path in git.paths(*show, entry.commit)]


def _rows(git: Git) -> list[list[str]]:
    listing = git("stash", "list", "--no-show-signature", "--format=%H%x00%gE%x00%gs%x00%s%x00%gd")
    return [line.split("\0") for line in listing.split("\n") if line]


def put_back(
    git: Git, before: list[Entry], trace: Callable[[], Trace], start: str | None
) -> Iterator[str]:
    """Says what the agent did. In a worktree, `start` is the commit that it began on."""
    if not before:
        return
    missing = set(before).difference(users_entries(git))
    words = {word for command in trace().on_the_stash for word in command.argv}
    has_removed = not words.isdisjoint(("pop", "drop", "clear", "branch", "expire", "delete"))
    for entry in reversed(before):
        if entry in missing and git.commit_id(entry.commit) is None:
            if has_removed:
                yield f'it destroyed your stash "{entry.subject}"'
            continue
        is_suspect = entry in missing or "apply" in words
        is_taken = bool(is_suspect and start and _is_in_worktree(git, entry, start))
        if entry in missing and (is_taken or has_removed):
            git("stash", "store", "-m", entry.subject, entry.commit)
            yield f'it took your stash "{entry.subject}", which is put back'
        elif is_taken:
            yield f'it applied your stash "{entry.subject}"'


def _is_in_worktree(git: Git, entry: Entry, start: str) -> bool:
    """Whether a file there has changed since `start`, to just what the entry holds."""
    stashed = changed_paths(git, f"{entry.commit}^", entry.commit)[:_MOST_PATHS]
    specs = [literal(path) for path in stashed]
    listing = ("diff", "--name-only", "--no-renames", "-z")
    changed = set(git.paths(*listing, start, "--", *specs)) if specs else set()
    return bool(changed and changed.difference(git.paths(*listing, entry.commit, "--", *specs)))
