"""The commits that belong to a task, found by their trailers, and the change that they make."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from taskgraph_git.git.command import Git
from taskgraph_git.git.trees import changed_paths
from taskgraph_git.tasks import marks
from taskgraph_git.tasks.graph import Task

# Keeps `show` quick in a long history.
_COMMITS_SEARCHED = 5000
_LOG = ("log", "-z", "--no-show-signature", "--format=%H%x1f%h%x1f%P%x1f%s%x1f%b")
_NAMED = re.compile(rf"^{marks.COMMITS}([0-9a-f]+(?:\.\.[0-9a-f]+)?)$", re.MULTILINE)

SET_UP_SUBJECT = "Set up taskgraph"


class Commit(NamedTuple):
    id: str
    subject: str


class Span(NamedTuple):
    """The change from one commit to another."""

    base: str
    head: str


class _Logged(NamedTuple):
    id: str
    short_id: str
    parents: list[str]
    subject: str
    body: str


def commits_of(git: Git, task: Task) -> list[Commit]:
    """Commits with the task's trailer, and the work that such a commit merged or names."""
    found = []
    for commit, _ in _with_trailer(git, task):
        found += [commit, *_named_by(git, commit)]
        if commit.parents[1:]:
            found += _log(git, "--no-merges", "-50", "..".join(commit.parents[:2]))
    return list(dict.fromkeys(Commit(commit.short_id, commit.subject) for commit in found))


def landed_spans(git: Git, task: Task) -> list[Span] | None:
    """What it has landed since it was last undone, oldest first. None if no commit names it."""
    commits: list[_Logged] = []
    merged: set[str] = set()
    for commit, is_revert in _with_trailer(git, task):
        if is_revert:
            break
        commits += [commit, *_named_by(git, commit)]
        if commit.parents[1:]:
            merged.update(git("rev-list", "..".join(commit.parents[:2])).split())
    spans = (Span(c.parents[0], c.id) for c in commits[::-1] if c.parents and c.id not in merged)
    return _joined(list(dict.fromkeys(spans))) or None


def files_in_spans(git: Git, spans: list[Span], tasks_path: str) -> list[str]:
    return sorted({path for span in spans for path in changed_paths(git, *span)} - {tasks_path})


def _joined(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for span in spans:
        if joined and joined[-1].head == span.base:
            span = Span(joined.pop().base, span.head)
        joined.append(span)
    return joined


def _with_trailer(git: Git, task: Task) -> Iterator[tuple[_Logged, bool]]:
    """Newest first, each with whether it undoes the task."""
    recent = git.attempt("rev-list", "--date-order", f"-{_COMMITS_SEARCHED}", "HEAD").stdout
    if not recent:
        return
    keys, own_id = marks.all_keys_of(task), re.escape(task.id)
    # Without uids, tasks with the same words have the same key, and only the id tells them apart.
    namesakes = (other for other in task.graph.tasks if other.title == task.title)
    has_twin = any(other is not task and marks.key_of(other) in keys for other in namesakes)
    any_key = "|".join(map(re.escape, keys))
    named = rf"({own_id}|{own_id if has_twin else '.*'} \(({any_key})\))"
    wanted = re.compile(rf"^({marks.TASK}|{marks.REVERTS_TASK}){named}$", re.MULTILINE)
    searches = [f"--grep={text}" for text in (*(f"({key})" for key in keys), f"Task: {task.id}")]
    for commit in _log(git, "--no-walk=unsorted", "--stdin", "-F", *searches, stdin=recent):
        if found := wanted.search(commit.body):
            # A record of several tasks names the commits of each below its trailer.
            own_part = commit.body[found.end() :].partition(f"\n{marks.TASK}")[0]
            yield commit._replace(body=own_part), found[1] == marks.REVERTS_TASK


def _named_by(git: Git, record: _Logged) -> list[_Logged]:
    """A record names the commits one by one, or as a range. Newest first."""
    names = _NAMED.findall(record.body)[::-1]
    return (
        _log(git, "--no-walk=unsorted", "--first-parent", "--no-merges", "--ignore-missing", *names)
        if names
        else []
    )


def _log(git: Git, *args: str, stdin: bytes = b"") -> list[_Logged]:
    found = []
    for entry in git(*_LOG, *args, "--", stdin=stdin).split("\0")[:-1]:
        commit, short_id, parents, subject, body = entry.split("\x1f", 4)
        found.append(_Logged(commit, short_id, parents.split(), subject, body))
    return found
