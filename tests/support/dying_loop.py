"""Runs taskgraph, and kills it just before its Nth step: a program started or a file replaced."""

import itertools
import os
import signal
import sys

from taskgraph_git.__main__ import main

fatal_step = int(sys.argv.pop(1))
steps = itertools.count(1)


def watch(event, _arguments):
    if event in ("subprocess.Popen", "os.rename", "os.remove") and next(steps) == fatal_step:
        os.kill(os.getpid(), signal.SIGKILL)


sys.addaudithook(watch)
main()
