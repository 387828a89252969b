import json

import pytest

from support.repo import task

REPORT = ".taskgraph/reports/task-complexity-report.json"


def setups(agent):
    return {call.task: (call.flag("--model"), call.flag("--effort")) for call in agent.calls()}


def test_default_bands(repo, agent):
    repo.plan(*(task(score, complexity=score) for score in (3, 4, 6, 7)), task(8))
    repo.loop()
    assert setups(agent) == {
        "3": ("sonnet", "low"),
        "4": (None, None),
        "6": (None, None),
        "7": (None, "high"),
        "8": (None, None),
    }


def test_a_subtask_has_no_band(repo, agent):
    repo.plan(task(1, status="in-progress", complexity=1, subtasks=[task(1)]))
    repo.loop()
    assert setups(agent) == {"1.1": (None, None)}


def test_the_model_flag_then_the_band_then_the_role(repo, agent):
    roles = {"developer": {"model": "haiku", "effort": "max"}}
    repo.plan(task(1, complexity=2), task(2, complexity=5), task(3, complexity=2), roles=roles)
    repo.loop("-n", 2)
    repo.loop("--model", "opus")
    assert setups(agent) == {"1": ("sonnet", "low"), "2": ("haiku", "max"), "3": ("opus", "low")}


def test_own_bands_as_people_type_them(repo, agent):
    bands = [{"maxScore": "4", "model": "haiku", "effort": "Low"}, {"maxscore": 8, "effort": None}]
    repo.plan(task(1, complexity=4), task(2, complexity=8), task(3, complexity=9), bands=bands)
    repo.loop()
    assert setups(agent) == {"1": ("haiku", "low"), "2": (None, None), "3": (None, None)}


def test_no_bands(repo, agent):
    repo.plan(task(1, complexity=1), bands=[])
    repo.loop()
    assert setups(agent) == {"1": (None, None)}


def test_the_report_wins_and_is_read_afresh(repo, agent):
    repo.plan(task(1, complexity=9), task(2, complexity=2))
    repo.write(REPORT, json.dumps({"complexityAnalysis": [{"taskId": 1, "complexityScore": 1}]}))
    later = json.dumps({"complexityAnalysis": [{"taskId": 2, "complexityScore": 10}]})
    agent.does(f"write({REPORT!r}, {later!r}); finish()")
    repo.loop()
    assert setups(agent) == {"1": ("sonnet", "low"), "2": (None, "high")}


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"bands": [{"maxScore": 3}, {"maxScore": 11}]}, "loop.bands[1].maxScore (band 2)"),
        ({"bands": [{"maxScore": 2.5}]}, "loop.bands[0].maxScore"),
        ({"bands": [{"maxScore": True}]}, "loop.bands[0].maxScore"),
        ({"bands": [{"model": "opus"}]}, "loop.bands[0]"),
        ({"bands": [{"maxScore": 3}, {"maxScore": 3}]}, "loop.bands[1] (band 2) has the same"),
        ({"bands": [{"maxScore": 3, "effort": "huge"}]}, "loop.bands[0].effort"),
        ({"bands": [{"maxScore": 3, "model": "--help"}]}, "loop.bands[0].model"),
        ({"resumeMaxContextTokens": -1}, "loop.resumeMaxContextTokens"),
        ({"resumeMaxContextTokens": 1.5}, "loop.resumeMaxContextTokens"),
        ({"timeoutMs": 0}, "loop.timeoutMs"),
        ({"roles": {"qa": {"effort": 3}}}, "loop.roles.qa.effort"),
        ({"verifyComand": "make"}, "Did you mean verifyCommand?"),
        ({"agentCommand": "claude 'open"}, "loop.agentCommand"),
    ],
)
def test_a_bad_setting_is_named_before_any_agent_starts(repo, agent, settings, named):
    repo.write_tasks(task(1))
    repo.configure(loop=settings)
    assert named in repo.loop(code=1).stderr
    assert agent.calls() == []


def test_a_dry_run_shows_order_and_models_and_changes_nothing(repo, agent):
    repo.plan(task(1, 2, complexity=8), task(2, complexity=2))
    for flags in ((), ("--parallel", "--merge")):
        steps = repo.json("loop", "--dry-run", *flags)["tasks"]
        assert [(s["id"], s["model"], s["effort"]) for s in steps] == [
            ("2", "sonnet", "low"),
            ("1", None, "high"),
        ]
    assert "no history" in repo.taskgraph("loop", "--dry-run").stdout
    assert agent.calls() == []
    repo.assert_tidy()


def test_a_dry_run_estimates_from_history(repo, agent):
    repo.plan(*(task(n, complexity=2 if n % 2 else 8) for n in range(1, 6)))
    agent.does("finish(); result(0.2 if flag('--model') else 1)")
    repo.loop("-n", 2)
    assert repo.json("loop", "--dry-run")["estimate"] == {"usd": 1.4, "samples": 2}
