"""Claude Code's flags and files."""

import hashlib
import json
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from taskgraph_git.agent.backend import (
    Access,
    Command,
    Request,
)
from taskgraph_git.agent.claude.transcript import ClaudeTranscript
from taskgraph_git.config import Settings
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.run.sandbox import Needs
from taskgraph_git.spend.bands import Band, Setup
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.money import exact_text
from taskgraph_git.tasks.project import Project

_PROGRAM = ("claude",)
# The oldest with which our tests of its sandbox pass.
_OLDEST = (2, 1, 300)
_BANDS = (Band(3, Setup("sonnet", "low")), Band(6, Setup()), Band(10, Setup(None, "high")))
_TOOLS = {Access.NONE: (), Access.READ: ("Read", "Glob", "Grep")}
# Whatever else is allowed, an agent must be able to report on its task.
_OWN_COMMANDS = ("set-status", "note", "show", "list")
_USER_SETTINGS = ("settings.json", "CLAUDE.md", "agents", "commands", "skills", "plugins")
_PROJECT_SETTINGS = (".claude/settings.json", ".claude/settings.local.json", ".mcp.json")
# Settings that run a program, or change which one runs.
_RUNS_SOMETHING = re.compile(
    r"hooks|env|statusLine|fileSuggestion|.*(Helper|Refresh|Export|Plugins|Marketplaces|Servers)"
)


class Claude:
    name = "Claude Code"
    install_command = "npm install -g @anthropic-ai/claude-code"
    instruction_paths: tuple[str, ...] = (
        "AGENTS.md",
        "CLAUDE.md",
        "CLAUDE.local.md",
        ".agents/skills/**",
        *(f".claude/{folder}/**" for folder in ("agents", "commands", "rules", "skills")),
    )

    def __init__(self, settings: Settings) -> None:
        self.program = settings.agent_command or _PROGRAM
        self.is_usual_program = self.program == _PROGRAM
        self.bands = _BANDS if settings.bands is None else settings.bands
        self._allowed_tools = settings.allowed_tools

    def command(self, request: Request, max_turns: int | None) -> Command:
        argv = [*self.program, "-p", "--output-format", "stream-json", "--verbose"]
        argv += ["--include-partial-messages", *self._permission_flags(request.access)]
        values = {
            "--model": request.setup.model,
            "--effort": request.setup.effort,
            "--max-turns": max_turns,
            "--max-budget-usd": request.budget and exact_text(request.budget),
            "--json-schema": request.schema and json.dumps(request.schema),
            "--resume": request.resume and request.resume.id,
        }
        for flag, value in values.items():
            if value:
                argv += [flag, str(value)]
        # With background tasks, it stays alive for ten minutes after its result.
        env = {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}
        if request.budget:
            # It checks the budget after each call, so calls side by side would each pass it.
            env |= {
                "CLAUDE_CODE_MAX_CONCURRENT_SUBAGENTS": "1",
                "CLAUDE_CODE_DISABLE_WORKFLOWS": "1",
            }
        if request.setup.effort:
            env["CLAUDE_CODE_EFFORT_LEVEL"] = ""  # It would win over the flag.
        return Command(argv, env)

    def version(self) -> str:
        asking = [*self.program, "--version"]
        try:
            answer = subprocess.run(
                asking, stdin=subprocess.DEVNULL, capture_output=True, timeout=30
            )
        except (OSError, subprocess.TimeoutExpired):
            return ""
        said = "" if answer.returncode else answer.stdout.decode(errors="replace").strip()
        found = re.match(r"(\d+)\.(\d+)\.(\d+)", said)
        if found and tuple(map(int, found.groups())) < _OLDEST:
            oldest = ".".join(map(str, _OLDEST))
            raise TaskgraphError(
                f"Claude Code {found[0]} is too old: it takes {oldest} or later.",
                "Run `claude update`.",
            )
        return said

    def _permission_flags(self, access: Access) -> list[str]:
        flags = ["--permission-mode", "dontAsk"]
        allowed: tuple[str, ...]
        if access is not Access.ALL:
            allowed = _TOOLS[access]
            flags += ["--tools", ",".join(allowed), "--strict-mcp-config"]
        elif self._allowed_tools is not None:
            own = [f"Bash(taskgraph {command}:*)" for command in _OWN_COMMANDS]
            allowed = (*self._allowed_tools, *own)
        else:
            return ["--dangerously-skip-permissions"]
        if allowed:
            flags += ["--allowedTools", ",".join(allowed)]
        return flags

    def transcript(self, request: Request | None = None) -> ClaudeTranscript:
        return ClaudeTranscript()

    def needs(self) -> Needs:
        folder = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").resolve()
        return Needs(
            command=self.program,
            readable=[Path.home() / ".local/share/claude", *(folder / n for n in _USER_SETTINGS)],
            writable=[folder / ".credentials.json"],  # It renews its sign-in there.
            scratch=[folder / name for name in ("projects", "session-env", "shell-snapshots")],
            # As root, it skips permissions only when it is told that it is confined.
            env={"IS_SANDBOX": "1"},
        )

    def project_commands(self, project: Project) -> Iterator[tuple[str, str]]:
        for folder in dict.fromkeys((project.root, project.checkout or project.root)):
            for name in _PROJECT_SETTINGS:
                yield from _commands_in(folder / name, os.path.relpath(folder / name, project.root))

    def billing_notices(self) -> Iterator[str]:
        for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
            if os.environ.get(name):
                yield f"{name} is set, so this run is billed per token."


def _commands_in(path: Path, name: str) -> Iterator[tuple[str, str]]:
    try:
        stored = disk.read_json(path, name)
    except TaskgraphError:
        # Claude Code may read more of it than we can.
        yield name, f"unreadable, with the checksum {hashlib.sha256(path.read_bytes()).hexdigest()}"
        return
    if not isinstance(stored, dict):
        return
    for key, value in stored.items():
        if value and _RUNS_SOMETHING.fullmatch(key):
            yield f"{name}: {key}", json.dumps(value, sort_keys=True, ensure_ascii=False)
