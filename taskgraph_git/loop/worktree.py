"""One worktree: committing what an agent left in it, and merging the user's branch into it."""

import os
from pathlib import Path

from taskgraph_git.git.command import GitError, literal
from taskgraph_git.git.operations import operation_in
from taskgraph_git.git.status import status_of
from taskgraph_git.git.trees import WITHOUT_DRIVER
from taskgraph_git.loop.inspection import new_markers
from taskgraph_git.loop.work import Work
from taskgraph_git.run.run import Run
from taskgraph_git.tasks.project import Project

_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")


class Worktree:
    def __init__(self, run: Run, folder: Path) -> None:
        project = run.project
        git_dir = Project(folder).git_dir
        assert project.checkout and git_dir
        self.folder, self.git_dir, self.git = folder, git_dir, run.git(folder)
        self.project_folder = folder / project.root.relative_to(project.checkout)
        self.project_folder.mkdir(parents=True, exist_ok=True)

    def head(self) -> str:
        return self.git("rev-parse", "HEAD")

    def state_of(self, path: str) -> str:
        """Differs once the file is written to."""
        try:
            found = (self.folder / path).lstat()
        except OSError:
            return ""
        return f"{found.st_mtime_ns} {found.st_size}"

    def unlock(self) -> None:
        """Call it when no agent is at work here: a killed git leaves its lock behind."""
        for name in ("index.lock", "HEAD.lock"):
            (self.git_dir / name).unlink(missing_ok=True)

    def commit_all(self, work: Work, message: str, *, finished: bool) -> str:
        """Put everything on the task's branch, and note its head. Returns what went wrong."""
        assert work.branch
        status = status_of(self.git)
        operation = operation_in(self.git_dir).name
        if status.unmerged or operation not in ("", "merge"):
            return f"a {operation or 'conflict'} is left unfinished in the worktree"
        if status.branch != work.branch:
            own = self.git.commit_id(f"refs/heads/{work.branch}")
            if own and not self.git.is_ancestor(own, status.head):
                return f"the worktree was left on {status.branch}, and not on {work.branch}"
            self.git(*_NO_HOOKS, "checkout", "-q", "-B", work.branch)
        complaint = ""
        # A hook that reformats files fails once, and passes when they are staged again.
        for tries_left in (2, 1, 0):
            paths = {p for p in status.changed if work.local_files.get(p) != self.state_of(p)}
            if not (paths or operation):
                work.head = status.head
                return ""
            if not tries_left:
                break
            # What is staged stays so: `git rm --cached` leaves the file where it is.
            unstaged = sorted(paths.intersection(status.unstaged))
            complaint, operation = self._commit(unstaged, message, hooks=finished), ""
            status = status_of(self.git)
        work.head = status.head
        return complaint or f"these cannot be committed here: {', '.join(sorted(paths)[:10])}"

    def _commit(self, paths: list[str], message: str, *, hooks: bool) -> str:
        try:
            self._stage(paths)
            options = () if hooks else _NO_HOOKS
            self.git(*options, "commit", "-q", "-F", "-", stdin=message.encode(errors="replace"))
        except GitError as error:
            return f"the commit of its changes was refused:\n{error.output}"
        return ""

    def _stage(self, paths: list[str]) -> None:
        names = os.fsencode("".join(f"{path.rstrip('/')}\0" for path in paths))
        self.git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=names)

    def start_merge(self, commit: str, tasks_path: str) -> list[str]:
        """Merge `commit`. With conflicts, which it returns, the merge stays in progress."""
        plain = ("-c", "rerere.enabled=false", "-c", "merge.conflictStyle=zdiff3", *WITHOUT_DRIVER)
        args = (*plain, "merge", "--no-ff", "--no-commit", "--no-autostash", "--no-log", commit)
        self.git("reset", "-q", "--hard")
        done = self.git.attempt(*args)
        if not operation_in(self.git_dir).name:
            if done.returncode:
                raise self.git.failure(args, done)
            return []
        self.git.attempt("checkout", commit, "--", literal(tasks_path))
        if unmerged := status_of(self.git).unmerged:
            return unmerged
        self.git(*_NO_HOOKS, "commit", "-q", "--no-edit")
        return []

    def finish_merge(self, work: Work, untouched: dict[str, bytes | None]) -> str:
        """Commit an integrator's result, and check it. Returns what is wrong with it."""
        status = status_of(self.git)
        if left := [p for p in status.unmerged if self.read(p) == untouched.get(p, b"")]:
            return f"the integrator left {', '.join(left[:5])} unresolved"
        if status.unmerged:
            self._stage(status.unmerged)
        before = work.head
        problem = self.commit_all(work, "Merge the work that has landed\n", finished=False)
        after, work.head = work.head, before
        if problem:
            return problem
        if not all(self.git.is_ancestor(side, after) for side in (before, work.merging)):
            return "the integrator dropped one side's commits"
        if path := new_markers(self.git, after, work.merging, before):
            return f"the integrator left conflict markers in {path}"
        work.head = after
        return ""

    def read(self, path: str) -> bytes | None:
        return (self.folder / path).read_bytes() if (self.folder / path).is_file() else None

    def undo_merge(self, work: Work) -> None:
        assert work.branch
        self.git.attempt("rebase", "--abort")
        self.git(*_NO_HOOKS, "checkout", "-q", "-f", "-B", work.branch, work.head)
        self.git("clean", "-qfd", *(f"--exclude=/{path}" for path in work.local_files))
