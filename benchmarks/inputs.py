"""Generated backlogs and graphs. The same seed always gives the same one."""

import random
from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

VOCABULARY = """
    add build cache check client config data error event field file handle index layer list load
    merge model module option page parse query queue record report request route schema server
    session state store stream test token update user validate view
"""


def backlog(size: int, *, chain: bool = False, seed: int = 1) -> list[dict[str, Any]]:
    """About 1.7 kB a task, with subtasks. The first third is done."""
    chance, vocabulary = random.Random(seed), VOCABULARY.split()

    def words(number: int) -> str:
        return " ".join(chance.choices(vocabulary, k=number)).capitalize()

    def entry(number: int, earlier: list[int], done: bool, length: int) -> dict[str, Any]:
        return {
            "id": number,
            "title": words(6),
            "description": words(length // 3),
            "details": "\n".join(words(10) for _ in range(length // 10)),
            "status": "done" if done else "pending",
            "dependencies": earlier,
        }

    tasks = []
    for number in range(1, size + 1):
        recent = range(max(1, number - 40), number)
        earlier = chance.sample(recent, min(len(recent), chance.randrange(4)))
        done = number <= size // 3
        subtasks = [entry(n + 1, [n] * bool(n), done, 20) for n in range(chance.randrange(5))]
        tasks.append(
            entry(number, [*recent[-1:]] if chain else sorted(earlier), done, 60)
            | {"testStrategy": words(15), "priority": chance.choice(("high", "medium", "low"))}
            | {"subtasks": subtasks}
        )
    return tasks


class Job(NamedTuple):
    id: int
    seconds: float
    dependencies: list[int]
    complexity: int
    registers: bool = False  # It adds a line to a file that others add to as well.


def jobs(size: int, links: Callable[[int, random.Random], list[int]], seed: int) -> list[Job]:
    """Each takes 0.5 to 6 seconds, which its complexity score gives only roughly."""
    chance = random.Random(seed)
    made = []
    for number in range(1, size + 1):
        score = chance.randint(1, 9)
        seconds = round(min(max(score * chance.uniform(0.45, 0.75), 0.5), 6), 1)
        made.append(Job(number, seconds, links(number, chance), score))
    return made


def random_links(number: int, chance: random.Random) -> list[int]:
    return sorted(chance.sample(range(1, number), min(number - 1, chance.randrange(3))))


def chains(number: int, _: random.Random) -> list[int]:
    return [number - 6] if number > 6 else []


def fan_out_and_in(number: int, _: random.Random) -> list[int]:
    return [] if number == 1 else [*range(2, 24)] if number == 24 else [1]


def layers(number: int, chance: random.Random) -> list[int]:
    above = (number - 1) // 6 * 6
    return sorted(chance.sample(range(above - 5, above + 1), 2)) if above else []


def lower_bound(graph: list[Job], workers: int, check_seconds: float = 0) -> float:
    """No schedule beats the longest chain, or any set of jobs shared evenly among the workers.

    A set cannot start before its earliest job can, and what waits for it comes after.
    """
    by_id = {job.id: job for job in graph}
    # The branch itself is checked first, and each job's own check follows it.
    before, after = dict.fromkeys(by_id, check_seconds), dict.fromkeys(by_id, check_seconds)
    for job in graph:
        for other in job.dependencies:
            ready = before[other] + by_id[other].seconds + check_seconds
            before[job.id] = max(before[job.id], ready)
    for job in reversed(graph):
        for other in job.dependencies:
            after[other] = max(after[other], check_seconds + job.seconds + after[job.id])
    bounds = [before[job.id] + job.seconds + after[job.id] for job in graph]
    for head, tail in product(*(sorted({*side.values()})[:30] for side in (before, after))):
        if work := sum(j.seconds for j in graph if before[j.id] >= head and after[j.id] >= tail):
            bounds.append(head + work / workers + tail)
    return max(bounds)
