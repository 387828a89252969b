"""What every command that starts agents does: ask for trust, show the run, and catch signals."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait

import typer

from taskgraph_git.agent.invoke import Agents
from taskgraph_git.agent.trust import Trust, without_secrets
from taskgraph_git.cli.common import interactive
from taskgraph_git.config import Settings
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.loop.max_cost import Answer, Ask, CheckIn
from taskgraph_git.run.run import Run
from taskgraph_git.tasks.project import Project
from taskgraph_git.ui.check_in import ask_in_terminal
from taskgraph_git.ui.display import Display
from taskgraph_git.ui.status_lines import StatusLines
from taskgraph_git.ui.text import one_line, paint, wrapped
lazy from taskgraph_git.ui.dashboard import Dashboard

_INTERRUPTED = 130


def require_trust(project: Project, settings: Settings, *, given: bool, read_only: bool) -> None:
    """Agents that can only read need it only where the project names commands."""
    trust = Trust(project, settings)
    if trust.holds or (read_only and not trust.commands):
        return
    if not given:
        if not interactive():
            raise trust.refusal()
        _explain(project, settings, trust)
        if not typer.confirm("Trust this project?", default=False):
            raise TaskgraphError(
                "Nothing was run.", "--sandbox or loop.allowedTools narrow the risk."
            )
    trust.remember()


def _explain(project: Project, settings: Settings, trust: Trust) -> None:
    if trust.was_given_before:
        print(paint("The commands that this project configures have changed.", "yellow"))
    reach = "Unless you turn the sandbox off, it confines their commands."
    if settings.allowed_tools is not None:
        reach = "They can use the tools in loop.allowedTools."
    print(wrapped(f"Agents work in {project.root} without asking for permission. {reach}"))
    if trust.commands:
        print("The project also has these run:")
    for name, command in trust.commands:
        print(f"  {one_line(name)}\n    {one_line(without_secrets(name, command))}")


def watch(
    agents: Agents,
    command: str,
    work: Callable[[Ask | None], None],
    *,
    dashboard: bool = False,
    verbose: bool = False,
    as_json: bool = False,
) -> TaskgraphError | None:
    """Do `work` inside the run. Returns the error that ended it, which is in its view too."""
    run = agents.run
    ended: Future[None] = Future()

    def start(ask: Ask | None) -> None:
        # In a thread of its own, no signal can stop it between two steps that belong together.
        threading.Thread(target=_work_to_the_end, args=(agents, command, work, ask, ended)).start()

    _on_signals(run.interrupted.set)
    lines = StatusLines(sys.stderr if as_json else sys.stdout, verbose=verbose)
    if dashboard:
        _show_dashboard(run, start, ended, lines)
    else:
        _show_lines(run, start, ended, lines)
    # Nothing is left to clear up, and the summary may wait on a pipe that nobody reads.
    _on_signals(lambda: os._exit(_INTERRUPTED))
    try:
        ended.result()
    except TaskgraphError as error:
        return error
    return None


def _work_to_the_end(
    agents: Agents,
    command: str,
    work: Callable[[Ask | None], None],
    ask: Ask | None,
    ended: Future[None],
) -> None:
    ended.set_running_or_notify_cancel()
    try:
        with agents.active(command):
            work(ask)
    except BaseException as error:
        ended.set_exception(error)
    else:
        ended.set_result(None)


def _on_signals(react: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        is_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
        if not is_nohup:
            signal.signal(number, lambda *_: react())


def _wait_for(ended: Future[None]) -> None:
    # A signal can reach any thread, and its handler runs only when this one wakes.
    while not wait([ended], timeout=0.1).done:
        pass


def _show_lines(
    run: Run, start: Callable[[Ask | None], None], ended: Future[None], lines: StatusLines
) -> None:
    display = Display(run, lines)

    def ask(question: CheckIn) -> Answer:
        display.catch_up()
        return ask_in_terminal(question, run.interrupted)

    start(ask if interactive() else None)
    _wait_for(ended)
    if not display.catch_up():
        os._exit(_INTERRUPTED)  # An ordinary exit would wait to flush what nobody reads.


def _show_dashboard(
    run: Run, start: Callable[[Ask | None], None], ended: Future[None], lines: StatusLines
) -> None:
    app = Dashboard(run, start, ended)
    ended.add_done_callback(_leave_soon_if_the_terminal_is_gone)
    try:
        app.run()
    finally:
        if ended.running():
            run.interrupted.set()
            _wait_for(ended)
    if not ended.done():
        raise TaskgraphError("The dashboard could not start.", "Run this again with --plain.")
    lines.show(app.notices)


def _leave_soon_if_the_terminal_is_gone(_: Future[None]) -> None:
    """Textual then waits for ever to draw. The delay lets the progress file catch up."""
    timer = threading.Timer(2, lambda: os.isatty(1) or os._exit(_INTERRUPTED))
    timer.daemon = True
    timer.start()
