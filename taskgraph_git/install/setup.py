"""What `init` does. Every step can run twice, and keeps what the user has."""

from collections.abc import Mapping

from taskgraph_git.config import move_out_of_task_masters_config, set_setting
from taskgraph_git.executable import own_executable
from taskgraph_git.git.command import Git, literal
from taskgraph_git.git.driver_setup import DRIVER_KEY, driver_command
from taskgraph_git.git.status import status_of
from taskgraph_git.install import hooks
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.file import EMPTY_FILE
from taskgraph_git.tasks.project import Project

_IGNORED = ("/local/", "/progress.txt", "/state.json", ".*.tmp")


def create_files(project: Project) -> list[str]:
    """The tasks file, the config and the ignore rules. Returns what it changed, in words."""
    done = []
    if move_out_of_task_masters_config(project):
        done.append(_moved(project))
    with project.lock():
        for path, content in ((project.tasks_path, EMPTY_FILE), (project.config_path, b"{}\n")):
            if not path.exists():
                disk.replace_file(path, content)
                done.append(f"Created {project.shown(path)}")
    ignore = project.folder / ".gitignore"
    if disk.add_lines(ignore, _IGNORED):
        done.append(f"Listed local files in {project.shown(ignore)}")
    return done


def move_settings(project: Project) -> list[str]:
    """Before a run. The move is committed, unless those files have changes of the user's."""
    shared = project.task_masters_config
    if shared is None:
        return []
    git = Git(project.checkout or project.root)
    names = [str(path.relative_to(git.folder)) for path in (shared, project.config_path)]
    is_clean = project.checkout and set(status_of(git).changed).isdisjoint(names)
    if not move_out_of_task_masters_config(project):
        return []
    specs = [literal(name) for name in names]
    if is_clean and git.maybe("add", "--", *specs) is not None:
        message = "Move taskgraph's settings to a file of their own"
        git.attempt("commit", "-q", "--no-verify", "-m", message, "--only", "--", *specs)
    return [_moved(project)]


def _moved(project: Project) -> str:
    return f"Moved the settings to {project.shown(project.config_path)}, out of Task Master's way"


def install_driver(project: Project) -> list[str]:
    assert project.git_common_dir
    git = Git(project.root)
    done = []
    if not attributes_name_driver(project):
        line = f"{project.shown(project.tasks_path)} merge=taskgraph"
        disk.add_lines(project.root / ".gitattributes", (line,), even_if_present=True)
        done.append("Named the merge driver in .gitattributes")
    command = driver_command(own_executable())
    if git.maybe("config", "--local", DRIVER_KEY) != command:
        git("config", DRIVER_KEY, command)
        git("config", "merge.taskgraph.name", "taskgraph: field-by-field merge of the tasks file")
        git("config", "taskgraph.executable", str(own_executable()))
        done.append("Turned the merge driver on for this clone")
    folder = hooks.hooks_folder(git)
    if folder.exists() and not folder.is_dir():
        return [*done, f"Left the hooks out: core.hooksPath is {folder}"]
    were_installed = hooks.are_installed(git, project.git_common_dir)
    hooks.install(git, project.git_common_dir)
    if not were_installed:
        done.append(f"Added the commit guards to {project.shown(folder)}")
    return done


def attributes_name_driver(project: Project) -> bool:
    answer = Git(project.root)("check-attr", "merge", "--", project.shown(project.tasks_path))
    return answer.endswith(": merge: taskgraph")


def set_commands(project: Project, commands: Mapping[str, str]) -> None:
    for key, command in commands.items():
        set_setting(project, ["loop", key], command)
