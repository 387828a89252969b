"""`loop`, and the flags that `go` shares with it."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from taskgraph_git.agent.backends import backend_for
from taskgraph_git.agent.invoke import Agents
from taskgraph_git.agent.prompting import OWN_WORK_PRESETS, TASK_PRESETS, developer_instructions
from taskgraph_git.cli.common import (
    BudgetOption,
    JsonOption,
    ProjectOption,
    TagOption,
    TrustOption,
    amount_or,
    interactive,
    model_name,
    one_of,
    open_project,
    print_json,
)
from taskgraph_git.cli.flags import with_flags
from taskgraph_git.cli.running import require_trust, watch
from taskgraph_git.config import Settings, load_settings
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.user import require_user
from taskgraph_git.install.clone import set_up_clone
from taskgraph_git.install.setup import move_settings
from taskgraph_git.loop import preflight
from taskgraph_git.loop.engine import PROGRESS_FILE, run_loop
from taskgraph_git.loop.max_cost import Ask
from taskgraph_git.loop.options import QA_MODES, Options
from taskgraph_git.run.run import Run
from taskgraph_git.run.sandbox import Level, Sandbox, chosen_level
from taskgraph_git.tasks.patience import PatientProject
from taskgraph_git.tasks.project import Project
from taskgraph_git.tasks.scores import Scores
from taskgraph_git.ui import summary
from taskgraph_git.ui.display import Display
from taskgraph_git.ui.progress_file import ProgressFile
lazy from taskgraph_git.loop.preview import preview
lazy from taskgraph_git.ui.notifier import Notifier
lazy from taskgraph_git.ui.preview_views import preview_json, preview_text

_PRESETS = ", ".join((*TASK_PRESETS, *OWN_WORK_PRESETS))


def _option(panel: str, names: str, about: str, metavar: str | None = None, **limits: Any) -> Any:
    return typer.Option(
        *names.split(), help=about, metavar=metavar, rich_help_panel=panel, **limits
    )


@dataclass
class LoopFlags:
    task_id: Annotated[str | None, _option("Work", "--id", "Only this task.", "ID")] = None
    mine: Annotated[bool, _option("Work", "--mine", "Only tasks assigned to you.")] = False
    prompt: Annotated[str, _option("Work", "--prompt", f"{_PRESETS}, or a file.", "NAME")] = (
        "default"
    )
    model: Annotated[
        str | None, _option("Work", "--model", "The developer's model, whatever the band.", "NAME")
    ] = None
    reuse_session: Annotated[
        bool, _option("Work", "--reuse-session", "Resume the last iteration's session.")
    ] = False
    parallel: Annotated[
        int | None,
        _option(
            "Work",
            "--parallel",
            "Tasks at once, in worktrees. 3 if N is left out.",
            "[N]",
            min=1,
            max=64,
        ),
    ] = None
    merge: Annotated[bool, _option("Work", "--merge", "Land finished tasks on your branch.")] = (
        False
    )
    verify: Annotated[
        str | None, _option("Checks", "--verify", "The check that work must pass.", "CMD")
    ] = None
    qa: Annotated[
        int | None, _option("Checks", "--qa", "Reviewers for each task.", "N", min=0, max=16)
    ] = None
    qa_threshold: Annotated[
        int, _option("Checks", "--qa-threshold", "The mean score that passes.", "N", min=0, max=100)
    ] = Options.qa_threshold
    qa_mode: Annotated[
        str, _option("Checks", "--qa-mode", "code, visual or interactive.", "MODE")
    ] = Options.qa_mode
    iterations: Annotated[
        int | None, _option("Limits", "--iterations -n", "Developer runs in all.", "N", min=1)
    ] = None
    max_iterations: Annotated[
        int, _option("Limits", "--max-iterations", "Developer runs for one task.", "N", min=1)
    ] = Options.max_iterations
    max_turns: Annotated[
        int | None, _option("Limits", "--max-turns", "Turns for one agent.", "N", min=1)
    ] = None
    max_cost: Annotated[
        str | None, _option("Limits", "--max-cost", "Check in before this could be passed.", "USD")
    ] = None
    budget: BudgetOption = None
    sandbox: Annotated[
        bool | None,
        typer.Option(
            "--sandbox/--no-sandbox",
            help="Confine the agent's whole process, or nothing. Default: its commands.",
        ),
    ] = None
    trust: TrustOption = False
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would run.")] = False
    progress_file: Annotated[
        Path | None, typer.Option("--progress-file", help="Where to log each iteration.")
    ] = None
    plain: Annotated[bool, typer.Option("--plain", help="Status lines, not the dashboard.")] = False
    verbose: Annotated[bool, typer.Option("--verbose", help="Print what agents do.")] = False
    tag: TagOption = None
    project: ProjectOption = None
    as_json: JsonOption = False

    def options(self, project: Project, settings: Settings) -> Options:
        """Raises for every flag that is wrong, so that nothing is done before that is said."""
        options = Options(
            iterations=self.iterations,
            task_id=self.task_id,
            assignee=require_user(project.root) if self.mine else None,
            prompt=self.prompt,
            model=model_name(self.model),
            max_cost=amount_or(settings.max_cost, self.max_cost, "--max-cost"),
            budget=amount_or(settings.budget, self.budget, "--max-budget-usd"),
            reuse_session=self.reuse_session,
            workers=self.parallel or 0,
            merge=self.merge,
            verify=settings.verify_command if self.verify is None else self.verify.strip() or None,
            reviewers=self.qa or 0,
            qa_threshold=self.qa_threshold,
            qa_mode=one_of(self.qa_mode, QA_MODES, "--qa-mode"),
            max_iterations=self.max_iterations,
        )
        if self.qa is None and not options.picks_own_work:
            options = replace(options, reviewers=settings.reviewers)
        preflight.check_options(options, settings)
        developer_instructions(self.prompt, has_task=True)
        return options


@with_flags
def loop(flags: LoopFlags) -> None:
    """Let Claude Code work through the tasks."""
    project = open_project(flags.project) if flags.dry_run else Project.find(flags.project)
    settings = load_settings(project)
    options = flags.options(project, settings)
    graph = project.graph(flags.tag)
    Scores(project, graph)  # A broken report is named now, and not after the first agent.
    if options.task_id:
        graph.get(options.task_id)
    if flags.dry_run:
        shown = preview(project, graph, options, settings)
        print_json(**preview_json(shown)) if flags.as_json else print(preview_text(shown))
        return
    branch = preflight.starting_branch(project, options)
    require_trust(project, settings, given=flags.trust, read_only=False)
    set_up = set_up_clone(project)
    agents = new_run(project, graph.tag, settings, options, flags.sandbox, flags.max_turns)

    def work(ask: Ask | None) -> None:
        for line in (*set_up, *move_settings(project)):
            agents.run.notice(line)
        run_loop(agents, options, branch, ask)

    carry_out(agents, "loop", flags, work)


def new_run(
    project: Project,
    tag: str,
    settings: Settings,
    options: Options,
    sandbox_flag: bool | None,
    max_turns: int | None = None,
) -> Agents:
    level, sandbox = chosen_level(sandbox_flag), None
    if level is not Level.OFF:
        sandbox = Sandbox(project, settings, backend_for(settings).needs(), level)
    run = Run(
        PatientProject(project.root, project.folder),
        tag,
        settings,
        budget=options.budget,
        max_cost=options.max_cost,
        sandbox=sandbox,
    )
    return Agents(run, max_turns)


def carry_out(
    agents: Agents, name: str, flags: LoopFlags, work: Callable[[Ask | None], None]
) -> None:
    run = agents.run
    path = flags.progress_file or run.project.folder / PROGRESS_FILE
    progress = Display(run, ProgressFile(path, follow_link=flags.progress_file is not None))
    wants_lines = flags.plain or flags.verbose or flags.as_json or os.environ.get("CI")
    dashboard = interactive() and os.environ.get("TERM") != "dumb" and not wants_lines
    with _notifying(run):
        watch(agents, name, work, dashboard=dashboard, verbose=flags.verbose, as_json=flags.as_json)
    progress.catch_up()
    view = run.view
    if flags.as_json:
        print_json(**summary.run_json(view))
    else:
        print(summary.summary(view), flush=True)
    if view.status == "error":
        raise TaskgraphError(view.reason, view.hint)
    raise typer.Exit(summary.exit_code(view))


@contextmanager
def _notifying(run: Run) -> Iterator[None]:
    if run.settings.notify_command is None:
        yield
        return
    notifier = Notifier(run, run.settings.notify_command)
    display = Display(run, notifier)
    try:
        yield
    finally:
        display.catch_up()
        notifier.close()
        if notifier.failure:
            print(f"Note: {notifier.failure}", file=sys.stderr)
