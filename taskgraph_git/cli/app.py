"""The list of commands. Only the one that was typed is imported."""

import os
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any
lazy from importlib.metadata import version

import typer
from typer.core import TyperGroup

from taskgraph_git.cli.plain_values import skip_needless_conversions

# Help panel, then the command's name and its "module.function" in this package.
PANELS = {
    "Set up": {
        "init": "setup.init",
        "doctor": "setup.doctor",
        "validate": "validate.validate",
        "demo": "setup.demo",
    },
    "Read": {
        "list": "read.list_tasks",
        "show": "read.show",
        "next": "read.next_task",
        "graph": "read.graph",
        "why": "read.why",
        "tags": "read.tags",
        "history": "history.history",
        "diff": "history.diff",
    },
    "Edit": {
        "add-task": "edit.add_task",
        "add-subtask": "edit.add_subtask",
        "edit": "edit.edit",
        "remove-task": "edit.remove_task",
        "depend": "edit.depend",
        "note": "edit.note",
        "set-status": "edit.set_status",
    },
    "Merge": {
        "resolve": "resolve.resolve",
        "adopt": "setup.adopt",
        "merge-driver": "resolve.merge_driver",
    },
    "Run": {
        "loop": "loop.loop",
        "go": "go.go",
        "status": "runs.status",
        "logs": "runs.logs",
        "stop": "steering.stop",
    },
    "Review": {
        "review": "review.review",
        "approve": "landing.approve",
        "retry": "steering.retry",
        "undo": "landing.undo",
        "attach": "landing.attach",
        "discard": "steering.discard",
    },
    "Cost": {
        "usage": "cost.usage",
        "report": "cost.report",
        "leaderboard": "cost.leaderboard",
        "models": "models.models",
    },
    "Plan": {
        "parse-prd": "plan.parse_prd",
        "expand": "plan.expand",
        "analyze-complexity": "plan.analyze_complexity",
        "scope": "plan.scope",
        "update": "plan.update",
        "update-task": "plan.update_task",
    },
    "Agents": {"mcp": "setup.mcp"},
}
DEFAULT_WORKERS = 3
COMMANDS = {name: (panel, at) for panel, names in PANELS.items() for name, at in names.items()}


class _LazyGroup(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            self.commands = dict.fromkeys(COMMANDS, self)  # typer suggests from these names.
            return None
        panel, place = COMMANDS[cmd_name]
        module, _, function = place.partition(".")
        single = typer.Typer(add_completion=False)
        single.command(cmd_name, rich_help_panel=panel)(
            getattr(import_module(f"{__package__}.{module}"), function)
        )
        return typer.main.get_command(single)


app = typer.Typer(
    cls=_LazyGroup,
    name="taskgraph",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"taskgraph {version('taskgraph-git')}")
        raise typer.Exit


@app.callback()
def taskgraph(
    project: Annotated[Path | None, typer.Option(help="The project's folder.")] = None,
    tag: Annotated[str | None, typer.Option(help="The tag to work in.")] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Keep a task graph in git, and let Claude Code work through it.

    New here? Try `taskgraph demo`: it needs no account and spends nothing.
    """
    if project:
        os.environ["TASKGRAPH_PROJECT_ROOT"] = str(project.absolute())
    if tag:
        os.environ["TASKGRAPH_TAG"] = tag


def _with_default_workers(arguments: list[str]) -> list[str]:
    """typer has no options whose value may be left out, as that of --parallel may."""
    if not {"loop", "go"} & {*arguments}:
        return arguments
    return [
        f"{word}={DEFAULT_WORKERS}" if word == "--parallel" and not _is_number(following) else word
        for word, following in zip(arguments, [*arguments[1:], ""], strict=True)
    ]


def _is_number(word: str) -> bool:
    return word.lstrip("+-").replace(".", "", 1).isdigit()


def run(arguments: list[str]) -> int:
    arguments = _with_default_workers(arguments)
    skip_needless_conversions()
    try:
        typer.main.get_command(app).main(arguments, prog_name="taskgraph")
    except SystemExit as end:
        if isinstance(end.__context__, BrokenPipeError):
            raise end.__context__ from None  # typer would report a closed pipe as a failure.
        return end.code if isinstance(end.code, int) else 0
    return 0
