"""What `review`, `why`, `status` and the page say after a run."""

import re

import pytest

from support.repo import Repo, task
from support.tools import program

MODES = pytest.mark.parametrize("mode", [(), ("--parallel", "--merge")], ids=["alone", "parallel"])
TESTS = "def test_one():\n    pass\n\n\ndef test_two():\n    pass\n"
ODD = "<script>alert(1)</script> [red]x[/] \x1b[2J\u202e"
NIGHT = """
    if role == "qa":
        result(structured_output={"score": 85, "findings": ["Nothing tests task " + task]})
    elif task == "1":
        finish()
    elif task == "2":
        write("tests/test_a.py", "def test_one():\\n    pass\\n"); finish()
    elif task == "3":
        write("tests/test_b.py", "@pytest.mark.skip\\n" + open("tests/test_b.py").read()); finish()
    elif task == "4":
        sh("taskgraph set-status 4 done --no-changes 'It is there'")
    elif task == "5":
        sh("taskgraph add-task --title 'Support fish'"); finish()
        result(text="bash works. zsh and fish are NOT done.")
    elif task == "6":
        finish(); write("forgotten.txt")
    else:
        result(text="I see two ways.\\n\\nShould durations be PT1H or 1h?")
"""


@MODES
def test_a_night(repo, agent, mode):
    repo.write("tests/test_a.py", TESTS)
    repo.write("tests/test_b.py", TESTS.replace("test_", "test_b_"))
    repo.plan(*(task(id) for id in range(1, 8)), task(8, 7))
    agent.does(NIGHT)
    said = repo.loop(*mode, "--verify", "true", "--qa", 1, "--max-budget-usd", 50, code=1).stdout
    entries = repo.reviewed()
    assert next(iter(entries)) == "7"
    assert {id: entry["flags"] for id, entry in entries.items()} == {
        "1": [],
        "2": ["tests-removed"],
        "3": ["tests-skipped"],
        "4": ["no-changes"],
        "5": ["incomplete", "new-tasks"],
        "6": ["files-left-out"],
        "7": [],
    }
    assert [id for id, entry in entries.items() if entry["needs"]] == ["7"]
    first = entries["1"]
    assert (first["outcome"], first["files"], first["usd"]) == ("done", ["task-1.txt"], 0.2)
    assert first["findings"] == ["Nothing tests task 1"]
    text = repo.taskgraph("review").stdout
    assert text.index("PT1H") < text.index("zsh and fish") < text.index("Nothing tests task 1")
    assert "It is there" in text
    status = repo.taskgraph("status").stdout
    for output in (said, status, repo.taskgraph("why", 7).stdout, repo.taskgraph("why", 8).stdout):
        assert "Should durations be PT1H or 1h?" in " ".join(output.split())
    assert all("--max-budget-usd 50" in output.splitlines()[-1] for output in (said, status))
    assert agent.tasks().count("7") == 1


def test_a_flaky_check_is_flagged_on_its_task(repo, agent):
    repo.plan(task(1), task(2, 1))
    repo.parallel("--verify", "[ ! -e task-2.txt ] || [ -e ~/tried ] || ! touch ~/tried")
    assert {id: e["flags"] for id, e in repo.reviewed().items()} == {"1": [], "2": ["flaky-check"]}


def test_the_cause_of_a_block_is_the_failure_before_the_idle_runs(repo, agent):
    repo.plan(task(1))
    agent.does("attempt == 1 and (write('bad'), finish())")
    said = repo.parallel("--verify", "test ! -e bad || ! echo 3 tests broke", code=1).stdout
    for output in (said, repo.taskgraph("why", 1).stdout, repo.reviewed()["1"]["needs"]):
        assert "failed:" in output
        assert output.count("3 tests broke") >= 2


def test_the_hint_to_land_keeps_the_users_flags(repo, agent):
    repo.plan(task(1))
    said = repo.loop(
        "--parallel", 2, "--max-budget-usd", 5, "--verify", "test -e task-1.txt -o 1"
    ).stdout
    assert "--max-budget-usd 5 --verify 'test -e task-1.txt -o 1' --merge" in said


def test_hints_name_a_tag_that_is_not_the_usual_one(repo, agent):
    repo.plan(task(1))
    repo.taskgraph("add-task", "--title", "Other", "--tag", "next")
    agent.does("result(text='Which one?')")
    assert "retry 1 --tag next" in repo.loop("--tag", "next", code=1).stdout
    assert repo.reviewed("--tag", "next")["1"]["next"] == ["taskgraph retry 1 --tag next -m ANSWER"]
    assert repo.reviewed() == {}


@pytest.mark.parametrize("land", ["merge", "squash", "rebase", None])
def test_another_clone_follows_the_trailers(repo, agent, folder, land):
    repo.plan(task(1), task(2), task(3), land=land)
    agent.does(
        "result(text='Which one?') if task == '3' else (write(f'a{task}'), commit(), finish())"
    )
    repo.parallel(code=1) if land else repo.loop(code=1)
    repo.git("clone", "-q", ".", folder / "clone")
    clone = Repo(folder / "clone")
    assert clone.reviewed(2)["2"]["files"] == ["a2", "task-2.txt"]
    assert "Which one?" in clone.reviewed()["3"]["needs"]
    patch = clone.taskgraph("show", 2, "--diff").stdout
    assert [line for line in patch.splitlines() if line.startswith("+++")] == [
        "+++ b/a2",
        "+++ b/task-2.txt",
    ]


def test_older_runs_are_left_out_unless_their_tasks_still_wait(repo, agent):
    repo.plan(task(1), task(2))
    agent.does("result(text='Which one?') if task == '2' else finish()")
    repo.parallel(code=1)
    (ledger,) = (repo.path / ".git/taskgraph/ledger").iterdir()
    ledger.write_text(re.sub(r'"time":\d+', '"time":1000', ledger.read_text()))
    repo.taskgraph("add-task", "--title", "Later")
    repo.parallel()
    assert list(repo.reviewed()) == ["2", "3"]
    assert repo.reviewed(1)["1"]["answer"] == "Done."


def test_text_stays_text(repo, agent):
    repo.plan(task(1, title=ODD), task(2, title=f"2 {ODD}"))
    agent.does(f"""
        if role == "qa":
            result(structured_output={{"score": 90, "findings": [{ODD!r}]}})
        else:
            task == "1" and (write({ODD.replace("/", "")!r}, {ODD!r}), finish())
            result(text={ODD!r} + " Which?")
    """)
    repo.parallel("--qa", 1, code=1)
    for command in (["review"], ["review", 1], ["show", 1, "--diff"], ["why", 2], ["status"]):
        output = repo.taskgraph(*command).stdout
        assert "[red]x[/]" in output
        assert not {"\x1b", "\u202e"} & set(output)
    page = repo.home / "report.html"
    repo.taskgraph("report", "--html", page)
    offline = ("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND")
    browser = (program("chromium"), "--headless", "--no-sandbox", *offline)
    dom = repo.run(*browser, "--dump-dom", page.as_uri()).stdout
    review = dom.partition("<h2>Review</h2>")[2].partition("</section>")[0]
    assert "<script" not in dom
    assert review.count("&lt;script&gt;alert(1)") == 6
    assert review.index("Needs you (1)") < review.index("Landed (1)") < review.index("scored 90")


def test_with_no_run(repo):
    repo.plan(task(1))
    assert repo.taskgraph("review").stdout == "There is nothing to review.\n"
    assert repo.reviewed(1)["1"]["outcome"] == "pending"
    assert "No commit" in repo.taskgraph("show", 1, "--diff").stderr


def test_a_bare_report_leaves_the_first_answer_standing(repo, agent):
    repo.plan(task(1))
    agent.does("done() if attempt > 1 else (write(), commit(), result(text='fish is not done'))")
    repo.parallel()
    assert repo.reviewed()["1"]["flagDetails"] == {"incomplete": ["fish is not done"]}


def test_a_hint_to_carry_on_names_the_task_in_question(repo, agent):
    repo.plan(task(1), task(2))
    agent.does("result(text='Which one?')")
    for id in (1, 2):
        repo.loop("--id", id, code=1)
    assert repo.json("retry", 1)["next"] == "taskgraph loop --trust --id 1"


def test_a_task_that_took_two_runs_has_the_files_of_both(repo, agent):
    repo.plan(task(1, subtasks=[task(1, status="deferred"), task(2)]))
    agent.does("""
        write(f"part-{attempt}"); commit()
        done() if attempt > 1 else result(text="<loop-blocked>later</loop-blocked>")
    """)
    repo.loop("--id", 1, code=1)
    repo.taskgraph("retry", 1)
    repo.parallel()
    entry = repo.reviewed()["1"]
    assert entry["files"] == ["part-1", "part-2"]
    assert entry["flagDetails"] == {"incomplete": ["subtask 1.2 is pending"]}
