"""Claude Code's flags and files."""

import hashlib
import json
import os
import re
import shlex
import subprocess
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from taskgraph_git.agent.backend import (
    Access,
    Command,
    Request,
)
from taskgraph_git.agent.claude import account, confinement
from taskgraph_git.agent.claude.transcript import ClaudeTranscript
from taskgraph_git.agent.logs import part
from taskgraph_git.config import Settings
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.run.commands import Site
from taskgraph_git.run.sandbox import Needs
from taskgraph_git.run.secrets import is_among
from taskgraph_git.spend.bands import Band, Setup
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.money import exact_text
from taskgraph_git.tasks.project import Project

_PROGRAM = ("claude",)
# The oldest that passes tests/real/test_defaults.py. Before it, web searches overrun a cap.
_OLDEST = (2, 1, 348)
_BANDS = (Band(3, Setup("sonnet", "low")), Band(6, Setup()), Band(10, Setup(None, "high")))
_TOOLS = {Access.NONE: (), Access.READ: ("Read", "Glob", "Grep")}
# Whatever else is allowed, an agent must be able to report on its task.
_OWN_COMMANDS = ("set-status", "note", "show", "list")
# In its sandbox. Edits inside the project need no rule, and MCP servers get one each.
_ORDINARY_TOOLS = ("Bash", "WebFetch", "WebSearch", "Skill")
# It checks the budget after each call, so calls side by side would each pass it.
_ONE_CALL_AT_A_TIME = {
    "CLAUDE_CODE_MAX_CONCURRENT_SUBAGENTS": "1",
    "CLAUDE_CODE_MAX_TOOL_USE_CONCURRENCY": "1",
    "CLAUDE_CODE_DISABLE_WORKFLOWS": "1",
}
_SKIP_PERMISSIONS = "bypassPermissions"
_HELPERS_KEY = "TASKGRAPH_HELPERS_KEY"
_PROJECT_SETTINGS = (".claude/settings.json", ".claude/settings.local.json", ".mcp.json")
# Settings that run a program, or change which one runs.
_RUNS_SOMETHING = re.compile(
    r"hooks|env|sandbox|statusLine|fileSuggestion|.*(Helper|Refresh|Export|Plugins|Marketplaces|Servers)"
)


class Claude:
    name = "Claude Code"
    usual_name = _PROGRAM[0]
    install_command = "npm install -g @anthropic-ai/claude-code"
    instruction_paths: tuple[str, ...] = (
        "AGENTS.md",
        "CLAUDE.md",
        "CLAUDE.local.md",
        ".agents/skills/**",
        *(f".claude/{folder}/**" for folder in ("agents", "commands", "rules", "skills")),
    )

    settings_paths: tuple[str, ...] = (*_PROJECT_SETTINGS, ".claude/hooks/**")

    def __init__(self, settings: Settings) -> None:
        self.program = settings.agent_command or _PROGRAM
        self.is_usual_program = self.program == _PROGRAM
        self.bands = _BANDS if settings.bands is None else settings.bands
        self._allowed_tools = settings.allowed_tools

    def command(self, request: Request, max_turns: int | None) -> Command:
        argv = [*self.program, "-p", "--output-format", "stream-json", "--verbose"]
        argv += ["--include-partial-messages", *self._permission_flags(request)]
        env = self._environment(request)
        values = {
            "--model": request.setup.model,
            "--effort": request.setup.effort,
            "--max-turns": max_turns,
            "--max-budget-usd": request.budget and exact_text(request.budget),
            "--json-schema": request.schema and json.dumps(request.schema),
            "--resume": request.resume and request.resume.id,
            "--settings": self._settings(request, env),
        }
        for flag, value in values.items():
            if value:
                argv += [flag, str(value)]
        return Command(argv, env)

    def interactive_command(self, session_id: str | None) -> list[str]:
        return [*self.program, *(["--resume", session_id] if session_id else [])]

    def _environment(self, request: Request) -> dict[str, str]:
        # With background tasks, it stays alive for ten minutes after its result.
        env = {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}
        if request.budget:
            env |= _ONE_CALL_AT_A_TIME
        if request.setup.effort:
            env["CLAUDE_CODE_EFFORT_LEVEL"] = ""  # It would win over the flag.
        needed = account.variables([*_project_files(request.site.folder)])
        kept = {name: os.environ[name] for name in request.withheld if is_among(name, needed)}
        if request.confinement and request.confinement.is_inside_ours:
            kept[_HELPERS_KEY] = account.key_from_helper()
        return env | kept | _shell_start(request.site, kept)

    def _settings(self, request: Request, env: Mapping[str, str]) -> str:
        limits, allows_all = request.confinement, self._allowed_tools is None
        # Here too, because a variable in the user's settings wins over its environment.
        settings: Json = {"env": _ONE_CALL_AT_A_TIME} if request.budget else {}
        if limits:
            settings |= confinement.file_tool_settings(limits.rules, allows_all=allows_all)
        elif request.access is Access.READ:
            rules = confinement.project_alone(request.site.folder)
            settings |= confinement.file_tool_settings(rules, allows_all=False)
        if limits and request.access is Access.ALL:
            secrets = [name for name in (*request.withheld, _HELPERS_KEY) if env.get(name)]
            settings["sandbox"] = confinement.sandbox_settings(
                limits, secrets, allows_all=allows_all
            )
        if env.get(_HELPERS_KEY):
            settings["apiKeyHelper"] = f"printenv {_HELPERS_KEY}"
        return json.dumps(settings) if settings else ""

    def version(self) -> str:
        asking = [*self.program, "--version"]
        try:
            answer = subprocess.run(
                asking, stdin=subprocess.DEVNULL, capture_output=True, timeout=30
            )
        except OSError, subprocess.TimeoutExpired:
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

    def _permission_mode(self, request: Request) -> str:
        if request.access is not Access.ALL or self._allowed_tools is not None:
            return "dontAsk"
        return "acceptEdits" if request.confinement else _SKIP_PERMISSIONS

    def _permission_flags(self, request: Request) -> list[str]:
        mode, folder = self._permission_mode(request), request.site.folder
        if mode == _SKIP_PERMISSIONS:
            return ["--dangerously-skip-permissions"]
        flags = ["--permission-mode", mode]
        if (top := Project(folder).checkout) and top != folder:
            flags += ["--add-dir", str(top)]
        if request.access is not Access.ALL:
            # No rule allows these tools, because without one they read only inside the project.
            return [*flags, "--tools", ",".join(_TOOLS[request.access]), "--strict-mcp-config"]
        if self._allowed_tools is None:
            allowed = [*_ORDINARY_TOOLS, *_mcp_rules(folder)]
        else:
            allowed = [*self._allowed_tools, *(f"Bash(taskgraph {c}:*)" for c in _OWN_COMMANDS)]
        return [*flags, "--allowedTools", ",".join(allowed)]

    def transcript(self, request: Request | None = None) -> ClaudeTranscript:
        return ClaudeTranscript(self._permission_mode(request) if request else "")

    def needs(self) -> Needs:
        return account.needs(self.program)

    def placeholder_rules(self, folder: Path) -> list[str]:
        return confinement.placeholder_rules(folder)

    def tidy_up(self, folder: Path, *, was_cut_off: bool) -> None:
        confinement.tidy_up(folder, was_cut_off=was_cut_off)

    def project_commands(self, project: Project) -> Iterator[tuple[str, str]]:
        for folder in dict.fromkeys((project.root, project.checkout or project.root)):
            for name in _PROJECT_SETTINGS:
                yield from _commands_in(folder / name, os.path.relpath(folder / name, project.root))

    def billing_notices(self) -> Iterator[str]:
        for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
            if os.environ.get(name):
                yield f"{name} is set, so this run is billed per token."


def _project_files(folder: Path) -> Iterator[Path]:
    for each in dict.fromkeys((folder, Project(folder).checkout or folder)):
        yield from filter(os.path.isfile, (each / name for name in _PROJECT_SETTINGS))


def _mcp_rules(folder: Path) -> Iterator[str]:
    """For the project's servers, and not the user's own. There is no wildcard for a server."""
    for path in _project_files(folder):
        with suppress(TaskgraphError):
            if isinstance(stored := disk.read_json(path), dict):
                names = part(stored, "mcpServers")
                yield from ("mcp__" + re.sub(r"[^A-Za-z0-9_-]", "_", name) for name in names)


def _shell_start(site: Site, secrets: Collection[str]) -> dict[str, str]:
    """These hold for every command, also for one that no sandbox confines."""
    lines = []
    if users_own := os.environ.get("CLAUDE_ENV_FILE"):
        lines.append(f". {shlex.quote(users_own)}")
    lines += [f"unset {name}" for name in secrets if name.isidentifier()]
    if site.first_on_path:
        lines.append(f'export PATH={shlex.quote(str(site.first_on_path))}:"$PATH"')
    script = Path(__file__).with_name("shell-start.sh")
    return {"CLAUDE_ENV_FILE": str(script), "TASKGRAPH_SHELL_START": "\n".join(lines)}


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
