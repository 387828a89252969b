"""Actions for the screens and the MCP server. Each runs as the command, in a process of its own.

A run needs the process's signals, and a landing must not be cut off when a screen closes.
"""

import subprocess

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.executable import own_executable
from taskgraph_git.tasks.project import Project


def action_command(project: Project, tag: str, name: str, task_id: str, *flags: str) -> list[str]:
    place = (f"--project={project.root}", f"--tag={tag}")
    typed = [name, *place, *flags, "--", task_id]
    return [str(own_executable()), *(word.replace("\0", "") for word in typed)]


def run_action(project: Project, tag: str, name: str, task_id: str, *flags: str) -> str:
    """Returns what it printed, or raises its error."""
    done = subprocess.run(
        action_command(project, tag, name, task_id, *flags),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    )
    if done.returncode:
        _, is_ours, error = f"\n{done.stderr}".partition("\nError: ")
        raise TaskgraphError((error if is_ours else done.stderr).strip())
    return done.stdout
