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


@dataclass
class Command:
    name: str = ""
    argv: list[str] = field(default_factory=list)
    folder: str = ""
    hooks: str = ""
    began: float = 0
    ended: float = 0
    succeeded: bool = False

    def could_have_moved(self, ref: str, checked_out_in: str, when: int | None) -> bool:
        """`when` is from the ref's log, in whole seconds. A deleted ref has none."""
        if when is not None and not int(self.began) <= when <= self.ended:
            return False
        if self.name in _MOVING_HEAD or "HEAD" in self._operands()[:1]:
            return self.folder == checked_out_in
        names = (ref, ref.split("/", 2)[-1])
        return self.name in _MOVING_NAMED and any(word in names for word in self._operands())

    def _operands(self) -> list[str]:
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
            if command.succeeded and command.name in (*_MOVING_HEAD, *_MOVING_NAMED, "stash")
            if command.folder and Project(Path(command.folder)).git_common_dir == fence.common_dir
        ]
        # Those that it moved a branch to under the hook's eyes.
        self.commits = fence.commits_moved_to()
        self.without_hooks = [c for c in ours if c.name != "stash" and c.hooks != str(fence.hooks)]
        self.on_the_stash = [
            command
            for command in ours
            if command.name == "stash" and "taskgraph.guarded=true" not in command.argv
        ]


def _read(event: Json, command: Command) -> None:
    match event:
        case {"event": "start", "argv": list(argv), "time": str(time)}:
            command.argv, command.began = argv, datetime.fromisoformat(time).timestamp()
        case {"event": "cmd_name", "name": str(name)}:
            command.name = name
        case {"event": "def_repo", "worktree": str(folder)} if not command.folder:
            command.folder = os.path.realpath(folder)
        case {"event": "def_param", "param": "core.hookspath", "value": str(hooks)}:
            command.hooks = hooks
        case {"event": "exit", "code": int(code), "time": str(time)}:
            command.succeeded, command.ended = code == 0, datetime.fromisoformat(time).timestamp()
