"""A task's branch and worktree. Each change is journalled in its `Work` record."""

from taskgraph_git.loop import inspection, statuses
from taskgraph_git.loop.board import Claim, subject_of
from taskgraph_git.loop.mainline import Mainline
from taskgraph_git.loop.task_edits import absorb_task_edits
from taskgraph_git.loop.work import WorkStore
from taskgraph_git.loop.worktree import Worktree
from taskgraph_git.loop.worktrees import Worktrees
from taskgraph_git.run.run import Run
from taskgraph_git.tasks import marks


class TaskBranch:
    def __init__(self, run: Run, claim: Claim, mainline: Mainline, worktrees: Worktrees) -> None:
        self._run, self._mainline, self._worktrees = run, mainline, worktrees
        self._work, self._task = claim.work, claim.unit
        self._tree: Worktree | None = None
        self._has_loose_work = self._was_asked = False

    @property
    def tree(self) -> Worktree:
        """Made when it is first needed: work that only has to land needs none."""
        if self._tree is None:
            work = self._work
            assert work.branch
            if not work.base:
                work.base = work.head = self._mainline.position().tip
                work.onto = self._mainline.ref
            work.has_worktree = False
            self.save()
            tree = self._worktrees.open(work.name, work.head, "-B", work.branch, work.head)
            try:
                work.local_files = self._worktrees.furnishing.furnish(tree)
            except BaseException:
                self._worktrees.give_up(tree)
                raise
            self._tree, work.has_worktree = tree, True
            self.save()
            if work.stage == "develop" and work.parked == work.head:
                for path in tree.git.paths("diff", "--name-only", "--no-renames", "-z", "HEAD~.."):
                    work.local_files.pop(path, None)
                tree.git("reset", "-q", "--soft", "HEAD~")
                work.head, work.parked = tree.head(), ""
                self.save()
        return self._tree

    def save(self) -> None:
        WorkStore(self._run.project).save(self._work)

    def pick_up(self) -> str:
        """Take kept work as it is now, whatever the user did to it. Returns what is wrong."""
        work, git = self._work, self._mainline.git
        self._tree = self._worktrees.existing(work.name) if work.has_worktree else None
        if self._tree:
            self._tree.unlock()
            if not (work.stage == "integrate" and work.conflicts):
                self.abandon_merge()  # It was cut off before an integrator got it.
        else:
            work.merging, work.conflicts = "", []
        if not work.base or work.merging:
            return ""
        if head := git.commit_id(f"refs/heads/{work.branch}"):
            if not git.is_ancestor(work.base, head):
                work.base = git("merge-base", head, self._mainline.ref)
            work.head = head
        elif work.stage == "develop" or not git.is_ancestor(work.head, self._mainline.ref):
            work.base = work.head = work.last_answer = ""
            self._tree = None
            with self._run.project.editing() as file:
                if task := file.locate(work.ref):
                    statuses.reopen_subtasks(task, work)
            return "" if work.stage == "develop" else "its branch was deleted"
        if self._tree and work.stage != "develop":
            self.after_agent()
            return self.commit(finished=True) or self.inspect()
        return ""

    def after_agent(self) -> None:
        self.tree.unlock()
        absorb_task_edits(self._run, self._mainline, self.tree, self._work)

    def commit(self, *, finished: bool) -> str:
        """Commit what the agent left. Returns what went wrong."""
        work, tree = self._work, self.tree
        verb = "Finish" if finished else "Keep unfinished work on"
        message = f"{verb} {subject_of(self._task)}\n\n{marks.trailer(self._task)}\n"
        before = "" if finished else tree.head()
        problem = tree.commit_all(work, message, finished=finished)
        if not (finished or problem) and work.head != before:
            work.parked = "" if tree.git.commit_id("HEAD^2") else work.head
        self._worktrees.furnishing.save_submodule_commits(tree)
        return problem or inspection.nested_repository(tree.git, work)

    def inspect(self) -> str:
        """What is wrong with work that its developer calls finished."""
        work, git = self._work, self.tree.git
        if problem := work.head != work.base and inspection.botched_merge(git, work):
            return problem
        # Asked only once: a stash may be meant, and a task may well need no change.
        if self._was_asked:
            return ""
        problem = inspection.misplaced_work(git, work, self._mainline.name)
        self._was_asked = bool(problem)
        return problem

    def catch_up(self) -> list[str]:
        """Merge the user's branch into this one. With conflicts, the merge stays in progress."""
        work, tree = self._work, self.tree
        work.merging, work.conflicts = self._mainline.position().tip, []
        self.save()
        work.conflicts = tree.start_merge(work.merging, self._mainline.tasks_path)
        if not work.conflicts:
            work.base, work.head, work.merging = work.merging, tree.head(), ""
        self.save()
        return work.conflicts

    def finish_merge(self, untouched: dict[str, bytes | None]) -> str:
        """Take an integrator's result, or return what is wrong with it."""
        work = self._work
        self.tree.unlock()
        if problem := self.tree.finish_merge(work, untouched):
            return problem
        work.base, work.merging, work.conflicts = work.merging, "", []
        self.after_agent()
        return ""

    def abandon_merge(self) -> None:
        if self._work.merging:
            self.tree.unlock()
            self.tree.undo_merge(self._work)
            self._work.merging, self._work.conflicts = "", []
            self.save()

    def rebase(self) -> str:
        """Move its commits off a base that the user has amended or dropped."""
        work, tree, name = self._work, self.tree, self._mainline.name
        tip = self._mainline.position().tip
        if tree.git.maybe("rebase", "-q", "--no-autostash", "--onto", tip, work.base) is None:
            tree.undo_merge(work)
            command = f"git rebase --onto {name} {work.base[:12]} {work.branch}"
            return f"{name} was rewritten under it; run `{command}`"
        work.base, work.head = tip, tree.head()
        return ""

    def keep(self) -> int:
        """Make unlanded work safe on the branch. Returns how many commits that holds."""
        work = self._work
        if self._tree:
            self._has_loose_work = bool(work.merging or self.commit(finished=False))
        if work.head == work.base:
            return 0
        span = f"{work.base}..{work.head}"
        return int(self._mainline.git("rev-list", "--count", "--no-merges", span))

    @property
    def is_empty(self) -> bool:
        work = self._work
        return work.head == work.base and work.stage == "develop" and not self._has_loose_work

    def close(self, *, delete: bool) -> None:
        work = self._work
        if self._tree and self._has_loose_work:
            folder = self._run.project.shown(self._tree.folder)
            self._run.notice(f"Task {work.ref.id} has uncommitted work, which stays in {folder}.")
        elif self._tree:
            self._worktrees.give_up(self._tree)
            work.has_worktree = False
        if delete and work.base:
            # Only if it is where we left it: the user may have committed to it.
            ref = f"refs/heads/{work.branch}"
            if not self._worktrees.is_checked_out(ref):
                self._mainline.git.attempt("update-ref", "-d", ref, work.head)
            work.base = work.head = ""
