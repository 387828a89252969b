"""`approve`, `undo` and `attach`: short runs for one task, under the last loop's own flags."""

import math
import signal
import sys
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import typer

from taskgraph_git.actions import steering
from taskgraph_git.actions.approve import sign_off, work_to_approve
from taskgraph_git.actions.attach import attach as open_session
from taskgraph_git.actions.taking import is_held, refuse_agents, wait_until, work_of
from taskgraph_git.actions.undo import Undoing, plan_undo
from taskgraph_git.actions.undo import undo as land_revert
from taskgraph_git.agent.invoke import Agents
from taskgraph_git.cli.common import (
    IdArgument,
    JsonOption,
    ProjectOption,
    TagOption,
    TrustOption,
    YesOption,
    confirm,
    git_of,
    open_project,
    print_json,
)
from taskgraph_git.cli.flags import with_flags
from taskgraph_git.cli.loop import new_run
from taskgraph_git.cli.running import require_trust, watch
from taskgraph_git.config import load_settings
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.loop import preflight
from taskgraph_git.loop.engine import checkout_lock, open_context, run_loop
from taskgraph_git.loop.options import Options
from taskgraph_git.review.hints import Hints, live_loops
from taskgraph_git.review.needs import Needs
from taskgraph_git.run.run import Run
from taskgraph_git.spend.stories import Stories
from taskgraph_git.spend.view import RunView
from taskgraph_git.tasks.claims import is_locked
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.money import usd
from taskgraph_git.tasks.project import Project
from taskgraph_git.ui.display import Display
from taskgraph_git.ui.status_lines import StatusLines
from taskgraph_git.ui.text import cause_text, count, one_line, wrapped

_MOST_NAMED = 20


class _Short(NamedTuple):
    agents: Agents
    options: Options
    branch: str | None


@dataclass
class RunFlags:
    verify: Annotated[
        str | None,
        typer.Option("--verify", metavar="CMD", help="The check. Default: the last loop's."),
    ] = None
    sandbox: Annotated[
        bool | None,
        typer.Option("--sandbox/--no-sandbox", help="As for loop. Default: the last loop's."),
    ] = None
    trust: TrustOption = False
    tag: TagOption = None
    project: ProjectOption = None
    as_json: JsonOption = False

    def task(self, typed_id: str, command: str) -> tuple[Project, Task]:
        project = open_project(self.project)
        refuse_agents(project, command)
        return project, project.graph(self.tag).get(typed_id)

    def short_run(self, project: Project, task: Task, *, in_worktree: bool) -> _Short:
        settings, tag = load_settings(project), task.graph.tag
        stories = Stories(project)
        last = stories.last_loop(tag) or RunView("")
        # A later loop without these flags must not take them from the work of an earlier one.
        own = stories.of(task).run or last
        verify = last.typed_check or own.typed_check or settings.verify_command
        caps = (last.budget, last.max_cost, own.budget, own.max_cost, settings.planning_budget)
        options = Options(
            iterations=0,
            task_id=task.id,
            budget=next(filter(None, caps), None),
            workers=int(in_worktree),
            merge=in_worktree,
            verify=verify if self.verify is None else self.verify.strip() or None,
        )
        branch = preflight.starting_branch(project, options)
        require_trust(project, settings, given=self.trust, read_only=False)
        sandbox = self.sandbox
        if sandbox is None and {"--sandbox", "--no-sandbox"}.intersection(last.typed):
            sandbox = "--sandbox" in last.typed
        return _Short(new_run(project, tag, settings, options, sandbox), options, branch)


@with_flags
def approve(task_id: IdArgument, flags: RunFlags) -> None:
    """Check and land a task's held work. It starts no developer."""
    project, task = flags.task(task_id, "approve")
    task = task.top
    in_worktree = work_to_approve(project, task).branch is not None
    agents, options, branch = flags.short_run(project, task, in_worktree=in_worktree)
    is_left_to_the_loop = not in_worktree and is_locked(checkout_lock(project))
    _refuse_another_check(agents.run, options)
    if not options.verify:
        note = "Note: it is unchecked. Give --verify CMD, or set loop.verifyCommand."
        print(note, file=sys.stderr)
    sign_off(project, task)
    if is_left_to_the_loop:
        said = f"Task {task.id} is approved. The running loop takes it up next."
        _say(flags, said, id=task.id, landed=False)
        return
    watch(
        agents, "approve", lambda _: run_loop(agents, options, branch, None), as_json=flags.as_json
    )
    if agents.run.interrupted.is_set():
        raise typer.Exit(130)
    wait_until(lambda: not is_held(project, task), math.inf)  # A running loop was quicker.
    _refuse_unless_landed(project, task, agents.run.view)
    _say(flags, f"Task {task.id} has landed.", id=task.id, landed=True, usd=usd(agents.run.spent))


def _refuse_another_check(run: Run, options: Options) -> None:
    """A running loop may be the one that takes the approved work, under its own check."""
    for live in live_loops(run.project):
        could_take_it = "--merge" in live.typed if options.merge else not live.workers
        if could_take_it and options.verify != (live.typed_check or run.settings.verify_command):
            raise TaskgraphError(
                "A running loop could land it, and would not run that check.",
                "Wait for it, or run `taskgraph stop`. Then run this again.",
            )


def _refuse_unless_landed(project: Project, approved: Task, run: RunView) -> None:
    graph = project.graph(approved.graph.tag)
    task = graph.locate(approved.ref)
    if task is None or task.status == "done":
        return
    if run.status == "error":
        raise TaskgraphError(run.reason, run.hint)
    need = Needs(project, graph).of(task)
    cause = cause_text(need.cause) if need else f"it is now {task.status}"
    steps = " or: ".join(need.steps[:2]) if need else Hints(project, graph).command("review", task)
    raise TaskgraphError(f"Task {task.id} has not landed: {cause}", f"Next: {steps}")


@with_flags
def undo(
    task_id: IdArgument,
    flags: RunFlags,
    message: Annotated[
        str, typer.Option("--message", "-m", metavar="TEXT", help="Why, for its next developer.")
    ] = "",
    yes: YesOption = False,
) -> None:
    """Land a checked revert of one task, and open it again. Its spend stays."""
    project, task = flags.task(task_id, "undo")
    undoing = plan_undo(project, git_of(project), task)
    agents, options, branch = flags.short_run(project, task, in_worktree=True)
    dependents = _dependents_in_words(undoing)
    files = count(len(undoing.files), "file")
    named = ", ".join(undoing.files[:_MOST_NAMED])
    deed = f"revert {files} ({named}) and open task {task.id} again"
    confirm("; ".join(filter(None, (deed, dependents))), yes=yes)

    def work(_: object) -> None:
        with open_context(agents, options, branch) as context:
            land_revert(context, undoing, message)

    if error := watch(agents, "undo", work, as_json=flags.as_json):
        raise error
    _say(
        flags,
        f"Task {task.id} is undone and open again: {files} reverted."
        + (f"\nLeft as they are, {dependents}." if dependents else ""),
        id=task.id,
        status="pending",
        files=undoing.files,
        dependents=[{"id": other.id, "status": other.status} for other in undoing.dependents],
    )


def _dependents_in_words(undoing: Undoing) -> str:
    named = [f"{other.id} ({other.status})" for other in undoing.dependents[:_MOST_NAMED]]
    if more := undoing.dependents[_MOST_NAMED:]:
        named.append(f"{len(more):,} more")
    return one_line(f"these depend on it: {', '.join(named)}") if named else ""


@with_flags
def attach(task_id: IdArgument, flags: RunFlags) -> None:
    """Open a task's own session in its worktree, for you. A running task is stopped first."""
    project, task = flags.task(task_id, "attach")
    task, hints = task.top, Hints(project, task.graph)
    work = work_of(project, task)
    if work is None or work.landed:
        raise TaskgraphError(
            f"Task {task.id} has no unlanded work, and so no session to open.",
            f"`{hints.command('logs', task)}` shows what any agent did on it.",
        )
    agents, options, branch = flags.short_run(project, task, in_worktree=work.branch is not None)
    if work.branch is None and is_locked(checkout_lock(project)):
        raise TaskgraphError(
            f"The session of task {task.id} is in your checkout, where a loop is working.",
            "Wait for it, or run `taskgraph stop`. Then run this again.",
        )
    if work.claimed and is_held(project, task):
        steering.stop(project, task)
    lines = Display(agents.run, StatusLines(sys.stderr, verbose=False))
    # Ctrl-C is for the session, and we must outlive it to keep what was changed.
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    with agents.active("attach"), open_context(agents, options, branch) as context:
        open_session(context, task)
    lines.catch_up()
    approve, retry = hints.command("approve", task), hints.command("retry", task)
    said = f"What you changed is kept. `{approve}` lands it, and `{retry}` has an agent go on."
    _say(flags, said, id=task.id, next=[approve, retry])


def _say(flags: RunFlags, text: str, **data: object) -> None:
    print_json(**data) if flags.as_json else print(wrapped(text))
