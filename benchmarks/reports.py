"""Reports over a long ledger: a real run's events, repeated up to 100,000 API calls."""

import json

import loops
from inputs import Job
from workspace import print_table, workspace

RUNS, TASKS, CALLS = 100, 40, 25


def long_ledger() -> None:
    graph = [Job(number, 0, [], 5) for number in range(1, TASKS + 1)]
    with workspace() as space:
        loops.work_through(space, graph, loops.taskgraph(space, graph, 4))
        (ledger,) = (space.path / ".git/taskgraph/ledger").iterdir()
        events = []
        for event in map(json.loads, ledger.read_text().splitlines()):
            if event["type"] == "agent_ended":
                call = {"type": "call", "time": event["time"], "agent": event["agent"]}
                call |= {"model": "opus", "micros": 4000, "tokens": [10, 200, 30_000, 900]}
                events += [call | {"call": f"msg_{number:024}"} for number in range(CALLS)]
            events.append(event)
        text = "".join(json.dumps(event, separators=(",", ":")) + "\n" for event in events)
        for number in range(RUNS):
            ledger.with_stem(f"{ledger.stem}{number or ''}").write_text(text)
        commands = ("usage", "usage --by task --csv", "leaderboard", "report", "report --html r")
        rows = [[f"`{command}`", space.time("taskgraph", *command.split())] for command in commands]
    print_table(f"{RUNS * TASKS * CALLS:,} API calls in {RUNS} runs", ["Command", "ms"], rows)
