"""Whether the user has agreed to run agents, and this project's commands, unattended."""

import hashlib
import json
import shlex
from typing import Any

from taskgraph_git.agent.backends import backend_for
from taskgraph_git.config import Settings
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.project import Project, user_state_folder


def configured_commands(project: Project, settings: Settings) -> list[tuple[str, str]]:
    """Where the project names something to run, and what it names."""
    backend = backend_for(settings)
    ours = {
        "loop.agentCommand": not backend.is_usual_program and shlex.join(backend.program),
        "loop.setupCommand": settings.setup_command,
        "loop.verifyCommand": settings.verify_command,
        "loop.screenshotCommand": settings.screenshot_command,
        "loop.notifyCommand": settings.notify_command,
        "loop.allowedTools": ", ".join(settings.allowed_tools or ()),
        "loop.sandboxPaths": ", ".join(settings.sandbox_paths),
        "loop.allowedHosts": ", ".join(settings.allowed_hosts),
        "loop.unconfinedCommands": ", ".join(settings.unconfined_commands),
        "loop.passEnv": ", ".join(settings.pass_env),
    }
    found = [(name, command) for name, command in ours.items() if command]
    return [*found, *backend.project_commands(project)]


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
        self._path = user_state_folder() / "trusted" / _digest(str(project.root))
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
