"""Finding what would stop every task from landing, before any money is spent."""

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.command import GitError
from taskgraph_git.git.status import status_of
from taskgraph_git.land.checks import Checks
from taskgraph_git.land.target import LocalBranch
from taskgraph_git.loop.context import Context
from taskgraph_git.loop.work import Work
from taskgraph_git.run.commands import CommandResult
from taskgraph_git.run.denials import LastDenial, denial_of, what_is_denied
from taskgraph_git.workspace import trash
from taskgraph_git.workspace.pool import Pool
from taskgraph_git.workspace.setup import SETUP_FAILED
from taskgraph_git.workspace.tree import Tree

_TRIAL_FILE = "taskgraph-trial.txt"


class Rehearsal:
    def __init__(self, context: Context) -> None:
        self._context, self._run, self._options = context, context.run, context.options
        self._is_done = False
        self._last_denial = LastDenial(self._run.project, self._run.settings)

    def once(self, first_work: Work | None) -> None:
        """`first_work` is what an earlier run has left of the task that is about to start."""
        # Approved work may be the very fix for a branch whose check fails.
        if self._is_done or self._options.only_lands:
            return
        self._is_done = True
        target, pool, checks = self._context.target, self._context.pool, self._context.checks
        if target:
            self._try_recording(target)
        if self._options.mode.tolerates_a_failing_start:
            if checks and not (first_work and first_work.owes_check):
                self._check_in_place(checks)
        elif target and pool and not self._options.starts_empty:
            self._try_hook(target, pool)
            if checks:
                self._check_branch(target, checks)
        self._last_denial.remember(None)

    def try_confinement(self) -> None:
        """For a project in which the check may not be able to pass yet."""
        target, checks = self._context.target, self._context.checks
        if target and checks:
            tip = target.position().tip
            if not (result := checks.run_once(tip)).ok and not self._run.interrupted.is_set():
                self._refuse_if_denied(checks, tip, result)

    def _try_recording(self, target: LocalBranch) -> None:
        try:
            target.rehearse()
        except GitError as error:
            raise TaskgraphError(
                f"Nothing could be committed to {target.name}: {error.output}",
                "No agent was started. Fix that, then run this again.",
            ) from None
        if self._options.merge and (unmerged := status_of(target.git).unmerged):
            raise TaskgraphError(
                f"{unmerged[0]} has unresolved conflicts, so nothing could land.",
                "No agent was started. Resolve them and `git add` the file.",
            )

    def _try_hook(self, target: LocalBranch, pool: Pool) -> None:
        if not pool.setup.has_hook("pre-commit", target.git.folder):
            return
        tip = target.position().tip
        # On a branch, as a task is, because hooks often ask for its name.
        branch = trash.trial_branch(self._run.id)
        tree = pool.open(tip, branch=branch)
        try:
            pool.setup.run(tree, tip, 1)
            # Never with nothing staged: a hook that stashes would then pop the user's stash.
            (tree.folder / _TRIAL_FILE).write_text("A trial of the hook.\n")
            tree.git_without_hooks("add", "--force", "--", _TRIAL_FILE)
            refusal = _refusal_in(tree)
            if refusal is not None and _stage_last_commit(tree, target.tasks_path):
                refusal = _refusal_in(tree)  # It may only dislike that file.
        finally:
            pool.give_up(tree)
            target.git.attempt("update-ref", "-d", f"refs/heads/{branch}")
        if refusal is not None:
            raise TaskgraphError(
                f"Your pre-commit hook refuses every change in a worktree.\n{refusal}".strip(),
                "No agent was started. If it needs ignored files, list them in .worktreeinclude, "
                "or have loop.setupCommand make them. " + what_is_denied(self._run),
            )

    def _check_branch(self, target: LocalBranch, checks: Checks) -> None:
        self._run.notice(f"Checking {target.name} first: {checks.command}")
        tip = target.position().tip
        result = checks.judge(tip)
        if not (result.ok or self._run.interrupted.is_set()):
            self._refuse_if_denied(checks, tip, result)
            raise TaskgraphError(
                f"Before any work, {checks.complaint(result, 2000)}",
                f"No agent was started. Make it pass in a fresh checkout of {target.name} "
                "(loop.setupCommand can install what it needs), or change --verify. "
                + what_is_denied(self._run),
            )

    def _check_in_place(self, checks: Checks) -> None:
        target = self._context.target
        self._run.notice(f"Checking first: {checks.command}")
        tip = target.position().tip if target else ""
        result = checks.judge(tip)
        if result.ok or self._run.interrupted.is_set():
            return
        self._refuse_if_denied(checks, tip, result)
        if target and checks.passes_in_checkout():
            raise checks.needs_uncommitted_files(result)
        self._run.notice(
            f"Before any work, {checks.complaint(result, 1000)}\n"
            "No task is held to this check until it has passed once. " + what_is_denied(self._run)
        )

    def _refuse_if_denied(self, checks: Checks, tip: str, result: CommandResult) -> None:
        what = f"The check `{checks.command}`"
        if result.output.startswith(SETUP_FAILED):
            what = "loop.setupCommand"
        denial = denial_of(self._run, what, result.output, lambda: checks.would_pass(tip))
        self._last_denial.remember(denial)
        if denial:
            raise denial


def _refusal_in(tree: Tree) -> str | None:
    done = tree.git_with_hooks.attempt("hook", "run", "--ignore-missing", "pre-commit")
    return tree.git.failure(("hook",), done).output if done.returncode else None


def _stage_last_commit(tree: Tree, tasks_path: str) -> bool:
    git = tree.git_without_hooks
    last_code = git("rev-list", "-1", "--no-merges", "HEAD", "--", f":!{tasks_path}")
    git("reset", "-q", "--hard")
    git.attempt("reset", "-q", "--soft", f"{last_code}~")
    return git.maybe("diff", "--cached", "--quiet") is None
