"""What agents are told of earlier tasks and tries, and what their answers are taken to say."""

import pytest

from taskgraph_git.agent.answers import admission_in, lesson_in, question_in
from taskgraph_git.agent.prompting import instructions

from support.repo import Repo, task

MODES = pytest.mark.parametrize("mode", [(), ("--parallel", "--merge")], ids=["alone", "parallel"])
TELLING = """
    sh(f"taskgraph note {task} 'note of {task}'"); finish()
    result(text=f"Answer of {task}.\\nLearned: fact of {task}.")
"""


@MODES
def test_a_dependent_gets_answers_notes_and_files_and_any_task_the_lessons(repo, agent, mode):
    repo.plan(task(1), task(2), task(3, 1))
    agent.does(TELLING)
    repo.loop(*mode, "--id", 2)
    repo.loop(*mode)
    prompt = agent.calls()[-1].prompt
    assert all(text in prompt for text in ("Answer of 1", "note of 1", "task-1.txt", "fact of 2"))
    assert not any(text in prompt for text in ("Answer of 2", "note of 2", "task-2.txt"))
    repo.assert_tidy()


def test_in_another_clone_too(repo, agent, folder):
    repo.plan(task(1), task(2, 1))
    agent.does(TELLING)
    repo.parallel("--id", 1)
    repo.git("clone", "-q", ".", folder / "clone")
    clone = Repo(folder / "clone")
    clone.env = repo.env
    clone.parallel()
    assert all(text in agent.calls()[1].prompt for text in ("note of 1", "task-1.txt", "fact of 1"))


def test_the_lessons_are_the_newest_ten(repo, agent):
    def noted(id):
        return f"[2027-01-{id:02} 10:00 UTC] Agent: Learned: fact {id} " + "x" * 1000

    repo.plan(*(task(id, status="done", details=noted(id)) for id in range(1, 21)), task(21))
    repo.loop()
    learned = agent.calls()[0].prompt.partition("\n<learned>\n")[2].partition("</learned>")[0]
    assert [int(line.split()[2]) for line in learned.splitlines()] == list(range(20, 10, -1))
    assert len(learned) < 2100


@pytest.mark.parametrize("is_committed", [True, False])
def test_the_path_of_the_prd(repo, agent, is_committed):
    repo.plan()
    repo.write("docs/prd.md", "An app")
    is_committed and repo.commit()
    agent.does("""
        entry = {"id": 1, "title": "T", "description": "D", "complexity": 4, "dependencies": []}
        if role == "planner":
            result(structured_output={"tasks": [entry | {"testStrategy": "T"}]})
        else:
            assert open(prompt.partition("\\n<prd-path>\\n")[2].split("\\n")[0]).read() == "An app"
            finish()
    """)
    repo.taskgraph("parse-prd", "docs/prd.md")
    repo.parallel()
    assert len(agent.calls("developer")) == 1


@MODES
@pytest.mark.parametrize("work", ["write(); commit()", "write()"])
def test_a_forgotten_status_costs_one_short_resumed_iteration(repo, agent, mode, work):
    repo.plan(task(1))
    agent.does(f"""
        if attempt == 1:
            {work}
        else:
            commit(); done(); result(0.12)
    """)
    repo.loop(*mode, *([] if mode else ["-n", 2]))
    first, second = agent.calls()
    assert second.flag("--resume") == f"session-{first.pid}"
    assert len(second.prompt) < len(first.prompt) / 3
    assert (repo.statuses(), repo.spend()) == ({"1": "done"}, {"1": (0.12, 2)})


def test_the_reminder_is_not_cut_by_the_default_limit_nor_given_twice(repo, agent):
    repo.plan(task(1))
    agent.does("write(f'part-{attempt}'); commit()")
    repo.loop()
    assert [bool(call.flag("--resume")) for call in agent.calls()] == [False, True]


@pytest.mark.parametrize(
    ("first", "said"),
    [("fail()", "it broke"), ("pass", "without setting the status")],
    ids=["error", "idle"],
)
def test_a_second_developer_is_told_why(repo, agent, first, said):
    repo.plan(task(1))
    agent.does(f"if attempt == 1:\n    {first}\nelse:\n    finish()")
    repo.parallel()
    assert said in agent.calls()[1].prompt.partition("\n<last-try-failed-because>\n")[2]


def test_so_are_a_second_integrator_and_a_second_reviewer(repo, agent):
    repo.write("shared.txt", "")
    repo.plan(task(1), task(2))
    agent.does("""
        if role == "qa":
            attempt > 1 and result(structured_output={"score": 90, "findings": []})
        elif role == "integrator":
            keep_both_sides() if attempt > 1 else commit()
        else:
            announce(task); wait_for("1"); wait_for("2"); write("shared.txt"); finish()
    """)
    repo.parallel("--qa", 1)
    first, second = agent.calls("integrator")
    assert ["left conflict markers" in call.prompt for call in (first, second)] == [False, True]
    assert sum("gave no score" in call.prompt for call in agent.calls("qa")) == 2


@pytest.mark.parametrize("prompt", ["finish-task", "reminder"])
@pytest.mark.parametrize("is_committed", [True, False])
def test_the_finishing_command(repo, prompt, is_committed):
    repo.plan(task(1))
    (line,) = (line for line in instructions(prompt).splitlines() if "FILES" in line)
    command = line.replace("FILES", "work.txt").replace(" ID ", " 1 ")
    repo.run("sh", "-c", command, code=1)
    repo.write("work.txt", "")
    is_committed and repo.commit()
    repo.run("sh", "-c", command)
    assert (repo.statuses(), repo.git("status", "--porcelain", "work.txt")) == ({"1": "done"}, "")


@pytest.mark.parametrize(
    ("answer", "is_question"),
    [
        ("Should it be PT1H or 1h?", True),
        ("Which do you prefer?\n\n1. Postgres\n2. SQLite", True),
        ("**Keep the old flag?** I will wait.", True),
        ("There are two ways. Please confirm the region.", True),
        ("どちらにしますか？", True),
        ("I looked at the code.", False),
        ("It matches `colou?r ` and https://example.com/a? now.", False),
        ("```\nx = a ? b : c\n```", False),
    ],
)
def test_a_question_with_no_tag(answer, is_question):
    assert bool(question_in(answer)) == is_question


@pytest.mark.parametrize(
    ("answer", "admits"),
    [
        ("zsh and fish are NOT done", True),
        ("Paging isn't implemented yet.", True),
        ("Added it.\nNot done: the docs", True),
        ("Added it.\n**Not done:** nothing.", False),
        ("It raises `not implemented` no more.", False),
        ("Added it.\nUntested: Windows", False),
    ],
)
def test_an_admission(answer, admits):
    assert bool(admission_in(answer)) == admits


def test_a_lesson():
    assert lesson_in("Done.\n- **Learned:** tests need `-p no:cacheprovider`").startswith(
        "tests need"
    )
    assert lesson_in("Learned: nothing.") == lesson_in("I learned: much") == ""


@MODES
def test_a_lesson_costs_no_commit_of_its_own(repo, agent, mode):
    repo.plan(task(1), land="merge")
    agent.does("finish(); result(text='Learned: a fact')")
    repo.loop(*mode)
    assert "Update the tasks file" not in repo.subjects()
    assert "Learned: a fact" in repo.tasks(revision="HEAD")["1"]["details"]
