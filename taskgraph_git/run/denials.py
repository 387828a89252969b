"""Telling whether it is confinement that breaks a command, and what would mend that."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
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
_NOT_FOUND = re.compile(r"^.*(No such file|not found|ENOENT).*$", re.MULTILINE | re.IGNORECASE)
_LACKS = r".*(?i:KeyError|unbound|undefined|missing|required|not set|must be set)"
_MOST_NAMED = 5


def denial_of(
    run: Run, what: str, output: str, passes: Callable[[], bool]
) -> TaskgraphError | None:
    """For `what`, which has failed with that output.

    `passes` tries it again. No real secret is ever handed to it for that.
    """
    sandbox, said = run.sandbox, f"\n{output[-2000:]}".rstrip()
    if names := _missing_variables(run, f"{what}\n{output}", passes):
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
    missed = "\n".join(found[0] for found in _NOT_FOUND.finditer(output[-4000:]))
    hidden = [str(path) for path in _paths_in(missed) if sandbox.hides(path)]
    if not hidden and (sandbox.is_whole or not _passes_only_with(sandbox.showing_all(), passes)):
        return None
    hidden = hidden or [str(path) for path in _paths_in(output) if sandbox.hides(path)]
    names_it = ", ".join(dict.fromkeys(hidden[:_MOST_NAMED])) or "in your home, checkout or /tmp"
    return TaskgraphError(
        f"{what} needs files that the sandbox hides: {names_it}{said}",
        f"No agent was started. Name them in loop.sandboxPaths. {WITHOUT_IT}",
    )


def _missing_variables(run: Run, text: str, passes: Callable[[], bool]) -> list[str]:
    withheld = run.secrets.withheld
    named = [name for name in withheld if re.search(rf"\b{re.escape(name)}\b", text)]
    if withheld and _passes_only_with(_stand_ins(run), passes):
        return named or withheld
    # It may need the real value, and then it says which variable it lacks.
    return [name for name in named if re.search(rf"^(?=.*{re.escape(name)}){_LACKS}", text, re.M)]


def _passes_only_with(more: AbstractContextManager[None], passes: Callable[[], bool]) -> bool:
    with more:
        if not passes():
            return False
    return not passes()  # It may just be flaky.


def what_is_denied(run: Run) -> str:
    """For the hint of a failure that confinement may have caused."""
    said = []
    if run.sandbox:
        said.append("The sandbox hides your home, apart from loop.sandboxPaths.")
    if run.secrets.withheld:
        said.append(f"Unless loop.passEnv names them, it lacks {', '.join(run.secrets.withheld)}.")
    return " ".join(said)


@contextmanager
def _stand_ins(run: Run) -> Iterator[None]:
    run.secrets.stand_ins = dict.fromkeys(run.secrets.withheld, "withheld")
    try:
        yield
    finally:
        run.secrets.stand_ins = {}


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
