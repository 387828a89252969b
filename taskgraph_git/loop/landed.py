"""The intent of the other side of a conflict."""

import re

from taskgraph_git.git.command import Git, literal
from taskgraph_git.loop.work import Work
from taskgraph_git.tasks.export import task_for_prompt
from taskgraph_git.tasks.graph import Graph
from taskgraph_git.tasks.jsontext import Json

_MOST_COMMITS = 15


def landed_since(git: Git, graph: Graph, work: Work) -> list[Json | str]:
    """The tasks, or else the commits, that changed the conflicted files on the user's branch."""
    newest = ("--first-parent", f"-{_MOST_COMMITS}", "--no-show-signature", "--format=%B")
    span = f"{work.base}..{work.merging}"
    found: list[Json | str] = []
    for message in git.paths("log", "-z", *newest, span, "--", *map(literal, work.conflicts[:200])):
        named = re.search(r"^Task: (\S+) ", message, re.MULTILINE)
        task = graph.find(named[1]) if named else None
        found.append(task_for_prompt(task) if task else message.strip()[:1000])
    return found
