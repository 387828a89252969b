import pytest

from support.repo import task
from support.tools import need, program


@pytest.fixture(params=[{}, {"PYTHONUTF8": "0"}], ids=["UTF-8 mode", "no UTF-8 mode"])
def latin_1(repo, request):
    need("/usr/share/i18n/locales", "The locales package", "install it with your package manager")
    repo.run(program("localedef"), "-f", "ISO-8859-1", "-i", "de_DE", repo.home / "de_DE.latin1")
    return {"LOCPATH": str(repo.home), "LC_ALL": "de_DE.latin1"} | request.param


def test_text_is_utf_8_whatever_the_locale(repo, agent, latin_1):
    repo.plan(task(1, title="Größe → 大"))
    repo.write("método.md", "Use the café's rules.")
    agent.does("write('naïve.txt'); done()")
    agent.program.write_text(agent.program.read_text().replace("exec ", "PYTHONUTF8=1 exec "))
    repo.parallel("--prompt", "método.md", env=latin_1)
    assert "Größe → 大" in agent.calls()[0].prompt
    assert "café" in agent.calls()[0].prompt
    assert "Finish task 1: Größe → 大" in repo.git("log", "--format=%s")
    assert repo.read("naïve.txt") == "1\n"

    typed = "Süß".encode("latin-1").decode(errors="surrogateescape")
    repo.taskgraph("add-task", "--title", typed, env=latin_1)
    assert repo.tasks()["2"]["title"] == "Süß"
