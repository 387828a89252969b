"""Runs taskgraph, and kills it just before its Nth step: a program started or a file replaced.

With `git:N`, only git commands count.
"""

import itertools
import os
import signal
import sys

from taskgraph_git.__main__ import main

only, _, fatal_step = sys.argv.pop(1).rpartition(":")
steps = itertools.count(1)


def watch(event, arguments):
    is_step = event in ("subprocess.Popen", "os.rename", "os.remove")
    if is_step and only in ("", arguments[0]) and next(steps) == int(fatal_step):
        os.kill(os.getpid(), signal.SIGKILL)


sys.addaudithook(watch)
main()
