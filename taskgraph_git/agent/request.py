"""What an agent is asked to do, and the command line that says so to Claude Code."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from taskgraph_git.agent.settings import Settings
from taskgraph_git.spend.bands import Setup
from taskgraph_git.tasks.graph import TaskRef
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.money import exact_text

READ_ONLY_TOOLS = ("Read", "Glob", "Grep")
# Whatever else is allowed, an agent must be able to report on its task.
_OWN_COMMANDS = ("set-status", "note", "show", "list")


class Session(NamedTuple):
    id: str
    cost: int


@dataclass
class Request:
    role: str
    prompt: str
    folder: Path
    setup: Setup = field(default_factory=Setup)
    budget: int | None = None
    # The task that pays, and the task or subtask that is worked on.
    task: TaskRef | None = None
    task_id: str = ""
    task_key: str = ""
    title: str = ""
    iteration: int | None = None
    worker: int = 0
    score: float | None = None
    # The only tools that it gets. None gives it all.
    tools: tuple[str, ...] | None = None
    schema: Json | None = None
    resume: Session | None = None
    reuses_sessions: bool = False
    unlanded: bool = False


def command_line(request: Request, settings: Settings, max_turns: int | None) -> list[str]:
    argv = [*settings.agent_command, "-p", "--output-format", "stream-json", "--verbose"]
    argv.append("--include-partial-messages")
    allowed = request.tools
    if request.tools is not None:
        argv += ["--tools", ",".join(request.tools), "--strict-mcp-config"]
    elif settings.allowed_tools is not None:
        own = (f"Bash(taskgraph {command}:*)" for command in _OWN_COMMANDS)
        allowed = (*settings.allowed_tools, *own)
    if allowed is None:
        argv.append("--dangerously-skip-permissions")
    values = {
        "--permission-mode": None if allowed is None else "dontAsk",
        "--allowedTools": allowed and ",".join(allowed),
        "--model": request.setup.model,
        "--effort": request.setup.effort,
        "--max-turns": max_turns,
        "--max-budget-usd": request.budget and exact_text(request.budget),
        "--json-schema": request.schema and json.dumps(request.schema),
        "--resume": request.resume and request.resume.id,
    }
    return argv + [word for flag, value in values.items() if value for word in (flag, str(value))]
