"""Faults in a tasks file as text."""

from taskgraph_git.tasks.file import DEFAULT_TAG
from taskgraph_git.tasks.problems import Problem
from taskgraph_git.ui.text import one_line, paint, wrapped


def problem_lines(problems: list[Problem]) -> list[str]:
    lines = []
    for problem in problems:
        tag = "" if problem.tag in (None, DEFAULT_TAG) else f"[{problem.tag}] "
        text = wrapped(one_line(tag + problem.message), "  ")
        lines += [f"{paint('✗', 'red')} {text[2:]}", paint(f"    {one_line(problem.hint)}", "dim")]
    return lines
