import json

import pexpect
import pytest

from support.repo import task


def test_without_a_terminal_nothing_runs_untrusted(repo, agent):
    repo.plan(task(1), setupCommand="touch $HOME/ran", verifyCommand="touch $HOME/ran")
    assert "--trust" in repo.taskgraph("loop", "--parallel", "--merge", code=1).stderr
    repo.taskgraph("loop", "--dry-run")
    repo.taskgraph("doctor")
    assert not (repo.home / "ran").exists()
    assert agent.calls() == []


@pytest.mark.parametrize(("answer", "calls"), [("y", 1), ("n", 0)])
def test_a_terminal_asks_and_shows_the_commands_without_secrets(repo, agent, answer, calls):
    repo.plan(task(1), verifyCommand="true # the check")
    server = {"command": "serve-it", "env": {"TOKEN": "hush"}}
    repo.write(".mcp.json", json.dumps({"mcpServers": {"one": server}}))
    terminal = repo.in_terminal("loop", "--plain")
    terminal.expect("Trust this project")
    assert "# the check" in terminal.before
    assert "serve-it" in terminal.before
    assert "hush" not in terminal.before
    terminal.sendline(answer)
    terminal.expect(pexpect.EOF)
    assert len(agent.calls()) == calls
    repo.taskgraph("loop", code=1 - calls)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".taskgraph/config.json", {"loop": {"setupCommand": "make"}}),
        (".claude/settings.json", {"hooks": {"Stop": [{"hooks": [{"command": "x"}]}]}}),
        (".claude/settings.local.json", {"apiKeyHelper": "x"}),
        (".mcp.json", {"mcpServers": {"one": {"command": "x"}}}),
    ],
)
def test_trust_is_remembered_until_the_commands_change(repo, agent, name, content):
    repo.plan()
    repo.loop()
    repo.write(".claude/settings.json", json.dumps({"model": "opus"}))
    repo.taskgraph("loop")
    repo.write(name, json.dumps(content))
    assert "have changed" in repo.taskgraph("loop", code=1).stderr


def test_trust_does_not_travel_with_the_repository(repo, agent, folder):
    repo.plan()
    repo.loop()
    repo.run("cp", "-r", repo.path, folder / "copy")
    repo.taskgraph("loop", cwd=folder / "copy", code=1)


def test_allowed_tools_replace_skipping_permissions(repo, agent):
    repo.plan(task(1), allowedTools=["Edit", "Bash(git:*)"])
    repo.loop()
    call = agent.calls()[0]
    assert "--dangerously-skip-permissions" not in call.argv
    assert call.flag("--allowedTools").startswith("Edit,Bash(git:*),Bash(taskgraph set-status:*)")
