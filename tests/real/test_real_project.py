"""The main job on click, from its source package, as a new user would do it."""

import os
import sys
import tarfile

import pytest

from support.mock_api import bash
from support.models import FINISH

CLICK = "click==8.5.1"
WORK = {
    "Break a helper": "echo 'def unstyle(text): return text' >> src/click/termui.py",
    "Add a constant": (
        "echo 'ANSWER = 42' >> src/click/globals.py && "
        "echo 'def test_it(): from click.globals import ANSWER' > tests/test_answer.py"
    ),
    "Add a module": (
        "echo 'from click.globals import ANSWER' > src/click/extra.py && "
        "echo 'def test_it(): import click.extra' > tests/test_extra.py"
    ),
}


def developer(question):
    if question.turn:
        return "Done."
    return bash(f"{WORK[question.task['title']]} && {FINISH}")


@pytest.mark.skipif(
    not os.environ.get("CI"), reason="it downloads packages: run `CI=true tests/run`"
)
def test_a_python_project_with_an_editable_install(repo, api, folder):
    # The machine's own settings say where packages come from.
    outside = {**os.environ, "VIRTUAL_ENV": str(repo.path / ".venv")}
    sources = ("--no-deps", "--no-binary", "click", "--dest", folder)
    repo.run(sys.executable, "-m", "pip", "download", *sources, CLICK, env=outside)
    with tarfile.open(next(folder.glob("click-*.tar.gz"))) as archive:
        archive.extractall(folder / "source")
    repo.run("cp", "-R", f"{next((folder / 'source').iterdir())}/.", repo.path)
    repo.write(".gitignore", "__pycache__/\n.venv/\n")
    repo.commit("click")
    repo.run(sys.executable, "-m", "venv", "--without-pip", ".venv")
    pip = (sys.executable, "-m", "pip", "--python", ".venv/bin/python")
    repo.run(*pip, "install", "-e", ".", "pytest", env=outside)
    repo.env["VIRTUAL_ENV"] = outside["VIRTUAL_ENV"]
    repo.env["PATH"] = f"{repo.path}/.venv/bin{os.pathsep}{repo.env['PATH']}"

    repo.hand_to_ordinary_user()
    assert "python3 -m pytest" in repo.taskgraph("init", "--yes").stdout
    for title in WORK:
        after = ("--depends-on", 2) if title == "Add a module" else ()
        repo.taskgraph("add-task", "--title", title, *after)
    repo.commit("Plan")
    api.model = developer
    repo.parallel("--max-iterations", 1, code=1, timeout=600)

    assert repo.statuses(revision="HEAD") == {"1": "blocked", "2": "done", "3": "done"}
    assert [iterations for _, iterations in repo.spend().values()] == [1, 1, 1]
    assert "the check `python3 -m pytest` failed" in repo.tasks()["1"]["details"]
    assert "test_extra" in repo.run("python3", "-m", "pytest").stdout
