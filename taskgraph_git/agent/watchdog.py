"""Clears up after a run that was killed. Left alone, its agents would go on spending."""

import sys
from pathlib import Path

from taskgraph_git.agent.backends import backend_for
from taskgraph_git.agent.books import close_books
from taskgraph_git.config import Settings
from taskgraph_git.git.ignoring import ignore_for_now
from taskgraph_git.run import processes
from taskgraph_git.spend.ledger import Ledger
from taskgraph_git.tasks.project import Project


def clear_up(project: Project, run_id: str) -> None:
    variable = processes.mark_variable(run_id)
    agents = processes.Family(variable, lambda mark: mark != processes.GIT_MARK)
    agents.interrupt()
    agents.wait(processes.GRACE_SECONDS)
    agents.kill()
    backend = backend_for(Settings())
    close_books(Ledger(project, run_id), backend)
    backend.tidy_up(project.root, was_cut_off=True)
    if project.git_common_dir:
        ignore_for_now(project.git_common_dir, ())
    processes.Family(variable, lambda mark: mark == processes.GIT_MARK).wait(10)


if __name__ == "__main__":
    clear_up(Project(Path(sys.argv[1])), sys.argv[2])
