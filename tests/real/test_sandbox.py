import json
import os
import sys
from unittest import mock

import pytest

from taskgraph_git.config import Settings
from taskgraph_git.run import bubblewrap, srt
from taskgraph_git.run.layout import Layout
from taskgraph_git.run.rules import in_order
from taskgraph_git.tasks.project import Project

from support.mock_api import bash
from support.models import FINISH, developer
from support.repo import task
from support.tools import TOOLS, need, program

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


def test_the_users_hooks_and_rules_apply_inside(repo, api):
    guard = repo.write("../home/scripts/guard", "#!/bin/sh\ngrep -q forbidden && exit 2; exit 0\n")
    guard.chmod(0o755)
    hook = {"matcher": "Bash", "hooks": [{"type": "command", "command": "~/scripts/guard"}]}
    repo.write("../home/.claude/settings.json", json.dumps({"hooks": {"PreToolUse": [hook]}}))
    repo.write("../home/.claude/rules/own.md", "Always rhyme.")
    repo.plan(task(1))
    steps = [bash("touch forbidden"), bash(f"touch allowed && {FINISH}"), "Done."]
    api.model = lambda question: steps[question.turn]
    repo.loop("--sandbox")
    assert [(repo.path / name).exists() for name in ("forbidden", "allowed")] == [False, True]
    assert "Always rhyme." in json.dumps(api.questions[0].body)


@pytest.mark.parametrize("way", ["state", "helper"])
def test_it_is_signed_in_inside_and_its_commands_are_not(repo, api, way):
    key = "sk-ant-dummy-stored-key"
    del repo.env["ANTHROPIC_API_KEY"], repo.env["CLAUDE_CONFIG_DIR"]
    if way == "state":
        repo.write("../home/.claude.json", json.dumps({"primaryApiKey": key}))
    else:
        repo.write("../home/vault/key", key)
        repo.write("../home/bin/helper", "#!/bin/sh\ncat ~/vault/key\n").chmod(0o755)
        repo.write("../home/.claude/settings.json", json.dumps({"apiKeyHelper": "~/bin/helper"}))
    repo.plan(task(1))
    steps = [bash(f"env; cat ~/.claude.json; touch a && {FINISH}"), "Done."]
    api.model = lambda question: steps[question.turn]
    repo.loop("--sandbox", "--parallel", "--merge")
    assert (repo.statuses(), api.questions[0].key) == ({"1": "done"}, key)
    assert key not in api.questions[1].results[0]


def test_workers_share_the_sign_in_and_its_lock(repo, agent, sandbox):
    """Claude Code makes the lock as a folder, and replaces the file by renaming a new one."""
    sign_in = repo.write("../home/.claude/.credentials.json", "stale")
    settings = repo.write("../home/.claude/settings.json", "{}")
    repo.write("../home/.aws/credentials", "for bedrock")
    script = f"""#!/bin/sh
        cd ~/.claude && mkdir .oauth_refresh.lock && cp ~/.aws/credentials new &&
            mv new .credentials.json; echo changed > settings.json; cd - && touch a && {FINISH}
    """
    stand_in = repo.write("../home/bin/agent", script)
    stand_in.chmod(0o755)
    repo.plan(task(1), agentCommand=str(stand_in))
    repo.loop("--sandbox", env={"CLAUDE_CODE_USE_BEDROCK": "1"})
    assert (sign_in.read_text(), settings.read_text()) == ("for bedrock", "{}")
    assert sign_in.with_name(".oauth_refresh.lock").is_dir()


def test_srt_holds_a_process_to_our_rules(repo, sandbox):
    """We use it on macOS alone, but it takes the same settings everywhere."""
    folder = TOOLS / "srt/node_modules/.bin"
    need(folder / "srt", "srt", "run tests/run on a machine with npm")
    path = os.pathsep.join([str(folder), str(program("rg").parent), repo.env["PATH"]])
    repo.plan(task(1))
    repo.write("../home/diary", "private")
    project = Project(repo.path)
    with mock.patch.dict(os.environ, repo.env | {"PATH": path}, clear=True):
        layout = Layout(project, Settings(), [])
        layout.prepare()
        script = (
            "cat ~/diary; echo . >> .git/config; touch a; git add a; git commit -m 'From inside'"
        )
        rules = in_order(layout.rules_for(repo.path))
        argv = srt.wrap(["sh", "-c", script], rules, ["example.invalid"], repo.home)
    config = repo.read(".git/config")
    assert "private" not in repo.run(*argv, env={"PATH": path}).stdout
    assert (repo.git("log", "-1", "--format=%s"), repo.read(".git/config")) == (
        "From inside",
        config,
    )


def test_ubuntu_gets_its_own_remedy(folder):
    switch = folder / "apparmor_restrict_unprivileged_userns"
    assert "AppArmor" not in bubblewrap.remedy(switch)
    switch.write_text("1\n")
    assert "/etc/apparmor.d/bwrap" in bubblewrap.remedy(switch)
