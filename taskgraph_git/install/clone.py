"""The part of the set-up that git does not copy into a clone."""

import os
import re
from pathlib import Path

from taskgraph_git.executable import own_executable
from taskgraph_git.git.command import Git
from taskgraph_git.git.driver_setup import DRIVER_KEY, driver_command, is_missing, tool_settings
from taskgraph_git.install import hooks
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.project import Project


def set_up_clone(project: Project) -> list[str]:
    """For commands that rely on the driver. Only the git folder changes. Says what it did."""
    if project.checkout is None or project.report:
        return []
    done = []
    if is_missing(Git(project.root).maybe("config", DRIVER_KEY)):
        done += configure_git(project) + add_guards(project, only_in_git_folder=True)
    if attribute(project, "merge") == "unspecified":
        add_own_attribute(project, "merge")
        done.append("Named the merge driver for this clone; `taskgraph init` does it for all")
    return done


def configure_git(project: Project) -> list[str]:
    git, executable = Git(project.root), own_executable()
    wanted = {DRIVER_KEY: driver_command(executable), **tool_settings(executable)}
    present = dict(git.settings(r"\btaskgraph\.", "--local"))
    changed = {key: value for key, value in wanted.items() if present.get(key) != value}
    for key, value in changed.items():
        git("config", key, value)
    if changed and not git.maybe("config", "merge.tool"):
        git("config", "merge.tool", "taskgraph")
    return ["Turned the merge driver on for this clone"] if changed else []


def add_guards(project: Project, *, only_in_git_folder: bool = False) -> list[str]:
    common_dir, checkout = project.git_common_dir, project.checkout
    assert common_dir and checkout
    git = Git(project.root)
    folder = hooks.hooks_folder(git)
    if folder.exists() and not folder.is_dir():
        return [f"Left the hooks out: core.hooksPath is {folder}"]
    hooks.write_guards(common_dir)
    scripts = hooks.scripts_folder(folder)
    places = {scripts: scripts != folder}
    if (checkout / ".husky").is_dir() and scripts == common_dir / "hooks":
        places[checkout / ".husky"] = True  # The next `npm install` points git there.
    done = [
        f"Added the commit guards to {project.shown(place)}"
        for place, by_husky in places.items()
        if not only_in_git_folder or place.is_relative_to(common_dir)
        if hooks.add_calls(place, by_husky=by_husky)
    ]
    if not (only_in_git_folder or hooks.are_installed(git, common_dir)):
        done.append(
            f"Left your hooks in {project.shown(scripts)} as they are: they are no shell scripts "
            "to edit. Have them run `taskgraph guard`"
        )
    return done


def attribute(project: Project, name: str) -> str:
    answer = Git(project.root)("check-attr", name, "--", project.shown(project.tasks_path))
    return answer.rpartition(": ")[2]


def add_own_attribute(project: Project, name: str) -> bool:
    return disk.add_lines(_own_attributes(project), [_own_line(project, name)])


def drop_own_attribute(project: Project, name: str) -> None:
    path, line = _own_attributes(project), os.fsencode(_own_line(project, name))
    lines = (disk.read_if_written(path) or b"").splitlines(keepends=True)
    kept = [each for each in lines if each.strip() != line]
    if kept != lines:
        disk.replace_file(path, b"".join(kept))


def _own_attributes(project: Project) -> Path:
    assert project.git_common_dir
    return project.git_common_dir / "info" / "attributes"


def _own_line(project: Project, name: str) -> str:
    pattern = re.sub(
        r"[^\w./-]", lambda found: "?" * len(os.fsencode(found[0])), project.tasks_path_in_git
    )
    return f"/{pattern} {name}=taskgraph"
