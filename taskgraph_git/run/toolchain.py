"""What a sandboxed process needs from the folders that are hidden from it."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from taskgraph_git.executable import own_executable
from taskgraph_git.git.command import Git
from taskgraph_git.tasks.project import Project

# Installed compilers and runtimes. Their parents are left out: those can hold tokens.
_IN_HOME = (
    ".asdf/installs",
    ".local/share/mise/installs",
    ".local/share/uv/python",
    ".pyenv",
    ".rbenv",
    ".rustup",
    ".config/git/ignore",
    ".config/git/attributes",
)
_GIT_KEYS = r"^(user\.(name|email)|filter\..*|merge\..*|core\.(autocrlf|eol)|safe\.directory)$"


def readable_paths(command: Sequence[str], more: Sequence[Path], hidden: list[Path]) -> list[Path]:
    """Those that lie in a hidden folder: programs on PATH, the agent's `command`, and `more`."""
    wanted = [*_installed_programs(), *_parts_of(command), *more, Path("/etc/resolv.conf")]
    inside = set()
    for path in filter(os.path.exists, wanted):
        inside |= {form for form in (path, path.resolve()) if _is_strictly_inside(form, hidden)}
    return sorted(path for path in inside if inside.isdisjoint(path.parents))


def _installed_programs() -> Iterator[Path]:
    for folder in map(Path, filter(os.path.isabs, os.get_exec_path())):
        yield folder
        yield from (folder.parent / name for name in ("lib", "libexec", "pyvenv.cfg"))
    yield from (Path.home() / name for name in _IN_HOME)
    yield from (Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[1])


def _parts_of(command: Sequence[str]) -> Iterator[Path]:
    program, *arguments = command
    yield from map(Path, filter(os.path.isabs, arguments))
    for path in (Path(shutil.which(program) or program), own_executable(), Path(sys.executable)):
        yield path
        for folder in (*path.parents, *path.resolve().parents):
            if folder.name == "node_modules":
                yield folder


def _is_strictly_inside(path: Path, hidden: list[Path]) -> bool:
    reveals_one = any(folder.is_relative_to(path) for folder in hidden)
    return not reveals_one and any(folder in path.parents for folder in hidden)


def git_settings(project: Project) -> list[tuple[str, str]]:
    """The part of the user's git config that commits need. The file itself may hold tokens."""
    settings = Git(project.root).settings(_GIT_KEYS)
    return [*settings, ("commit.gpgsign", "false"), ("gc.auto", "0")]
