"""Each way to install gives a working command, outside the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from support.repo import BIN, Repo, task
from support.tools import SOURCE, TOOLS, need

pytestmark = pytest.mark.skipif(
    not os.environ.get("CI"), reason="these download packages: run `CI=true tests/run`"
)


@pytest.fixture
def source(folder):
    """A copy of the checkout, as a repository of its own."""
    names = ("taskgraph_git", "hooks", "pyproject.toml", "README.md", "LICENSE", "install.sh")
    copy = Repo.create(folder / "source")
    copy.run("cp", "-R", *(SOURCE / name for name in names), copy.path)
    copy.commit()
    return copy.path


def install(*argv, **env):
    """With this machine's own settings, which say where packages come from."""
    done = subprocess.run(argv, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def with_script(source, python, target):
    env = {"PYTHON": str(python), "XDG_DATA_HOME": str(target), "XDG_BIN_HOME": f"{target}/bin"}
    install(source / "install.sh", **env)
    assert f'export PATH="{target}/bin:$PATH"' in install(source / "install.sh", **env)


def with_pip(what, python, target):
    install(python, "-m", "venv", target)
    install(target / "bin/pip", "install", what)


def as_wheel(source, python, target):
    install(BIN / "pip", "wheel", "--no-deps", "--wheel-dir", source / "dist", source)
    with_pip(next((source / "dist").iterdir()), python, target)


def from_git(source, python, target):
    with_pip(f"git+{source.as_uri()}", python, target)


def with_pipx(source, python, target):
    env = {"PIPX_HOME": f"{target}/pipx", "PIPX_BIN_DIR": f"{target}/bin", "PIPX_MAN_DIR": target}
    install(BIN / "pipx", "install", "--python", python, source, **env)


def with_uv(source, python, target):
    env = {"UV_TOOL_DIR": f"{target}/uv", "UV_TOOL_BIN_DIR": f"{target}/bin"}
    install(BIN / "uv", "tool", "install", "--python", python, source, **env)


@pytest.mark.parametrize("way", [with_script, as_wheel, from_git, with_pipx, with_uv])
def test_demo_and_init_work(repo, folder, source, way):
    target = folder / "installed here"
    way(source, sys.executable, target)
    shutil.rmtree(source)
    repo.env["PATH"] = os.environ["PATH"].replace(str(BIN), "/nonexistent")
    shown = repo.run(target / "bin/taskgraph", "demo", env={"TASKGRAPH_DEMO_STEP": "0"}).stdout
    assert all(text in shown for text in ("7 tasks completed", "Clash in task 8", "That is all"))
    repo.run(target / "bin/taskgraph", "init")
    repo.run(target / "bin/taskgraph", "doctor")


def test_the_script_replaces_an_install_on_an_older_python(folder, source):
    older = need(
        TOOLS / "older-python/bin/python", "Python 3.14", "tests/run gets it with micromamba"
    )
    venv = folder / "taskgraph/venv"
    install(older, "-m", "venv", venv)
    env = {"PYTHON": str(older), "XDG_DATA_HOME": str(folder), "XDG_BIN_HOME": f"{folder}/bin"}
    refused = subprocess.run([source / "install.sh"], env=os.environ | env, capture_output=True)
    assert refused.returncode == 1 and b"No Python 3.15 or later" in refused.stderr
    assert "3.14" in install(venv / "bin/python", "-V")

    with_script(source, sys.executable, folder)
    assert install(folder / "bin/taskgraph", "--version").startswith("taskgraph ")


def test_the_github_actions_script(repo, folder, source):
    repo.plan(task(1), task(2), task(3))
    repo.git("branch", "side")
    repo.on("side", lambda: repo.edit_by_hand(lambda tasks: tasks.insert(0, task(4, title="New"))))
    repo.on("main", "add-task --title Other")
    script = (SOURCE / "action.yml").read_text().partition("run: |")[2]
    env = {"PYTHON": sys.executable, "PROJECT": str(repo.path), "BASE": "main", "HEAD": "side"}
    env |= {"RUNNER_TEMP": str(folder), "GITHUB_ACTION_PATH": str(source)}
    done = subprocess.run(
        ["bash", "-ec", script], env=os.environ | env, capture_output=True, text=True
    )
    assert done.returncode == 1 and "2 tasks have the id 4" in done.stdout, done.stderr
