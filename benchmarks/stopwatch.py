"""Times a command from a small process: Linux counts a parent's memory in its child's peak."""

import json
import os
import sys
import time

prepare, *argv = sys.argv[1:]
quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in (0, 1)]
times: list[float] = []
while len(times) < 3 or (len(times) < 21 and sum(times) < 2):
    if prepare:
        os.system(prepare)
    began = time.perf_counter()
    _, status, used = os.wait4(os.posix_spawnp(argv[0], argv, os.environ, file_actions=quiet), 0)
    times.append(time.perf_counter() - began)
    if status:
        sys.exit(f"{argv} failed")
print(json.dumps([sorted(times)[len(times) // 2], used.ru_maxrss / 1024]))
