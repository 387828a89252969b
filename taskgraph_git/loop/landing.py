"""The merge queue.

Each entry is merged on top of those ahead of it and checked at once, in the hope that they all
pass. Only the entry at the front can be blamed for a conflict or a failed check.
"""

import threading
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.trees import Spine, merge_trees
from taskgraph_git.loop.board import Board, Claim, Release, subject_of
from taskgraph_git.loop.checks import Checks, complaint_about
from taskgraph_git.loop.mainline import CannotMove, Mainline, Position
from taskgraph_git.run.commands import CommandResult
from taskgraph_git.run.run import Run
from taskgraph_git.tasks import marks
from taskgraph_git.tasks.fields import WITHDRAWN


class Verdict(NamedTuple):
    # landed, conflict, rejected (by the check), rewritten (its base is gone), held or interrupted.
    kind: str
    reason: str = ""
    commits: int = 0
    paths: frozenset[str] = frozenset()


class _Merged(NamedTuple):
    commit: str
    spine: Spine


@dataclass(eq=False)
class _Entry:
    claim: Claim
    verdict: Future[Verdict] = field(default_factory=Future)
    paths: frozenset[str] | None = None
    # What the last trial merge was made on, and what came of it.
    onto: _Merged | None = None
    merged: _Merged | None = None
    conflicts: list[str] = field(default_factory=list)
    commits: int = 0
    check: Future[CommandResult] | None = None

    @property
    def passed(self) -> bool:
        return self.check is None or (self.check.done() and self.check.result().ok)


class LandingQueue:
    def __init__(self, run: Run, board: Board, mainline: Mainline, checks: Checks | None) -> None:
        self._run, self._board, self._mainline, self._checks = run, board, mainline, checks
        self._entries: list[_Entry] = []
        # Files that an integrator is resolving. Landing a change to one would waste its work.
        self._reserved: dict[Claim, frozenset[str]] = {}
        self._wake = threading.Event()
        self._closing = False
        self.trusts_tip = False
        if checks:
            checks.on_result = self._wake.set
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def submit(self, claim: Claim) -> Future[Verdict]:
        entry = _Entry(claim)
        self._entries.append(entry)
        self._wake.set()
        return entry.verdict

    def about_to_land(self) -> list[Claim]:
        if self._reserved or (self._checks and self._checks.seconds > self._brief_seconds()):
            return []
        return [entry.claim for entry in [*self._entries] if not entry.conflicts]

    def unreserve(self, claim: Claim) -> None:
        if self._reserved.pop(claim, None):
            self._wake.set()

    def close(self) -> None:
        self._closing = True
        self._wake.set()
        self._thread.join()

    def _brief_seconds(self) -> float:
        """A wait that is short beside the time that agents take."""
        with self._run.lock:
            times = [agent.duration_ms for agent in self._run.view.agents.values() if agent.outcome]
        return sum(times) / len(times) / 10_000 if times else 0

    def _serve(self) -> None:
        while not self._closing:
            self._wake.wait(0.2)
            woken = self._wake.is_set() or self._run.interrupted.is_set()
            self._wake.clear()
            try:
                while woken and self._entries and self._step():
                    pass
            except Exception as error:  # Each waiting task reports it, and keeps its work.
                while self._entries:
                    self._entries.pop().verdict.set_exception(error)
            if self._checks and not self._entries:
                self._checks.keep_only(())

    def _step(self) -> bool:
        """Do what can be done now. True when that changed something."""
        if self._run.interrupted.is_set():
            return self._decide(self._entries[0], Verdict("interrupted"))
        at = self._mainline.position()
        tip = onto = _Merged(at.tip, self._mainline.spine(at.tip))
        chain: list[_Entry] = []
        for entry in [*self._entries]:
            if self._must_wait(entry, at.tip):
                continue
            is_stale = entry.onto is None or entry.onto.spine.key != onto.spine.key
            if is_stale and not self._try_merge(entry, onto, at.tip):
                return self._decide(entry, Verdict("rewritten"))
            if entry.merged:
                chain.append(entry)
                onto = entry.merged
            elif not chain:
                self._reserved[entry.claim] = frozenset(entry.conflicts)
                return self._decide(entry, Verdict("conflict"))
        self._start_checks(chain, tip)
        if ready := [*takewhile(lambda entry: entry.passed, chain)]:
            return self._land(ready, at, tip)
        return bool(chain) and self._judge_failure(chain[0], tip)

    def _must_wait(self, entry: _Entry, tip: str) -> bool:
        reserved = self._reserved.copy()
        if not reserved or entry.claim in reserved:
            return False
        return not self._paths(entry, tip).isdisjoint(frozenset().union(*reserved.values()))

    def _paths(self, entry: _Entry, tip: str) -> frozenset[str]:
        if entry.paths is None:
            span = f"{tip}...{entry.claim.work.head}"
            names = self._mainline.git.paths("diff", "--name-only", "--no-renames", "-z", span)
            entry.paths = frozenset(names)
        return entry.paths

    def _try_merge(self, entry: _Entry, onto: _Merged, tip: str) -> bool:
        """False when it would bring back commits that the user has dropped."""
        git, work = self._mainline.git, entry.claim.work
        lines = [
            line.split() for line in git("rev-list", "--parents", f"{tip}..{work.head}").split("\n")
        ]
        if any(line[:1] == [work.base] for line in lines):
            return False
        entry.commits = sum(len(line) == 2 for line in lines)
        entry.onto, entry.merged, entry.conflicts, entry.check = onto, onto, [], None
        if lines == [[]]:
            return True  # It has no commits, or they are on the branch already.
        tree, conflicts = merge_trees(git, onto.commit, work.head)
        entry.conflicts = [path for path in conflicts if path != self._mainline.tasks_path]
        spine = self._mainline.spine(tree)
        entry.merged = None if entry.conflicts else self._commit(entry, onto, spine)
        return True

    def _commit(self, entry: _Entry, onto: _Merged, spine: Spine) -> _Merged:
        """A merge leaves the tasks file as it is: git cannot update a file with live edits."""
        spine = spine.holding(onto.spine.blob)
        task = entry.claim.unit
        message = f"Merge {subject_of(task)}\n\n{marks.trailer(task)}\n"
        commit = self._mainline.commit(spine, [onto.commit, entry.claim.work.head], message)
        entry.onto = onto
        return _Merged(commit, spine)

    def _start_checks(self, chain: list[_Entry], tip: _Merged) -> None:
        if self._checks is None:
            return
        self._checks.keep_only({tip.spine.key, *(e.merged.spine.key for e in chain if e.merged)})
        for entry in chain:
            if entry.merged and entry.merged is not entry.onto:
                if entry.check is None:
                    self._run.emit("phase", task=entry.claim.work.ref, phase="checking")
                entry.check = self._checks.start(entry.merged.spine.key, entry.merged.commit)

    def _judge_failure(self, entry: _Entry, tip: _Merged) -> bool:
        assert self._checks and entry.check
        if not entry.check.done():
            return False
        if entry.passed or self._run.interrupted.is_set():
            return True
        if not self.trusts_tip:
            # The user may have committed something since that fails by itself.
            without = self._checks.start(tip.spine.key, tip.commit)
            if not without.done():
                return False
            if not without.result().ok:
                raise TaskgraphError(
                    f"On {self._mainline.name} itself, "
                    + complaint_about(self._checks.command, without.result(), 2000),
                    "No task is to blame. Fix the branch, then run this again.",
                )
        reason = complaint_about(self._checks.command, entry.check.result())
        return self._decide(entry, Verdict("rejected", reason))

    def _land(self, ready: list[_Entry], at: Position, tip: _Merged) -> bool:
        graph = self._board.graph()
        for entry in ready:
            task = graph.locate(entry.claim.work.ref)
            if task and task.status in WITHDRAWN:
                return self._decide(entry, Verdict("held", f"it was set to {task.status}"))
        with self._mainline.lock():
            top = tip
            for entry in ready:
                assert entry.merged and entry.onto
                if entry.merged is entry.onto:
                    continue
                if entry.onto.commit != top.commit:
                    entry.merged = self._commit(entry, top, entry.merged.spine)
                top = entry.merged
            try:
                moved = top is tip or self._mainline.advance(at, top.commit)
            except CannotMove as error:
                obstacle = error.message
            else:
                obstacle = ""
                if moved:
                    self._board.record_locked([Release(entry.claim, "done") for entry in ready])
        if obstacle and len(ready) > 1:
            return self._land(ready[:1], at, tip)
        if obstacle:
            paths = self._paths(ready[0], at.tip)
            return self._decide(ready[0], Verdict("held", obstacle, paths=paths))
        for entry in ready if moved else ():
            self._decide(entry, Verdict("landed", commits=entry.commits))
        return True

    def _decide(self, entry: _Entry, verdict: Verdict) -> bool:
        self._entries.remove(entry)
        if verdict.kind != "conflict":
            self._reserved.pop(entry.claim, None)
        entry.verdict.set_result(verdict)
        return True
