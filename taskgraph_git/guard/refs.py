"""Noticing branches and tags that an agent has moved after all, and putting them back.

The user and the loop move them too. A move counts as the agent's only if it brought in a commit
that the agent made, or if a command that the agent ran with the hooks off accounts for it.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from taskgraph_git.git.command import Git
from taskgraph_git.git.trees import merge_trees
from taskgraph_git.guard.trace import Trace
from taskgraph_git.run.run import Run

KEPT = "refs/taskgraph/kept"
_WATCHED = ("refs/heads", "refs/tags", "refs/remotes", "refs/stash")
_MOST_MOVES = 200
_COMMITTING = ("am", "cherry-pick", "commit", "merge", "pull", "revert")
_MAKES_A_COMMIT = re.compile(r"(commit|cherry-pick|revert|am)\b|.*(\(pick\)|: Merge made by)")


class Refs(NamedTuple):
    commits: dict[str, str]
    checked_out: str

    @classmethod
    def of(cls, git: Git) -> Refs:
        listing = git("for-each-ref", "--format=%(HEAD)%(refname) %(objectname)", *_WATCHED)
        rows = [(line[0], *line[1:].split(" ")) for line in listing.splitlines()]
        current = next((ref for mark, ref, _ in rows if mark == "*"), "")
        return cls({ref: commit for _, ref, commit in rows}, current)


class _Move(NamedTuple):
    old: str
    new: str
    when: int | None = None
    subject: str = ""


class MovedRefs:
    def __init__(
        self,
        git: Git,
        run: Run,
        trace: Callable[[], Trace],
        own: Collection[str],
        start: str | None,
        before: Refs,
        *,
        landed: Collection[str],
        stopped_at: float | None,
    ) -> None:
        """`own` are the agent's branches. In a worktree, `start` is the commit that it began on.

        `landed` are the loop's own commits. `stopped_at` is for an agent that ended long ago.
        """
        self._git, self._run, self._trace, self._own = git, run, trace, own
        self._start, self._before = start, before
        self._landed, self._stopped_at = landed, stopped_at

    def committed_without_hooks(self, after: Refs) -> set[str]:
        """A ref's log has whole seconds, so each command is given one commit at most."""
        ref = after.checked_out
        commands = [each for each in self._trace().without_hooks if each.name in _COMMITTING]
        if not (ref and commands):
            return set()
        moves = self._moves(ref, self._before.commits.get(ref, ""), after.commits[ref])
        folder = self._folder_of(ref)
        found: set[str] = set()
        for command in commands:
            fitting = [
                move
                for move in moves
                if move.new not in found and _MAKES_A_COMMIT.match(move.subject)
                if command.could_have_moved(ref, folder, move.when)
            ]
            typed = " ".join(command.argv)
            fitting.sort(key=lambda move: move.subject.partition(": ")[2] not in typed)
            found.update(move.new for move in fitting[:1])
        return found

    def put_back(self, after: Refs) -> Iterator[str]:
        """Says what the agent did."""
        before = self._before
        for ref in sorted({*before.commits, *after.commits} - {"refs/stash"}):
            old, new = before.commits.get(ref, ""), after.commits.get(ref, "")
            if old == new:
                continue
            if ref in self._own and (self._start or not self._trace().without_hooks):
                continue
            if ref.startswith("refs/remotes/"):
                yield from self._pushes(ref, old, new)
            elif old and (done := self._undo(ref, self._moves(ref, old, new))):
                yield done

    def _pushes(self, ref: str, old: str, new: str) -> Iterator[str]:
        """We do not push in the user's name, not even to undo one."""
        commands = [command for command in self._trace().without_hooks if command.name == "push"]
        for move in self._moves(ref, old, new):
            if move.subject == "update by push" and (commands or self._brings_its_commit(move)):
                remote, _, branch = ref.removeprefix("refs/remotes/").partition("/")
                undo = f"git push --force-with-lease {remote} {move.old}:refs/heads/{branch}"
                yield f"it pushed to {remote}/{branch}; to undo that, run `{undo}`"
                return

    def _moves(self, ref: str, old: str, new: str) -> list[_Move]:
        """Since it was at `old`, oldest first."""
        log = ("log", "-g", f"-{_MOST_MOVES}", "--date=unix", "--no-show-signature")
        lines = self._git.maybe(*log, "--format=%H %gd %gs", ref, "--") if new else ""
        entries = []
        for commit, when, subject in re.findall(r"^(\w+) \S+@\{(\d+)\} (.*)$", lines or "", re.M):
            if commit == old:
                break
            entries.append((commit, int(when), subject))
        moves = []
        for commit, when, subject in reversed(entries):
            moves.append(_Move(old, commit, when, subject))
            old = commit
        return moves if old == new else [*moves, _Move(old, new)]

    def _undo(self, ref: str, moves: list[_Move]) -> str | None:
        its = [move for move in moves if self._is_its(ref, move)]
        if ref in self._own:
            its = self._since_it_dropped_a_commit(its)
        if not its:
            return None
        name, tip = ref.split("/", 2)[-1], moves[-1].new
        if not tip:
            self._git.attempt("update-ref", ref, its[0].old, "")
            return f"it deleted {name}, which is put back"
        kept = f"{KEPT}/{its[-1].new[:12]}"
        self._git("update-ref", kept, its[-1].new)
        wanted: str | None = its[0].old
        if moves[-len(its) :] != its:
            wanted = self._reverted(its, tip)  # Somebody has built on it, and their commits stay.
        if wanted and self._move(ref, tip, wanted):
            return f"it moved {name}, which is put back; what it put there is kept as {kept}"
        return f"it moved {name} from {its[0].old[:12]}, and you have to put that back"

    def _since_it_dropped_a_commit(self, its: list[_Move]) -> list[_Move]:
        """In the checkout it shares its branch, and may rewrite only what it has added there."""
        added = set(self._trace().commits)
        for number, move in enumerate(its):
            dropped = self._git("rev-list", move.old, *filter(None, [move.new and f"^{move.new}"]))
            if not added.issuperset(dropped.split()):
                return its[number:]
            added.add(move.new)
        return []

    def _is_its(self, ref: str, move: _Move) -> bool:
        if move.new in self._landed:
            return False
        if ref in self._own and move.new in self._trace().moved_to:
            return True
        if commands := self._trace().without_hooks:
            folder = self._folder_of(ref)
            if any(command.could_have_moved(ref, folder, move.when) for command in commands):
                return True
        return not ref.startswith("refs/heads/taskgraph/") and self._brings_its_commit(move)

    def _brings_its_commit(self, move: _Move) -> bool:
        was_later = self._stopped_at and (move.when is None or move.when > self._stopped_at)
        if was_later or not (move.new and self._made):
            return False
        brought = self._git.maybe(
            "rev-list", move.new, *filter(None, [move.old and f"^{move.old}"])
        )
        return not self._made.isdisjoint((brought or "").split())

    @cached_property
    def _made(self) -> set[str]:
        """In the user's checkout none: there the user may do as they like with its commits."""
        if self._start is None:
            return set()
        log = self._git.maybe("log", "-g", "--no-show-signature", "--format=%H %gs", "HEAD", "--")
        entries = (line.partition(" ") for line in (log or "").splitlines())
        made = {commit for commit, _, subject in entries if _MAKES_A_COMMIT.match(subject)}
        return made.intersection(self._on_no_other_ref(made)) | self._on_no_other_ref([self._start])

    def _on_no_other_ref(self, tips: Iterable[str]) -> set[str]:
        """When the agent began. It may have merged another branch, or been rebased on it."""
        others = (f"^{tip}" for ref, tip in self._before.commits.items() if ref not in self._own)
        revisions = "\n".join([*tips, *others]).encode()
        return set(self._git("rev-list", "--ignore-missing", "--stdin", stdin=revisions).split())

    def _reverted(self, moves: list[_Move], tip: str) -> str | None:
        git = self._git
        for move in reversed(moves):
            inverse = git("commit-tree", "-m", "Undo", "-p", move.new, f"{move.old}^{{tree}}")
            tree, conflicts = merge_trees(git, tip, inverse)
            if conflicts:
                return None
            message = f"Revert what an agent put on this branch\n\nIt was {move.new}."
            tip = git("commit-tree", "-m", self._run.messages.best(message), "-p", tip, tree)
        return tip

    def _move(self, ref: str, tip: str, wanted: str) -> bool:
        if folder := self._folder_of(ref):
            there = self._run.git(Path(folder))
            there.attempt("update-index", "-q", "--refresh")
            # As a checkout does, this keeps uncommitted edits or refuses.
            if there.maybe("read-tree", "-m", "-u", tip, wanted) is None:
                return False
        reason = "taskgraph: put back after an agent"
        return self._git.maybe("update-ref", "-m", reason, ref, wanted, tip) is not None

    def _folder_of(self, ref: str) -> str:
        """The working tree in which it is checked out, if any."""
        return self._git.maybe("for-each-ref", "--format=%(worktreepath)", ref) or ""
