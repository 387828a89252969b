"""The MCP server: a thin layer over the functions that the commands use."""

import asyncio
import inspect
import json
import os
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import wraps
from importlib.metadata import version
from itertools import count
from pathlib import Path
from threading import Event
from typing import Annotated, Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from taskgraph_git.actions.apart import run_action
from taskgraph_git.actions.taking import refuse_agents
from taskgraph_git.agent.invoke import Agents, refuse_if_called_by_an_agent
from taskgraph_git.agent.trust import Trust
from taskgraph_git.config import load_settings
from taskgraph_git.errors import TaskgraphError, UsageError
from taskgraph_git.git.unlanded import held_back, unlanded_notices
from taskgraph_git.git.user import current_user
from taskgraph_git.plan import writing
from taskgraph_git.plan.planner import Planner
from taskgraph_git.review.patches import patch_of
from taskgraph_git.review.sheet import Review
from taskgraph_git.run.run import Run
from taskgraph_git.spend import usage
from taskgraph_git.tasks import edits
from taskgraph_git.tasks.claims import claim_next, find_next
from taskgraph_git.tasks.export import task_json
from taskgraph_git.tasks.fields import parse_priority, parse_status
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.money import usd
from taskgraph_git.tasks.own_task import as_meant
from taskgraph_git.tasks.project import Project
from taskgraph_git.tasks.reports import REPORT_VARIABLE
from taskgraph_git.tasks.scores import Scores
from taskgraph_git.tasks.statuses import set_statuses
from taskgraph_git.ui.review_views import review_json
from taskgraph_git.ui.usage_views import usage_json

Id = str | int
Count = Annotated[int, Field(ge=1, le=200)] | None
Words = str | list[str] | None
# Set once the client no longer waits for the call, so that its agent stops spending.
_abandoned: ContextVar[Event] = ContextVar("abandoned")
_SECONDS_BETWEEN_REPORTS = 2
_COMPACT = ("id", "title", "status", "priority", "dependencies")
_READING = ("get_tasks", "get_task", "get_usage", "get_review")
_WRITING = ("next_task", "set_task_status", "add_task", "add_note", "parse_prd", "expand_task")
_FOR_PEOPLE = ("approve_task", "retry_task", "undo_task", "stop_task")
_DIFF_KEPT = 100_000


def _split(words: Words) -> list[str]:
    return (words if isinstance(words, str) else ",".join(words or ())).replace(",", " ").split()


def _compact(task: Task, more: list[str] | None = None, scores: Scores | None = None) -> Json:
    if not more:
        return {name: getattr(task, name) for name in _COMPACT}
    full = task_json(task, scores)
    return full if "all" in more else {key: full[key] for key in (*_COMPACT, *more) if key in full}


class Tools:
    """Each docstring is what the model reads about its tool."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._found: Project | None = None

    @property
    def _project(self) -> Project:
        if self._found is None:
            project = Project.find(self._folder)
            named = self._folder or os.environ.get("TASKGRAPH_PROJECT_ROOT")
            self._found = project if named else project.in_main_checkout()
        return self._found

    def get_tasks(self, status: Words = None, fields: Words = None, tag: str | None = None) -> Json:
        """List tasks: id, title, status, priority, dependencies. `status` filters, as in
        'pending,review'. `fields` adds more, as in 'spend,complexity,subtasks', or 'all'."""
        graph, more = self._project.graph(tag), _split(fields)
        wanted = {parse_status(word) for word in _split(status)}
        scores = Scores(self._project, graph) if more else None
        tasks = (task for task in graph.tasks if not wanted or task.status in wanted)
        return {"tag": graph.tag, "tasks": [_compact(task, more, scores) for task in tasks]}

    def get_task(self, id: Id, tag: str | None = None) -> Json:
        """One task, or a subtask such as '3.1', with all its fields."""
        task = self._project.graph(tag).get(str(id))
        return {"task": task_json(task, Scores(self._project, task.graph))}

    def next_task(self, claim: bool = False, tag: str | None = None) -> Json:
        """The best task to start now. `claim` sets it in progress, so that nobody else gets it."""
        if claim:
            task = claim_next(self._project, tag, current_user(self._project.root), held_back)
        else:
            task = find_next(self._project, tag, held_back)
        data = task_json(task, Scores(self._project, task.graph)) if task else None
        return {"found": task is not None, "task": data}

    def set_task_status(
        self, id: Id, status: str, tag: str | None = None, no_changes: str | None = None
    ) -> Json:
        """Set pending, in-progress, review, done, deferred, cancelled or blocked, on ids such as
        '3' or '3.1,3.2'. `no_changes` says why a task is done with nothing changed."""
        typed_ids = _split(str(id)) or [""]
        change = set_statuses(self._project, tag, typed_ids, parse_status(status), no_changes)
        answer: Json = {"tasks": [_compact(task) for task in change.named]}
        if notices := list(unlanded_notices(self._project, change.named + change.parents)):
            answer["warnings"] = notices
        return answer

    def add_task(
        self,
        title: str,
        description: str = "",
        details: str = "",
        testStrategy: str = "",
        priority: str = "medium",
        complexity: int | None = None,
        dependencies: list[Id] | str | None = None,
        tag: str | None = None,
    ) -> Json:
        """Add a task. `complexity`, from 1 to 10, picks the model that the loop gives it."""
        if complexity is not None and not 1 <= complexity <= 10:
            raise UsageError(f"complexity cannot be {complexity}.", "Use 1 to 10.")
        values = {"title": title, "description": description, "details": details}
        values |= {"testStrategy": testStrategy, "priority": parse_priority(priority)}
        after = dependencies if isinstance(dependencies, str) else [*map(str, dependencies or ())]
        with self._project.editing_graph(tag, create=True) as graph:
            scored: Json = {"complexity": complexity} if complexity else {}
            task = edits.add_task(graph, values | scored, _split(after))
        return {"task": _compact(task)}

    def add_note(self, id: Id, note: str, tag: str | None = None) -> Json:
        """Append a dated note to a task's details."""
        with self._project.editing_graph(tag) as graph:
            task = graph.get(as_meant(graph, str(id)))
            edits.add_note(task, note, by_agent=self._project.report is not None)
        return {"task": _compact(task)}

    def parse_prd(
        self,
        file: str,
        num_tasks: Count = None,
        append: bool = False,
        force: bool = False,
        tag: str | None = None,
    ) -> Json:
        """Plan tasks from a PRD file, with a paid model. If there are tasks already, `append`
        adds to them and `force` replaces them."""
        path = self._project.root / file
        return self._plan(
            "parse-prd",
            tag,
            lambda p: writing.parse_prd(p, path, number=num_tasks, append=append, force=force),
        )

    def expand_task(
        self, id: Id, num: Count = None, prompt: str | None = None, tag: str | None = None
    ) -> Json:
        """Split a task into subtasks, with a paid model."""
        return self._plan(
            "expand", tag, lambda p: writing.expand(p, [p.graph.get(str(id))], num, prompt)
        )

    def get_usage(self, by: str = "model", since: str | None = None) -> Json:
        """What all runs cost, by provider, model, role, task, day or run. `since` is a date, or a
        span such as '7d'."""
        if by not in usage.GROUPINGS:
            raise UsageError(f'by cannot be "{by}".', f"Use one of: {', '.join(usage.GROUPINGS)}.")
        return usage_json(by, *usage.totals(self._project, by, usage.parse_since(since)))

    def get_review(self, id: Id | None = None, diff: bool = False, tag: str | None = None) -> Json:
        """What needs the user after a run, then what landed, with answers, findings and flags.
        With `id`, one task, and `diff` adds its change."""
        graph = self._project.graph(tag)
        review = Review(self._project, graph)
        if id is None:
            return review_json(review.of_recent_runs())
        task = graph.get(str(id))
        answer = review_json(review.of_task(task))
        if diff:
            answer["diff"] = patch_of(self._project, task)[:_DIFF_KEPT]
        return answer

    def approve_task(self, id: Id, tag: str | None = None) -> Json:
        """Check a task's held work, and land it on the user's branch. Only if the user says so."""
        return self._act("approve", id, tag)

    def retry_task(
        self, id: Id, message: str = "", model: str | None = None, tag: str | None = None
    ) -> Json:
        """Open a blocked or held task again, with the user's answer or hint, or another model."""
        return self._act(
            "retry", id, tag, f"--message={message}", *([f"--model={model}"] if model else [])
        )

    def undo_task(self, id: Id, message: str = "", tag: str | None = None) -> Json:
        """Land a checked revert of one task, and open it again. Only if the user says so."""
        return self._act("undo", id, tag, f"--message={message}", "--yes")

    def stop_task(self, id: Id, tag: str | None = None) -> Json:
        """Interrupt one running task. It is deferred, and its work is kept."""
        return self._act("stop", id, tag)

    def _act(self, name: str, task_id: Id, tag: str | None, *flags: str) -> Json:
        refuse_agents(self._project, name)
        graph = self._project.graph(tag)
        output = run_action(self._project, graph.tag, name, str(task_id), *flags, "--json")
        return {key: value for key, value in json.loads(output).items() if key != "schemaVersion"}

    def _plan(self, name: str, tag: str | None, work: Callable[[Planner], list[Task]]) -> Json:
        project = self._project
        refuse_if_called_by_an_agent(project)
        settings = load_settings(project)
        trust = Trust(project, settings)
        if trust.commands and not trust.holds:
            raise TaskgraphError(
                trust.refusal().message, f"Ask the user to run `taskgraph {name}` in a terminal."
            )
        tag = project.current_tag(project.read(), tag)
        run = Run(project, tag, settings, budget=settings.planning_budget)
        run.interrupted = _abandoned.get()
        agents = Agents(run)
        with agents.active(name):
            planner = Planner(agents)
            tasks = work(planner)
        return {"tasks": [*map(_compact, tasks)], "usd": usd(run.spent), "clashes": planner.clashes}


def _answering(tool: Callable[..., Json]) -> Callable[..., Awaitable[str]]:
    @wraps(tool)
    async def answer(context: Context, **arguments: Any) -> str:
        _abandoned.set(Event())
        progress = asyncio.create_task(_report_progress(context))
        try:
            # Without spaces, because the caller pays for every token.
            return json.dumps(await asyncio.to_thread(tool, **arguments), separators=(",", ":"))
        except TaskgraphError as error:
            raise ToolError(f"{error.message} {error.hint}") from None
        except OSError as error:
            raise ToolError(f"{error.filename}: {error.strerror}.") from None
        finally:
            progress.cancel()
            _abandoned.get().set()

    # The server passes its context to a tool that asks for one, and hides that from the model.
    own = inspect.signature(tool)
    context = inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=Context)
    parameters = [*own.parameters.values(), context]
    answer.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
    answer.__annotations__ = {**tool.__annotations__, "context": Context}
    return answer


async def _report_progress(context: Context) -> None:
    """A client cancels a call of which it hears nothing, though the plan is paid for."""
    for step in count(1):
        await asyncio.sleep(_SECONDS_BETWEEN_REPORTS)
        await context.report_progress(step, message="Still working")


def serve(folder: Path | None) -> None:
    server = MCPServer("taskgraph", version=version("taskgraph-git"), log_level="CRITICAL")
    tools = Tools(folder)
    # An agent of the loop would pay for the others in every call, and be refused.
    for name in (*_READING, *_WRITING, *(() if os.environ.get(REPORT_VARIABLE) else _FOR_PEOPLE)):
        tool = getattr(tools, name)
        server.add_tool(
            _answering(tool),
            description=" ".join(tool.__doc__.split()),
            annotations=ToolAnnotations(read_only_hint=name in _READING),
            structured_output=False,
        )
    server.run()
