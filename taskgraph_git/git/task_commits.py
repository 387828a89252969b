"""The commits that belong to a task, found by their trailers, and the change that they make."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from taskgraph_git.git.command import Git
from taskgraph_git.git.trees import changed_paths, differ_in_code
from taskgraph_git.tasks import marks
from taskgraph_git.tasks.file import DEFAULT_TAG
from taskgraph_git.tasks.graph import Task

# Keeps `show` quick in a long history.
_COMMITS_SEARCHED = 5000
_LOG = ("log", "-z", "--no-show-signature", "--format=%H%x1f%h%x1f%P%x1f%s%x1f%b")
_NAMED = re.compile(rf"^{marks.COMMITS}([0-9a-f]+(?:\.\.[0-9a-f]+)?)$", re.MULTILINE)

_TRAILER = re.compile(
    rf"^(?P<start>{marks.TASK}|{marks.REVERTS_TASK})"
    r"(?P<id>.+?)(?: in (?P<tag>.+?))?(?: \((?P<key>[^()]+)\))?$",
    re.MULTILINE,
)

SET_UP_SUBJECT = "Set up taskgraph"


class Commit(NamedTuple):
    id: str
    subject: str


class Span(NamedTuple):
    """The change from one commit to another."""

    base: str
    head: str


class Landed(NamedTuple):
    spans: list[Span]  # Oldest first.
    doubt: str = ""  # Why they may be more, or less, than the task's work.


class _Trailer(NamedTuple):
    is_revert: bool
    is_certain: bool  # It has the task's key and tag, and so is ours.
    names: list[str]  # The commits, or ranges, that a record names below it.


class _Logged(NamedTuple):
    id: str
    short_id: str
    parents: list[str]
    subject: str
    body: str


def commits_of(git: Git, task: Task) -> list[Commit]:
    """Commits with the task's trailer, and the work that such a commit merged or names."""
    found = []
    for commit, trailer in _with_trailer(git, task):
        found += [commit, *_named(git, trailer.names)]
        if commit.parents[1:]:
            found += _log(git, "--no-merges", "-50", "..".join(commit.parents[:2]))
    return list(dict.fromkeys(Commit(commit.short_id, commit.subject) for commit in found))


def landed_work(git: Git, task: Task, tasks_path: str) -> Landed:
    """What it has landed since it was last undone."""
    commits: list[_Logged] = []
    merged: set[str] = set()
    doubt = ""
    for commit, trailer in _with_trailer(git, task):
        if not (trailer.is_certain and commit.parents):
            continue
        if trailer.is_revert:
            break
        if _holds_other_tasks(git, commit, tasks_path):
            doubt = f"the commit {commit.short_id} holds the work of other tasks too"
        if not all(git.commit_id(end) for name in trailer.names for end in name.split("..")):
            doubt = f"{commit.short_id} names commits that were rewritten, or are not in this clone"
        commits += [commit, *_named(git, trailer.names)]
        if commit.parents[1:]:
            merged.update(git("rev-list", "..".join(commit.parents[:2])).split())
    spans = (Span(c.parents[0], c.id) for c in commits[::-1] if c.parents and c.id not in merged)
    return Landed(_joined(list(dict.fromkeys(spans))), doubt)


def files_in_spans(git: Git, spans: list[Span], tasks_path: str) -> list[str]:
    return sorted({path for span in spans for path in changed_paths(git, *span)} - {tasks_path})


def _holds_other_tasks(git: Git, commit: _Logged, tasks_path: str) -> bool:
    """As after a squash by hand. A record of several tasks changes no code."""
    named = {found[0] for found in _TRAILER.finditer(commit.body) if found["key"]}
    return len(named) > 1 and differ_in_code(git, commit.parents[0], commit.id, tasks_path)


def _joined(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for span in spans:
        if joined and joined[-1].head == span.base:
            span = Span(joined.pop().base, span.head)
        joined.append(span)
    return joined


def _with_trailer(git: Git, task: Task) -> Iterator[tuple[_Logged, _Trailer]]:
    """Newest first."""
    recent = git.attempt("rev-list", "--date-order", f"-{_COMMITS_SEARCHED}", "HEAD").stdout
    if not recent:
        return
    keys, tag = marks.all_keys_of(task), marks.plain(task.graph.tag)
    # Without uids, tasks with the same words have the same key, and only the id tells them apart.
    namesakes = (other for other in task.graph.tasks if other.title == task.title)
    has_twin = any(other is not task and marks.key_of(other) in keys for other in namesakes)
    searches = [f"--grep={text}" for text in (*(f"({key})" for key in keys), f"Task: {task.id}")]
    for commit in _log(git, "--no-walk=unsorted", "--stdin", "-F", *searches, stdin=recent):
        for found in _TRAILER.finditer(commit.body):
            has_key, has_id = found["key"] in keys, found["id"] == task.id
            is_own = (has_key and (has_id or not has_twin)) or (has_id and not found["key"])
            if is_own and found["tag"] in (None, tag):
                is_certain = has_key and (found["tag"] or DEFAULT_TAG) == tag
                names = _NAMED.findall(commit.body[found.end() :].partition(f"\n{marks.TASK}")[0])
                yield commit, _Trailer(found["start"] == marks.REVERTS_TASK, is_certain, names)
                break


def _named(git: Git, names: list[str]) -> list[_Logged]:
    """Newest first."""
    own = ("--no-walk=unsorted", "--first-parent", "--no-merges", "--ignore-missing")
    return _log(git, *own, *reversed(names)) if names else []


def _log(git: Git, *args: str, stdin: bytes = b"") -> list[_Logged]:
    found = []
    for entry in git(*_LOG, *args, "--", stdin=stdin).split("\0")[:-1]:
        commit, short_id, parents, subject, body = entry.split("\x1f", 4)
        found.append(_Logged(commit, short_id, parents.split(), subject, body))
    return found
