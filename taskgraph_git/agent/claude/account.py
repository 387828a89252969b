"""What Claude Code's own process needs of the user's: the sign-in, settings and hooks."""

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from taskgraph_git.agent.logs import part
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.run.rules import Right, rules
from taskgraph_git.run.sandbox import Needs
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.jsontext import Json

# What it runs or obeys. Its commands may read these too, because skills bring scripts.
_EXTENSIONS = ("agents", "commands", "hooks", "output-styles", "plugins", "rules", "skills")
_SIGN_IN_FILES = (".credentials.json", ".oauth_refresh.lock", ".storage-write.lock")
_PRIVATE_FOLDERS = ("projects", "session-env", "shell-snapshots", "file-history", "sessions")
_OWN_VARIABLES = ("ANTHROPIC_*", "CLAUDE_*", "*_PROXY", "OTEL_*")
_HOSTS = ("*.anthropic.com", "claude.ai", "*.claude.com")
# For each cloud: its variables, its folder in the home, and its hosts.
_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": ("AWS_*", ".aws", "*.amazonaws.com"),
    "CLAUDE_CODE_USE_VERTEX": ("GOOGLE_*", ".config/gcloud", "*.googleapis.com"),
    "CLAUDE_CODE_USE_FOUNDRY": ("AZURE_*", ".azure", "*.azure.com"),
}
_CLOUD_FILES = ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS")
_PATH_IN_COMMAND = re.compile(r"""(?:~|\$HOME|\$\{HOME\})?/[^\s"';|&<>()\\]+""")


def own_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").resolve()


def needs(program: Sequence[str]) -> Needs:
    folder, home, settings = own_folder(), Path.home().resolve(), _user_settings()
    state = (folder if os.environ.get("CLAUDE_CONFIG_DIR") else home) / ".claude.json"
    # All of the folder, because workers share a lock there while one renews the sign-in.
    found = rules(Right.WRITE, [folder])
    others = [path for path in folder.glob("*") if not path.name.startswith(_SIGN_IN_FILES)]
    found += rules(Right.READ, (form for path in others for form in _as_mounted(path)))
    found += rules(Right.HIDE, (folder / name for name in _PRIVATE_FOLDERS))
    found += rules(Right.READ, (state, *_paths_named_in(settings)))
    found += rules(Right.READ, (home / name for _, name, _ in _clouds()))
    found += rules(Right.READ, map(Path, filter(None, map(os.environ.get, _CLOUD_FILES))))
    found += rules(Right.WRITE, (home / ".aws/sso/cache" for _ in _clouds()))
    found += rules(Right.READ, [home / "Library/Keychains"])
    shared = [home / ".local/share/claude", *(folder / name for name in _EXTENSIONS)]
    gateway = urlsplit(_variable("ANTHROPIC_BASE_URL")).netloc.rpartition("@")[2]
    hosts = [*_HOSTS, *(host for _, _, host in _clouds()), *filter(None, [gateway])]
    return Needs(program, [folder], shared, found, hosts)


def variables(servers: Sequence[Path]) -> list[str]:
    """Patterns for those that it signs in with, or hands to MCP servers, hooks and helpers."""
    files = [*servers, own_folder() / "settings.json", Path.home() / ".claude.json"]
    text = b"".join(path.read_bytes() for path in files if os.access(path, os.R_OK))
    named = {name.decode() for name in re.findall(rb"\$\{?([A-Z][A-Z0-9_]+)", text)}
    return [*_OWN_VARIABLES, *(pattern for pattern, _, _ in _clouds()), *sorted(named)]


def key_from_helper() -> str:
    """The user's apiKeyHelper may need anything of theirs, so it runs before the sandbox."""
    helper = _user_settings().get("apiKeyHelper")
    if not (helper and isinstance(helper, str)):
        return ""
    done = subprocess.run(
        helper, shell=True, cwd=Path.home(), stdin=subprocess.DEVNULL, capture_output=True
    )
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()[-500:]
        raise TaskgraphError(
            f"Your apiKeyHelper failed: {said}", "Check it with `claude -p hello`."
        )
    return os.fsdecode(done.stdout).strip()


def _user_settings() -> Json:
    with suppress(TaskgraphError):
        if isinstance(stored := disk.read_json(own_folder() / "settings.json"), dict):
            return stored
    return {}


def _variable(name: str) -> str:
    return str(part(_user_settings(), "env").get(name) or os.environ.get(name, ""))


def _clouds() -> list[tuple[str, str, str]]:
    return [cloud for switch, cloud in _CLOUDS.items() if _variable(switch) not in ("", "0")]


def _as_mounted(path: Path) -> Iterator[Path]:
    """Settings are often links into a repository of dotfiles."""
    yield path.resolve()
    if path.is_dir() and path.name in _EXTENSIONS:
        yield from (inner.resolve() for inner in path.iterdir() if inner.is_symlink())


def _paths_named_in(settings: Json) -> Iterator[Path]:
    """The scripts that the user's hooks run."""
    for typed in _PATH_IN_COMMAND.findall(str(settings.get("hooks", ""))):
        path = Path(os.path.expanduser(os.path.expandvars(typed)))
        if os.path.isfile(path):
            yield from (path.parent.resolve() / path.name, path.resolve())
