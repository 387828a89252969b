"""What the docs show is true."""

import json
import re
import sys

import pytest

from support.repo import task
from support.tools import SOURCE

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").glob("*.md"))]
# These have tests of their own, or are the tests.
RUN_ELSEWHERE = ("./install.sh", "tests/run", "benchmarks/run", "claude ", "taskgraph --install-")
ANSWERS = """
    entry = {"id": 3, "title": "Planned", "description": "D", "complexity": 4, "dependencies": []}
    entry |= {"testStrategy": "T"}
    scores = {"complexityScore": 4, "recommendedSubtasks": 2}
    scores |= {"expansionPrompt": "", "reasoning": ""}
    if role == "developer":
        finish()
    else:
        analysis = [{"taskId": id, **scores} for id in range(1, 9)]
        answer = {"tasks": [entry], "subtasks": [entry], "complexityAnalysis": analysis}
        result(structured_output=answer | {"score": 90, "findings": []})
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def spend_on_two_branches(repo):
    repo.commit()
    repo.git("branch", "laptop")
    for branch, usd in (("laptop", 1), ("main", 2)):
        repo.on(branch, lambda usd=usd: repo.add_spend(1, usd))


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "sh")], ids=lambda page: page.name)
def test_the_commands_run(repo, agent, page):
    agent.does(ANSWERS)
    repo.write("prd.md", "An app for notes")
    repo.write(".gitignore", "report.html\n")
    make = agent.program.with_name("make")
    make.write_text("#!/bin/sh\ntest -f README.md\n")
    make.chmod(0o755)
    if page.name != "README.md":
        repo.plan(*(task(id) for id in range(1, 4)))
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("git merge laptop"):
            spend_on_two_branches(repo)
        if not line.startswith(RUN_ELSEWHERE):
            trusted = re.sub(r"^taskgraph (loop|go)", r"\g<0> --trust", line)
            repo.run("sh", "-c", trusted, code=int("# stops" in line))


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "json")], ids=lambda p: p.name)
def test_the_json_is_accepted(repo, page):
    repo.plan()
    for text in blocks(page, "json"):
        names = {"master": "tasks/tasks.json", "loop": "config.json", "sonnet": "prices.json"}
        repo.write(f".taskgraph/{names[next(iter(json.loads(text)))]}", text)
        repo.taskgraph("validate")
        repo.taskgraph("models")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [heading.replace(" ", "-") for heading in headings]


def test_the_command_reference_is_current(repo):
    made = repo.run(sys.executable, SOURCE / "docs/scripts/reference.py").stdout
    assert made == (SOURCE / "docs/commands.md").read_text()
