"""A task's branch, and the worktree in which it is checked out."""

import shutil
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from taskgraph_git.git.command import literal
from taskgraph_git.git.ignoring import ignore_rules
from taskgraph_git.git.operations import operation_in
from taskgraph_git.git.status import status_of
from taskgraph_git.git.trees import WITHOUT_DRIVER, changed_paths, differ_in_code
from taskgraph_git.guard.barred import Barred, barred_in, complaint_about, files_in, take_out
from taskgraph_git.guard.escort import Doings
from taskgraph_git.guard.kept import copy_file, kept_folder, move_files
from taskgraph_git.run.commands import Site
from taskgraph_git.run.run import Run
from taskgraph_git.workspace import clues, commits, mistakes, submodules
from taskgraph_git.workspace.base import Changes, Mistake, Place, TaskEdits
from taskgraph_git.workspace.pool import Pool
from taskgraph_git.workspace.tree import Tree

# A commit of unfinished work passes no hook, and is undone before work goes on.
_PARKED = "Keep unfinished work on"
_MERGE_MESSAGE = "Merge the work that has landed\n"
_PLAIN_MERGE = {"rerere.enabled": "false", "merge.conflictStyle": "zdiff3", **WITHOUT_DRIVER}
_PLAINLY = ("--no-ff", "--no-commit", "--no-autostash", "--no-log", "--no-verify-signatures")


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
        self._update(
            before=self.place.head, parked="", opened_at=self.place.opened_at or time.time_ns()
        )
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
            commits.undo_last(tree.git_without_hooks)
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
        before = self.place.before or self.place.base
        return differ_in_code(self._git, before, self._opened().head(), self._tasks_path)

    def has_loose_changes(self) -> bool:
        tree = self._opened()
        return bool(commits.loose_files(tree, status_of(tree.git), self.place.local_files))

    def after_developer(self, doings: Doings) -> None:
        """Nothing in a worktree reaches the user before it is finished."""

    def finish(self, subject: str) -> None:
        if not self._has_worktree():
            return
        tree = self._opened()
        self._update(local_files=commits.take_back_setups_changes(tree, self.place))
        if self.has_new_code() and not operation_in(tree.git_dir).name:
            self._commit(None)  # What it has left out, it meant to.
        else:
            self._commit_as_finished(subject)
        mistakes.refuse_botched_merge(tree.git, self.place)

    def finish_parked_work(self, subject: str) -> None:
        """For work that a person has approved: its last commit may have passed no hook."""
        title = self._git("log", "-1", "--no-show-signature", "--format=%s", self.place.head)
        if title.startswith(_PARKED) and self.place.head != self.place.base:
            self.open(subject, 1)
            self.enter()
            self._commit_as_finished(subject)

    def changes(self) -> Changes:
        head = self.place.head
        base = self._git.maybe("merge-base", head, self._onto) or self.place.base
        paths = [path for path in changed_paths(self._git, base, head) if path != self._tasks_path]
        if paths:
            self._update(fork=base)
        return Changes(base, head, paths)

    def clues(self) -> list[str]:
        since, ours = self.place.opened_at, self._run.project.folder
        found = clues.edits_in_checkout(self._git, since, ours)
        if self._has_worktree():
            found += clues.new_ignored_files(self._opened().git_with_users_rules, since, ours)
        return found

    def misplaced_work(self) -> str | None:
        if not self._has_worktree():
            return None
        return mistakes.misplaced_work(self._opened().git, self._branch, self.place)

    def keep(self, subject: str, *, is_finished: bool = False, as_it_is: bool = False) -> int:
        has_worktree = self._has_worktree()
        self._update(has_loose_work=bool(self.place.merging) or (as_it_is and has_worktree))
        if has_worktree and not self.place.has_loose_work:
            try:
                # Finished work lands as it is, so nothing may be added to it.
                self._commit(None if is_finished else f"{_PARKED} {subject}")
            except Mistake:
                self._update(has_loose_work=True)
        if self.place.head == self.place.base:
            return 0
        span = f"{self.place.base}..{self.place.head}"
        return int(self._git("rev-list", "--count", "--no-merges", span))

    def close(self, *, keep: bool) -> None:
        if keep and self.place.has_loose_work:
            self._run.notice(f"The worktree of {self._branch} is kept: {self.place.folder}")
        elif self._has_worktree():
            self._set_leftovers_aside()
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
        self._set_leftovers_aside()
        self._update(merging=commit, conflicts=())
        git("reset", "-q", "--hard")
        done = git.using(_PLAIN_MERGE).attempt("merge", *_PLAINLY, commit)
        if operation_in(tree.git_dir).name:
            git.attempt("checkout", commit, "--", literal(self._tasks_path))
            # An integrator's `git commit --no-edit` takes it from there.
            (tree.git_dir / "MERGE_MSG").write_text(tree.messages.best(_MERGE_MESSAGE))
            if unmerged := tuple(status_of(git).unmerged):
                self._update(conflicts=unmerged)
                return unmerged
            git("commit", "-q", "--no-edit")
        elif done.returncode:
            raise git.failure(("merge",), done)
        self._update(base=commit, head=tree.head(), merging="")
        return ()

    def catch_up(self, commit: str, worker: int) -> None:
        """Merge the user's branch if that is clean. What its developer left out stays in place."""
        tree, leftovers = self._opened(worker), self.place.leftovers
        if leftovers and set(leftovers) & set(changed_paths(tree.git, f"HEAD...{commit}")):
            return
        folder = self._move_leftovers()
        if self.merge_in(commit, worker):
            self.abandon_merge()
        for path in leftovers:
            copy_file(folder / path, tree.folder / path)
        shutil.rmtree(folder, ignore_errors=True)
        self._update(leftovers=leftovers)

    def conflicted_files(self) -> dict[str, bytes | None]:
        return {path: self._opened().read(path) for path in self.place.conflicts}

    def finish_merge(
        self, untouched: dict[str, bytes | None], objection_to: Callable[[Changes], str]
    ) -> None:
        """Commit an integrator's result, or raise Mistake."""
        tree, place = self._opened(), self.place
        tree.unlock()
        unmerged = status_of(tree.git).unmerged
        if left := [path for path in unmerged if tree.read(path) == untouched.get(path, b"")]:
            raise Mistake(f"the integrator left {', '.join(left[:5])} unresolved")
        commits.stage(tree.git, unmerged)
        message = tree.messages.best(_MERGE_MESSAGE)
        # As for a developer, we commit only if it has not.
        left_out = () if operation_in(tree.git_dir).name else status_of(tree.git).changed
        head = commits.commit_all(
            tree, self._branch, place.local_files, message, left_out, with_hooks=False
        )
        others = mistakes.refuse_bad_resolution(tree.git, self._run.secrets, place, head)
        if objection := objection_to(Changes(place.merging, head, others)):
            raise Mistake(objection)
        self._update(base=place.merging, head=head, merging="", conflicts=())
        self._update(leftovers=commits.loose_files(tree, status_of(tree.git), place.local_files))

    def abandon_merge(self) -> None:
        if self.place.merging:
            self._reset()
            self._update(merging="", conflicts=())

    def rebase(self, tip: str) -> bool:
        """Move its commits off a base that the user has amended or dropped."""
        git = self._opened().git_without_hooks
        self._set_leftovers_aside()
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

    def _commit_as_finished(self, subject: str) -> None:
        message = self._opened().messages.best(f"Finish {subject}", kind="feat")
        self._commit(message, with_hooks=True)

    def _commit(self, message: str | None, *, with_hooks: bool = False) -> None:
        """With no `message`, what is uncommitted stays so. Either way nothing barred stays in."""
        tree, local = self._opened(), self.place.local_files
        try:
            status = commits.back_on_branch(tree, self._branch)
            self._update(head=status.head)
            own_fault = self._take_out_what_is_barred()
            if message:
                # It was told of these, and has not committed them.
                known = {*self.place.leftovers, *(each.path for each in own_fault)}
                left_out = known.intersection(status.untracked).union(
                    each.path for each in own_fault
                )
                head = commits.commit_all(
                    tree, self._branch, local, message, left_out, with_hooks=with_hooks
                )
                if head != self.place.head:
                    self._update(head=head)
                    self._take_out_what_is_barred()
        finally:
            submodules.save_commits(self._run, tree.folder, self._checkout)
        if message or own_fault or self.place.head != status.head:
            status = status_of(tree.git)
        self._update(leftovers=commits.loose_files(tree, status, local))
        if own_fault:
            raise Mistake(complaint_about(own_fault))
        mistakes.refuse_nested_repository(tree.git, self.place)

    def _take_out_what_is_barred(self) -> list[Barred]:
        tree, secrets, head = self._opened(), self._run.secrets, self.place.head
        known = ("--not", self._onto, self.place.base, "--")
        own = tree.git("rev-list", head, *known).split() if head != self.place.base else []
        if not barred_in(tree.git, secrets, own, self.place.base, files_in(tree.git, own)):
            return []
        left = take_out(tree.git_without_hooks, secrets, self._fork_point(), head)
        self._update(head=tree.head())
        return left

    def _set_leftovers_aside(self) -> None:
        if (folder := self._move_leftovers()).exists():
            self._run.notice(f"What was left out of {self._branch} is kept in {folder}")

    def _move_leftovers(self) -> Path:
        folder = kept_folder(self._run, self._name)
        move_files(self.place.leftovers, self._opened().folder, folder)
        self._update(leftovers=())
        return folder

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
        self.place = Place(base=place.base, head=place.head, onto=place.onto, fork=place.fork)

    def _update(self, **changes: Any) -> None:
        self.place = replace(self.place, **changes)
