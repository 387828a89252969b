"""What `init` does. Every step can run twice, and keeps what the user has."""

from collections.abc import Mapping

from taskgraph_git.config import move_out_of_task_masters_config, set_setting
from taskgraph_git.git.command import Git, literal
from taskgraph_git.git.messages import Messages
from taskgraph_git.git.status import status_of
from taskgraph_git.install import clone
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.file import EMPTY_FILE
from taskgraph_git.tasks.project import Project

_IGNORED = ("/local/", "/progress.txt", "/state.json", ".*.tmp")
_NEW_CONFIG = b'{\n  "loop": {\n    "land": "squash"\n  }\n}\n'


def create_files(project: Project) -> list[str]:
    """The tasks file, the config and the ignore rules. Returns what it changed, in words."""
    done = []
    if move_out_of_task_masters_config(project):
        done.append(_moved(project))
    with project.lock():
        for path, content in ((project.tasks_path, EMPTY_FILE), (project.config_path, _NEW_CONFIG)):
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
        message = Messages(git).best("Move taskgraph's settings to a file of their own")
        git.attempt("commit", "-q", "--no-verify", "-m", message, "--only", "--", *specs)
    return [_moved(project)]


def _moved(project: Project) -> str:
    return f"Moved the settings to {project.shown(project.config_path)}, out of Task Master's way"


def install_driver(project: Project) -> list[str]:
    done = []
    # A clone may have the attribute in its git folder alone, which no teammate gets.
    clone.drop_own_attribute(project, "merge")
    if clone.attribute(project, "merge") != "taskgraph":
        line = f"{project.shown(project.tasks_path)} merge=taskgraph"
        disk.add_lines(project.root / ".gitattributes", (line,), even_if_present=True)
        done.append("Named the merge driver in .gitattributes")
    return done + clone.configure_git(project) + clone.add_guards(project)


def set_commands(project: Project, commands: Mapping[str, str]) -> None:
    for key, command in commands.items():
        set_setting(project, ["loop", key], command)
