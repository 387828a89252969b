"""The git commands that an agent ran past the fence, from git's own trace of them."""

import os
import re
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from taskgraph_git.agent.logs import LogReader
from taskgraph_git.guard.fence import Fence
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.project import Project

_MOVING_HEAD = ("am", "cherry-pick", "commit", "merge", "pull", "rebase", "reset", "revert")
_MOVING_NAMED = ("branch", "checkout", "fetch", "push", "switch", "tag", "update-ref")
_STAGING = ("add", "commit", "mv", "rm")
_OF_INTEREST = (*_MOVING_HEAD, *_MOVING_NAMED, *_STAGING, "stash", "reflog")
_RUNNING_HOOKS = {"commit", "merge", "rebase", "pull", "checkout", "switch"}


@dataclass
class Command:
    name: str = ""
    argv: list[str] = field(default_factory=list)
    folder: str = ""
    hooks: str = ""
    began: float = 0
    ended: float = 0
    succeeded: bool = False
    is_in_hook: bool = False

    def could_have_moved(self, ref: str, checked_out_in: str, when: int | None) -> bool:
        """`when` is from the ref's log, in whole seconds. A deleted ref has none."""
        if when is not None and not int(self.began) <= when <= self.ended:
            return False
        if self.name in _MOVING_HEAD or "HEAD" in self.operands()[:1]:
            return self.folder == checked_out_in
        names = (ref, ref.split("/", 2)[-1])
        return self.name in _MOVING_NAMED and any(word in names for word in self.operands())

    def operands(self) -> list[str]:
        after = self.argv[self.argv.index(self.name) + 1 :] if self.name in self.argv else []
        return [re.sub(r".*:", "", word) for word in after if not word.startswith("-")]


class Trace:
    def __init__(self, fence: Fence) -> None:
        found: dict[str, Command] = {}
        for event in LogReader(fence.trace).new_lines(finished=True):
            _read(event, found.setdefault(str(event.get("sid")), Command()))
        ours = [
            command
            for command in found.values()
            if command.succeeded and command.name in _OF_INTEREST
            if command.folder and Project(Path(command.folder)).git_common_dir == fence.common_dir
        ]
        self.commits, self.moved_to = fence.noted_commits(b"commit"), fence.noted_commits(b"at")
        self.without_hooks = [
            command
            for command in ours
            if command.name in (*_MOVING_HEAD, *_MOVING_NAMED) and command.hooks != str(fence.hooks)
        ]
        # A hook's stash, such as lint-staged's, is its own affair.
        typed = [command for command in ours if not command.is_in_hook]
        self.on_the_stash = [
            command
            for command in typed
            if command.name in ("stash", "reflog") and "taskgraph.guarded=true" not in command.argv
        ]
        staging = [command for command in typed if command.name in _STAGING]
        self.named_paths = {word for command in staging for word in command.operands()}


def _read(event: Json, command: Command) -> None:
    match event:
        case {"event": "start", "argv": list(argv), "time": str(time)}:
            command.argv, command.began = argv, datetime.fromisoformat(time).timestamp()
        case {"event": "cmd_name", "name": str(name), "hierarchy": str(callers)}:
            command.name = name
            command.is_in_hook = not _RUNNING_HOOKS.isdisjoint(callers.split("/")[:-1])
        case {"event": "def_repo", "worktree": str(folder)} if not command.folder:
            command.folder = os.path.realpath(folder)
        case {"event": "def_param", "param": "core.hookspath", "value": str(hooks)}:
            command.hooks = hooks
        case {"event": "exit", "code": int(code), "time": str(time)}:
            command.succeeded, command.ended = code == 0, datetime.fromisoformat(time).timestamp()
