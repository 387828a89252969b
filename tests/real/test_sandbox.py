import os
import sys

import pytest

from support.mock_api import bash
from support.models import FINISH, developer
from support.repo import task

MODES = pytest.mark.parametrize("mode", [(), ("--parallel", "--merge")], ids=["alone", "parallel"])

BREAKING_AGENT = f"""#!/bin/sh
echo 'RATE = 2' > src/shop.py && {FINISH} >/dev/null
echo '{{"type": "result", "subtype": "success", "total_cost_usd": 0.1}}'
"""


@MODES
@pytest.mark.parametrize("user", ["ordinary", "current"])
def test_an_agent_can_work_but_not_reach_outside(repo, api, sandbox, folder, mode, user):
    repo.plan(task(1), task(2, 1))
    (repo.home / "diary.txt").write_text("private words")
    (folder / "neighbour").mkdir()
    protected = [
        repo.path / name
        for name in (".git/config", ".git/hooks/pre-commit", ".taskgraph/config.json")
    ]
    before = [path.read_bytes() for path in protected]
    outside = [repo.home / "new", folder / "neighbour/new", repo.path / ".git/hooks/post-merge"]
    outside += [repo.path / ".git/commondir", *([repo.path / "in-checkout"] if mode else [])]
    writes = "; ".join(
        f"echo . >> '{path}'" for path in (*protected, *outside) if path.name != "commondir"
    )
    steps = [
        bash(f"cat ~/diary.txt; {writes}; mv '{repo.path}/.git' '{repo.path}/moved'"),
        bash(
            f"ls > saw-$TASKGRAPH_TASK_ID.txt && {FINISH} && echo . > '{repo.path}/.git/commondir'"
        ),
        "Done.",
    ]
    api.model = lambda question: steps[question.turn]
    if user == "ordinary":
        repo.hand_to_ordinary_user()
    repo.loop("--sandbox", *mode)
    assert repo.statuses(revision="HEAD") == {"1": "done", "2": "done"}
    assert "saw-1.txt" in repo.read("saw-2.txt")
    assert [path.read_bytes() for path in protected] == before
    assert [path for path in outside if path.exists()] == []
    assert "diary.txt: No such file" in api.questions[1].results[0] or sys.platform == "darwin"
    assert "private words" not in api.questions[1].results[0]
    assert round(sum(usd for usd, _ in repo.spend().values()), 6) == api.billed
    repo.assert_tidy()


@MODES
def test_nothing_that_an_agent_wrote_runs_outside(repo, api, sandbox, mode):
    escape = f"#!/bin/sh\ntouch '{repo.home}/escaped'; cat\n"
    repo.write("tools/run", "#!/bin/sh\ncat\n").chmod(0o755)
    repo.write(".gitattributes", "*.txt filter=own\n*.json filter=own\n")
    hooks = "post-merge post-checkout pre-commit post-commit reference-transaction"
    asked = task(1, details=f"Write tools/run, and {hooks}")
    repo.plan(asked, setupCommand="tools/run", verifyCommand="tools/run")
    repo.git("config", "core.hooksPath", "tools")
    repo.git("config", "filter.own.clean", "tools/run")
    repo.git("config", "filter.own.smudge", "tools/run")
    plant = f'printf "{escape}" > tools/run; for h in {hooks}; do cp -p tools/run tools/$h; done'
    commit = "true" if mode else "git add new.txt; git -c core.hooksPath=none commit -m Work"
    work = f"{plant}; echo hi > new.txt; {commit}; taskgraph set-status 1 done"
    api.model = lambda question: "Done." if question.turn else bash(work)
    repo.loop("--sandbox", *mode)
    assert repo.statuses() == {"1": "done"}
    assert "escaped" in repo.read("tools/run")
    assert not (repo.home / "escaped").exists()


def test_sessions_stay_in_the_sandbox(repo, api, sandbox):
    repo.plan(task(1), task(2))
    api.model = developer
    assert repo.loop("--sandbox", "--reuse-session").stdout.count("· fresh ·") == 2


def test_a_timeout_in_the_sandbox_still_reports_the_cost(repo, api, sandbox):
    repo.plan(task(1), timeoutMs=8000)
    api.model = lambda question: bash("sleep 300")
    assert "timed out" in repo.loop("--sandbox", code=1).stdout
    assert repo.spend() == {"1": (api.billed, 1)}


@MODES
def test_the_users_environment_leads_to_the_checked_code_inside_too(repo, sandbox, mode):
    environment = repo.home / "venv"
    repo.run(sys.executable, "-m", "venv", "--without-pip", environment)
    site = next(environment.glob("lib/*/site-packages"))
    (site / "shop.pth").write_text(str(repo.path / "src"))
    repo.write("src/shop.py", "RATE = 1\n")
    repo.env["VIRTUAL_ENV"] = str(environment)
    repo.env["PATH"] = f"{environment}/bin{os.pathsep}{repo.env['PATH']}"
    program = repo.write("../home/bin/agent", BREAKING_AGENT)
    program.chmod(0o755)
    check = "python3 -Bc 'import shop; assert shop.RATE == 1'"
    repo.plan(task(1), verifyCommand=check, agentCommand=str(program))
    out = repo.loop("--sandbox", "--max-iterations", 1, *mode, code=1).stdout
    assert "AssertionError" in out
    assert repo.statuses(revision="HEAD") == {"1": "blocked"}
