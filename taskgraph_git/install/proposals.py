"""The check and the setup command that a project's own files suggest."""

import os
import re
import shlex
import shutil
from pathlib import Path

from taskgraph_git.config import Settings
from taskgraph_git.git.command import Git
from taskgraph_git.tasks.project import Project

VERIFY, SETUP = "verifyCommand", "setupCommand"

_PNPM = "pnpm install --config.confirmModulesPurge=false"
# A lock file, and how to install if it is committed, and if git ignores it.
_NODE_INSTALLS = (
    ("pnpm-lock.yaml", f"{_PNPM} --frozen-lockfile", f"{_PNPM} --no-frozen-lockfile"),
    ("yarn.lock", "yarn install --frozen-lockfile", "yarn install"),
    ("package-lock.json", "npm ci", "npm install"),
    ("npm-shrinkwrap.json", "npm ci", "npm install"),
)
_OTHER_CHECKS = (
    ("Cargo.toml", "cargo test"),
    ("go.mod", "go test ./..."),
    ("pom.xml", "mvn -q test"),
    ("gradlew", "./gradlew test"),
)
_MAY_NAME_PYTEST = ("pyproject.toml", "setup.cfg", "tox.ini", "uv.lock", "requirements*.txt")
_BUILD_FOLDERS = ("dist", "lib", "build")


def propose(project: Project, settings: Settings) -> dict[str, str]:
    """By their keys under `loop`. What is configured already is left out."""
    files = _Files(project)
    found = {}
    if not settings.verify_command and (check := _check(files)):
        found[VERIFY] = check
    if not settings.setup_command and (steps := _node_setup(files) + _python_setup(files)):
        found[SETUP] = " && ".join(steps)
    return found


class _Files:
    def __init__(self, project: Project) -> None:
        self.project, self.root = project, project.root

    def has(self, name: str) -> bool:
        return (self.root / name).is_file()

    def is_ignored(self, *names: str) -> bool:
        """Whether git ignores any of them."""
        return bool(self.project.checkout and Git(self.root).maybe("check-ignore", "--", *names))

    def mention(self, pattern: str, *names: str) -> bool:
        paths = (path for name in names for path in self.root.glob(name) if path.is_file())
        return any(re.search(pattern, path.read_text("utf-8", "replace")) for path in paths)


def _check(files: _Files) -> str | None:
    if files.mention(r"(?m)^test\s*:", "Makefile"):
        return "make test"
    if files.mention(r'"test"\s*:\s*"(?!echo \\"Error)', "package.json"):
        return f"{_node_tool(files)} test"
    if files.has("pnpm-workspace.yaml"):
        return "pnpm -r test"
    if files.mention(r'"workspaces"\s*:', "package.json") and _node_tool(files) == "npm":
        return "npm test --workspaces --if-present"
    if other := next((command for name, command in _OTHER_CHECKS if files.has(name)), None):
        return other
    if files.has("pytest.ini") or files.mention("pytest", *_MAY_NAME_PYTEST):
        tool = _python_tool(files)
        return f"{tool} run pytest" if tool else f"{_python(files)} -m pytest"
    return None


def _node_install(files: _Files) -> str | None:
    for lock_file, frozen, unfrozen in _NODE_INSTALLS:
        if files.has(lock_file):
            return unfrozen if files.is_ignored(lock_file) else frozen
    if files.mention(r'"(dependencies|devDependencies|workspaces)"\s*:', "package.json"):
        return "npm install --no-package-lock"
    return None


def _node_tool(files: _Files) -> str:
    return (_node_install(files) or "npm").split()[0]


def _node_setup(files: _Files) -> list[str]:
    install = _node_install(files)
    if install is None:
        return []
    if files.mention(r'"build"\s*:\s*"', "package.json") and _has_built_packages(files):
        return [install, f"{_node_tool(files)} run build"]
    return [install]


def _has_built_packages(files: _Files) -> bool:
    """Whether a package's entry is build output, which a worktree does not get: it is stale."""
    if files.project.checkout is None:
        return False
    git = Git(files.root)
    folders = "|".join(_BUILD_FOLDERS)
    for manifest in git.paths("ls-files", "-z", "--", ":(glob)**/package.json"):
        is_named = files.mention(rf'"(\./)?({folders})/', manifest)
        outputs = [str(Path(manifest).with_name(name)) + "/" for name in _BUILD_FOLDERS]
        if is_named and files.is_ignored(*outputs):
            return True
    return False


def _environment(files: _Files) -> Path | None:
    if active := os.environ.get("VIRTUAL_ENV"):
        return Path(active)
    return next((path.parent for path in sorted(files.root.glob("*/pyvenv.cfg"))), None)


def _python(files: _Files) -> str:
    environment = _environment(files)
    if environment is None or os.environ.get("VIRTUAL_ENV"):
        return "python3"
    return shlex.quote(f"{environment.name}/bin/python")


def _python_tool(files: _Files) -> str | None:
    """A lock file alone does not decide: people install locked projects with pip too."""
    environment = _environment(files)
    is_uvs = environment is None or b"\nuv = " in _settings_of(environment)
    if files.has("uv.lock") and shutil.which("uv") and is_uvs:
        return "uv"
    if files.has("poetry.lock") and shutil.which("poetry"):
        return "poetry"
    return None


def _settings_of(environment: Path) -> bytes:
    path = environment / "pyvenv.cfg"
    return path.read_bytes() if path.is_file() else b""


def _python_setup(files: _Files) -> list[str]:
    tool = _python_tool(files)
    if tool == "uv":
        return ["uv sync --inexact"]
    if tool == "poetry":
        relock = ["poetry lock"] if files.is_ignored("poetry.lock") else []
        return [*relock, "poetry install"]
    environment = _environment(files)
    if environment is None or not (environment / "bin" / "pip").exists():
        return []
    if files.has("requirements.txt"):
        return [f"{_python(files)} -m pip install -q -r requirements.txt"]
    if files.has("setup.py") or files.mention(r"(?m)^\[project\]", "pyproject.toml"):
        return [f"{_python(files)} -m pip install -q -e ."]
    return []
