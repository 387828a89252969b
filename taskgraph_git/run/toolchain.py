"""What a confined process needs from the folders that are hidden from it."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from taskgraph_git.executable import own_executable
from taskgraph_git.git.command import Git, config_file_text
from taskgraph_git.run.secrets import looks_secret

# Installed compilers and runtimes. Where a parent is left out, that can hold tokens.
_IN_HOME = (
    *(".asdf", ".local/share/mise", ".pyenv", ".rbenv", ".rvm", ".nodenv", ".rustup", ".nvm"),
    *(".volta", ".local/share/fnm", ".sdkman/candidates", ".local/share/gem/ruby", ".gem/ruby"),
    *(".local/share/uv/python", ".local/share/uv/tools", ".local/share/pipx", ".local/pipx"),
    *(".local/share/pypoetry", ".local/share/pnpm/global", ".bun/install/global", ".ghcup"),
    *(".config/git/ignore", ".config/git/attributes"),
)
_SYSTEM_FOLDERS = ("/usr/bin", "/usr/sbin", "/bin", "/sbin")
_PERSONAL_GIT_KEY = re.compile(r"(credential|include|includeif|sendemail)\..*|.*\.extraheader")
_GIT_PATH_KEYS = r"^core\.(hookspath|excludesfile|attributesfile)$"


def strictly_inside(wanted: Iterable[Path], hidden: Sequence[Path]) -> list[Path]:
    """Those that lie in a hidden folder, as they are named and where they really are."""
    inside = set()
    for path in filter(os.path.exists, wanted):
        inside |= {form for form in (path, path.resolve()) if _is_strictly_inside(form, hidden)}
    return sorted(path for path in inside if inside.isdisjoint(path.parents))


def installed_programs() -> Iterator[Path]:
    for folder in map(Path, filter(os.path.isabs, os.get_exec_path())):
        yield from _with_libraries(folder)
        for program in _linked_from(folder):
            yield from _parts_of_program(program)
    yield from (Path.home() / name for name in _IN_HOME)
    homes = ("CONDA_PREFIX", "VIRTUAL_ENV", "JAVA_HOME", "GOROOT", "RUSTUP_HOME", "ANDROID_HOME")
    yield from (Path(os.environ[name]) for name in homes if os.environ.get(name))
    yield from (Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[1])
    yield Path("/etc/resolv.conf")


def parts_of(command: Sequence[str]) -> Iterator[Path]:
    program, *arguments = command
    yield from map(Path, filter(os.path.isabs, arguments))
    for path in (Path(shutil.which(program) or program), own_executable(), Path(sys.executable)):
        yield from (path, *_parts_of_program(path.resolve()), *_packages_around(path))


def _with_libraries(folder: Path) -> list[Path]:
    return [folder, *(folder.parent / name for name in ("lib", "libexec", "include", "pyvenv.cfg"))]


def _linked_from(folder: Path) -> Iterator[Path]:
    """The system's folders are large, and lead to nothing that is hidden."""
    if not str(folder).startswith(_SYSTEM_FOLDERS):
        with suppress(OSError), os.scandir(folder) as entries:
            links = (entry for entry in entries if entry.is_symlink() and entry.is_file())
            yield from (Path(link).resolve() for link in links)


def _parts_of_program(path: Path) -> Iterator[Path]:
    yield from (path, *_packages_around(path))
    if path.parent.name == "bin":
        yield from _with_libraries(path.parent)


def _packages_around(path: Path) -> Iterator[Path]:
    return (folder for folder in path.parents if folder.name == "node_modules")


def git_paths(git: Git, common_dir: Path) -> Iterator[Path]:
    """The hooks, rules and objects that the repository uses from elsewhere."""
    yield from (
        Path(path) for _, path in git.settings(_GIT_PATH_KEYS, "--type=path") if path[:1] == "/"
    )
    alternates = common_dir / "objects/info/alternates"
    if alternates.is_file():
        lines = os.fsdecode(alternates.read_bytes()).splitlines()
        yield from ((common_dir / "objects" / line).resolve() for line in lines)


def git_config_without_secrets(git: Git) -> bytes:
    """The user's own settings, for a process that cannot read their file."""
    settings = git.settings(".", "--global", "--includes")
    return config_file_text(
        (key, value)
        for key, value in settings
        if not (_PERSONAL_GIT_KEY.fullmatch(key) or _holds_secret(key, value))
    )


def _holds_secret(key: str, value: str) -> bool:
    has_login_in_url = re.search(r"https?://[^/\s]+@", key) is not None
    return has_login_in_url or looks_secret(key.rpartition(".")[2], value)


def _is_strictly_inside(path: Path, hidden: Sequence[Path]) -> bool:
    reveals_one = any(folder.is_relative_to(path) for folder in hidden)
    return not reveals_one and any(folder in path.parents for folder in hidden)
