"""The two levels of confinement, and how a process is started under each."""

import os
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import StrEnum, auto
from fnmatch import fnmatchcase
from glob import glob
from pathlib import Path
from typing import NamedTuple

from taskgraph_git.config import Settings
from taskgraph_git.errors import TaskgraphError, UsageError
from taskgraph_git.git.command import Git, config_variables
from taskgraph_git.git.hooks import Hooks
from taskgraph_git.run import bubblewrap, packages, srt, toolchain
from taskgraph_git.run.layout import Layout
from taskgraph_git.run.rules import Right, Rule, in_order, right_to, rules
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.project import Project
from taskgraph_git.tasks.reports import REPORT_VARIABLE

_TEMPORARY = (Path("/tmp"), Path("/var/tmp"))
# Other homes, and the places where programs keep sockets that would lead out of the sandbox.
_ALSO_HIDDEN = tuple(map(Path, ("/home", "/root", "/Users", "/run", "/mnt", "/media")))
_DROPPED_VARIABLES = ("SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "TMUX")
# The keys for signing are out of reach.
_GIT_SETTINGS = (("commit.gpgsign", "false"), ("tag.gpgsign", "false"), ("gc.auto", "0"))


class Level(StrEnum):
    OFF = auto()
    COMMANDS = auto()  # An agent confines its own commands, and we confine setup and checks.
    WHOLE = auto()  # We also confine the agent's process, and our own git.


def chosen_level(flag: bool | None) -> Level:
    """`flag` is --sandbox or --no-sandbox. No file of the project has a say."""
    if flag is not None:
        return Level.WHOLE if flag else Level.OFF
    typed = os.environ.get("TASKGRAPH_SANDBOX", "")
    if typed.strip().lower() not in ("", "on", "off"):
        raise UsageError(f'TASKGRAPH_SANDBOX cannot be "{typed}".', "Set it to off, or unset it.")
    return Level.OFF if typed.strip().lower() == "off" else Level.COMMANDS


def require(level: Level) -> None:
    """Raises if this machine cannot confine agents so."""
    if level is not Level.OFF and has_bubblewrap():
        bubblewrap.require(nested=level is Level.WHOLE)
    elif level is Level.WHOLE:
        srt.require()


def has_bubblewrap() -> bool:
    return sys.platform == "linux"


class Needs(NamedTuple):
    """What an agent's own process must have, and its commands must not."""

    command: Sequence[str]
    personal: Sequence[Path]  # Folders with its sign-in, which may be outside the home.
    shared: Sequence[Path]  # What its commands and tools may read there.
    rules: Sequence[Rule]
    hosts: Sequence[str]


class Confinement(NamedTuple):
    """What an agent is to hold its own commands and tools to."""

    top: Path
    rules: Sequence[Rule]
    hosts: Sequence[str]
    unconfined_commands: Sequence[str]
    is_inside_ours: bool


class Sandbox:
    def __init__(self, project: Project, settings: Settings, needs: Needs, level: Level) -> None:
        require(level)
        self._project, self._needs = project, needs
        self.is_whole = level is Level.WHOLE
        self._shows_all = False
        self.unconfined_commands = () if self.is_whole else settings.unconfined_commands
        self._hosts = [*packages.registries(), *settings.allowed_hosts]
        self._layout = Layout(project, settings, needs.personal)
        self._layout.prepare()
        git, common = Git(project.root), project.git_common_dir
        self.hooks_off = Hooks(git).off if self.is_whole else {}
        self._git_config = project.state_dir / "guards" / "gitconfig"
        disk.replace_file(self._git_config, toolchain.git_config_without_secrets(git))
        self._variables = packages.cache_variables(self._layout.cache)
        self._variables |= packages.pnpm_variables(project, self._layout.cache)
        self.let_read(_named_paths(project, settings))
        self.let_read((*toolchain.installed_programs(), *toolchain.parts_of(needs.command)))
        self.let_read((*packages.readable_paths(), *needs.shared))
        self._must_not_appear: list[Path] = []
        if common:
            self.let_read(toolchain.git_paths(git, common))
            (common / "config.worktree").touch()
            self._must_not_appear = [path for path in [common / "commondir"] if not path.exists()]

    def let_read(self, paths: Iterable[Path]) -> None:
        self._layout.let_read(paths)

    @contextmanager
    def showing_all(self) -> Iterator[None]:
        """To look into a failure. No more can be written, and the network is cut."""
        self._shows_all = True
        try:
            yield
        finally:
            self._shows_all = False

    def confines(self, command: str) -> bool:
        """Whether we confine that command of the project's."""
        patterns = [form for each in self.unconfined_commands for form in (each, f"{each} *")]
        is_excepted = any(fnmatchcase(command.strip(), pattern) for pattern in patterns)
        return (self.is_whole or has_bubblewrap()) and not is_excepted

    def hides(self, path: Path) -> bool:
        """Whether a check in a worktree cannot see it."""
        checkout = self._project.checkout or self._project.root
        found = [*self._rules(checkout, sees_checkout=False), Rule(Right.HIDE, checkout)]
        return right_to(path, in_order(found)) is Right.HIDE

    def for_agent(self, folder: Path, env: Mapping[str, str]) -> Confinement:
        found = in_order((*self._layout.rules_for(folder), *_report_rules(env)))
        top = self._layout.top_of(folder)
        return Confinement(top, found, self._hosts, self.unconfined_commands, self.is_whole)

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        inside = {key: value for key, value in env.items() if key not in _DROPPED_VARIABLES}
        inside |= {**self._variables, **config_variables(env, _GIT_SETTINGS)}
        return inside | {"GIT_CONFIG_GLOBAL": str(self._git_config)}

    @contextmanager
    def around(
        self,
        argv: Sequence[str],
        folder: Path,
        env: Mapping[str, str],
        *,
        is_agent: bool = False,
        sees_checkout: bool = False,
    ) -> Iterator[list[str]]:
        """The command that runs `argv` inside, with `folder` to work in."""
        more = [*_report_rules(env), *(self._needs.rules if is_agent else ())]
        hosts = self._needs.hosts if is_agent else ()
        try:
            yield self.wrap(argv, folder, more, hosts, sees_checkout=sees_checkout)
        finally:
            for path in self._must_not_appear:
                path.unlink(missing_ok=True)

    def wrap(
        self,
        argv: Sequence[str],
        folder: Path,
        more: Iterable[Rule],
        hosts: Iterable[str] = (),
        *,
        sees_checkout: bool = False,
    ) -> list[str]:
        found = in_order((*self._rules(folder, sees_checkout=sees_checkout), *more))
        if not has_bubblewrap():
            return srt.wrap(argv, found, [*self._hosts, *hosts], self._git_config.parent)
        if self._shows_all:
            found = [_shown(rule) for rule in found]
        command = ["env", "TMPDIR=/tmp", *argv]
        return bubblewrap.wrap(command, folder, found, is_offline=self._shows_all)

    def rules_for_our_git(self, folder: Path) -> Iterator[Rule]:
        """From the checkout, it also makes and moves worktrees."""
        project = self._project
        assert project.git_common_dir
        if folder.is_relative_to(project.checkout or project.root):
            yield from rules(
                Right.WRITE, (self._layout.worktrees, project.git_common_dir / "worktrees")
            )

    def _rules(self, folder: Path, *, sees_checkout: bool) -> list[Rule]:
        hidden = [*_ALSO_HIDDEN] if self.is_whole else []
        if not has_bubblewrap():
            # No empty folder can be put in place of a hidden one there.
            temporary = (*_TEMPORARY, Path(os.environ.get("TMPDIR", "/tmp")))
            found = self._layout.rules_for(folder, hidden, sees_checkout=sees_checkout)
            return [*rules(Right.WRITE, map(Path.resolve, temporary)), *found]
        found = self._layout.rules_for(folder, [*hidden, *_TEMPORARY], sees_checkout=sees_checkout)
        if self.is_whole:
            return found
        return [*found, *rules(Right.READ, _hidden_among(bubblewrap.service_sockets(), found))]


def _named_paths(project: Project, settings: Settings) -> Iterator[Path]:
    for typed in settings.sandbox_paths:
        named = os.path.expanduser(os.path.expandvars(typed.strip()))
        for path in (project.root / each for each in (named, *glob(named, root_dir=project.root))):
            if Path.home().resolve().is_relative_to(path.resolve()):
                raise TaskgraphError(
                    f'loop.sandboxPaths cannot have "{typed}": that holds all your credentials.',
                    f"Name the folders that are needed. {bubblewrap.WITHOUT_IT}",
                )
            yield path


def _shown(rule: Rule) -> Rule:
    if rule.right is not Right.HIDE:
        return rule
    return Rule(Right.WRITE if rule.path in _TEMPORARY else Right.READ, rule.path)


def _report_rules(env: Mapping[str, str]) -> list[Rule]:
    return [Rule(Right.WRITE, Path(env[REPORT_VARIABLE]))] if env.get(REPORT_VARIABLE) else []


def _hidden_among(paths: Iterable[Path], found: Sequence[Rule]) -> list[Path]:
    ordered = in_order(found)
    return [path for path in set(paths) if right_to(path, ordered) is Right.HIDE]


class SandboxedGit(Git):
    """Hooks, filters, drivers and nested repositories let git run what an agent wrote."""

    def __init__(self, sandbox: Sandbox, outside: Git) -> None:
        outside = outside.using(sandbox.hooks_off)
        super().__init__(outside.folder, config=outside.config)
        self._sandbox, self._outside = sandbox, outside
        self.env = sandbox.environment(outside.env)

    def attempt(self, *args: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        # These two read no working file, and signing needs the user's settings and keys.
        if args[0] in ("commit-tree", "config"):
            return self._outside.attempt(*args, stdin=stdin)
        return super().attempt(*args, stdin=stdin)

    def argv(self, args: tuple[str, ...]) -> list[str]:
        more = self._sandbox.rules_for_our_git(self.folder)
        return self._sandbox.wrap(super().argv(args), self.folder, more)
