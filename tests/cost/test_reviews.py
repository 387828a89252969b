import pytest

from support.repo import task

MODES = pytest.mark.parametrize("mode", [(), ("--parallel", "--merge")], ids=["alone", "parallel"])
TWO_ROUNDS = """
    if role == "developer":
        write(text=f"version {attempt}"); commit(); done(); result(1)
    elif role == "qa":
        score = 50 if "+version 1" in prompt else 90
        write("vandal.txt"); write(text="spoiled"); commit()
        result(0.1, structured_output={"score": score, "findings": ["Too short"]})
    else:
        result(0.01, "1. Make it longer.")
"""


@MODES
def test_a_low_score_goes_round_again_with_condensed_findings(repo, agent, mode):
    roles = {"qa": {"model": "haiku", "effort": "low"}, "feedback": {"model": "sonnet"}}
    repo.plan(task(1), roles=roles)
    agent.does(TWO_ROUNDS)
    repo.loop("--qa", 2, *mode)
    assert [call.role for call in agent.calls()] == [
        "developer",
        "qa",
        "qa",
        "feedback",
        "developer",
        "qa",
        "qa",
    ]
    assert "Too short" in agent.calls("feedback")[0].prompt
    assert "Make it longer" in agent.calls("developer")[1].prompt
    reviewer = agent.calls("qa")[0]
    assert (reviewer.flag("--model"), reviewer.flag("--tools")) == ("haiku", "Read,Glob,Grep")
    assert (repo.spend(), repo.statuses()) == ({"1": (2.41, 2)}, {"1": "done"})
    assert repo.read("task-1.txt") == "version 2"
    assert not (repo.path / "vandal.txt").exists()
    repo.assert_tidy()


def test_qa_is_off_unless_asked_for_and_the_threshold_can_be_set(repo, agent):
    repo.plan(task(1), task(2))
    agent.does(TWO_ROUNDS)
    repo.loop("-n", 1)
    repo.loop("--qa", 1, "--qa-threshold", 50)
    assert [call.role for call in agent.calls()] == ["developer", "developer", "qa"]


@MODES
@pytest.mark.parametrize(
    "answer", ["None", "{'score': 'high'}", "{'score': 101}", "{'score': True}"]
)
def test_a_missing_score_is_not_a_pass(repo, agent, mode, answer):
    repo.plan(task(1))
    agent.does(f"finish() if role == 'developer' else result(structured_output={answer})")
    repo.loop("--qa", 1, *mode, code=1)
    assert (repo.statuses(), agent.tasks()) == ({"1": "blocked"}, ["1"])


@MODES
def test_max_iterations_ends_the_rounds(repo, agent, mode):
    repo.plan(task(1))
    agent.does(TWO_ROUNDS)
    repo.loop("--qa", 1, "--qa-threshold", 95, "--max-iterations", 3, *mode, code=1)
    assert (len(agent.tasks()), len(agent.calls("feedback"))) == (3, 2)
    assert repo.statuses() == {"1": "blocked"}


@MODES
def test_reviewers_share_the_budget_and_unreviewed_work_waits(repo, agent, mode):
    repo.plan(task(1))
    agent.does(TWO_ROUNDS)
    repo.loop("--qa", 2, "--qa-threshold", 10, "--max-budget-usd", 1.1, *mode)
    assert (agent.calls("qa"), repo.statuses()) == ([], {"1": "review"})
    repo.loop("--qa", 2, "--qa-threshold", 10, "--max-budget-usd", 1, *mode)
    assert [call.flag("--max-budget-usd") for call in agent.calls("qa")] == ["0.5", "0.5"]
    assert (agent.tasks(), repo.statuses()) == (["1"], {"1": "done"})


def test_visual_reviewers_get_screenshots(repo, agent):
    repo.plan(task(1))
    assert "screenshotCommand" in repo.loop("--qa", 1, "--qa-mode", "visual", code=1).stderr
    repo.configure(loop={"screenshotCommand": 'cp task-1.txt "$TASKGRAPH_SCREENSHOTS/home.png"'})
    agent.does("""
        if role == "qa":
            (path,) = json.loads(prompt.split("<screenshots>\\n")[-1].split("</")[0])
            result(structured_output={"score": 100 * (Path(path).read_text() == "1\\n")})
        else:
            finish()
    """)
    repo.parallel("--qa", 1, "--qa-mode", "visual")
    assert repo.statuses() == {"1": "done"}


def test_interactive_reviewers_may_run_the_app_in_a_copy(repo, agent):
    repo.plan(task(1), setupCommand="touch installed")
    agent.does(TWO_ROUNDS)
    repo.loop("--qa", 1, "--qa-mode", "interactive", "--qa-threshold", 0)
    (call,) = agent.calls("qa")
    assert ("installed" in call.files, call.flag("--tools")) == (True, None)
    assert repo.read("task-1.txt") == "version 1"
