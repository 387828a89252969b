import pytest

from taskgraph_git.config import Settings
from taskgraph_git.install.proposals import propose
from taskgraph_git.tasks.project import Project

NODE = {"package.json": '{"scripts": {"test": "jest"}, "dependencies": {}}'}
PYTHON = {"pyproject.toml": "[project]\ndependencies = ['pytest']\n"}
PIP = {".venv/pyvenv.cfg": "", ".venv/bin/pip": ""}
BUILT = {
    "package.json": '{"scripts": {"test": "jest", "build": "tsc -b"}}',
    "packages/core/package.json": '{"main": "dist/index.js"}',
    ".gitignore": "dist/\n",
}


@pytest.mark.parametrize(
    ("files", "check", "setup"),
    [
        ({}, None, None),
        (NODE, "npm test", "npm install --no-package-lock"),
        (NODE | {"package-lock.json": ""}, "npm test", "npm ci"),
        (NODE | {"package-lock.json": "", ".gitignore": "*-lock.json"}, "npm test", "npm install"),
        (BUILT | {"package-lock.json": ""}, "npm test", "npm ci && npm run build"),
        (NODE | {"yarn.lock": ""}, "yarn test", "yarn install --frozen-lockfile"),
        (
            NODE | {"pnpm-lock.yaml": ""},
            "pnpm test",
            "pnpm install --config.confirmModulesPurge=false --frozen-lockfile",
        ),
        (PYTHON, "python3 -m pytest", None),
        (PYTHON | {"uv.lock": ""}, "uv run pytest", "uv sync --inexact"),
        (PYTHON | {"poetry.lock": ""}, "poetry run pytest", "poetry install"),
        (
            PYTHON | PIP | {"uv.lock": ""},
            ".venv/bin/python -m pytest",
            ".venv/bin/python -m pip install -q -e .",
        ),
        ({"Makefile": "test:\n", "go.mod": ""}, "make test", None),
    ],
)
def test_from_the_projects_files(repo, monkeypatch, files, check, setup):
    for tool in ("uv", "poetry"):
        repo.write(f"../tools/{tool}", "").chmod(0o755)
    monkeypatch.setenv("PATH", str(repo.path.parent / "tools"), prepend=":")
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    for name, text in files.items():
        repo.write(name, text)
    repo.commit()
    found = propose(Project(repo.path), Settings())
    assert (found.get("verifyCommand"), found.get("setupCommand")) == (check, setup)


@pytest.fixture
def npm_project(repo):
    repo.write("package.json", NODE["package.json"])
    repo.write("package-lock.json", "{}")
    repo.commit()


def test_init_sets_them_only_when_told_to(repo, npm_project):
    assert "taskgraph init --setup 'npm ci'" in repo.taskgraph("init").stdout
    assert repo.json("init")["proposedSetupCommand"] == "npm ci"
    assert "Command" not in repo.read(".taskgraph/config.json")
    repo.taskgraph("init", "--yes", "--verify", "true")
    assert '"setupCommand": "npm ci"' in repo.read(".taskgraph/config.json")
    assert '"verifyCommand": "true"' in repo.read(".taskgraph/config.json")


def test_go_asks_in_a_terminal_and_commits_the_answer(repo, agent, npm_project):
    repo.write("prd.md", "Build it.")
    agent.does("fail()")
    terminal = repo.in_terminal("go", "prd.md", "--trust", "--plain")
    for question, answer in (("npm test", "n"), ("npm ci", "y")):
        terminal.expect_exact(question)
        terminal.sendline(answer)
    terminal.read()
    config = repo.git("show", "HEAD:.taskgraph/config.json")
    assert ("npm ci" in config, "npm test" in config) == (True, False)
    assert "taskgraph init --verify 'npm test'" in repo.taskgraph("go", "prd.md", code=1).stdout
