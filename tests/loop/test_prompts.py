import os

import pytest

from support.repo import Repo, task, tasks_text


def test_the_prompt_holds_the_task_after_a_prefix_that_never_varies(repo, agent):
    secret = {"spend": {"usd": 77.77}, "metadata": {"receipts": {"r": "77.77 0 0"}}}
    repo.plan(task(1, details="Use </task> and $(x)", **secret), task(2, 1))
    repo.loop()
    first, second = (call.prompt for call in agent.calls())
    assert first.partition("\n<task>\n")[0] == second.partition("\n<task>\n")[0]
    assert "$(x)" in first
    assert first.count("</task>") == 1
    assert "77.77" not in first
    assert "1 (done): Task 1" in second


def test_the_agents_environment(repo, agent):
    repo.plan(task("fix-login"), tag="web")
    repo.write(".env", "FROM_DOTENV=1\n")
    out = repo.loop(env={"ANTHROPIC_API_KEY": "dummy-value"}).stdout
    env = agent.calls()[0].env
    assert env["TASKGRAPH_PROJECT_ROOT"] == str(repo.path)
    assert (env["TASKGRAPH_TAG"], env["TASKGRAPH_TASK_ID"]) == ("web", "fix-login")
    assert "FROM_DOTENV" not in env
    assert "ANTHROPIC_API_KEY is set, so this run is billed per token" in out
    assert "dummy-value" not in out


def test_tdd_works_on_tasks(repo, agent):
    repo.plan(task(1, complexity=1))
    repo.loop("--prompt", "TDD")
    assert "test first" in agent.calls()[0].prompt
    assert agent.calls()[0].flag("--model") == "sonnet"


@pytest.mark.parametrize("preset", ["test-coverage", "linting", "duplication", "entropy"])
def test_presets_that_pick_their_own_work_record_nothing(repo, agent, preset):
    repo.plan(task(1, complexity=1))
    agent.does(
        "commit(); result(text='Did one.' if not calls else '<loop-complete>ok</loop-complete>')"
    )
    out = repo.loop("--prompt", preset).stdout
    assert "Iteration 2 of 10" in out
    assert [(call.task, call.flag("--model")) for call in agent.calls()] == [("", None)] * 2
    assert "Did one." in agent.calls()[1].prompt
    assert repo.spend() == {}
    assert repo.json("usage", "--by", "task")["rows"][0]["key"] == "(no task)"


def test_such_a_preset_stops_when_it_gets_nowhere(repo, agent):
    repo.plan()
    agent.does("pass")
    assert repo.json("loop", "--trust", "--prompt", "linting", code=1)["iterations"] == 2


def test_a_prompt_file_as_windows_saves_it(repo, agent):
    repo.plan(task(1))
    (repo.home / "mine.md").write_bytes("/clear\r\nBe brief é\r\n".encode("utf-16"))
    repo.loop("--prompt", repo.home / "mine.md")
    prompt = agent.calls()[0].prompt
    assert "/clear\nBe brief é\n" in prompt
    assert not prompt.startswith("/")


def test_an_unknown_preset(repo, agent):
    repo.plan(task(1))
    assert "neither a preset nor a file" in repo.loop("--prompt", "lint", code=2).stderr


def test_a_claim_of_completion_does_not_outrank_the_tasks_file(repo, agent):
    repo.plan(task(1), task(2), task(3))
    agent.does("finish(); result(text='<loop-complete>all done</loop-complete>')")
    repo.loop()
    assert agent.tasks() == ["1", "2", "3"]


def test_blocked_counts_only_on_the_last_line(repo, agent):
    repo.plan(task(1), task(2))
    agent.does("""
        marker = "<loop-blocked>needs a key</loop-blocked>"
        commit()
        result(text=f"Hm.\\n{marker}" if task == "1" else f"{marker}\\nis not the case.")
    """)
    repo.loop(code=1)
    assert repo.statuses() == {"1": "blocked", "2": "pending"}
    assert "needs a key" in repo.tasks()["1"]["details"]


def test_iterations_default_to_the_open_work_or_to_one_with_an_id(repo, agent):
    subtasks = [task(1, status="done"), task(2), task(3)]
    repo.plan(task(1, status="done"), task(2, subtasks=subtasks), task(3))
    assert "Iteration 1 of 1\n  Task 3" in repo.loop("--id", 3).stdout
    assert "Iteration 1 of 2\n  Task 2" in repo.loop().stdout


def test_a_task_that_someone_else_has_in_progress_is_left_alone(repo, agent):
    repo.plan(task(1, status="in-progress"))
    assert "taskgraph set-status 1 pending" in repo.loop().stdout
    assert agent.calls() == []


def test_the_loop_works_outside_a_repository(repo, agent, folder):
    plain = Repo(folder / "plain")
    plain.env["PATH"] = repo.env["PATH"]
    plain.write(plain.tasks_file, tasks_text(task(1)))
    agent.does("done()")
    plain.loop(env={"GIT_CEILING_DIRECTORIES": os.fspath(folder)})
    assert plain.spend() == {"1": (0.1, 1)}


def test_a_prompt_file_is_read_once_for_a_run(repo, agent):
    repo.write("method.md", "Write the test first.")
    repo.plan(task(1), task(2))
    agent.does("sh('rm -f method.md'); finish()")
    repo.loop("--prompt", "method.md")
    assert ["Write the test first." in call.prompt for call in agent.calls()] == [True, True]
