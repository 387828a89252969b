"""What a sandboxed process needs from the folders that are hidden from it."""

import os
import shutil
import sys
from pathlib import Path

from taskgraph_git.agent.settings import Settings
from taskgraph_git.executable import own_executable
from taskgraph_git.git.command import Git
from taskgraph_git.tasks.project import Project

_CLAUDE_SETTINGS = ("settings.json", "CLAUDE.md", "agents", "commands", "skills", "plugins")
# Installed compilers and runtimes. Their parents are left out: those can hold tokens.
_IN_HOME = (
    ".asdf/installs",
    ".local/share/claude",
    ".local/share/mise/installs",
    ".local/share/uv/python",
    ".pyenv",
    ".rbenv",
    ".rustup",
    ".config/git/ignore",
    ".config/git/attributes",
)
_GIT_KEYS = r"^(user\.(name|email)|filter\..*|merge\..*|core\.(autocrlf|eol)|safe\.directory)$"


def claude_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").resolve()


def readable_paths(project: Project, settings: Settings, hidden: list[Path]) -> list[Path]:
    on_path = [Path(entry) for entry in os.get_exec_path() if os.path.isabs(entry)]
    program, *arguments = settings.agent_command
    programs = [Path(shutil.which(program) or program), own_executable(), Path(sys.executable)]
    wanted = [
        *on_path,
        *(folder.parent / name for folder in on_path for name in ("lib", "libexec", "pyvenv.cfg")),
        *programs,
        *(Path(word) for word in arguments if os.path.isabs(word)),
        *(Path(prefix) for prefix in (sys.prefix, sys.base_prefix)),
        Path(__file__).parents[1],
        *(Path.home() / name for name in _IN_HOME),
        *(claude_folder() / name for name in _CLAUDE_SETTINGS),
        *(project.root / Path(path).expanduser() for path in settings.sandbox_paths),
        Path("/etc/resolv.conf"),
    ]
    for program_path in (*programs, *map(Path.resolve, programs)):
        wanted += [folder for folder in program_path.parents if folder.name == "node_modules"]
    paths = {form for path in wanted if os.path.exists(path) for form in (path, path.resolve())}
    inside = {path for path in paths if any(folder in path.parents for folder in hidden)}
    inside -= {path for path in inside if any(folder.is_relative_to(path) for folder in hidden)}
    return sorted(path for path in inside if inside.isdisjoint(path.parents))


def git_settings(project: Project) -> list[tuple[str, str]]:
    """The part of the user's git config that commits need. The file itself may hold tokens."""
    found = Git(project.root).maybe("config", "-z", "--get-regexp", _GIT_KEYS) or ""
    pairs = [entry.partition("\n") for entry in found.split("\0") if entry]
    settings = [(key, value if given else "true") for key, given, value in pairs]
    return [*settings, ("commit.gpgsign", "false"), ("gc.auto", "0")]
