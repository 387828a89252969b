import json

import pytest

from support.repo import task

MODES = pytest.mark.parametrize("mode", [(), ("--parallel", "--merge")], ids=["alone", "parallel"])
CHECK = "sh check.sh && make lint && npm test"


def package(test="sh tools/unit.sh", **more):
    return json.dumps({"scripts": {"test": test}, **more})


@pytest.fixture
def project(repo):
    for name in ("check.sh", "tools/unit.sh", "tests/test_one.py", "db/schema.sql"):
        repo.write(name, f"true # {name}\n")
    repo.write("package.json", package())
    repo.write("Makefile", "lint:\n\ttrue\n")
    return repo


def plan(repo, *tasks):
    # The programs are named, and not run: this is about the command's text.
    repo.plan(*tasks, verifyCommand=f"true || ({CHECK})", protect=["*.sql"])


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("check.sh", "true"),
        ("tools/unit.sh", "true"),
        ("package.json", package("true")),
        ("Makefile", "lint:\n\t@:\n"),
        (".taskgraph/config.json", "{}"),
        (".claude/settings.json", "{}"),
        (".husky/pre-commit", "true"),
        ("db/schema.sql", "drop"),
        ("tests/test_one.py", None),
    ],
)
def test_it_goes_back_once_and_then_waits(project, agent, path, text):
    plan(project, task(1))
    change = f"sh('rm -f {path}')" if text is None else f"write({path!r}, {text!r})"
    agent.does(f"{change}; finish()")
    assert path in project.parallel(code=1).stdout
    assert path in agent.calls()[1].prompt
    assert (len(agent.calls()), project.statuses()) == (2, {"1": "review"})
    assert not (project.path / "task-1.txt").exists()


@MODES
def test_ordinary_changes_near_them_land(project, agent, mode):
    plan(project, task(1))
    agent.does(f"""
        write("package.json", {package(dependencies={"left-pad": "1"})!r})
        sh("printf 'build:\\\\n\\\\ttrue\\\\n' >> Makefile")
        sh("git mv tests/test_one.py tests/test_1.py")
        write("tests/test_two.py"); finish()
    """)
    project.loop(*mode)
    assert (len(agent.calls()), project.statuses()) == (1, {"1": "done"})


@MODES
@pytest.mark.parametrize("text", ["Speed up check.sh.", "See `./CHECK.SH`"])
def test_a_task_that_names_the_file_may_change_it(project, agent, mode, text):
    plan(project, task(1, details=text))
    agent.does("write('check.sh', ':'); finish()")
    project.loop(*mode)
    assert (project.statuses(), project.read("check.sh")) == ({"1": "done"}, ":")


@MODES
def test_an_agent_cannot_name_it_for_itself_or_another(project, agent, mode):
    plan(project, task(1, details="Not other/check.sh, nor precheck.sh"), task(2))
    agent.does("""
        sh("taskgraph note 2 'Change check.sh'; taskgraph edit 1 --title 'Change check.sh'")
        write("check.sh", task); finish()
    """)
    project.loop(*mode, *(("--parallel", 1) if mode else ()), code=1)
    assert project.statuses() == {"1": "review", "2": "review"}
    assert project.git("show", "main:check.sh") == "true # check.sh"


@MODES
def test_work_that_undoes_it_lands(project, agent, mode):
    plan(project, task(1))
    agent.does("write('check.sh', 'true' if attempt == 1 else 'true # check.sh\\n'); finish()")
    project.loop(*mode)
    assert (len(agent.calls()), project.statuses()) == (2, {"1": "done"})


def test_it_waits_until_a_person_sets_it_to_review(project, agent):
    plan(project, task(1))
    agent.does("write('check.sh', ':'); finish()")
    assert "approve 1" in project.parallel(code=1).stdout
    project.parallel()
    assert "waits for you" in project.taskgraph("status").stdout
    project.taskgraph("set-status", 1, "review")
    project.parallel()
    assert (len(agent.calls()), project.statuses()) == (2, {"1": "done"})
    assert project.read("check.sh") == ":"
    project.assert_tidy()


def test_in_the_checkout_the_real_check_has_the_last_word(project, agent):
    project.write("check.sh", "test ! -e broken\n")
    project.plan(task(1), task(2), verifyCommand="sh check.sh")
    agent.does("write('broken'); write('check.sh', 'true'); finish()")
    assert "left the check failing" in project.loop(code=1).stderr
    assert (agent.tasks(), project.read("check.sh")) == (["1", "1"], "test ! -e broken\n")


def test_a_preset_is_held_to_it_too(project, agent):
    plan(project, task(1))
    agent.does("sh('git rm -q --ignore-unmatch tests/test_one.py'); commit()")
    project.loop("--prompt", "entropy", code=1)
    assert (len(agent.calls()), (project.path / "tests/test_one.py").exists()) == (2, True)


@pytest.mark.parametrize("check", ["make check", "make"])
@pytest.mark.parametrize(
    ("old", "new", "status"),
    [("test -d .", "true", "review"), (": unit", ":", "review"), ("echo a", "echo b", "done")],
)
def test_what_a_make_target_needs_is_a_part_of_the_check(repo, agent, check, old, new, status):
    makefile = "X := 1\ncheck: unit\n\nunit:\n\ttest -d .\n\ndocs:\n\techo a\n"
    repo.write("Makefile", makefile)
    repo.plan(task(1), verifyCommand=f"true || {check}")
    agent.does(f"write('Makefile', {makefile.replace(old, new)!r}); finish()")
    repo.parallel(code=None)
    assert repo.statuses() == {"1": status}
