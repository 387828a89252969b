import csv
import json
import re

import pytest

from support.repo import task
from support.tools import program

HOSTILE = "=cmd|<script>alert(1)</script>[bold]\x1b[2J"


@pytest.fixture
def history(repo, agent):
    repo.plan(task(1, complexity=2, title=HOSTILE), task(2, 1, complexity=2), task(3), task(4, 2))
    agent.does("""
        model = flag("--model") or "opus"
        cost = 0.333333 if model == "sonnet" else 1.005
        if role == "qa":
            result(0.02, structured_output={"score": 70 if task in "12" else 95})
        else:
            api_call(1000); api_call(3000); finish()
            use = {"inputTokens": 4000, "outputTokens": 200, "cacheReadInputTokens": 12000}
            result(cost, modelUsage={model: use | {"costUSD": cost, "provider": "firstParty"}})
    """)
    return repo.json("loop", "--trust", "--parallel", "--merge", "--qa", 1, "--qa-threshold", 60)


def test_every_view_agrees_with_spend(repo, history):
    total = 2.756666
    assert history["total"]["usd"] == total
    assert round(sum(usd for usd, _ in repo.spend().values()), 6) == total
    report = repo.json("report", history["run"])
    assert report["total"]["usd"] == round(sum(row["usd"] for row in report["rows"]), 6) == total
    for row in (row for row in report["rows"] if row["calls"]):
        assert round(sum(call["usd"] for call in row["calls"]), 6) == row["usd"]
    for by in ("provider", "model", "role", "task", "day", "run"):
        usage = repo.json("usage", "--by", by)
        assert usage["total"]["usd"] == round(sum(row["usd"] for row in usage["rows"]), 6) == total
    for command in ("report", "usage", "status"):
        assert "$2.76" in repo.taskgraph(command).stdout
    assert "75% from cache" in repo.taskgraph("report", "--calls").stdout
    assert report["total"]["cacheSavingsUsd"] == round(2 * 0.012 * (1.9 + 3.8), 6)


def test_damaged_ledger_lines_break_no_report(repo, history):
    (ledger,) = (repo.path / ".git/taskgraph/ledger").iterdir()
    junk = b'[1]\n{"type":"new","time":1}\n{"type":"agent_ended","time":1}\n'
    junk += b'{"type":[]}\n\xff\n{"type":"ca'
    ledger.write_bytes(ledger.read_bytes() + junk)
    (ledger.parent / "0-empty.jsonl").touch()
    for command in (["usage"], ["report"], ["leaderboard"]):
        assert repo.json(*command)["total"]["usd"] == history["total"]["usd"]
    assert "$2.76" in repo.taskgraph("status").stdout


def test_since(repo, history):
    assert repo.json("usage", "--since", "1h")["total"]["usd"] == history["total"]["usd"]
    assert repo.json("usage", "--since", "2999-01-01")["rows"] == []
    assert "--since" in repo.taskgraph("usage", "--since", "lately", code=2).stderr


def test_titles_stay_text(repo, history):
    rows = [*csv.DictReader(repo.taskgraph("usage", "--by", "task", "--csv").stdout.splitlines())]
    assert {row["task"]: row["title"] for row in rows}["1"].startswith("'=cmd|")
    for command in (
        ["usage", "--by", "task"],
        ["report"],
        ["list"],
        ["show", 1],
        ["graph", "--all"],
    ):
        assert "\x1b" not in repo.taskgraph(*command).stdout


def test_the_page_in_a_browser(repo, history):
    page = repo.home / "report.html"
    repo.taskgraph("report", "--html", page)
    assert not re.search(r"https?:|src=|href=|<script", page.read_text())
    offline = ("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND")
    browser = (program("chromium"), "--headless", "--no-sandbox", *offline)
    dom = repo.run(*browser, "--dump-dom", page.as_uri()).stdout
    assert dom.count("<svg") == 5
    assert "$2.76" in dom
    assert "&lt;script&gt;alert(1)" in dom
    assert "critical path: 1 → 2 → 4" in dom
    pictures = []
    for scheme in (0, 1):
        shot = repo.home / f"{scheme}.png"
        scheme_flag = f"--blink-settings=preferredColorScheme={scheme}"
        repo.run(*browser, scheme_flag, f"--screenshot={shot}", page.as_uri())
        pictures.append(shot.read_bytes())
    assert pictures[0] != pictures[1]


def test_the_leaderboard_names_the_cheapest_that_reaches_the_bar(repo, history):
    board = repo.json("leaderboard")
    facts = [
        (r["model"], r["tasks"], r["averageUsd"], r["qaScore"], r["firstTimeShare"])
        for r in board["rows"]
    ]
    assert facts == [("sonnet", 2, 0.353333, 70, 1), ("opus", 2, 1.025, 95, 1)]
    assert board["cheapest"] == "opus"
    assert "Cheapest that reaches 70: sonnet" in repo.taskgraph("leaderboard", "--bar", 70).stdout
    assert repo.json("leaderboard", "--by", "provider")["rows"][0]["tasks"] == 4


def test_with_no_history(repo):
    repo.plan()
    assert repo.json("usage")["total"]["usd"] == 0
    assert repo.json("leaderboard")["rows"] == []
    assert "no run" in repo.taskgraph("report", code=1).stderr


def test_models_lists_tiers_and_takes_own_prices(repo):
    repo.plan()
    assert [row["tier"] for row in repo.json("models")["rows"]] == ["$", "$$", "$$$", "$$$$"]
    repo.write(".taskgraph/prices.json", json.dumps({"haiku": {"output": 99}}))
    assert repo.json("models")["rows"][-1]["alias"] == "haiku"
    repo.write(".taskgraph/prices.json", json.dumps({"haiku": {"output": "a lot"}}))
    assert "haiku.output" in repo.taskgraph("models", code=1).stderr


def test_models_sets_a_role_by_flags_or_from_menus(repo):
    repo.plan(verifyCommand="make")
    repo.taskgraph("models", "--role", "qa", "--model", "haiku", "--effort", "low")
    repo.taskgraph("models", "--role", "QA", "--effort", "default")
    terminal = repo.in_terminal("models", "--pick")
    for question, answer in (("Role", "1"), ("Model", "opus"), ("Effort", "4")):
        terminal.expect(question)
        terminal.sendline(answer)
    terminal.read()
    roles = {"qa": {"model": "haiku"}, "planner": {"model": "opus", "effort": "high"}}
    assert json.loads(repo.read(".taskgraph/config.json")) == {
        "loop": {"verifyCommand": "make", "roles": roles}
    }


@pytest.mark.parametrize("between", ["list", "adopt"])
def test_a_task_counts_with_all_the_runs_that_it_took(repo, agent, between):
    repo.plan(task(1), task(2, status="in-progress", subtasks=[task(1), task(2)]))
    agent.does("api_call(); write(text=str(attempt)); commit(); attempt > 1 and done(); result(3)")
    repo.loop("--id", 1)
    repo.taskgraph(between)
    repo.loop("--id", 1)
    (row,) = repo.json("leaderboard")["rows"]
    assert (row["averageUsd"], row["firstTimeShare"]) == (6, 0)
    assert repo.json("loop", "--dry-run")["estimate"]["usd"] == 6
