def test_the_demo_says_that_it_is_scripted_and_leaves_nothing(repo, folder):
    (scratch := folder / "scratch").mkdir()
    shown = repo.taskgraph("demo", env={"TMPDIR": str(scratch), "TASKGRAPH_DEMO_STEP": "0"}).stdout
    assert all(text in shown for text in ("scripted", "7 tasks completed", "No clashes left"))
    assert "8 landed, 1 flagged" in shown.partition("No clashes left")[2]
    assert [*scratch.iterdir(), *repo.home.iterdir()] == []


def test_shell_completion(repo):
    script = "taskgraph --install-completion >/dev/null; . ~/.bash_completions/taskgraph.sh; "
    script += 'COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _taskgraph_completion taskgraph; '
    script += 'echo "${COMPREPLY[@]}"'

    def completed(*words):
        return repo.run("bash", "-c", script, "bash", "taskgraph", *words).stdout.split()

    assert completed("lo") == ["loop", "logs"]
    assert completed("loop", "--max-b") == ["--max-budget-usd"]


def test_init_proposes_the_projects_own_check(repo):
    repo.write("package.json", '{"scripts": {"test": "node --test"}}')
    assert repo.json("init")["proposedVerifyCommand"] == "npm test"
    repo.taskgraph("init", "--yes")
    assert '"verifyCommand": "npm test"' in repo.read(".taskgraph/config.json")
