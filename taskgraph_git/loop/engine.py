"""A run of the loop from start to end."""

import shlex
from collections.abc import Mapping

from taskgraph_git.agent.invoke import Agents
from taskgraph_git.loop import preflight
from taskgraph_git.loop.attempt import Developer
from taskgraph_git.loop.board import Board
from taskgraph_git.loop.crew import Crew
from taskgraph_git.loop.furnishing import ignore_locally
from taskgraph_git.loop.gate import Ask, Gate
from taskgraph_git.loop.mainline import Mainline
from taskgraph_git.loop.options import OWN_WORK_ITERATIONS, Options
from taskgraph_git.loop.parallel import ParallelLoop
from taskgraph_git.loop.recovery import recover
from taskgraph_git.loop.selection import is_open
from taskgraph_git.loop.sequential import SequentialLoop
from taskgraph_git.loop.work import Work
from taskgraph_git.run.run import Ending
from taskgraph_git.tasks import queries
from taskgraph_git.tasks.clashes import clashing_fields
from taskgraph_git.tasks.graph import Graph

PROGRESS_FILE = "progress.txt"
# The user may be editing the tasks file, with an editor that saves as they type.
_SECONDS_TO_FIX_A_SLIP = 10


def run_loop(agents: Agents, options: Options, branch: str | None, ask: Ask | None) -> None:
    """Work until nothing more can be done. `run.ending` then says why."""
    run = agents.run
    project = run.project
    project.patience_seconds = _SECONDS_TO_FIX_A_SLIP
    mainline = Mainline(run, branch if options.workers else None) if branch else None
    board = Board(run, mainline)
    if project.checkout:
        local = (project.worktrees, project.folder / PROGRESS_FILE, project.folder / "state.json")
        ignore_locally(project, [path.relative_to(project.checkout).as_posix() for path in local])
    recover(run, board, mainline.git if mainline else None)
    graph = board.graph()
    limit = iteration_limit(graph, board.store.by_task(graph), options)
    gate = Gate(run, options, limit, ask)
    crew = Crew(run, options, board, gate, Developer(agents, options, gate), agents)
    run.emit("loop_started", workers=options.workers, iterations=limit, maxCost=options.max_cost)
    if options.task_id and (waits := queries.waiting_on(graph.get(options.task_id))):
        run.notice(f"Task {options.task_id} depends on {', '.join(waits)}, which is not done.")
    for task_id, work in board.store.by_task(graph).items():
        if work.has_branch and not work.claimed and graph.get(task_id).status == "done":
            run.notice(
                f"Task {task_id} is done, but {work.branch} never landed.\n"
                f"Set it to review to have that landed, or run `taskgraph discard {task_id}`."
            )
    if options.workers:
        assert mainline
        for text in preflight.parallel_notices(project, options, mainline.git):
            run.notice(text)
        ParallelLoop(crew, mainline).run()
    else:
        SequentialLoop(crew, mainline).run()
    if gate.halted and run.has_unrecorded_spend:
        board.record()  # A task may have failed before it could record its own.
    run.has_unrecorded_spend = False
    graph = board.graph()
    crew.report_progress(graph)
    works = board.store.by_task(graph)
    run.ending = Ending(*gate.refusal or _why_nothing_is_left(graph, works, options, branch))


def iteration_limit(graph: Graph, works: Mapping[str, Work], options: Options) -> int | None:
    if options.iterations or options.workers:
        return options.iterations
    if options.task_id or options.picks_own_work:
        return 1 if options.task_id else OWN_WORK_ITERATIONS
    tasks = (task for task in graph.tasks if is_open(task, works.get(task.id)))
    return sum(sum(not subtask.finished for subtask in task.subtasks) or 1 for task in tasks)


def _why_nothing_is_left(
    graph: Graph, works: Mapping[str, Work], options: Options, branch: str | None
) -> tuple[str, str, str]:
    named = graph.get(options.task_id) if options.task_id else None
    wanted = [named.top if options.workers else named] if named else graph.tasks
    left = [task for task in wanted if not task.finished]
    if not left:
        is_all = all(task.finished for task in graph.tasks)
        return "complete", "" if is_all else f"Task {wanted[0].id} is finished.", ""
    groups: dict[tuple[str, str], list[str]] = {}
    for task in left:
        work = works.get(task.top.id)
        if clashing_fields(task.top):
            group = ("with a merge clash", "taskgraph resolve")
        elif work and work.claimed:
            group = ("held by another loop", "")
        elif work and work.is_for_another(branch, task):
            name = work.onto.removeprefix("refs/heads/")
            group = (f"finished for the branch {name}", "switch to it, or taskgraph discard {id}")
        elif work and work.has_branch and not options.merge:
            group = ("on a branch", "taskgraph loop --parallel --merge")
        elif task.status == "in-progress" and not work:
            group = ("in progress outside the loop", "taskgraph set-status {id} pending")
        else:
            group = (
                ("waiting", "taskgraph why {id}") if task.status == "pending" else (task.status, "")
            )
        groups.setdefault(group, []).append(task.id)
    lines = [
        f"{label}: {', '.join(ids[:8])}{f' and {len(ids) - 8} more' if ids[8:] else ''}"
        for (label, _), ids in groups.items()
    ]
    steps = [step.format(id=shlex.quote(ids[0])) for (_, step), ids in groups.items() if step]
    steps.sort(key=lambda step: " why " in step)
    return "nothing-ready", f"Still open, {'; '.join(lines)}.", next(iter(steps), "")
