"""Checks of everything that taskgraph relies on."""

import re
import shutil
from collections.abc import Iterator
from typing import NamedTuple

from taskgraph_git.agent.backend import Backend
from taskgraph_git.agent.backends import backend_for
from taskgraph_git.config import Settings, load_settings
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.command import Git
from taskgraph_git.git.driver_setup import DRIVER_KEY, is_missing
from taskgraph_git.install import clone, hooks
from taskgraph_git.run import sandbox
from taskgraph_git.run.denials import LastDenial
from taskgraph_git.tasks.problems import find_problems
from taskgraph_git.tasks.project import Project

_OLDEST_GIT = (2, 39)
_FIX = "taskgraph doctor --fix"


class Check(NamedTuple):
    name: str
    status: str  # "ok", "warning" or "failed"
    detail: str
    hint: str = ""


def run_checks(project: Project) -> Iterator[Check]:
    yield _tasks_file(project)
    try:
        yield _git(project)
        if project.git_common_dir:
            yield from _repository(project)
    except TaskgraphError as error:
        yield Check("git", "failed", error.message, error.hint)
    try:
        settings = load_settings(project)
        yield _agent(backend_for(settings))
        yield _sandbox(project, settings)
    except TaskgraphError as error:
        yield Check("config", "failed", error.message, error.hint)


def _tasks_file(project: Project) -> Check:
    try:
        faults = len(find_problems(project.read()))
    except TaskgraphError as error:
        return Check("tasks file", "failed", error.message, error.hint)
    if faults:
        return Check("tasks file", "warning", f"faults found: {faults}", "taskgraph validate")
    return Check("tasks file", "ok", project.shown(project.tasks_path))


def _git(project: Project) -> Check:
    version = Git(project.root)("version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
        return Check("git", "failed", f"{version} is too old", "Install git 2.39 or later.")
    if project.checkout is None:
        return Check("git", "warning", "not a repository", "git init && taskgraph init")
    return Check("git", "ok", version)


def _repository(project: Project) -> Iterator[Check]:
    assert project.git_common_dir
    git = Git(project.root)
    if clone.attribute(project, "merge") == "taskgraph":
        yield Check("attributes", "ok", "the tasks file has merge=taskgraph")
    else:
        yield Check("attributes", "failed", "the tasks file lacks merge=taskgraph", _FIX)
    command = git.maybe("config", DRIVER_KEY)
    if not command:
        yield Check("merge driver", "failed", "not set up in this clone", _FIX)
    elif is_missing(command) or "merge-driver" not in command:
        yield Check("merge driver", "failed", "its command does not lead to taskgraph", _FIX)
    else:
        yield Check("merge driver", "ok", "set up in this clone")
    if hooks.are_installed(git, project.git_common_dir):
        yield Check("hooks", "ok", " and ".join(hooks.HOOKS))
    else:
        yield Check("hooks", "failed", "the commit guards are not installed", _FIX)


def _agent(backend: Backend) -> Check:
    hint = f"Only the loop and planning need it: {backend.install_command}"
    program = backend.program[0]
    found = shutil.which(program)
    if found is None:
        return Check(backend.name, "warning", f"{program} is not on PATH", hint)
    if not backend.is_usual_program:
        # A command that the project names may not run before the project is trusted.
        return Check(backend.name, "ok", f"loop.agentCommand is {found}")
    try:
        version = backend.version()
    except TaskgraphError as error:
        return Check(backend.name, "failed", error.message, error.hint)
    if not version:
        return Check(backend.name, "warning", f"`{program} --version` fails", hint)
    return Check(backend.name, "ok", version)


def _sandbox(project: Project, settings: Settings) -> Check:
    try:
        level = sandbox.chosen_level(None)
        if level is sandbox.Level.OFF:
            return Check("sandbox", "warning", "TASKGRAPH_SANDBOX turns it off")
        sandbox.require(level)
    except TaskgraphError as error:
        return Check("sandbox", "failed", error.message, error.hint)
    if denial := LastDenial(project, settings).recall():
        return Check("sandbox", "failed", f"In the last run: {denial.message}", denial.hint)
    return Check("sandbox", "ok", "agents' commands are confined")
