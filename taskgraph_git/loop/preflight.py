"""What is refused, and what is said, before any money is spent."""

from collections.abc import Iterator

from taskgraph_git.config import Settings
from taskgraph_git.errors import TaskgraphError, UsageError
from taskgraph_git.git.command import Git
from taskgraph_git.git.operations import operation_in
from taskgraph_git.git.status import status_of
from taskgraph_git.git.submodules import submodules
from taskgraph_git.git.unlanded import unlanded_notices
from taskgraph_git.loop.options import Options
from taskgraph_git.run.run import Run
from taskgraph_git.spend.budget import FLOOR
from taskgraph_git.tasks import queries
from taskgraph_git.tasks.graph import Graph
from taskgraph_git.tasks.money import dollars
from taskgraph_git.tasks.project import Project


def check_options(options: Options, settings: Settings) -> None:
    if options.merge and not options.workers:
        raise UsageError("--merge needs --parallel.", "Run `taskgraph loop --parallel --merge`.")
    if options.assignee and (options.task_id or options.picks_own_work):
        other = "--id" if options.task_id else f"--prompt {options.prompt}"
        raise UsageError(f"--mine and {other} both say what to work on.", "Choose one.")
    if options.picks_own_work and (options.workers or options.reviewers):
        raise UsageError(
            f"--prompt {options.prompt} picks its own work, but --parallel and --qa need tasks.",
            "Leave them out, or name a task with --id.",
        )
    if options.reviewers and options.qa_mode == "visual" and not settings.screenshot_command:
        raise TaskgraphError(
            "--qa-mode visual needs loop.screenshotCommand in the config.",
            "Set it to a command that writes images into $TASKGRAPH_SCREENSHOTS.",
        )


def starting_branch(project: Project, options: Options) -> str | None:
    """The branch that the run works on. None where a sequential run has no commit to build on."""
    if project.report:
        raise UsageError("An agent of the loop cannot start another loop on the same project.")
    needs_commits = bool(options.workers or options.reviewers)
    flag = "--parallel" if options.workers else "--qa"
    if project.checkout is None:
        if needs_commits:
            raise TaskgraphError(
                f"{flag} needs a git repository.", "Run `git init` and make a first commit."
            )
        return None
    git = Git(project.checkout)
    if (operation := operation_in(project.git_dir)).name:
        raise TaskgraphError(
            f"A {operation.name} is in progress, so nothing was run.",
            f"Finish it with `{operation.next_step}`, or abort it.",
        )
    branch = git.maybe("rev-parse", "--symbolic-full-name", "HEAD")
    if branch is None:
        git("rev-parse", "--git-dir")  # Says why, if git cannot open the repository at all.
        if needs_commits:
            raise TaskgraphError(f"{flag} needs a first commit: git add -A && git commit -m Start")
    elif branch == "HEAD":
        raise TaskgraphError(
            "HEAD is detached, so work would land on no branch.", "Run `git switch -c NAME` first."
        )
    elif git.maybe("var", "GIT_COMMITTER_IDENT") is None:
        raise TaskgraphError(
            "git does not know who you are, so nothing could be committed.",
            "Set user.name and user.email with `git config`.",
        )
    if options.workers:
        _refuse_branch_in_the_way(git)
    return branch


def _refuse_branch_in_the_way(git: Git) -> None:
    if git.commit_id("refs/heads/taskgraph"):
        raise TaskgraphError(
            "git cannot have both a branch named taskgraph and the tasks' taskgraph/… branches.",
            "Rename it: git branch -m taskgraph NEW-NAME",
        )


def say_if_uncapped(run: Run) -> None:
    if not run.has_cap:
        run.notice_once("This run has no cap. Give --max-budget-usd USD, or set loop.maxBudgetUsd.")


def notices(run: Run, options: Options, graph: Graph) -> Iterator[str]:
    if run.budget and run.budget < FLOOR:
        yield f"No agent starts with less than {dollars(FLOOR)}, which is more than the cap."
    if options.task_id and (waits := queries.waiting_on(graph.get(options.task_id))):
        yield f"Task {options.task_id} depends on {', '.join(waits)}, which is not done."
    yield from unlanded_notices(run.project, graph.tasks)
    if options.workers and run.project.checkout:
        yield from _parallel_notices(run.project, options, run.git(run.project.checkout))


def _parallel_notices(project: Project, options: Options, git: Git) -> Iterator[str]:
    if options.merge and not options.verify:
        yield "Merges are unchecked. Give --verify CMD, or set loop.verifyCommand."
    own = f"{project.folder.relative_to(git.folder)}/"
    if changed := [path for path in status_of(git).changed if not path.startswith(own)]:
        more = f" and {len(changed) - 3} more" if len(changed) > 3 else ""
        yield f"Agents won't see your uncommitted changes: {', '.join(changed[:3])}{more}."
    for path in submodules(git).values():
        if not (git.folder / path / ".git").exists():
            yield f"The submodule {path} is empty for agents too: `git submodule update --init`."
