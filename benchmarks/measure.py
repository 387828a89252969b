"""Runs the benchmarks, and prints their tables as Markdown. Start it through ./run."""

import argparse
import os
import platform
import subprocess
from pathlib import Path

import commands
import loops
import merging
import reports
import review
from workspace import TOOLS, print_table


def install_size() -> None:
    names = ("taskgraph", "task-master-ai", "backlog.md", "ralph-tui", "ralphy-cli")
    sizes = [subprocess.check_output(["du", "-sm", TOOLS / n], text=True).split()[0] for n in names]
    print_table("Install size with dependencies, MB", names, [sizes])


PARTS = {
    "makespan": loops.makespan,
    "scale": loops.scale,
    "gap": loops.gap,
    "commands": commands.side_by_side,
    "mcp": commands.through_mcp,
    "all-commands": commands.every_command,
    "driver": merging.driver,
    "git-merge": merging.in_git,
    "rebase": merging.rebase,
    "reports": reports.long_ledger,
    "review": review.of_a_night,
    "size": install_size,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run")
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(PARTS)}. Default: all")
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    parser.add_argument(
        "--graph",
        type=Path,
        help="for makespan, in place of the generated graphs: "
        "a JSON list of {id, seconds, dependencies, complexity}",
    )
    options = parser.parse_args()
    if unknown := {*options.parts} - PARTS.keys():
        parser.error(f"there is no part {min(unknown)}")
    if options.alone:
        loops.RUNNERS[1:] = commands.TRACKERS[1:] = []
    loops.own_graph = options.graph
    git = subprocess.check_output(["git", "version"], text=True).strip()
    print(
        f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {git}"
    )
    for name in options.parts or PARTS:
        PARTS[name]()


if __name__ == "__main__":
    main()
