"""Stands in for `claude`. It runs the test's script, with this module's names in reach."""

import fcntl
import json
import os
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(sys.argv[1])
argv = sys.argv[2:]
if argv == ["--version"]:
    sys.exit(print("scripted"))
is_interactive = "-p" not in argv
prompt = "" if is_interactive else sys.stdin.read()
task = os.environ.get("TASKGRAPH_TASK_ID", "")
role = "person" if is_interactive else os.environ.get("TASKGRAPH_ROLE")
reported = False


def flag(name):
    return argv[argv.index(name) + 1] if name in argv else None


def say(**event):
    print(json.dumps(event), flush=True)


def start():
    say(type="system", subtype="init", model=flag("--model") or "opus", session_id=session)


def api_call(tokens=1000, **extra):
    usage = {"input_tokens": tokens, "output_tokens": 100}
    message = {"id": os.urandom(4).hex(), "model": flag("--model") or "opus", "usage": usage}
    say(type="assistant", message=message, **extra)


def api_error(error, text, **fields):
    message = {"model": "<synthetic>", "content": [{"type": "text", "text": text}]}
    say(type="assistant", message=message, error=error, **fields)
    result(0, text, is_error=True)
    sys.exit(1)


def result(cost=0.1, text="Done.", **fields):
    global reported
    reported = True
    usual = {"subtype": "success", "is_error": False, "num_turns": 3, "session_id": session}
    say(type="result", total_cost_usd=cost, result=text, **usual | fields)


def fail(cost=0.1, subtype="error_during_execution"):
    result(cost, "", subtype=subtype, is_error=True, errors=["it broke"])
    sys.exit(1)


def sh(command):
    return subprocess.run(command, shell=True, check=True, capture_output=True, text=True).stdout


def write(name=None, text=None):
    path = Path(name or f"task-{task}.txt")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{task}\n" if text is None else text)


def commit():
    sh("git add -A && git commit -q --allow-empty -m Work")


def done(status="done"):
    sh(f'taskgraph set-status "$TASKGRAPH_TASK_ID" {status}')


def finish():
    write()
    commit()
    done()


def keep_both_sides():
    for name in sh("git diff --name-only --diff-filter=U").split():
        write(name, "".join(sorted({*(sh(f"git show :2:{name} :3:{name}")).splitlines(True)})))
    commit()


def announce(name, text=""):
    (HERE / f"{name}.tmp{os.getpid()}").write_text(str(text))
    (HERE / f"{name}.tmp{os.getpid()}").rename(HERE / name)


def wait_for(name, seconds=60):
    deadline = time.monotonic() + seconds
    while not (HERE / name).exists():
        assert time.monotonic() < deadline, f"{name} never came"
        time.sleep(0.01)


def log(**entry):
    """Returns the entries before this one."""
    with (HERE / "calls.jsonl").open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        earlier = [json.loads(line) for line in file]
        file.write(json.dumps({"task": task, "role": role, "time": time.time(), **entry}) + "\n")
    return earlier


session = flag("--resume") or f"session-{os.getpid()}"
facts = {"argv": argv, "prompt": prompt, "env": dict(os.environ), "pid": os.getpid()}
calls = log(cwd=os.getcwd(), files=sorted(os.listdir()), **facts)
attempt = 1 + sum((call["task"], call["role"]) == (task, role) for call in calls)
script = (HERE / "script.py").read_text()
if "start()" not in script:
    start()
exec(compile(script, "script.py", "exec"))
if not reported:
    result()
