"""The merge queue. It merges away from the checkout, and lands only code that has passed."""

import threading
from concurrent.futures import Future
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple

from taskgraph_git.git.command import GitError
from taskgraph_git.git.trees import Spine, changed_paths, merge_trees
from taskgraph_git.land.batches import Batches, Merged
from taskgraph_git.land.checks import Checks
from taskgraph_git.land.drafts import Candidate, Drafts
from taskgraph_git.land.target import Draft, LocalBranch, Obstructed, Position, Style
from taskgraph_git.run.run import Run
from taskgraph_git.tasks.graph import TaskRef

_POLL_SECONDS = 0.2
_MOST_GIT_ERRORS = 3


class Fate(StrEnum):
    LANDED = auto()
    CONFLICT = auto()
    CHECK_FAILED = auto()
    BASE_REWRITTEN = auto()
    OBSTRUCTED = auto()
    STOPPED = auto()


class Verdict(NamedTuple):
    fate: Fate
    reason: str = ""
    commits: int = 0
    paths: tuple[str, ...] = ()


@dataclass(eq=False)
class _Entry:
    candidate: Candidate
    verdict: Future[Verdict] = field(default_factory=Future)
    paths: frozenset[str] | None = None
    # What the last trial merge was made on, and what came of it.
    onto: Merged | None = None
    merged: Merged | None = None
    conflicts: list[str] = field(default_factory=list)
    commits: int = 0
    message: str = ""
    # The checkout was in the way of its batch, which may be no fault of this one.
    lands_alone: bool = False


class MergeQueue:
    def __init__(
        self, run: Run, target: LocalBranch, checks: Checks | None, *, trusts_tip: bool
    ) -> None:
        self._run, self._target, self._checks = run, target, checks
        self._trusts_tip = trusts_tip
        self._entries: list[_Entry] = []
        # Files that an integrator is resolving. Landing a change to one would waste its work.
        self._reserved: dict[str, frozenset[str]] = {}
        self._wake = threading.Event()
        self._batches = Batches(checks, self._wake.set) if checks else None
        self._is_closing = False
        self._git_errors = 0
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def submit(self, candidate: Candidate) -> Future[Verdict]:
        entry = _Entry(candidate)
        self._entries.append(entry)
        self._wake.set()
        return entry.verdict

    def about_to_land(self) -> list[TaskRef]:
        if self._reserved or (self._checks and self._checks.seconds > self._brief_seconds()):
            return []
        return [entry.candidate.task for entry in list(self._entries) if not entry.conflicts]

    def unreserve(self, name: str) -> None:
        if self._reserved.pop(name, None):
            self._wake.set()

    def close(self) -> None:
        self._is_closing = True
        self._wake.set()
        self._thread.join()
        if self._batches:
            self._batches.close()

    def _brief_seconds(self) -> float:
        """A tenth of the time that agents take."""
        with self._run.lock:
            times = [agent.duration_ms for agent in self._run.view.agents.values() if agent.outcome]
        return sum(times) / len(times) / 10_000 if times else 0

    def _serve(self) -> None:
        while not self._is_closing:
            if self._wake.wait(_POLL_SECONDS) or self._run.interrupted.is_set():
                self._wake.clear()
                try:
                    while self._entries and self._advance():
                        pass
                    if self._batches and not self._entries:
                        self._batches.update([])
                except Exception as error:
                    self._recover_from(error)

    def _recover_from(self, error: Exception) -> None:
        self._git_errors += 1
        if isinstance(error, GitError) and self._git_errors <= _MOST_GIT_ERRORS:
            # Trial merges are on no branch, so `git gc` may have taken them.
            for entry in list(self._entries):
                entry.onto = None
            self._wake.set()
            return
        while self._entries:
            self._entries.pop().verdict.set_exception(error)

    def _advance(self) -> bool:
        """Do what can be done now. True when that changed something."""
        if self._run.interrupted.is_set():
            return self._decide(self._entries[0], Verdict(Fate.STOPPED))
        at = self._target.position()
        tip = onto = Merged(at.tip, self._target.spine(at.tip))
        chain: list[_Entry] = []
        for entry in list(self._entries):
            if self._must_wait(entry, at.tip):
                continue
            is_stale = entry.onto is None or entry.onto.key != onto.key
            if is_stale and not self._try_merge(entry, onto, at.tip):
                return self._decide(entry, Verdict(Fate.BASE_REWRITTEN))
            if entry.merged:
                chain.append(entry)
                onto = entry.merged
            elif not chain:
                self._reserved[entry.candidate.name] = frozenset(entry.conflicts)
                return self._decide(entry, Verdict(Fate.CONFLICT))
            if chain[0].lands_alone:
                break
        return bool(chain) and self._check_and_land(chain, at, tip)

    def _check_and_land(self, chain: list[_Entry], at: Position, tip: Merged) -> bool:
        if not (self._batches and self._checks):
            return self._land(chain, at)
        batches, merges = self._batches, [entry.merged for entry in chain if entry.merged]
        batches.update([tip, *merges])
        if passed := batches.passed(merges):
            return self._land(chain[:passed], at)
        if chain[0].merged is chain[0].onto:
            return self._land(chain[:1], at)  # It brings nothing.
        failure = batches.failure_of(merges[0])
        if failure is None:
            covered = batches.narrow_down(merges)
            for entry in chain[:covered]:
                code = merges[covered - 1].key
                self._run.emit("phase", task=entry.candidate.task, phase="checking", code=code)
            return False
        if self._trusts_tip or self._checks.has_passed(tip.key):
            self._checks.doubt(tip.commit)
            return self._decide(
                chain[0], Verdict(Fate.CHECK_FAILED, self._checks.complaint(failure))
            )
        # The user may have committed something that fails by itself.
        if without := batches.failure_of(tip):
            raise self._checks.broken_branch(self._target.name, without)
        batches.start(tip)
        return False

    def _must_wait(self, entry: _Entry, tip: str) -> bool:
        reserved = self._reserved.copy()
        if not reserved or entry.candidate.name in reserved:
            return False
        return not self._paths(entry, tip).isdisjoint(frozenset().union(*reserved.values()))

    def _paths(self, entry: _Entry, tip: str) -> frozenset[str]:
        if entry.paths is None:
            span = f"{tip}...{entry.candidate.head}"
            entry.paths = frozenset(changed_paths(self._target.git, span))
        return entry.paths

    def _try_merge(self, entry: _Entry, onto: Merged, tip: str) -> bool:
        """False when it would bring back commits that the user has dropped."""
        git, candidate = self._target.git, entry.candidate
        listing = git("rev-list", "--parents", f"{tip}..{candidate.head}")
        new = [line.split() for line in listing.splitlines()]
        if any(commit == candidate.base for commit, *_ in new):
            return False
        entry.commits = sum(len(parents) == 1 for _, *parents in new)
        entry.onto, entry.merged, entry.conflicts = onto, onto, []
        if new:
            tree, conflicts = merge_trees(git, onto.commit, candidate.head)
            entry.conflicts = [path for path in conflicts if path != self._target.tasks_path]
            entry.merged = None
            if not entry.conflicts:
                self._commit(entry, onto, self._target.spine(tree))
        return True

    def _commit(self, entry: _Entry, onto: Merged, result: Spine) -> Merged:
        """A merge leaves the tasks file as it is: git cannot update a file with live edits."""
        spine = result.holding(onto.spine.blob)
        parents = [onto.commit, entry.candidate.head]
        if not entry.message:
            entry.message = f"Merge {entry.candidate.subject}"
            if self._target.style is Style.MERGE:  # Otherwise this commit is only a trial.
                entry.message = self._run.messages.accepted(entry.message)
        commit = self._target.commit(spine, parents, entry.message)
        entry.onto, entry.merged = onto, Merged(commit, spine)
        return entry.merged

    def _land(self, ready: list[_Entry], at: Position) -> bool:
        for entry in ready:
            if not entry.candidate.is_wanted():
                return self._decide(entry, Verdict(Fate.STOPPED))
        try:
            has_landed = self._move_branch(ready, at)
        except Obstructed as obstacle:
            if len(ready) > 1:
                ready[0].lands_alone = True
                return True
            paths = tuple(sorted(self._paths(ready[0], at.tip)))
            return self._decide(ready[0], Verdict(Fate.OBSTRUCTED, obstacle.message, paths=paths))
        if has_landed:
            for entry in ready:
                self._decide(entry, Verdict(Fate.LANDED, commits=entry.commits))
        return True

    def _move_branch(self, ready: list[_Entry], planned: Position) -> bool:
        with self._target.lock():
            at = self._target.position()
            tip = top = Merged(at.tip, self._target.spine(at.tip))
            if tip.key != self._target.spine(planned.tip).key:
                return False
            if self._target.style is not Style.MERGE:
                return self._target.offer_drafts(self._drafts_for(ready), at)
            for entry in ready:
                assert entry.merged and entry.onto
                if entry.merged is entry.onto:
                    continue
                if entry.onto.commit == top.commit:
                    top = entry.merged
                else:  # Only the tasks file has changed under it.
                    top = self._commit(entry, top, entry.merged.spine)
            return top is tip or self._target.offer(top.commit, at)

    def _drafts_for(self, ready: list[_Entry]) -> list[Draft]:
        drafts = []
        for entry in ready:
            assert entry.merged and entry.onto
            of_entry = Drafts(self._run, self._target, entry.candidate)
            drafts += of_entry.from_to(entry.onto.spine, entry.merged.spine)
        return drafts

    def _decide(self, entry: _Entry, verdict: Verdict) -> bool:
        self._git_errors = 0
        self._entries.remove(entry)
        if verdict.fate is not Fate.CONFLICT:
            self._reserved.pop(entry.candidate.name, None)
        entry.verdict.set_result(verdict)
        return True
