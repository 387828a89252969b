"""What git calls for each merge. It runs once per rebased commit, so it starts without typer."""

import os
import sys
from pathlib import Path

from taskgraph_git.config import merge_rules
from taskgraph_git.errors import TaskgraphError, UsageError
from taskgraph_git.merge.files import Merged
from taskgraph_git.merge.rules import Rules
from taskgraph_git.merge.versions import merge_versions
from taskgraph_git.resolve.repository import RunningMerge
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.jsontext import JsonText
from taskgraph_git.tasks.project import Project
lazy from taskgraph_git.git.command import Git
lazy from taskgraph_git.git.operations import operation_in
lazy from taskgraph_git.resolve import record
lazy from taskgraph_git.ui import clash_views
lazy from taskgraph_git.ui.text import count, news_line, one_line

_MOST_LINES = 20


def run(arguments: list[str]) -> int:
    if len(arguments) not in (3, 4):
        raise UsageError(
            "merge-driver takes BASE OURS THEIRS [PATH].",
            "git calls it; `taskgraph init` sets that up.",
        )
    base, ours, theirs = map(Path, arguments[:3])
    name = arguments[3] if arguments[3:] else ".taskgraph/tasks/tasks.json"
    rules = _rules(Project.around_tasks_file(Path(name)))
    old, mine, other = map(disk.read_limited, (base, ours, theirs))
    # git sets this for what it starts. Called by hand, the three files are all there is.
    running = RunningMerge(Path.cwd(), name, mine, other) if "GIT_EXEC_PATH" in os.environ else None
    try:
        text, merged = merge_versions(old, mine, other, rules, running)
    except OSError:
        raise
    except Exception as error:  # Whatever went wrong, our side alone must never pass for a merge.
        _say(f"taskgraph: {name}: {error} Merging it as text.")
        return _merge_as_text(base, ours, theirs)
    ours.write_bytes(text)
    if (merged.clashes or merged.news) and not (running and running.merges_bases()):
        _report(name, merged)
    if merged.clashes and running:
        record.add(running.git_dir, mine, other)
    return 1 if merged.clashes else 0


def _rules(project: Project) -> Rules:
    try:
        return merge_rules(project)
    except TaskgraphError as error:
        _say(f"taskgraph: {error.message} Every clash is flagged.")
        return Rules()


def _merge_as_text(base: Path, ours: Path, theirs: Path) -> int:
    labels = ("-L", "ours", "-L", "base", "-L", "theirs")
    if Git(Path()).attempt("merge-file", *labels, "--", *map(str, (ours, base, theirs))).returncode:
        return 1
    try:
        # A clean result that is JSON again is how rerere replays a resolution.
        JsonText(disk.read_limited(ours), "the merged text")
    except TaskgraphError as error:
        _say(f"taskgraph: {error.message}")
        return 1
    return 0


def _report(name: str, merged: Merged) -> None:
    lines = [f"taskgraph: {news_line(*news)}" for news in merged.news[:_MOST_LINES]]
    if len(merged.news) > _MOST_LINES:
        lines.append(f"taskgraph: and {len(merged.news) - _MOST_LINES:,} more")
    if merged.clashes:
        operation = operation_in(Project(Path.cwd()).git_dir)
        lines += [clash_views.summary(clash, operation) for clash in merged.clashes[:_MOST_LINES]]
        found = count(len(merged.clashes), "clash", "clashes")
        lines += [f"{found} in {name}; the rest is merged.", clash_views.next_steps(merged.clashes)]
    print("\n".join(lines), file=sys.stderr)


def _say(line: str) -> None:
    print(one_line(line), file=sys.stderr)
