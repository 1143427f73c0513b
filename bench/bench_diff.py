"""how often `cairn diff` finds a planted slowdown, and how often one that is not there"""

from __future__ import annotations

import itertools
import json
from pathlib import Path

from harness import ROOT, WORKLOADS, Bench, Command, require_program

MOST_FALSE_ALARMS = 0.05
LEAST_FOUND = 0.9
RUNS = 10


def changed(bench: Bench, before: Path, after: Path) -> dict[str, str]:
    """The verdicts on self time of the functions that have any change beyond noise."""
    rows = json.loads(bench.run([bench.cairn, "diff", "--json", before, after]).stdout)["functions"]
    return {
        row["name"]: row["self"]["verdict"]
        for row in rows
        if {row["self"]["verdict"], row["total"]["verdict"]} != {"noise"}
    }


def compare_runs(bench: Bench) -> None:
    """Each function runs once, so only several runs can show how far it varies."""
    found = alarms = 0
    for turn in range(bench.rounds):
        before, again, after = (bench.work / f"runs-{turn}-{side}" for side in range(3))
        for number, folder in itertools.product(range(RUNS), (before, again, after)):
            percent = "10" if folder == after else "0"
            bench.run(
                [*bench.record("auto", "--rate", "4000"), "./planted", "1", "25000000", percent]
            )
            folder.mkdir(exist_ok=True)
            (bench.work / "bench.cairn").rename(folder / f"{number}.cairn")
        found += changed(bench, before, after).get("parse") == "slower"
        alarms += bool(changed(bench, before, again))
    figure = f"found in {found} of {bench.rounds}; false alarms: {alarms}"
    is_met = found >= LEAST_FOUND * bench.rounds and alarms <= MOST_FALSE_ALARMS * bench.rounds
    bench.show(f"10% planted in a phase, {RUNS} runs", figure, f"{LEAST_FOUND:.0%}", is_met)


def run(bench: Bench) -> None:
    bench.run(["gcc", "-O2", ROOT / "tests" / "programs" / "planted.c", "-o", "planted"])
    programs: dict[str, Command] = {
        "planted": ["./planted", "300", "1500000", "10"],
        "a loop in C": ["./planted", "300", "1500000", "0"],
        "sqlite3": [require_program("sqlite3"), ":memory:", f".read '{WORKLOADS}/query.sql'"],
        "Ruby": [require_program("ruby"), WORKLOADS / "markup.rb", "30"],
        "Python": [require_program("/usr/bin/python3"), WORKLOADS / "python_mix.py", "30"],
    }
    paths: dict[str, list[Path]] = {name: [] for name in programs}
    for turn, name in itertools.product(range(max(2, bench.rounds)), programs):
        bench.run([*bench.record("auto", "--rate", "4000"), *programs[name]])
        paths[name].append((bench.work / "bench.cairn").rename(bench.work / f"{name}-{turn}.cairn"))

    pairs = list(itertools.product(paths["a loop in C"], paths.pop("planted")))
    found = sum(changed(bench, *pair).get("parse") == "slower" for pair in pairs)
    figure = f"found in {found} of {len(pairs)} pairs"
    bench.show("10% planted", figure, f"{LEAST_FOUND:.0%}", found >= LEAST_FOUND * len(pairs))
    for name, recordings in paths.items():
        pairs = list(itertools.combinations(recordings, 2))
        alarms = sum(bool(changed(bench, *pair)) for pair in pairs)
        figure = f"a false alarm in {alarms} of {len(pairs)} pairs"
        is_met = alarms <= MOST_FALSE_ALARMS * len(pairs)
        bench.show(name, figure, f"{MOST_FALSE_ALARMS:.0%}", is_met)
    compare_runs(bench)
