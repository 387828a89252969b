"""What every command that starts agents does: ask for trust, show the run, and catch signals."""

import signal
import sys
import threading
from collections.abc import Callable
from functools import partial

import typer

from taskgraph_git.agent.run import Run
from taskgraph_git.agent.settings import Settings
from taskgraph_git.agent.trust import Trust, without_secrets
from taskgraph_git.cli.common import interactive
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.loop.gate import Ask
from taskgraph_git.loop.preflight import billing_notices
from taskgraph_git.tasks.project import Project
from taskgraph_git.ui.check_in import ask_in_terminal
from taskgraph_git.ui.status_lines import StatusLines
from taskgraph_git.ui.text import one_line, paint, wrapped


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
    reach = (
        "They can run any command as you, unless you use --sandbox."
        if settings.allowed_tools is None
        else "They can use the tools in loop.allowedTools."
    )
    print(wrapped(f"Agents work in {project.root} without asking for permission. {reach}"))
    if trust.commands:
        print("The project also has these run:")
    for name, command in trust.commands:
        print(f"  {one_line(name)}\n    {one_line(without_secrets(name, command))}")


def watch(
    run: Run,
    command: str,
    work: Callable[[Ask | None], None],
    *,
    dashboard: bool = False,
    verbose: bool = False,
    as_json: bool = False,
) -> TaskgraphError | None:
    """Do `work` inside the run. Returns the error that ended it, which is in its view too."""
    failures: list[BaseException] = []
    ask: Ask | None = None

    def guarded() -> None:
        try:
            with run.active(command):
                for text in billing_notices():
                    run.notice(text)
                work(ask)
        except BaseException as error:
            failures.append(error)

    # In a thread of its own, no signal can stop it between two steps that belong together.
    worker = threading.Thread(target=guarded)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As by nohup.
            signal.signal(number, lambda *_: run.interrupted.set())
    lines = StatusLines(sys.stderr if as_json else sys.stdout, verbose=verbose)
    if dashboard:
        from taskgraph_git.ui.dashboard import Dashboard

        app = Dashboard(run, worker)
        ask = app.ask
        try:
            app.run()
        finally:
            if worker.is_alive():
                run.interrupted.set()
                worker.join()
        lines.show(app.notices)
    else:
        ask = partial(ask_in_terminal, interrupted=run.interrupted) if interactive() else None
        run.listeners.append(lines)
        worker.start()
        worker.join()
    for failure in failures:
        if not isinstance(failure, TaskgraphError):
            raise failure
        return failure
    return None
