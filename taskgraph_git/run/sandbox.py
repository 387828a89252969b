"""--sandbox: what a process may read and write, enforced by bubblewrap or macOS's Seatbelt."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from taskgraph_git.config import Settings
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.command import Git, config_variables
from taskgraph_git.git.hooks import Hooks
from taskgraph_git.run.folders import is_worktree_of, outer_environment_of, worktree_root
from taskgraph_git.run.toolchain import git_settings, readable_paths
from taskgraph_git.tasks.project import Project
from taskgraph_git.tasks.reports import REPORT_VARIABLE

# Homes, and the places where programs keep sockets that would lead out of the sandbox.
_HIDDEN = ("/home", "/root", "/Users", "/tmp", "/var/tmp", "/run", "/mnt", "/media")
_DROPPED_VARIABLES = ("SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "TMUX", "DOCKER_HOST")
# In a git folder, these say which programs git runs, or where it looks for such settings.
_GIT_SETTINGS = ("config", "config.worktree", "hooks", "info", "commondir", "gitdir")
_SEATBELT = "/usr/bin/sandbox-exec"


class Rule(NamedTuple):
    """Later rules win. `access` is "hide", "read" or "write"."""

    access: str
    path: Path


class Needs(NamedTuple):
    """What an agent must have inside."""

    command: Sequence[str]
    readable: Sequence[Path]
    writable: Sequence[Path]
    scratch: Sequence[Path]  # It must be able to write there, but nothing need be kept.
    env: Mapping[str, str]


class Sandbox:
    def __init__(self, project: Project, settings: Settings, needs: Needs) -> None:
        self._project, self._settings, self._needs = project, settings, needs
        self._tool = shutil.which(_SEATBELT if sys.platform == "darwin" else "bwrap")
        if self._tool is None:
            raise TaskgraphError(
                "--sandbox needs bubblewrap, which is not on PATH. Nothing was run.",
                "Install it (`apt install bubblewrap`), or leave --sandbox out.",
            )
        hidden = dict.fromkeys(Path(path).resolve() for path in (*_HIDDEN, Path.home()))
        self._hidden = [path for path in hidden if path.is_dir() and path != path.parent]
        named = [project.root / Path(path).expanduser() for path in settings.sandbox_paths]
        self._readable = readable_paths(needs.command, [*needs.readable, *named], self._hidden)
        self._git_settings = git_settings(project)
        self.hooks_off = Hooks(Git(project.root)).off
        self._must_not_appear: list[Path] = []
        if common := project.git_common_dir:
            self._prepare_git_folder(common)
        self._try_it()

    def _prepare_git_folder(self, common: Path) -> None:
        redirections = (common / "commondir", common / "config.worktree")
        self._must_not_appear = [path for path in redirections if not path.exists()]
        # Only what exists can be made read-only, or writable.
        with self._project.lock():
            for name in ("hooks", "info", "worktrees"):
                (common / name).mkdir(exist_ok=True)

    def _try_it(self) -> None:
        with self.around(["true"], self._project.root, os.environ) as (argv, env):
            trial = subprocess.run(argv, env=env, capture_output=True, text=True)
        if trial.returncode:
            raise TaskgraphError(
                f"The sandbox cannot start here, so nothing was run: {trial.stderr.strip()}",
                "Allow unprivileged user namespaces, or leave --sandbox out.",
            )

    @contextmanager
    def around(
        self, argv: Sequence[str], folder: Path, env: Mapping[str, str]
    ) -> Iterator[tuple[list[str], dict[str, str]]]:
        """The command and environment that run `argv` inside, with `folder` to work in."""
        reports = [Rule("write", Path(env[REPORT_VARIABLE]))] if REPORT_VARIABLE in env else []
        try:
            yield self.wrap(argv, folder, reports), self.environment(env)
        finally:
            for path in self._must_not_appear:
                path.unlink(missing_ok=True)

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        inside = {key: value for key, value in env.items() if key not in _DROPPED_VARIABLES}
        inside |= {**self._needs.env, **config_variables(env, self._git_settings)}
        return inside if self._tool == _SEATBELT else inside | {"TMPDIR": "/tmp"}

    def wrap(self, argv: Sequence[str], folder: Path, more: Iterable[Rule]) -> list[str]:
        rules = [rule for rule in (*self._rules(folder), *more) if os.path.exists(rule.path)]
        if self._tool == _SEATBELT:
            return [_SEATBELT, "-p", seatbelt_profile(rules, self._needs.scratch), *argv]
        words = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--cap-drop", "ALL"]
        words += ["--unshare-pid", "--unshare-ipc"]
        for access, path in rules:
            bind = "--bind-try" if access == "write" else "--ro-bind-try"
            words += ["--tmpfs", str(path)] if access == "hide" else [bind, str(path), str(path)]
        return [str(self._tool), *words, "--chdir", str(folder), "--", *argv]

    def rules_for_our_git(self, folder: Path) -> Iterator[Rule]:
        """From the checkout, it also makes and moves worktrees."""
        project = self._project
        assert project.git_common_dir
        if folder.is_relative_to(project.checkout or project.root):
            yield Rule("write", worktree_root(project, self._settings))
            yield Rule("write", project.git_common_dir / "worktrees")

    def _rules(self, folder: Path) -> Iterator[Rule]:
        project = self._project
        checkout = project.checkout or project.root
        yield from (Rule("hide", path) for path in self._hidden)
        yield from (Rule("read", path) for path in self._readable)
        yield from (Rule("write", path) for path in self._needs.writable)
        top = self._top_of(folder)
        if top == checkout:
            yield Rule("write", checkout)
            # As a mount point it cannot be moved aside to get at the config inside it.
            yield Rule("write", project.folder)
            yield Rule("read", project.config_path)
            yield Rule("write", project.tasks_path.parent)
        else:
            yield Rule("read", checkout)
            yield Rule("write", top)
            yield Rule("write", outer_environment_of(top))
        yield Rule("read", top / ".git")
        if common := project.git_common_dir:
            yield from self._git_rules(common, Project(top).git_dir or common)
        yield Rule("read", project.state_dir)

    def _top_of(self, folder: Path) -> Path:
        """The worktree or checkout around it: the outermost, since an agent can make a .git."""
        checkout = self._project.checkout or self._project.root
        around = (path for path in (*reversed(folder.parents), folder) if path != checkout)
        ours = (path for path in around if is_worktree_of(self._project, path))
        return next(ours, checkout)

    def _git_rules(self, common: Path, own: Path) -> Iterator[Rule]:
        yield Rule("write", common)
        yield Rule("read", common / "worktrees")
        own = own.resolve()
        if own.parent == common / "worktrees":
            yield Rule("write", own)
        modules = [head.parent for head in common.glob("modules/**/HEAD")]
        for git_dir in (common, own, *modules):
            if git_dir in modules:
                yield Rule("write", git_dir)
            yield from (Rule("read", git_dir / name) for name in _GIT_SETTINGS)


def seatbelt_profile(rules: Sequence[Rule], agents_scratch: Sequence[Path]) -> str:
    """Seatbelt cannot put an empty folder in place of a hidden one, so some stay writable."""
    lines = ["(version 1)", "(allow default)", "(deny file-write*)", "(deny appleevent-send)"]
    lines += ["(deny network-outbound (remote unix-socket))"]
    lines += ['(allow network-outbound (literal "/private/var/run/mDNSResponder"))']
    scratch = [Path(p).resolve() for p in ("/dev", "/tmp", os.environ.get("TMPDIR", "/tmp"))]
    scratch += agents_scratch
    hiding = [rule for rule in rules if rule.access == "hide"]
    for access, path in (*hiding, *(Rule("write", p) for p in scratch), *rules[len(hiding) :]):
        place = f"(subpath {json.dumps(str(path), ensure_ascii=False)})"
        lines.append(f"({'deny' if access == 'hide' else 'allow'} file-read-data {place})")
        lines.append(f"({'allow' if access == 'write' else 'deny'} file-write* {place})")
    return "\n".join(lines)


class SandboxedGit(Git):
    """Filters, drivers and nested repositories let git run what an agent wrote."""

    def __init__(
        self, sandbox: Sandbox, folder: Path, env: Mapping[str, str], config: Mapping[str, str]
    ) -> None:
        super().__init__(folder, env, {**config, **sandbox.hooks_off})
        self._sandbox = sandbox
        self._outside = Git(folder, env, {**config, **sandbox.hooks_off})
        self.env = sandbox.environment(self.env)

    def attempt(self, *args: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        # These two read no working file, and signing needs the user's settings and keys.
        if args[0] in ("commit-tree", "config"):
            return self._outside.attempt(*args, stdin=stdin)
        return super().attempt(*args, stdin=stdin)

    def argv(self, args: tuple[str, ...]) -> list[str]:
        more = self._sandbox.rules_for_our_git(self.folder)
        return self._sandbox.wrap(super().argv(args), self.folder, more)
