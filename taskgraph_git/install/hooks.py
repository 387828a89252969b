"""Putting the guards beside whatever hooks the user has."""

import os
import re
from importlib.resources import files
from pathlib import Path

from taskgraph_git.git.command import Git
from taskgraph_git.tasks import disk

HOOKS = ("pre-commit", "pre-merge-commit")
_SHELL = re.compile(rb"#!.*\b(sh|bash|dash|zsh|ksh)\b.*\n")


def _call(name: str) -> bytes:
    # Holds no path, and does nothing without the guard: a hooks folder may be shared or tracked.
    guard = f'taskgraph_guard="$(git rev-parse --git-common-dir)/hooks/taskgraph/{name}"'
    run = '[ ! -x "$taskgraph_guard" ] || "$taskgraph_guard" || exit 1'
    return f"{guard}; {run} # taskgraph\n".encode()


def hooks_folder(git: Git) -> Path:
    return Path(git("rev-parse", "--path-format=absolute", "--git-path", "hooks"))


def are_installed(git: Git, common_dir: Path) -> bool:
    folder = hooks_folder(git)
    return all(
        os.access(common_dir / "hooks" / "taskgraph" / name, os.X_OK)
        and _calls_guard(folder / name)
        for name in HOOKS
    )


def install(git: Git, common_dir: Path) -> None:
    folder = hooks_folder(git)
    for name in HOOKS:
        guard = (files("taskgraph_git") / "hooks" / name).read_bytes()
        _write_script(common_dir / "hooks" / "taskgraph" / name, guard)
        hook = folder / name
        if _calls_guard(hook):
            continue
        script = hook.read_bytes() if hook.exists() else b"#!/bin/sh\n"
        is_off = hook.exists() and not os.access(hook, os.X_OK)
        shebang = None if hook.is_symlink() or is_off else _SHELL.match(script)
        if shebang is None:
            # Not ours to edit, so it runs after the guard under another name.
            hook.rename(hook.with_name(f"{name}.before-taskgraph"))
            script = (
                b'#!/bin/sh\n[ ! -x "$0.before-taskgraph" ] || exec "$0.before-taskgraph" "$@"\n'
            )
        first_line, _, rest = script.partition(b"\n")
        _write_script(hook, first_line + b"\n" + _call(name) + rest)


def _calls_guard(hook: Path) -> bool:
    # The pre-commit framework moves the hook that it finds to .legacy, and goes on running it.
    candidates = (hook, hook.with_name(f"{hook.name}.legacy"))
    return any(
        os.access(path, os.X_OK) and _call(hook.name) in path.read_bytes() for path in candidates
    )


def _write_script(path: Path, script: bytes) -> None:
    disk.replace_file(path, script)
    path.chmod(path.stat().st_mode | 0o111)
