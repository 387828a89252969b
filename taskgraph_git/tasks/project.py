"""Where a project keeps its files, and the one way to change its tasks."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.fields import WITHDRAWN
from taskgraph_git.tasks.file import DEFAULT_TAG, TasksFile
from taskgraph_git.tasks.graph import Graph
lazy from taskgraph_git.tasks import running, task_master_lock
lazy from taskgraph_git.tasks.reports import ReportFolder

FOLDERS = (".taskgraph", ".taskmaster")
# In the git folder of one of the loop's worktrees: the root of the project that it belongs to.
OWNER_FILE = "taskgraph-project"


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
        self.task_masters_config: Path | None = None
        if self.folder.name == ".taskmaster":
            self.task_masters_config = self.config_path
            self.config_path = self.folder / "taskgraph.json"
        # Where edits go in place of the tasks file, if the caller is an agent of the loop.
        self.report: ReportFolder | None = None
        self._previous: TasksFile | None = None

    @classmethod
    def find(cls, given: Path | None = None) -> Project:
        """The project at `given` or TASKGRAPH_PROJECT_ROOT, else the one around this folder."""
        named = given or os.environ.get("TASKGRAPH_PROJECT_ROOT")
        start = Path(named or ".").expanduser().resolve()
        around = [start] if named else [start, *start.parents]
        for folder in around:
            if project := cls._of_worktree(folder) or cls._in(folder):
                project.report = ReportFolder.of_this_process(project.state_dir)
                return project
        raise TaskgraphError(
            f"There is no taskgraph project in {start}" + ("." if named else " or above it."),
            "Run `taskgraph init` in your repository, or name a project with --project.",
        )

    @classmethod
    def _in(cls, folder: Path) -> Project | None:
        if not _folder_in(folder):
            return None
        project = cls(folder)
        return (project.checkout and cls._of_worktree(project.checkout)) or project

    @classmethod
    def _of_worktree(cls, folder: Path) -> Project | None:
        """The loop's worktrees hold a stale copy of the tasks, and name the live project."""
        git_dir = cls(folder).git_dir if (folder / ".git").is_file() else None
        if git_dir is None or not (git_dir / OWNER_FILE).is_file():
            return None
        return cls(Path(os.fsdecode((git_dir / OWNER_FILE).read_bytes())))

    @classmethod
    def around_tasks_file(cls, path: Path) -> Project:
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
    def shared_state_dir(self) -> Path:
        """For the locks that all projects of one repository share."""
        if self.git_common_dir is None:
            return self.folder / "local"
        return self.git_common_dir / "taskgraph"

    @cached_property
    def state_dir(self) -> Path:
        """Locks, claims, logs and the ledger: where `git clean` and `git add` cannot reach."""
        state = self.shared_state_dir
        if self.checkout is None or self.root == self.checkout:
            return state
        return state / "projects" / file_name_for(str(self.root.relative_to(self.checkout)))

    @cached_property
    def tasks_path_in_git(self) -> str:
        """The tasks file as git names it. Where it is a link within the checkout, its target."""
        assert self.checkout
        real_path = self.tasks_path.resolve()
        path = real_path if real_path.is_relative_to(self.checkout) else self.tasks_path
        return path.relative_to(self.checkout).as_posix()

    def in_main_checkout(self) -> Project:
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
        """The tasks as they are stored. No lock is needed, because writes are atomic."""
        path = self.tasks_path
        if self.report and self.report.edited.exists():
            path = self.report.edited
        try:
            data = disk.read_limited(path)
        except FileNotFoundError:
            raise TaskgraphError(
                f"{self.shown(self.tasks_path)} does not exist.",
                "Switch to a branch that has it, restore it from git, or run `taskgraph init`.",
            ) from None
        file = self._previous = TasksFile(data, self.shown(self.tasks_path), like=self._previous)
        return file

    def view(self) -> TasksFile:
        """The tasks as they stand, with what is known of running ones. It is only for reading."""
        file = self.read()
        self._lay_over(file)
        return file

    def _lay_over(self, file: TasksFile) -> None:
        running.lay_over(self.state_dir, file)
        for ref, status in self.report.statuses() if self.report else ():
            task = file.locate(ref)
            if task and task.status not in WITHDRAWN:
                task.edit()["status"] = status

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Exclude every other writer of the tasks file. Not re-entrant."""
        with disk.locked(self.report.lock if self.report else self.state_dir / "tasks.lock"):
            if self.report or self.folder.name != ".taskmaster":
                yield
                return
            with task_master_lock.held(self.tasks_path):
                yield

    def save(self, file: TasksFile) -> None:
        """Write `file`, which was read under the lock that the caller still holds."""
        if not file.edited:
            return
        if self.report:
            self.report.save_edits(file.unedited().render(), file.render())
            return
        disk.replace_file(self.tasks_path, file.render())

    @contextmanager
    def editing(self) -> Iterator[TasksFile]:
        """Lock, read afresh, and save the changes unless the block raises."""
        with self.lock():
            file = self.read()
            yield file
            self.save(file)

    def current_tag(self, file: TasksFile, given: str | None = None) -> str:
        return self._tag_in(file, named_tag(given) or self._remembered_tag(), is_given=bool(given))

    def usual_tag(self, file: TasksFile) -> str:
        """The one that a command works in when nothing names another."""
        return self._tag_in(file, self._remembered_tag(), is_given=False)

    def _tag_in(self, file: TasksFile, chosen: str | None, *, is_given: bool) -> str:
        tags = file.tags
        if chosen and (is_given or chosen != DEFAULT_TAG or DEFAULT_TAG in tags):
            alike = [tag for tag in tags if tag.casefold() == chosen.casefold()]
            return alike[0] if len(alike) == 1 else chosen
        return tags[0] if len(tags) == 1 else DEFAULT_TAG

    def graph(self, tag: str | None = None) -> Graph:
        file = self.view()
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
        self._lay_over(file)  # For what the command prints.

    def _remembered_tag(self) -> str | None:
        path = self.folder / "state.json"
        state = disk.read_json(path, self.shown(path))
        tag = state.get("currentTag") if isinstance(state, dict) else None
        return tag if isinstance(tag, str) else None


def _folder_in(root: Path) -> Path | None:
    return next((root / name for name in FOLDERS if (root / name).is_dir()), None)
