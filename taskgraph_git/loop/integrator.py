"""Having an agent resolve the conflicts between a task's work and what has landed."""

import re

from taskgraph_git.agent.backend import OutcomeKind
from taskgraph_git.agent.prompting import instructions, with_data
from taskgraph_git.git.command import literal
from taskgraph_git.loop.context import Job
from taskgraph_git.loop.description import describe
from taskgraph_git.loop.events import Event, Kind
from taskgraph_git.loop.finishing import objection_to
from taskgraph_git.tasks import marks
from taskgraph_git.tasks.export import task_for_prompt
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.workspace.base import Mistake

_MOST_COMMITS = 15
_MOST_PATHS = 200


def integrate(job: Job) -> Event:
    worktree, conflicts = job.worktree, job.work.place.conflicts
    job.run.emit("conflict", task=job.work.ref, paths=conflicts)
    report = job.report
    report.reset()
    untouched = worktree.conflicted_files()
    prompt = with_data(
        instructions("integrator"),
        check=job.context.options.verify,
        task=job.assignment.task,
        landed=_other_side(job),
        conflicts=conflicts,
        last_try_failed_because=job.work.setback,
    )
    site = worktree.enter().with_env(report.variables)
    outcome = job.invoke(job.step.request(prompt, site, job.run.settings.role("integrator")))
    if outcome.kind not in (OutcomeKind.SUCCESS, OutcomeKind.ERROR):
        return Event(Kind.NOT_RESOLVED)
    try:
        if outcome.error:
            raise Mistake(outcome.error)
        if declined := outcome.said("loop-blocked"):
            raise Mistake(f"the integrator declined: {declined}")
        worktree.finish_merge(untouched, lambda changes: objection_to(job, changes))
    except Mistake as mistake:
        worktree.abandon_merge()
        return Event(Kind.NOT_RESOLVED, f"conflict in {', '.join(conflicts[:5])}: {mistake}")
    report.merge_edits(worktree)
    describe(job, worktree.changes())
    return Event(Kind.RESOLVED)


def _other_side(job: Job) -> list[Json | str]:
    """The tasks, or else the commits, that changed the conflicted files on the user's branch."""
    place, graph = job.work.place, job.context.graph()
    newest = ("--first-parent", f"-{_MOST_COMMITS}", "--no-show-signature", "--format=%B")
    paths = map(literal, place.conflicts[:_MOST_PATHS])
    found: list[Json | str] = []
    span = f"{place.base}..{place.merging}"
    for message in job.target.git.paths("log", "-z", *newest, span, "--", *paths):
        task = _task_named_in(message, graph)
        found.append(task_for_prompt(task) if task else message.strip()[:1000])
    return found


def _task_named_in(message: str, graph: Graph) -> Task | None:
    """By its key, because a merge may have given its id to another task."""
    named = re.search(r"^Task: .* \((.+)\)$", message, re.MULTILINE)
    if named is None:
        return None
    return next((task for task in graph.tasks if named[1] in marks.all_keys_of(task)), None)
