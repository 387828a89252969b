"""All worktrees share the repository's hooks, and setup commands like to install their own.

Left so, the user's hooks would run a program in a worktree that is soon gone.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from taskgraph_git.git.command import Git
from taskgraph_git.tasks import disk


class _Script(NamedTuple):
    link: Path | None
    text: bytes = b""
    mode: int = 0


class SharedHooks:
    def __init__(self, git: Git, common_dir: Path, worktrees: Path) -> None:
        self._git, self._folder = git, common_dir / "hooks"
        self._lock = threading.Lock()
        self._users = 0
        self._scripts: dict[Path, _Script] = {}
        self._setting: str | None = None
        self._worktrees = os.fsencode(worktrees)
        self._sound = self._read_scripts()

    def repair(self) -> None:
        """After an agent or a check, during which the user may have changed hooks as well."""
        with self._lock:
            for path, script in self._read_scripts().items():
                if self._worktrees in script.text + os.fsencode(script.link or ""):
                    _put_back(path, self._sound.get(path))
            self._sound = self._read_scripts()

    @contextmanager
    def kept_as_they_are(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._scripts, self._setting = self._read_scripts(), self._read_setting()
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                self._restore_scripts()
                self._restore_setting()

    def _read_scripts(self) -> dict[Path, _Script]:
        scripts = {}
        for path in self._folder.glob("*"):
            if path.is_symlink():
                scripts[path] = _Script(path.readlink())
            elif path.is_file():
                scripts[path] = _Script(None, path.read_bytes(), path.stat().st_mode)
        return scripts

    def _read_setting(self) -> str | None:
        return self._git.maybe("config", "--local", "core.hooksPath")

    def _restore_scripts(self) -> None:
        now = self._read_scripts()
        for path in now.keys() | self._scripts.keys():
            if now.get(path) != self._scripts.get(path):
                _put_back(path, self._scripts.get(path))

    def _restore_setting(self) -> None:
        if self._read_setting() == self._setting:
            return
        if self._setting is None:
            self._git.attempt("config", "--local", "--unset", "core.hooksPath")
        else:
            self._git("config", "--local", "core.hooksPath", self._setting)


def _put_back(path: Path, script: _Script | None) -> None:
    path.unlink(missing_ok=True)
    if script and script.link:
        path.symlink_to(script.link)
    elif script:
        disk.replace_file(path, script.text)
        path.chmod(script.mode)
