"""Options and output that all commands share."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from taskgraph_git.errors import TaskgraphError, UsageError
from taskgraph_git.spend.bands import model_as_meant
from taskgraph_git.tasks.money import parse_amount
from taskgraph_git.tasks.project import Project
lazy from taskgraph_git.git.command import Git
lazy from taskgraph_git.git.driver_setup import DRIVER_KEY
lazy from taskgraph_git.ui.text import one_line

ProjectOption = Annotated[
    Path | None,
    typer.Option("--project", help="The project's folder. Default: the one you are in."),
]
TagOption = Annotated[
    str | None, typer.Option("--tag", help="The tag to work in. Default: the current one.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Don't ask.")]
TrustOption = Annotated[
    bool, typer.Option("--trust", help="Trust this project's agents and commands, without asking.")
]
BudgetOption = Annotated[
    str | None, typer.Option("--max-budget-usd", metavar="USD", help="Cap the whole run.")
]
PlannerModelOption = Annotated[str | None, typer.Option("--model", help="The planner's model.")]
IdArgument = Annotated[str, typer.Argument(metavar="ID", help="A task, or a subtask like 3.1.")]


def open_project(folder: Path | None) -> Project:
    project = Project.find(folder)
    if _driver_is_off(project):
        print(
            "Note: this clone would merge the tasks file as plain text.\n"
            "Turn the merge driver on with `taskgraph init --merge-driver`.",
            file=sys.stderr,
        )
    return project


def git_of(project: Project) -> Git:
    if project.checkout is None:
        raise TaskgraphError("This project is not in a git repository.", "Run `git init` first.")
    return Git(project.checkout)


def _driver_is_off(project: Project) -> bool:
    def holds(path: Path, text: bytes) -> bool:
        return path.is_file() and text in path.read_bytes()

    if project.checkout is None or project.git_common_dir is None:
        return False
    # The files answer the usual cases without the cost of starting git.
    if holds(project.git_common_dir / "config", b"merge-driver"):
        return False
    folders = (project.root, project.checkout)
    if not any(holds(folder / ".gitattributes", b"merge=taskgraph") for folder in folders):
        return False
    return not Git(project.root).maybe("config", DRIVER_KEY)


def print_json(**data: Any) -> None:
    # People get indentation; for scripts it would only make large answers ten times slower.
    print(json.dumps({"schemaVersion": 1, **data}, indent=2 if sys.stdout.isatty() else None))


def interactive() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())


def confirm(deed: str, *, yes: bool) -> None:
    """Raises unless the user wants that done."""
    if yes:
        return
    if not interactive():
        raise TaskgraphError(f"This would {deed}.", "Add --yes if you mean that.")
    typer.confirm(one_line(f"{deed[:1].upper()}{deed[1:]}?"), abort=True)


def split_list(values: list[str] | None) -> list[str]:
    """The entries of an option that may be repeated, or separated by commas."""
    return [part.strip() for value in values or () for part in value.split(",") if part.strip()]


def one_of(typed: str, choices: Sequence[str], name: str) -> str:
    if typed.strip().lower() not in choices:
        raise UsageError(f'{name} cannot be "{typed}".', f"Use one of: {', '.join(choices)}.")
    return typed.strip().lower()


def model_name(typed: str | None) -> str | None:
    if typed is not None and (typed.startswith("-") or len(typed.split()) != 1):
        raise UsageError(f'"{typed}" is not a model name.', "`taskgraph models` lists some.")
    return typed and model_as_meant(typed)


def amount_or(configured: int | None, typed: str | None, flag: str) -> int | None:
    return configured if typed is None else parse_amount(typed, flag)
