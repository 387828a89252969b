"""A task's branch, and the worktree in which it is checked out."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from taskgraph_git.git.command import literal
from taskgraph_git.git.operations import operation_in
from taskgraph_git.git.status import status_of
from taskgraph_git.git.trees import WITHOUT_DRIVER, changed_paths, differ_in_code
from taskgraph_git.run.commands import Site
from taskgraph_git.run.run import Run
from taskgraph_git.workspace import commits, mistakes, submodules
from taskgraph_git.workspace.base import Mistake, Place, TaskEdits
from taskgraph_git.workspace.pool import Pool
from taskgraph_git.workspace.tree import Tree, ignore_rules

# A commit of unfinished work passes no hook, and is undone before work goes on.
_PARKED = "Keep unfinished work on"
_PLAIN_MERGE = {"rerere.enabled": "false", "merge.conflictStyle": "zdiff3", **WITHOUT_DRIVER}


class Worktree:
    def __init__(
        self, run: Run, pool: Pool, name: str, branch: str, onto: str, place: Place
    ) -> None:
        assert run.project.checkout
        self._run, self._pool, self._name, self._branch, self._onto = run, pool, name, branch, onto
        self._checkout, self._tasks_path = run.project.checkout, run.project.tasks_path_in_git
        self._git = run.git(self._checkout)
        self._tree: Tree | None = None
        self.place = place

    def pick_up(self, *, is_integrating: bool) -> bool:
        if self._has_worktree():
            self._opened().unlock()
        if is_integrating and self.place.conflicts:
            return True
        self.abandon_merge()
        base = self.place.base
        if head := self._git.commit_id(f"refs/heads/{self._branch}"):
            if not self._git.is_ancestor(base, head):
                base = self._git("merge-base", head, self._onto)
            self._update(base=base, head=head)
            return True
        if self._git.is_ancestor(self.place.head, self._onto) and self.place.head != base:
            return True  # The user has merged it, and deleted the branch.
        self.place = Place()
        return False

    def open(self, subject: str, worker: int) -> None:
        if self._has_worktree() and Path(self.place.folder).is_relative_to(self._checkout):
            # Tools in there would find the checkout's files, so the work moves out.
            self.keep(subject)
            self.close(keep=True)
        tree = self._opened(worker)
        self._update(before=self.place.head, parked="")
        if self.place.head == self.place.base:
            return
        parents, _, title = tree.git(
            "log", "-1", "--no-show-signature", "--format=%P%n%s"
        ).partition("\n")
        if title.startswith(_PARKED) and " " not in parents:
            own = changed_paths(tree.git, parents, "HEAD")
            local = {path: was for path, was in self.place.local_files.items() if path not in own}
            self._update(parked=self.place.head, before=parents, local_files=local)

    def enter(self) -> Site:
        tree = self._opened()
        # Only now that the journal names the worktree, in which alone the work will be.
        if self.place.parked == self.place.head:
            tree.git_without_hooks("reset", "-q", "--soft", "HEAD~")
            self._update(head=tree.head(), parked="")
        return tree.site

    def collect(self) -> TaskEdits | None:
        if not self._has_worktree():
            return None
        tree, path = self._opened(), self._tasks_path
        self._pool.setup.shared_hooks.repair()
        tree.unlock()
        self._update(head=self._git.commit_id(f"refs/heads/{self._branch}") or self.place.head)
        if tree.git.maybe("diff", "--quiet", self.place.base, "--", literal(path)) is not None:
            return None
        before = tree.git.blob(f"{self._fork_point()}:{path}")
        return None if before is None else TaskEdits(before, tree.read(path) or b"")

    def drop_task_edits(self) -> None:
        path = literal(self._tasks_path)
        self._opened().git_without_hooks("checkout", self._fork_point(), "--", path)

    def has_new_code(self) -> bool:
        return differ_in_code(self._git, self.place.before, self._opened().head(), self._tasks_path)

    def finish(self, subject: str) -> None:
        if self._has_worktree():
            self._take_back_setups_changes()
            self._commit(f"Finish {subject}", with_hooks=True)
            mistakes.refuse_botched_merge(self._opened().git, self.place)

    def misplaced_work(self) -> str | None:
        if not self._has_worktree():
            return None
        return mistakes.misplaced_work(self._opened().git, self._branch, self.place)

    def keep(self, subject: str) -> int:
        has_worktree = self._has_worktree()
        self._update(has_loose_work=bool(self.place.merging))
        if has_worktree and not self.place.merging:
            try:
                self._commit(f"{_PARKED} {subject}", with_hooks=False)
            except Mistake:
                self._update(has_loose_work=True)
        if self.place.head == self.place.base:
            return 0
        span = f"{self.place.base}..{self.place.head}"
        return int(self._git("rev-list", "--count", "--no-merges", span))

    def close(self, *, keep: bool) -> None:
        if keep and self.place.has_loose_work:
            self._run.notice(f"{self._branch} has uncommitted work in {self.place.folder}.")
        elif self._has_worktree():
            self._pool.give_up(self._opened())
            self._forget_worktree()
        if self.place.base and not keep:
            ref = f"refs/heads/{self._branch}"
            if not self._pool.is_checked_out(ref):
                # Only if it is where we left it: the user may have committed to it.
                self._git.attempt("update-ref", "-d", ref, self.place.head)
            self.place = Place()

    def merge_in(self, commit: str, worker: int) -> tuple[str, ...]:
        """Merge the user's branch. With conflicts, which it returns, the merge stays open."""
        tree = self._opened(worker)
        git = tree.git_without_hooks
        self._update(merging=commit, conflicts=())
        git("reset", "-q", "--hard")
        plainly = ("--no-ff", "--no-commit", "--no-autostash", "--no-log", "--no-verify-signatures")
        done = git.using(_PLAIN_MERGE).attempt("merge", *plainly, commit)
        if operation_in(tree.git_dir).name:
            git.attempt("checkout", commit, "--", literal(self._tasks_path))
            if unmerged := tuple(status_of(git).unmerged):
                self._update(conflicts=unmerged)
                return unmerged
            git("commit", "-q", "--no-edit")
        elif done.returncode:
            raise git.failure(("merge",), done)
        self._update(base=commit, head=tree.head(), merging="")
        return ()

    def conflicted_files(self) -> dict[str, bytes | None]:
        return {path: self._opened().read(path) for path in self.place.conflicts}

    def finish_merge(self, untouched: dict[str, bytes | None]) -> None:
        """Commit an integrator's result, or raise Mistake."""
        tree, place = self._opened(), self.place
        tree.unlock()
        unmerged = status_of(tree.git).unmerged
        if left := [path for path in unmerged if tree.read(path) == untouched.get(path, b"")]:
            raise Mistake(f"the integrator left {', '.join(left[:5])} unresolved")
        commits.stage(tree.git, unmerged)
        message = "Merge the work that has landed\n"
        head = commits.commit_all(tree, self._branch, place.local_files, message, with_hooks=False)
        if not all(tree.git.is_ancestor(side, head) for side in (place.head, place.merging)):
            raise Mistake("the integrator dropped one side's commits")
        if path := mistakes.file_with_new_markers(tree.git, head, place.merging, place.head):
            raise Mistake(f"the integrator left conflict markers in {path}")
        self._update(base=place.merging, head=head, merging="", conflicts=())

    def abandon_merge(self) -> None:
        if self.place.merging:
            self._reset()
            self._update(merging="", conflicts=())

    def rebase(self, tip: str) -> bool:
        """Move its commits off a base that the user has amended or dropped."""
        git = self._opened().git_without_hooks
        git("reset", "-q", "--hard")
        if git.maybe("rebase", "-q", "--no-autostash", "--onto", tip, self.place.base) is None:
            self._reset()
            return False
        self._update(base=tip, head=self._opened().head())
        return True

    def _has_worktree(self) -> bool:
        """Anybody may have deleted it since the last step."""
        if self._tree is None and self.place.has_worktree:
            self._tree = self._pool.reopen(Path(self.place.folder))
            if self._tree is None:
                self._forget_worktree()
        return self._tree is not None

    def _opened(self, worker: int = 0) -> Tree:
        """It is made when it is first needed: work that only has to land needs none."""
        if not self._has_worktree():
            self._tree = self._make(worker)
        assert self._tree
        return self._tree

    def _make(self, worker: int) -> Tree:
        if not self.place.base:
            tip = self._git("rev-parse", "--verify", self._onto)
            self._update(base=tip, head=tip, onto=self._onto)
        head = self.place.head
        tree = self._pool.open(head, name=self._name, branch=self._branch)
        try:
            local_files = self._pool.setup.run(tree, head, worker)
        except BaseException:
            self._pool.give_up(tree)
            raise
        self._update(
            folder=str(tree.folder), has_worktree=True, start=head, local_files=local_files
        )
        return tree

    def _commit(self, message: str, *, with_hooks: bool) -> None:
        tree = self._opened()
        try:
            local = self.place.local_files
            head = commits.commit_all(tree, self._branch, local, message, with_hooks=with_hooks)
            self._update(head=head)
        finally:
            submodules.save_commits(self._run, tree.folder, self._checkout)
        mistakes.refuse_nested_repository(tree.git, self.place)

    def _take_back_setups_changes(self) -> None:
        """`git commit -a` sweeps up the tracked files that setup changed."""
        tree, place = self._opened(), self.place
        local = place.local_files
        untouched = tree.untouched(local)
        if not (untouched and place.start):
            return
        tracked = changed_paths(tree.git, "--diff-filter=a", place.start, "HEAD")
        swept = untouched.intersection(tracked)
        if swept and not operation_in(tree.git_dir).name:
            git, paths = tree.git_without_hooks, [literal(path) for path in sorted(swept)]
            git("checkout", place.start, "--", *paths)
            git("commit", "-q", "-m", "Leave out what the setup command changed", "--", *paths)
            self._update(local_files={p: was for p, was in local.items() if p not in swept})

    def _fork_point(self) -> str:
        return self._opened().git.maybe("merge-base", "HEAD", self._onto) or self.place.base

    def _reset(self) -> None:
        tree = self._opened()
        git = tree.git_without_hooks
        tree.unlock()
        git.attempt("rebase", "--abort")
        git("checkout", "-q", "-f", "-B", self._branch, self.place.head)
        git(
            "clean", "-qfd", *(f"--exclude={rule}" for rule in ignore_rules(self.place.local_files))
        )

    def _forget_worktree(self) -> None:
        self._tree = None
        place = self.place
        self.place = Place(base=place.base, head=place.head, onto=place.onto)

    def _update(self, **changes: Any) -> None:
        self.place = replace(self.place, **changes)
