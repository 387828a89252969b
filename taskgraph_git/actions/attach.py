"""`attach`: the task's own session, in its own worktree, for a person."""

import subprocess
from dataclasses import replace

from taskgraph_git.actions.taking import Taken, taken
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.command import scrubbed_environment
from taskgraph_git.guard.protected import AGENT_SETTINGS
from taskgraph_git.loop.context import Context
from taskgraph_git.loop.description import describe_changes
from taskgraph_git.loop.events import Event, Kind
from taskgraph_git.loop.lifecycle import advance, keeps_branch
from taskgraph_git.loop.records import subject_for
from taskgraph_git.loop.store import Journals
from taskgraph_git.run.commands import Site
from taskgraph_git.tasks.graph import Task
from taskgraph_git.workspace.base import Place, Workspace


def attach(context: Context, task: Task) -> None:
    """Returns when they leave the session. What they have changed is kept with the task's work."""
    with taken(context.run.project, task) as held:
        if held.work.branch is None:
            _talk(context, held, Site(context.run.project.root))
            return
        workspace, subject = context.workspace_of(held.work), subject_for(task)
        if held.work.has_branch:
            workspace.pick_up(is_integrating=False)
        if workspace.place.base:
            _refuse_agents_own_settings(context, workspace, task)
        workspace.open(subject, 1)
        try:
            # If we are killed, the next run must not throw the worktree away.
            _save(context, held, replace(workspace.place, has_loose_work=True))
            _talk(context, held, workspace.enter())
        finally:
            workspace.collect()
            workspace.keep(subject)
            _save(context, held, workspace.place)
            if changes := workspace.changes():
                describe_changes(context.run, held.work.ref, changes, [])
            workspace.close(keep=keeps_branch(held.work))
            _save(context, held, workspace.place)


def _refuse_agents_own_settings(context: Context, workspace: Workspace, task: Task) -> None:
    """Hooks among them would run at once, with the user's rights and no sandbox."""
    changes = workspace.changes()
    found = context.protected.changed(*changes, "") if context.protected and changes else {}
    if paths := [path for path, what in found.items() if what.startswith(AGENT_SETTINGS)]:
        raise TaskgraphError(
            f"The work of task {task.id} changes {paths[0]}, which your session would obey.",
            f"Read it with `taskgraph show {task.id} --diff`, then approve, retry or discard it.",
        )


def _save(context: Context, held: Taken, place: Place) -> None:
    held.work = advance(held.work, Event(Kind.MOVED, place=place), context.options.mode)
    Journals(context.run.project).save(held.work)


def _talk(context: Context, held: Taken, site: Site) -> None:
    session = None if context.run.is_wholly_confined else held.work.session
    argv = context.agents.backend.interactive_command(session[0] if session else None)
    env = {**scrubbed_environment(), **site.env, "PWD": str(site.folder)}
    done = subprocess.run(argv, cwd=site.folder, env={name: env[name] for name in env if env[name]})
    if done.returncode:
        raise TaskgraphError(
            f"{context.agents.backend.name} exited with {done.returncode}.",
            "Anything that you changed is kept with the task's work.",
        )
