"""`validate`."""

from contextlib import nullcontext
from functools import partial
from typing import Annotated

import typer

from taskgraph_git.cli.common import JsonOption, ProjectOption, git_of, open_project, print_json
from taskgraph_git.errors import UsageError
from taskgraph_git.tasks.problems import Problem, find_problems, repeated_keys
from taskgraph_git.tasks.project import Project
from taskgraph_git.ui.problem_views import problem_lines
from taskgraph_git.ui.text import count, one_line, paint
lazy from taskgraph_git.config import merge_rules
lazy from taskgraph_git.git.history import open_history
lazy from taskgraph_git.git.published import published_refs
lazy from taskgraph_git.resolve.duplicates import repair
lazy from taskgraph_git.resolve.server import merge_problems
lazy from taskgraph_git.resolve.versions import Timeline


def validate(
    merge: Annotated[
        tuple[str, str] | None,
        typer.Option(
            "--merge", metavar="BASE HEAD", help="Check a server's merge of HEAD into BASE."
        ),
    ] = None,
    fix: Annotated[bool, typer.Option("--fix", help="Repair duplicate ids.")] = False,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check every tag for clashes, cycles, dangling links and bad fields. For CI."""
    if merge and fix:
        raise UsageError("--merge and --fix exclude each other.", "Choose one.")
    opened = Project.find(project) if merge else open_project(project)
    fixed = _repair(opened) if fix else []
    if merge:
        problems = _problems_of_merge(opened, *merge)
        place, all_clear = "that merge", "The server's merge would mean the same as the driver's"
    else:
        file = opened.read()
        problems = find_problems(file) + repeated_keys(file)
        tasks = count(sum(len(file.graph(tag).tasks) for tag in file.tags), "task")
        place, all_clear = file.name, f"{tasks} in {count(len(file.tags), 'tag')}, and no faults"
    if as_json:
        rows = [{k: v for k, v in problem._asdict().items() if k != "keys"} for problem in problems]
        print_json(valid=not problems, problems=rows, **({"fixed": fixed} if fix else {}))
    else:
        verdict = f"{paint('✓', 'green')} {all_clear}"
        if problems:
            verdict = f"{count(len(problems), 'fault')} in {place}"
        print(*map(one_line, fixed), *problem_lines(problems), verdict, sep="\n")
    raise typer.Exit(1 if problems else 0)


def _problems_of_merge(project: Project, base: str, head: str) -> list[Problem]:
    git = git_of(project)
    return merge_problems(git, project.tasks_path_in_git, base, head, merge_rules(project))


def _repair(project: Project) -> list[str]:
    git = git_of(project) if project.checkout else None
    tips = [tip for tip in ("HEAD", "MERGE_HEAD") if git and git.commit_id(tip)]
    published = published_refs(git, git.maybe("symbolic-ref", "HEAD")) if git else []
    history = open_history(git, project.tasks_path_in_git) if git else nullcontext()
    done = []
    with history as log, project.editing() as file:
        for graph in map(file.graph, file.tags):
            lines = repair(graph, partial(Timeline, file, graph, log, tips), published)
            done += [f"[{graph.tag}] {line}" if file.tags[1:] else line for line in lines]
    return done
