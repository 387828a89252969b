"""A run as lines of text: for pipes, CI, --plain, and the dashboard's own log."""

import threading
import time
from contextlib import suppress
from typing import NamedTuple, TextIO

from taskgraph_git.spend.view import AgentView, RunView
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.ui.run_words import agent_facts
from taskgraph_git.ui.text import count, duration, fit, one_line, paint, safe, width

_ROLE_NAMES = {"qa": "QA"}
_OUTPUT_LINES = 8


class Line(NamedTuple):
    text: str
    style: str = ""  # Of its first word.


def lines_for(event: Json, view: RunView) -> list[Line]:
    kind = event["type"]
    if kind == "agent_started":
        return _started(view.agents[event["agent"]], event["taskId"], event["title"], view)
    if kind == "agent_ended":
        return _ended(view.agents[event["agent"]], event["denied"], view)
    if kind == "notice":
        return _paragraph("Note:", event["text"], "dim")
    if kind == "flaky":
        text = (
            f"The check is flaky: it failed, and then passed on the same code.\n{event['output']}"
        )
        return _paragraph("!", text.strip(), "yellow")
    if kind == "paused":
        until = time.strftime("%a %H:%M", time.localtime(event["until"]))
        left = duration((event["until"] - time.time()) * 1000)
        return [Line(f"! {event['cause']}. Waiting {left}, until {until}.", "yellow")]
    if kind in ("conflict", "sent_back", "reviewed", "task_ended"):
        return _about_a_task(event, view)
    return []


def _about_a_task(event: Json, view: RunView) -> list[Line]:
    kind = event["type"]
    task = f"Task {one_line(event['task'][1])}"
    if kind == "conflict":
        return [Line(one_line(f"! {task} conflicts in {', '.join(event['paths'][:5])}"), "yellow")]
    if kind == "sent_back":
        return _paragraph("!", f"{task} goes back, because {event['reason']}", "yellow")
    if kind == "reviewed":
        if event["score"] is None:
            return [Line(f"✗ {task} got no QA score", "red")]
        passed = event["score"] >= event["threshold"]
        text = f"{task} scored {event['score']:.4g} in QA, and needs {event['threshold']}"
        return [Line(f"✓ {text}", "green") if passed else Line(f"✗ {text}", "red")]
    return _task_ended(task, event, view)


def _name(agent: AgentView, view: RunView) -> str:
    role = _ROLE_NAMES.get(agent.role, agent.role.capitalize())
    name = f"Iteration {agent.iteration}" if agent.role == "developer" else role
    return f"{name} · task {one_line(agent.task.id)}" if agent.task and view.workers else name


def _started(agent: AgentView, task_id: str, title: str, view: RunView) -> list[Line]:
    if agent.role == "planner":
        return [Line(one_line(f"Planning{f' task {task_id}' if task_id else ''}…"), "dim")]
    if agent.role != "developer":
        return []
    title = one_line(title)
    if view.workers:
        return [Line(f"▶ {_name(agent, view)} · {title}", "cyan")]
    lines = [Line(f"Iteration {agent.iteration} of {view.limit}")]
    return [*lines, Line(f"  Task {one_line(task_id)}: {title}")] if agent.task else lines


def _ended(agent: AgentView, denied: list[str], view: RunView) -> list[Line]:
    if agent.outcome == "no-session":
        return [Line("! The session could not be resumed, so a new one starts.", "yellow")]
    mark, style = ("✓", "green") if agent.outcome == "success" else ("✗", "red")
    line = Line(f"{mark} {' · '.join([_name(agent, view), *agent_facts(agent)])}", style)
    return [
        line,
        *(Line(one_line(f"! Permission denied: {use[:200]}"), "yellow") for use in denied),
    ]


def _task_ended(task: str, event: Json, view: RunView) -> list[Line]:
    outcome = event["outcome"]
    if outcome == "blocked":
        reason = event["reason"].partition("\n")[0]
        return [Line(one_line(f"! {task} is set aside as blocked: {reason}"), "red")]
    if event["needsAttention"]:
        return _paragraph("!", f"{task} waits for you: {event['reason']}", "yellow")
    if not view.workers:
        return []
    if outcome == "done":
        if not event["commits"]:
            return [Line(f"✓ {task} landed · 0 commits: its agent changed nothing", "yellow")]
        return [Line(f"✓ {task} landed · {count(event['commits'], 'commit')}", "green")]
    if outcome == "review":
        return [Line(f"◆ {task} is in review on {event['branch']}", "magenta")]
    if outcome == "held":
        return _paragraph("!", f"{task} cannot land yet: {event['reason']}", "yellow")
    return []


def _paragraph(mark: str, text: str, style: str) -> list[Line]:
    first, *rest = safe(text).split("\n")
    return [
        Line(f"{mark} {first}", style),
        *(Line(f"    {line}") for line in rest[-_OUTPUT_LINES:]),
    ]


class StatusLines:
    """Prints them. In a terminal, one more line that is overwritten shows what is going on."""

    def __init__(self, stream: TextIO, *, verbose: bool) -> None:
        self._stream, self._verbose = stream, verbose
        self._is_terminal = stream.isatty()
        self._has_passing_line = False
        self._lock = threading.Lock()

    def __call__(self, event: Json, view: RunView) -> None:
        kind = event["type"]
        self.show(lines_for(event, view))
        if kind in ("action", "text") and self._verbose and event["text"] != "Thinking":
            task = view.agents[event["agent"]].task
            label = f"  [{one_line(task.id)}] " if task and view.workers else "  "
            self._write("".join(f"{label}{line}\n" for line in safe(event["text"]).splitlines()))
        elif kind == "action" and self._is_terminal:
            self._write(paint(fit(f"  {event['text']}", width() - 1), "dim"))
        elif kind == "paused" and self._is_terminal:
            threading.Thread(target=self._count_down, args=[view], daemon=True).start()
        elif kind == "run_ended":
            self._write("")

    def show(self, lines: list[Line]) -> None:
        for line in lines:
            first, space, rest = line.text.partition(" ")
            self._write(f"{paint(first, line.style)}{space}{rest}\n")

    def _count_down(self, view: RunView) -> None:
        while (left := view.resumes_at - time.time()) > 0 and view.status is None:
            self._write(f"  Going on in {duration(left * 1000)}")
            time.sleep(1)

    def _write(self, text: str) -> None:
        # A closed pipe or terminal is no reason to lose the work that is under way.
        with self._lock, suppress(OSError):
            self._stream.write("\r\x1b[K" + text if self._has_passing_line else text)
            self._has_passing_line = bool(text) and not text.endswith("\n")
            self._stream.flush()
