"""Setting up and checking a project, the demo, and the MCP server's entry."""

import os
from pathlib import Path
from typing import Annotated

import typer

from taskgraph_git.cli import proposals
from taskgraph_git.cli.common import (
    JsonOption,
    ProjectOption,
    YesOption,
    amount_or,
    git_of,
    interactive,
    open_project,
    print_json,
)
from taskgraph_git.config import load_settings, set_setting
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.install import clone, setup
from taskgraph_git.install.proposals import SETUP, VERIFY, propose
from taskgraph_git.tasks import adoption
from taskgraph_git.tasks.money import dollars, usd
from taskgraph_git.tasks.project import Project
from taskgraph_git.ui.text import count, one_line, paint, wrapped
lazy from taskgraph_git.demo.tour import run_demo
lazy from taskgraph_git.install.doctor import run_checks
lazy from taskgraph_git.mcp import serve

_MARKS = {"ok": ("✓", "green"), "warning": ("!", "yellow"), "failed": ("✗", "red")}


def project_to_set_up(folder: Path | None) -> Project:
    """The project that is already here, or a new one in this folder."""
    here = Project(Path(folder or os.environ.get("TASKGRAPH_PROJECT_ROOT") or ".").resolve())
    try:
        found = Project.find(folder)
    except TaskgraphError:
        return here
    return found if found.checkout == here.checkout and found.checkout else here


def init(
    merge_driver: Annotated[
        bool, typer.Option("--merge-driver", help="Only the driver and hooks, for a fresh clone.")
    ] = False,
    diff: Annotated[
        bool, typer.Option("--diff", help="Have `git diff` show the file task by task, here.")
    ] = False,
    verify: Annotated[
        str | None, typer.Option("--verify", metavar="CMD", help="Set loop.verifyCommand.")
    ] = None,
    setup_command: Annotated[
        str | None, typer.Option("--setup", metavar="CMD", help="Set loop.setupCommand.")
    ] = None,
    budget: Annotated[
        str | None, typer.Option("--max-budget-usd", metavar="USD", help="Set loop.maxBudgetUsd.")
    ] = None,
    yes: YesOption = False,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Set up the tasks file, the merge driver and the hooks. Safe to run again."""
    cap = amount_or(None, budget, "--max-budget-usd")
    opened = Project.find(project) if merge_driver else project_to_set_up(project)
    if merge_driver and opened.checkout is None:
        raise TaskgraphError("This project is not in a git repository.", "Run `git init` first.")
    done = [] if merge_driver else setup.create_files(opened)
    done += setup.install_driver(opened) if opened.checkout else []
    if diff and git_of(opened) and clone.add_own_attribute(opened, "diff"):
        done.append("git diff and git log -p show the file task by task")
    given = {key: text for key, text in ((VERIFY, verify), (SETUP, setup_command)) if text}
    setup.set_commands(opened, given)
    proposed = {} if merge_driver else propose(opened, load_settings(opened))
    if not as_json and (yes or interactive()):
        accepted = proposed if yes else proposals.ask_about(proposed)
        setup.set_commands(opened, accepted)
        given, proposed = given | accepted, {}
    done += proposals.in_words(given)
    if not merge_driver:
        done += _set_cap(opened, cap, may_ask=interactive() and not (yes or as_json))
    unmarked = 0 if merge_driver else _tasks_to_adopt(opened)
    offer = f"Give {count(unmarked, 'task')} a uid, so that merges need not guess which is which"
    if unmarked and not as_json and (yes or (interactive() and typer.confirm(f"{offer}?", True))):
        done.append(f"Gave {count(_adopt(opened), 'task')} a uid")
        unmarked = 0
    if as_json:
        return print_json(
            root=str(opened.root),
            changes=done,
            proposedVerifyCommand=proposed.get(VERIFY),
            proposedSetupCommand=proposed.get(SETUP),
            tasksWithoutUid=unmarked,
        )
    offers = [
        *proposals.how_to_accept(proposed),
        *[f"{offer}:\n  taskgraph adopt"] * bool(unmarked),
    ]
    return _report_init(opened, done, offers, is_new=not merge_driver)


def _report_init(project: Project, done: list[str], offers: list[str], *, is_new: bool) -> None:
    for line in done or ["Already set up"]:
        print(f"{paint('✓', 'green')} {one_line(line)}")
    if project.checkout is None:
        print(wrapped("Not a git repository: run `git init`, then this again, for the driver."))
    for text in offers:
        print(f"\n{text}")
    if done and is_new:
        print('\nNext: commit these files, then `taskgraph add-task --title "…"`')
        print("or `taskgraph parse-prd FILE`.")


def _set_cap(project: Project, cap: int | None, *, may_ask: bool) -> list[str]:
    settings = load_settings(project)
    if may_ask and not (cap or settings.budget or settings.max_cost):
        cap = proposals.ask_for_cap()
    if cap is None:
        return []
    set_setting(project, ["loop", "maxBudgetUsd"], usd(cap))
    return [f"Each run is capped at {dollars(cap)}"]


def doctor(
    fix: Annotated[bool, typer.Option("--fix", help="Repair what can be repaired.")] = False,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check the driver, attributes, hooks, git, Claude Code and the sandbox."""
    opened = Project.find(project)
    fixed = (
        setup.move_settings(opened) + setup.install_driver(opened)
        if fix and opened.checkout
        else []
    )
    checks = list(run_checks(opened))
    healthy = all(check.status != "failed" for check in checks)
    if as_json:
        print_json(ok=healthy, fixed=fixed, checks=[check._asdict() for check in checks])
    else:
        for line in fixed:
            print(one_line(f"Fixed: {line}"))
        for check in checks:
            detail = wrapped(f"{check.detail}\n{check.hint}".strip(), " " * 16).lstrip()
            print(f"{paint(*_MARKS[check.status])} {check.name:14}{detail}")
    raise typer.Exit(0 if healthy else 1)


def adopt(project: ProjectOption = None, as_json: JsonOption = False) -> None:
    """Give each task a uid, by which merges know it. Every clone gets the same ones."""
    number = _adopt(open_project(project))
    if as_json:
        print_json(adopted=number)
    elif number:
        print(f"Gave {count(number, 'task')} a uid. Commit the tasks file.")
    else:
        print("Every task has a uid.")


def _adopt(project: Project) -> int:
    with project.editing() as file:
        return adoption.adopt(file)


def _tasks_to_adopt(project: Project) -> int:
    try:
        return len(adoption.without_uid(project.read()))
    except TaskgraphError:
        return 0  # The first command that needs the tasks says what is wrong.


def demo(
    keep: Annotated[bool, typer.Option("--keep", help="Keep the scratch repository.")] = False,
    plain: Annotated[bool, typer.Option("--plain", help="Lines, not the dashboard.")] = False,
) -> None:
    """See a parallel run, a spend clash and the review, with a scripted agent, at no cost."""
    run_demo(keep=keep, plain=plain)


def mcp(project: ProjectOption = None) -> None:
    """Serve the tasks to an MCP client such as Claude Code, over stdio."""
    serve(project)
