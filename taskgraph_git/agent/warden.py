"""Outlives a killed run, to stop its agents: left alone, Claude Code keeps spending.

The run starts this with a pipe as its input. The pipe closes when the run dies.
"""

import sys
from pathlib import Path

from taskgraph_git.tasks.project import Project

# The mark of our own git commands, which are left to finish.
GIT_MARK = "git"


def clear_up(project: Project, run_id: str) -> None:
    from taskgraph_git.agent import processes
    from taskgraph_git.agent.accounts import close_books
    from taskgraph_git.spend.ledger import Ledger

    variable = processes.mark_variable(run_id)
    agents = processes.Family(variable, GIT_MARK.__ne__)
    agents.interrupt()
    agents.wait(processes.GRACE_SECONDS)
    agents.kill()
    close_books(Ledger(project, run_id))
    processes.Family(variable, GIT_MARK.__eq__).wait(10)


if __name__ == "__main__":
    sys.stdin.buffer.read()
    clear_up(Project(Path(sys.argv[1])), sys.argv[2])
