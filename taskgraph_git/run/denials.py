"""Telling whether it is confinement that breaks a command, and what would mend that."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from taskgraph_git.config import Settings
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.run.bubblewrap import WITHOUT_IT
from taskgraph_git.run.run import Run
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.project import Project

# A path may have spaces, so each start of one is tried with every possible end.
_PATH_START = re.compile(r"(?<![\w./])(?=(/[^\n:'\"]+))")
_READ_ONLY = re.compile(r"^.*(Read-only file system|EROFS).*$", re.MULTILINE)
_MOST_NAMED = 5


def denial_of(
    run: Run, what: str, output: str, passes: Callable[[], bool]
) -> TaskgraphError | None:
    """For `what`, which has failed with that output.

    `passes` tries it again with more rights, which --sandbox never gives.
    """
    withheld, sandbox = list(run.secrets.withheld), run.sandbox
    said = f"\n{output[-2000:]}".rstrip()
    with _variables_passed(run):
        if withheld and not run.is_wholly_confined and passes():
            names = [name for name in withheld if name in output] or withheld
            return TaskgraphError(
                f"{what} fails without variables that look like secrets: {', '.join(names)}{said}",
                "No agent was started. Name those that it needs in loop.passEnv.",
            )
        if sandbox is None:
            return None
        if written := _READ_ONLY.search(output):
            return TaskgraphError(
                f"{what} writes outside its worktree, which the sandbox denies: {written[0]}",
                f"No agent was started. Name it in loop.unconfinedCommands. {WITHOUT_IT}",
            )
        hidden = [str(path) for path in _paths_in(output) if sandbox.hides(path)]
        with sandbox.showing_all():
            if not (hidden if sandbox.is_whole else passes()):
                return None
    names_it = ", ".join(dict.fromkeys(hidden[:_MOST_NAMED])) or "in your home, checkout or /tmp"
    return TaskgraphError(
        f"{what} needs files that the sandbox hides: {names_it}{said}",
        f"No agent was started. Name them in loop.sandboxPaths. {WITHOUT_IT}",
    )


def what_is_denied(run: Run) -> str:
    """For the hint of a failure that confinement may have caused."""
    said = []
    if run.sandbox:
        said.append("The sandbox hides your home, apart from loop.sandboxPaths.")
    if run.secrets.withheld:
        said.append(f"Unless loop.passEnv names them, it lacks {', '.join(run.secrets.withheld)}.")
    return " ".join(said)


@contextmanager
def _variables_passed(run: Run) -> Iterator[None]:
    withheld, run.secrets.withheld = run.secrets.withheld, []
    try:
        yield
    finally:
        run.secrets.withheld = withheld


def _paths_in(output: str) -> Iterator[Path]:
    for text in _PATH_START.findall(output[-4000:]):
        words = text.split(" ")
        forms = (" ".join(words[:count]).rstrip(".,)") for count in range(len(words), 0, -1))
        if found := next(filter(os.path.exists, forms), None):
            yield Path(found).resolve()


class LastDenial:
    """For `doctor`, which runs none of the project's commands. A new config voids it."""

    def __init__(self, project: Project, settings: Settings) -> None:
        self._path, self._settings = project.state_dir / "last-denial.json", repr(settings)

    def remember(self, denial: TaskgraphError | None) -> None:
        if denial is None:
            self._path.unlink(missing_ok=True)
        else:
            first_line = denial.message.partition("\n")[0]
            hint = denial.hint.removeprefix("No agent was started. ")
            disk.replace_file(self._path, json.dumps([self._settings, first_line, hint]).encode())

    def recall(self) -> TaskgraphError | None:
        settings, message, hint = disk.read_json(self._path) or ("", "", "")
        return TaskgraphError(message, hint) if settings == self._settings else None
