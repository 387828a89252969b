"""`go`: from a PRD to merged code."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from taskgraph_git.cli import proposals
from taskgraph_git.cli.common import interactive
from taskgraph_git.cli.flags import with_flags
from taskgraph_git.cli.loop import LoopFlags, carry_out, new_run
from taskgraph_git.cli.plan import NumTasksOption, shape_line
from taskgraph_git.cli.running import require_trust
from taskgraph_git.cli.setup import project_to_set_up
from taskgraph_git.config import load_settings
from taskgraph_git.errors import UsageError
from taskgraph_git.install.first_commit import set_up_and_commit
from taskgraph_git.install.proposals import SETUP, VERIFY, propose
from taskgraph_git.loop import preflight
from taskgraph_git.loop.engine import run_loop, try_confinement
from taskgraph_git.loop.max_cost import Ask
from taskgraph_git.plan import writing
from taskgraph_git.plan.planner import Planner
from taskgraph_git.run import sandbox
from taskgraph_git.tasks import disk
from taskgraph_git.ui.text import count


@with_flags
def go(
    flags: LoopFlags,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The PRD, as text or Markdown.")],
    num_tasks: NumTasksOption = None,
) -> None:
    """Set up, plan from a PRD, and run the loop. Run it again to carry on."""
    disk.read_document(file)
    project = project_to_set_up(flags.project)
    settings = load_settings(project)
    options = flags.options(project, settings)
    if flags.dry_run:
        raise UsageError(
            "`go` has to spend on a plan before it can show one.",
            "Run `taskgraph parse-prd FILE`, then `taskgraph loop --dry-run`.",
        )
    proposed, accepted = propose(project, settings), {}
    if flags.verify is not None:
        proposed.pop(VERIFY, None)
    if interactive() and not flags.as_json:
        proposed, accepted = {}, proposals.ask_about(proposed)
        settings = settings._replace(
            verify_command=accepted.get(VERIFY, settings.verify_command),
            setup_command=accepted.get(SETUP, settings.setup_command),
        )
        options = flags.options(project, settings)
    sandbox.require(sandbox.chosen_level(flags.sandbox))
    require_trust(project, settings, given=flags.trust, read_only=False)
    preflight.starting_branch(project, replace(options, workers=0, reviewers=0))
    project, done = set_up_and_commit(project, file, accepted)
    branch = preflight.starting_branch(project, options)
    tag = project.current_tag(project.read(), flags.tag)
    agents = new_run(project, tag, settings, options, flags.sandbox, flags.max_turns)
    run = agents.run

    def work(ask: Ask | None) -> None:
        for line in (*done, *proposals.in_words(accepted), *proposals.how_to_accept(proposed)):
            run.notice(line)
        is_unbuilt = not any(
            task.status == "done" for task in project.read().graph(run.tag, create=True).tasks
        )
        preflight.say_if_uncapped(run)
        planner = Planner(agents, is_patient=True)
        state = writing.plan_state(planner, file)
        if state == "new" or (is_unbuilt and options.workers):
            try_confinement(agents, options, branch)
        if state == "new":
            tasks = writing.parse_prd(planner, file, number=num_tasks, append=True, force=False)
            run.notice(f"Planned {count(len(tasks), 'task')}: {shape_line(project, run.tag)}")
        elif state == "changed":
            run.notice(
                f"{file} has changed since the plan was made, and is not planned again.\n"
                f"To add tasks from it: taskgraph parse-prd {file} --append"
            )
        run_loop(agents, replace(options, starts_empty=is_unbuilt), branch, ask)

    carry_out(agents, "go", flags, work)
