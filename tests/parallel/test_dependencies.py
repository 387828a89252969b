"""Agents and the check see the worktree's code, through the user's own installation."""

import hashlib
import os
import sys

import pytest

from support.repo import task
from support.tools import program

# Task 1 breaks the check, and task 2 changes the code and its test together.
PYTHON_AGENT = """
    module = next(Path().glob("**/shop/__init__.py"))
    name = "RATE" if task == "1" else "FEE"
    module.write_text(module.read_text().replace(f"{name} = 1", f"{name} = 2"))
    if task == "2":
        write("check.py", "import shop; assert (shop.RATE, shop.FEE) == (1, 2)")
    announce(f"saw-{task}", sh(f"cd / && python3 -Bc 'import shop; print(shop.{name})'"))
    commit(); done()
"""
FINDER = """
import importlib.util, sys
MAPPING = {{'shop': '{path}/shop'}}
class Finder:
    def find_spec(name, *_):
        if name in MAPPING:
            return importlib.util.spec_from_file_location(name, MAPPING[name] + '/__init__.py')
sys.meta_path.append(Finder)
"""


def digest(folder):
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def python_project(repo, environment, layout):
    """With the files that pip writes for an editable install, and for a package with a command."""
    repo.write(f"{'src/' if layout == 'src' else ''}shop/__init__.py", "RATE = 1\nFEE = 1\n")
    repo.write("check.py", "import shop; assert (shop.RATE, shop.FEE) == (1, 1)")
    repo.write("pyproject.toml", "")
    repo.write(".gitignore", "__pycache__/\n.venv/\n.direnv/\n")
    repo.run(sys.executable, "-m", "venv", "--without-pip", environment)
    site = next(environment.glob("lib/*/site-packages"))
    checkout = environment.parent if environment.parent.is_symlink() else repo.path
    if layout == "src":
        (site / "__editable__.shop.pth").write_text(f"{checkout}/src\n")
    else:
        (site / "__editable__.shop.pth").write_text("import __editable___shop_finder\n")
        (site / "__editable___shop_finder.py").write_text(FINDER.format(path=checkout))
    (site / "runner.py").write_text("exec(open('check.py').read())")
    launcher = f"#!/bin/sh\n'''exec' \"{environment}/bin/python\" \"$0\" \"$@\"\n' '''\n"
    (environment / "bin/run-tests").write_text(launcher + "import runner\n")
    (environment / "bin/run-tests").chmod(0o755)
    repo.env["PYTHONDONTWRITEBYTECODE"] = "1"


def activate(repo, environment):
    repo.env["VIRTUAL_ENV"] = str(environment)
    repo.env["PATH"] = f"{environment}/bin{os.pathsep}{repo.env['PATH']}"


@pytest.mark.parametrize(
    ("place", "layout", "is_active", "check"),
    [
        ("my repo/.venv", "src", True, "run-tests"),
        ("my repo/.venv", "flat", False, ".venv/bin/run-tests"),
        ("my repo/not-ignored", "src", False, "'{environment}/bin/run-tests'"),
        ("home/venv", "src", True, "{environment}/bin/run-tests"),
        ("home/venv", "flat", True, "run-tests"),
        ("home/venv", "flat", False, "~/venv/bin/run-tests"),
        ("home/venv", "src", False, ". $HOME/venv/bin/activate; python check.py"),
        ("my repo/.direnv/python", "src", True, "run-tests"),
        ("link/.venv", "src", True, "run-tests"),
        ("link/.venv", "flat", False, ".venv/bin/run-tests"),
    ],
)
def test_an_editable_install(repo, agent, folder, place, layout, is_active, check):
    (folder / "link").symlink_to(repo.path)
    environment = folder / place
    check = check.format(environment=environment)
    repo.plan(task(1), task(2, details="Extend check.py"), verifyCommand=check)
    python_project(repo, environment, layout)
    repo.git("add", "--", ".", ":!not-ignored")
    repo.git("commit", "-qm", "Code")
    if is_active:
        activate(repo, environment)
    before = digest(environment)
    agent.does(PYTHON_AGENT)
    repo.parallel("--max-iterations", 1, code=1)
    assert repo.statuses(revision="HEAD") == {"1": "blocked", "2": "done"}
    assert (agent.wait_for("saw-1"), agent.wait_for("saw-2")) == ("2\n", "2\n")
    repo.run("sh", "-c", check)
    assert digest(environment) == before
    assert repo.git("ls-files", environment.name) == ""


@pytest.mark.parametrize("place", ["my repo/.venv", "home/venv"])
def test_what_is_installed_in_a_worktree_reaches_neither_the_user_nor_the_next_task(
    repo, agent, folder, place
):
    environment = folder / place
    python_project(repo, environment, "src")
    site = "$(python3 -c 'import site; print(site.getsitepackages()[0])')"
    repo.plan(task(1), task(2, 1), task(3, 2), setupCommand=f'touch "{site}/from_setup.py"')
    activate(repo, environment)
    before = digest(environment)
    agent.does(f"""
        sh("python3 -c 'import from_setup, runner'; ! python3 -c 'import from_agent'")
        sh('''touch "{site}/from_agent.py"; echo 'raise' > "{site}/runner.py"; true''')
        finish()
    """)
    repo.parallel(workers=1)
    assert len(agent.calls()) == 3
    assert digest(environment) == before


@pytest.mark.parametrize("where", ["the environment", "the check"])
def test_a_search_path_that_names_the_checkout(repo, agent, where):
    repo.write("src/shop/__init__.py", "RATE = 1\nFEE = 1\n")
    check = "python3 -Bc 'import shop; assert shop.RATE == 1'"
    if where == "the check":
        check = f"PYTHONPATH='{repo.path}/src' {check}"
    repo.plan(task(1), verifyCommand=check)
    repo.env["PYTHONPATH"] = str(repo.path / "src")
    agent.does(PYTHON_AGENT)
    assert "AssertionError" in repo.parallel("--max-iterations", 1, code=1).stdout
    assert repo.statuses(revision="HEAD") == {"1": "blocked"}


@pytest.mark.parametrize("link", ["../packages/core", "{checkout}/packages/core"])
def test_a_node_workspace(repo, agent, folder, link):
    program("node")
    repo.write("packages/core/index.js", "exports.rate = require('inner') + require('linked')")
    repo.write("check.js", "process.exit(require('core').rate === 2 ? 0 : 1)")
    repo.write(".gitignore", "node_modules/\n")
    repo.plan(task(1), task(2), verifyCommand="node check.js")
    repo.write("packages/core/node_modules/inner/index.js", "module.exports = 1")
    repo.write("../neighbour/index.js", "module.exports = 1")
    (repo.path / "node_modules").mkdir()
    (repo.path / "node_modules/core").symlink_to(link.format(checkout=repo.path))
    (repo.path / "node_modules/linked").symlink_to("../../neighbour")
    agent.does("task == '2' or write('packages/core/index.js', 'exports.rate = 3'); finish()")
    repo.parallel("--max-iterations", 1, code=1)
    assert repo.statuses(revision="HEAD") == {"1": "blocked", "2": "done"}
    repo.run("node", "check.js")


def test_a_lock_file_that_git_ignores_reaches_setup(repo, agent):
    repo.write(".gitignore", "package-lock.json\n")
    repo.plan(task(1), setupCommand="test -f package-lock.json")
    repo.write("package-lock.json", "{}")
    repo.parallel()
    assert "package-lock.json" in agent.calls()[0].files


def test_caches_stay_behind_and_a_subfolders_install_changes_nothing(repo, agent):
    repo.plan(task(1), setupCommand="true || cd web && : npm ci")
    for name in ("a/index.js", ".vite/stale.js"):
        repo.write(f"node_modules/{name}", "")
    agent.does("announce('seen', os.listdir('node_modules')); finish()")
    repo.parallel()
    assert agent.wait_for("seen") == "['a']"
