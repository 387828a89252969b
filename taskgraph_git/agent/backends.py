"""Which backend a project uses."""

from taskgraph_git.agent.backend import Backend
from taskgraph_git.agent.claude.backend import Claude
from taskgraph_git.config import Settings


def backend_for(settings: Settings) -> Backend:
    return Claude(settings)
