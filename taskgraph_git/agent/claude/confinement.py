"""Claude Code's own sandbox: its settings, and what it leaves behind."""

import json
import os
import shlex
import stat
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from taskgraph_git.git.ignoring import ignore_rules
from taskgraph_git.run.rules import Right, Rule, as_lists
from taskgraph_git.run.sandbox import Confinement, has_bubblewrap
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.project import Project

_IN_OWN_FOLDER = (
    *("agents", "commands", "hooks", "launch.json", "loop.md", "output-styles", "routines"),
    *("scheduled_tasks.json", "settings.json", "settings.local.json", "skills", "workflows"),
)
# While a command runs, an empty read-only file stands in for each of these that does not exist.
_PLACEHOLDERS = (
    *(".bash_profile", ".bashrc", ".gitconfig", ".gitmodules", ".idea", ".mcp.json", ".profile"),
    *(".ripgreprc", ".vscode", ".zprofile", ".zshrc"),
    *(f".claude/{name}" for name in _IN_OWN_FOLDER),
)
_EMPTY_FOLDERS = (".claude/.cc-writes", ".claude")
_EMPTY_GIT_FOLDERS = ("NOTES_MERGE_WORKTREE", "glab-cli", "remotes")
_HOOK_EVENTS = ("PreToolUse", "PermissionRequest")
_FILE_TOOLS = "Read|Glob|Grep|Edit|MultiEdit|Write|NotebookEdit"


def sandbox_settings(confinement: Confinement, secrets: Iterable[str], *, allows_all: bool) -> Json:
    if confinement.is_inside_ours and not has_bubblewrap():
        return {"enabled": False}  # Seatbelt does not nest.
    commands = confinement.unconfined_commands
    return {
        "enabled": True,
        "failIfUnavailable": True,
        "allowUnsandboxedCommands": False,
        "autoAllowBashIfSandboxed": allows_all,
        # Ours has given it a /proc of its own, and a second cannot be mounted.
        "enableWeakerNestedSandbox": confinement.is_inside_ours,
        "excludedCommands": [form for each in commands for form in (each, f"{each} *")],
        "filesystem": as_lists(confinement.rules),
        "network": {"allowedDomains": confinement.hosts, "allowLocalBinding": True},
        "credentials": {"envVars": [{"name": name, "mode": "deny"} for name in secrets]},
    }


def file_tool_settings(rules: Sequence[Rule], *, allows_all: bool) -> Json:
    argument = json.dumps([[(right, str(path)) for right, path in rules], allows_all])
    script = str(Path(__file__).with_name("file_tools.py"))
    hook = {"type": "command", "command": shlex.join([sys.executable, "-IS", script, argument])}
    hooks = {event: [{"matcher": _FILE_TOOLS, "hooks": [hook]}] for event in _HOOK_EVENTS}
    return {"hooks": hooks, "disableAllHooks": False}


def project_alone(folder: Path) -> list[Rule]:
    return [Rule(Right.HIDE, Path("/")), Rule(Right.READ, Project(folder).checkout or folder)]


def placeholder_rules(folder: Path) -> list[str]:
    top = Project(folder).checkout or folder
    paths = [each / name for each in dict.fromkeys((folder, top)) for name in _PLACEHOLDERS]
    paths += (each / name for each in _above(folder, top) for name in (".claude", ".mcp.json"))
    missing = (str(path.relative_to(top)) for path in paths if not os.path.lexists(path))
    return [*ignore_rules(missing), ".cc-writes/"]


def _above(folder: Path, top: Path) -> list[Path]:
    return [each for each in folder.parents if each.is_relative_to(top)]


def tidy_up(folder: Path, *, was_cut_off: bool) -> None:
    """Killed in a command, it leaves its placeholders, of which one locks git's config."""
    place = Project(folder)
    top = place.checkout or folder
    for each in (folder, *_above(folder, top)):
        _remove_placeholders(each / name for name in _PLACEHOLDERS)
        _remove_if_empty(each / name for name in _EMPTY_FOLDERS)
    git_dir, common = place.git_dir, place.git_common_dir
    if git_dir:
        _remove_if_empty(git_dir / name for name in _EMPTY_GIT_FOLDERS)
    if git_dir and git_dir.resolve() != common:
        settings = git_dir / "config.worktree"
        if settings.is_file() and not settings.stat().st_size:
            settings.unlink()
    if common and was_cut_off:
        _remove_placeholders([common / "config.lock"])


def _remove_placeholders(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            found = os.lstat(path)
            if (found.st_mode, found.st_size) == (stat.S_IFREG | 0o444, 0):
                path.unlink()


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()
