"""Offering the check and the setup command that `init` and `go` have found."""

import shlex
from collections.abc import Mapping

import typer

from taskgraph_git.errors import UsageError
from taskgraph_git.install.proposals import SETUP, VERIFY
from taskgraph_git.tasks.money import parse_amount

_QUESTIONS = {VERIFY: "Check every merge with `{}`?", SETUP: "Set up each worktree with `{}`?"}
_PURPOSES = {
    VERIFY: "To check every merge before it lands:\n  taskgraph init --verify {}",
    SETUP: "To install the dependencies that a task adds:\n  taskgraph init --setup {}",
}
_RESULTS = {VERIFY: "Merges are checked with `{}`", SETUP: "Worktrees are set up with `{}`"}


def ask_about(proposed: Mapping[str, str]) -> dict[str, str]:
    """Returns those that the user accepts."""
    return {
        key: command
        for key, command in proposed.items()
        if typer.confirm(_QUESTIONS[key].format(command), default=True)
    }


def ask_for_cap() -> int | None:
    while True:
        typed = typer.prompt("The most that one run may spend, in dollars, or none", default="20")
        if typed.strip().lower() in ("none", "no", "n"):
            return None
        try:
            return parse_amount(typed, "The cap")
        except UsageError as error:
            print(error.message, error.hint)


def how_to_accept(proposed: Mapping[str, str]) -> list[str]:
    return [_PURPOSES[key].format(shlex.quote(command)) for key, command in proposed.items()]


def in_words(accepted: Mapping[str, str]) -> list[str]:
    return [_RESULTS[key].format(command) for key, command in accepted.items()]
