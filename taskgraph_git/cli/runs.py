"""Watching a run from a second terminal."""

import shlex
import time
from pathlib import Path
from typing import Annotated

import typer

from taskgraph_git.actions.discard import kept_work
from taskgraph_git.agent.backend import Transcript
from taskgraph_git.agent.backends import backend_for
from taskgraph_git.agent.logs import LogReader
from taskgraph_git.cli.common import (
    IdArgument,
    JsonOption,
    ProjectOption,
    TagOption,
    open_project,
    print_json,
)
from taskgraph_git.config import Settings
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.review.hints import Hints
from taskgraph_git.review.needs import Needs
from taskgraph_git.run.markers import Marker, markers
from taskgraph_git.spend.ledger import Ledger, run_ids
from taskgraph_git.spend.view import AgentView, RunView, TaskView
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.money import dollars
from taskgraph_git.tasks.project import Project
from taskgraph_git.ui.agent_log import log_lines
from taskgraph_git.ui.report import when
from taskgraph_git.ui.review_views import need_json, need_line
from taskgraph_git.ui.run_words import agent_facts, cap_phrase, summary_line
from taskgraph_git.ui.summary import agent_json, run_json
from taskgraph_git.ui.text import one_line, paint, safe, table, wrapped


def status(project: ProjectOption = None, as_json: JsonOption = False) -> None:
    """Show the run that is going on, or the last one, and what waits for you."""
    opened = open_project(project)
    live = [marker.run_id for marker in markers(opened) if marker.is_live]
    views = [RunView.read(opened, run_id) for run_id in live or run_ids(opened)[-1:]]
    held = {(view.tag, key) for view in views if live for key, t in view.tasks.items() if t.phase}
    branches = [each for each in kept_work(opened) if (each.work.ref.tag, each.id) not in held]
    file = opened.view()
    graph = file.graph(next((v.tag for v in views if v.tag in file.tags), opened.current_tag(file)))
    hints = Hints(opened, graph)
    needs = Needs(opened, graph, hints).all()
    if as_json:
        listed = [
            {"id": k.id, "tag": k.work.ref.tag, "branch": k.work.branch, "state": k.state}
            for k in branches
        ]
        waiting = [{"id": task.id, **need_json(need)} for task, need in needs.items()]
        runs = [*map(run_json, views)]
        return print_json(running=bool(live), runs=runs, branches=listed, waiting=waiting)
    if not live:
        print("No run is going on." + (" The last one:" if views else ""))
    for view in views:
        _print_run(view, is_live=bool(live))
    if needs:
        print(f"\n{paint('Needs you', 'bold')}")
        for task, need in needs.items():
            print(wrapped(f"{one_line(task.id)}: {need_line(need, in_full=True)}", "  "))
    if branches:
        rows = [[k.id, k.work.ref.title, str(k.work.branch), k.state] for k in branches]
        print("\n" + table(["Kept", "Title", "Branch", "State"], rows, "<*<<"))
    if needs or branches:
        print("\n`taskgraph review` shows the work, and what you can do with it.")
    if (needs or branches) and not live:
        print(one_line(f"To carry on: {hints.carry_on()}"))
    return None


def _print_run(view: RunView, *, is_live: bool) -> None:
    view.status = view.status or (None if is_live else "killed")
    print(f"{paint(f'Run {view.id}', 'bold')} · {when(view)}")
    print(" · ".join(filter(None, (summary_line(view), cap_phrase(view)))))
    rows = [
        [t.ref.id, t.ref.title, t.phase, dollars(sum(agent.micros for agent in t.agents))]
        for t in view.tasks.values()
        if t.phase and is_live
    ]
    if rows:
        print("\n" + table(["Task", "Title", "Phase", "Cost"], rows, "<*<>"))


def logs(
    task_id: IdArgument,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on as it works.")] = False,
    tag: TagOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what the agents did on a task, in the last run that worked on it."""
    opened = open_project(project)
    task = opened.graph(tag).get(task_id).top
    run_id, part = _last_part(opened, task)
    folder = Ledger(opened, run_id).logs
    if not folder.exists():
        raise TaskgraphError(f"The logs of run {run_id} are gone.", "Only recent runs keep theirs.")
    if as_json:
        agents = [
            agent_json(agent) | {"events": [*LogReader(folder / f"{agent.id}.jsonl").new_lines()]}
            for agent in part.agents
        ]
        print_json(id=task.id, run=run_id, agents=agents)
        return
    printer = _LogPrinter(folder)
    printer.print_new(part)
    while follow and part.outcome is None and Marker(opened, run_id).is_live:
        time.sleep(0.25)
        part = _part_in(opened, run_id, task) or part
        printer.print_new(part)


class _LogPrinter:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._open: dict[str, tuple[LogReader, Transcript]] = {}
        self._closed: set[str] = set()

    def print_new(self, part: TaskView) -> None:
        for agent in part.agents:
            if agent.id not in self._closed:
                self._print_agent(agent)

    def _print_agent(self, agent: AgentView) -> None:
        if agent.id not in self._open:
            reader = LogReader(self._folder / f"{agent.id}.jsonl")
            self._open[agent.id] = (reader, backend_for(Settings()).transcript())
            print(paint(one_line(f"── {agent.role}, iteration {agent.iteration or '-'}"), "bold"))
        reader, transcript = self._open[agent.id]
        for line in reader.new_lines(finished=bool(agent.outcome)):
            for event in transcript.events(line):
                for text in log_lines(event):
                    print(text, flush=True)
        if agent.outcome:
            self._closed.add(agent.id)
            errors = self._folder / f"{agent.id}.err"
            if errors.exists():
                print(safe(errors.read_text(errors="replace")[-2000:]), end="")
            print(one_line(" · ".join([agent.outcome, *agent_facts(agent)])) + "\n")


def _last_part(project: Project, task: Task) -> tuple[str, TaskView]:
    """The last run that worked on the task, and what it did there."""
    for run_id in reversed(run_ids(project)):
        if part := _part_in(project, run_id, task):
            return run_id, part
    raise TaskgraphError(
        f"No agent has worked on task {task.id} in this clone.",
        f"Start one with `taskgraph loop --id {shlex.quote(task.id)}`.",
    )


def _part_in(project: Project, run_id: str, task: Task) -> TaskView | None:
    for part in RunView.read(project, run_id, calls=False).tasks.values():
        if part.agents and part.ref.tag == task.graph.tag and task.graph.locate(part.ref) is task:
            return part
    return None
