"""Where a project keeps its files, and the one way to change its tasks."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.clashes import CLASHES
from taskgraph_git.tasks.file import DEFAULT_TAG, TasksFile
from taskgraph_git.tasks.graph import Graph

FOLDERS = (".taskgraph", ".taskmaster")


def file_name_for(text: str) -> str:
    """`text` as one safe part of a path or branch name. Different texts stay different."""
    return re.sub(
        r"[^A-Za-z0-9_-]", lambda match: "%" + match[0].encode(errors="replace").hex(), text
    )


def user_state_folder() -> Path:
    """What taskgraph keeps for this user, outside any repository."""
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(state) / "taskgraph"


def named_tag(given: str | None) -> str | None:
    return given or os.environ.get("TASKGRAPH_TAG") or None


class Project:
    def __init__(self, root: Path, folder: Path | None = None) -> None:
        self.root = root
        self.folder = folder or _folder_in(root) or root / FOLDERS[0]
        self.tasks_path = self.folder / "tasks" / "tasks.json"
        self.config_path = self.folder / "config.json"
        self.worktrees = self.folder / "worktrees"
        self.patience_seconds = 0  # How long a file that cannot be read is given to mend.
        self._previous: TasksFile | None = None

    @classmethod
    def find(cls, given: Path | None = None) -> "Project":
        """The project at `given` or TASKGRAPH_PROJECT_ROOT, else the one around this folder."""
        named = given or os.environ.get("TASKGRAPH_PROJECT_ROOT")
        start = Path(named or ".").expanduser().resolve()
        around = [start] if named else [start, *start.parents]
        for folder in around:
            # The loop's worktrees hold a stale copy; the live file is the one outside.
            if folder.name == "worktrees" and folder.parent.name in FOLDERS:
                return cls(folder.parent.parent)
        for folder in around:
            if _folder_in(folder):
                return cls(folder)
        raise TaskgraphError(
            f"There is no taskgraph project in {start}" + ("." if named else " or above it."),
            "Run `taskgraph init` in your repository, or name a project with --project.",
        )

    @classmethod
    def around_tasks_file(cls, path: Path) -> "Project":
        folder = path.parent.parent
        return cls(folder.parent, folder)

    @cached_property
    def checkout(self) -> Path | None:
        """The top of the git working tree, found without the cost of starting git."""
        return next((p for p in (self.root, *self.root.parents) if (p / ".git").exists()), None)

    @cached_property
    def git_dir(self) -> Path | None:
        if self.checkout is None:
            return None
        entry = self.checkout / ".git"
        if entry.is_file():
            return self.checkout / entry.read_text().removeprefix("gitdir:").strip()
        return entry

    @cached_property
    def git_common_dir(self) -> Path | None:
        if (git_dir := self.git_dir) is None:
            return None
        pointer = git_dir / "commondir"
        return (git_dir / pointer.read_text().strip() if pointer.exists() else git_dir).resolve()

    @cached_property
    def state_dir(self) -> Path:
        """Locks, claims, logs and the ledger: where `git clean` and `git add` cannot reach."""
        if self.checkout is None or self.git_common_dir is None:
            return self.folder / "local"
        state = self.git_common_dir / "taskgraph"
        if self.root == self.checkout:
            return state
        return state / "projects" / file_name_for(str(self.root.relative_to(self.checkout)))

    def in_main_checkout(self) -> "Project":
        """The same project in the repository's first working tree, if this is a linked one."""
        common = self.git_common_dir
        if not (self.checkout and common and common.name == ".git"):
            return self
        root = common.parent / self.root.relative_to(self.checkout)
        return Project(root) if _folder_in(root) else self

    def shown(self, path: Path) -> str:
        """`path` as messages name it."""
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def read(self) -> TasksFile:
        """The tasks as they are now. No lock is needed, because writes are atomic."""
        deadline = time.monotonic() + self.patience_seconds
        while time.monotonic() < deadline:
            with suppress(TaskgraphError):
                return self._read()
            time.sleep(0.1)
        self.patience_seconds = 0
        return self._read()

    def _read(self) -> TasksFile:
        try:
            data = disk.read_limited(self.tasks_path)
        except FileNotFoundError:
            raise TaskgraphError(
                f"{self.shown(self.tasks_path)} does not exist.",
                "Switch to a branch that has it, restore it from git, or run `taskgraph init`.",
            ) from None
        self._previous = TasksFile(data, self.shown(self.tasks_path), like=self._previous)
        return self._previous

    def lock(self) -> AbstractContextManager[object]:
        """Exclude every other writer of the tasks file. Not re-entrant."""
        return disk.locked(self.state_dir / "tasks.lock")

    def save(self, file: TasksFile) -> None:
        """Write `file`, which was read under the lock that the caller still holds."""
        if file.edited:
            disk.replace_file(self.tasks_path, file.render())
            if CLASHES in file.source.text:
                with suppress(OSError):  # A sandboxed agent cannot write there.
                    (self.state_dir / "settled").write_text(self._stamp())

    def was_settled_here(self) -> bool:
        """Whether the file is as one of our commands left it after a clash.

        Settled for our side, it can look just like a merge whose driver never ran.
        """
        path = self.state_dir / "settled"
        return path.exists() and path.read_text() == self._stamp()

    def _stamp(self) -> str:
        return str(self.tasks_path.stat().st_mtime_ns)

    @contextmanager
    def editing(self) -> Iterator[TasksFile]:
        """Lock, read afresh, and save the changes unless the block raises."""
        with self.lock():
            file = self.read()
            yield file
            self.save(file)

    def current_tag(self, file: TasksFile, given: str | None = None) -> str:
        tags = file.tags
        chosen = named_tag(given) or self._remembered_tag()
        if chosen and (given or chosen != DEFAULT_TAG or DEFAULT_TAG in tags):
            alike = [tag for tag in tags if tag.casefold() == chosen.casefold()]
            return alike[0] if len(alike) == 1 else chosen
        return tags[0] if len(tags) == 1 else DEFAULT_TAG

    def graph(self, tag: str | None = None) -> Graph:
        file = self.read()
        return file.graph(self.current_tag(file, tag))

    @contextmanager
    def editing_graph(self, tag: str | None = None, *, create: bool = False) -> Iterator[Graph]:
        with self.editing() as file:
            graph = file.graph(self.current_tag(file, tag), create=create)
            untouched = {*map(id, graph.raw["tasks"])}
            yield graph
            # Task Master lists nothing at all if one task's description is empty.
            for task in graph.tasks if self.folder.name == ".taskmaster" else ():
                if task.raw.get("description") == "" and id(task.raw) not in untouched:
                    task.edit()["description"] = task.title

    def _remembered_tag(self) -> str | None:
        path = self.folder / "state.json"
        state = disk.read_json(path, self.shown(path))
        tag = state.get("currentTag") if isinstance(state, dict) else None
        return tag if isinstance(tag, str) else None


def _folder_in(root: Path) -> Path | None:
    return next((root / name for name in FOLDERS if (root / name).is_dir()), None)
