import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from support.agent import Agent
from support.mock_api import MockApi
from support.repo import Repo
from support.screen import Screen
from support.tools import TOOLS, need, program

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def folder():
    """A scratch folder. Unlike tmp_path, an ordinary user can be let in when tests run as root."""
    path = Path(tempfile.mkdtemp(prefix="taskgraph-test-")).resolve()
    yield path
    if not os.environ.get("KEEP_TEST_FOLDERS"):
        shutil.rmtree(path, ignore_errors=True)


@pytest.fixture
def repo(folder):
    """A repository with one commit, and a space in its path."""
    return Repo.create(folder / "my repo")


@pytest.fixture
def agent(repo):
    """A scripted `claude`. Unless told otherwise, it finishes its task for $0.10."""
    return Agent(repo)


@pytest.fixture
def screen(repo, folder):
    screen = Screen(repo, folder / "tmux")
    yield screen
    screen("kill-server", code=None)


@pytest.fixture
def sandbox(repo):
    """The default confinement, which other tests turn off."""
    if sys.platform == "linux":
        bwrap, socat = program("bwrap"), program("socat")
        if subprocess.run([bwrap, "--ro-bind", "/", "/", "--unshare-net", "true"]).returncode:
            pytest.skip("this kernel does not let bubblewrap make namespaces")
        repo.env["PATH"] += f"{os.pathsep}{bwrap.parent}{os.pathsep}{socat.parent}"
    del repo.env["TASKGRAPH_SANDBOX"]


@pytest.fixture
def api(repo, sandbox):
    """The real Claude Code on the repository's PATH, with a scripted model behind it."""
    folder = TOOLS / "claude" / "node_modules" / ".bin"
    need(folder / "claude", "Claude Code", "run tests/run on a machine with npm")
    with MockApi() as server:
        repo.env |= {
            "PATH": f"{folder}{os.pathsep}{repo.env['PATH']}",
            "CLAUDE_CONFIG_DIR": str(repo.home / ".claude"),
            "ANTHROPIC_BASE_URL": server.url,
            "ANTHROPIC_API_KEY": "dummy-key",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
        }
        yield server
        server.shutdown()
