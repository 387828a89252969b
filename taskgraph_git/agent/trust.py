"""Whether the user has agreed to run agents, and this project's commands, unattended."""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from taskgraph_git.agent.settings import Settings
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.project import Project

_CLAUDE_FILES = (".claude/settings.json", ".claude/settings.local.json", ".mcp.json")
# Settings of Claude Code that run a program, or change which one runs.
_RUNS_SOMETHING = re.compile(
    r"hooks|env|statusLine|fileSuggestion|.*(Helper|Refresh|Export|Plugins|Marketplaces|Servers)"
)


def configured_commands(project: Project, settings: Settings) -> list[tuple[str, str]]:
    """Where the project names something to run, and what it names."""
    agent = settings.agent_command
    ours = {
        "loop.agentCommand": agent != Settings().agent_command and shlex.join(agent),
        "loop.setupCommand": settings.setup_command,
        "loop.verifyCommand": settings.verify_command,
        "loop.screenshotCommand": settings.screenshot_command,
        "loop.allowedTools": ", ".join(settings.allowed_tools or ()),
        "loop.sandboxPaths": ", ".join(settings.sandbox_paths),
    }
    found = [(name, command) for name, command in ours.items() if command]
    for folder in dict.fromkeys((project.root, project.checkout or project.root)):
        for name in _CLAUDE_FILES:
            shown = os.path.relpath(folder / name, project.root)
            found += _claude_commands(folder / name, shown)
    return found


def _claude_commands(path: Path, name: str) -> Iterator[tuple[str, str]]:
    try:
        stored: Any = disk.read_json(path, name)
    except TaskgraphError:
        # Claude Code may read more of it than we can.
        yield name, f"unreadable, with the checksum {hashlib.sha256(path.read_bytes()).hexdigest()}"
        return
    for key, value in stored.items() if isinstance(stored, dict) else ():
        if value and _RUNS_SOMETHING.fullmatch(key):
            yield f"{name}: {key}", json.dumps(value, sort_keys=True, ensure_ascii=False)


def without_secrets(name: str, command: str) -> str:
    """The command as it is shown: values of variables and headers are often keys."""

    def masked(value: Any, is_secret: bool) -> Any:
        if isinstance(value, dict):
            return {k: masked(v, is_secret or k in ("env", "headers")) for k, v in value.items()}
        return "…" if is_secret else value

    if ": " not in name:
        return command
    return json.dumps(masked(json.loads(command), name.endswith(": env")), ensure_ascii=False)


class Trust:
    def __init__(self, project: Project, settings: Settings) -> None:
        self.commands = configured_commands(project, settings)
        state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
        self._path = state / "taskgraph" / "trusted" / _digest(str(project.root))
        self._fingerprint = _digest(self.commands).encode()

    @property
    def was_given_before(self) -> bool:
        return self._path.exists()

    @property
    def holds(self) -> bool:
        return self.was_given_before and self._path.read_bytes() == self._fingerprint

    def remember(self) -> None:
        if not self.holds:
            disk.replace_file(self._path, self._fingerprint)

    def refusal(self) -> TaskgraphError:
        changed = "The commands that this project configures have changed since you trusted it."
        return TaskgraphError(
            changed if self.was_given_before else "You have not trusted this project yet.",
            "Run this in a terminal to see what would run, or add --trust.",
        )


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
