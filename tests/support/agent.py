"""A scripted `claude` on a repository's PATH, and what it was asked."""

import json
import os
import shlex
import sys
import textwrap
import time
from pathlib import Path

import psutil


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Call(dict):
    __getattr__ = dict.__getitem__

    def flag(self, name):
        return self.argv[self.argv.index(name) + 1] if name in self.argv else None


class Agent:
    def __init__(self, repo):
        self.folder = repo.home / "agent"
        (self.folder / "bin").mkdir(parents=True)
        program = [sys.executable, Path(__file__).with_name("fake_agent.py"), self.folder]
        self.program = self.folder / "bin" / "claude"
        self.program.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, program))} "$@"\n')
        self.program.chmod(0o755)
        repo.env["PATH"] = f"{self.program.parent}{os.pathsep}{repo.env['PATH']}"
        self.does("finish()")

    def does(self, script):
        (self.folder / "script.py").write_text(textwrap.dedent(script))

    def calls(self, role=None):
        path = self.folder / "calls.jsonl"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [call for line in lines if role in (None, (call := Call(json.loads(line))).role)]

    def tasks(self, role="developer"):
        return [call.task for call in self.calls(role)]

    def announce(self, name):
        (self.folder / name).touch()

    def wait_for(self, name):
        eventually((self.folder / name).exists)
        return (self.folder / name).read_text()
