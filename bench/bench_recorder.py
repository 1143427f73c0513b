"""what the recorder uses once it is warm: CPU time, copies of stacks, and memory"""

from __future__ import annotations

import os
import re

from harness import WORKLOADS, Bench, Command, parse_figures

MOST_PERCENT = 1
SECONDS = 6
HIGHEST_RATE = 20_000
# The longer run, for ten million samples, takes four minutes.
MEMORY_SAMPLES = int(os.environ.get("CAIRN_BENCH_SAMPLES", 500_000))
MOST_BYTES_PER_SAMPLE = 4  # Keeping one would take 32.

# Runs a job twice, and prints the recorder's CPU time in between and at the end.
TWICE = 'for turn in 1 2; do "$@" && cat /proc/$PPID/schedstat; done'


def copies_and_samples(log: str) -> list[int]:
    return [int(count) for count in re.findall(r"(\d+) of (\d+) samples needed a copy", log)[0]]


def show_compiler(bench: Bench, engine: str) -> None:
    """A second run of g++ counts as warm. It is the difference from a recording of one run."""
    job: Command = ["g++", "-O2", "-std=c++17", "-c", WORKLOADS / "templates.cpp"]
    record = bench.record(engine, "-v")
    cold_copies, cold_samples = copies_and_samples(bench.run([*record, *job]).stderr)
    result = bench.run([*record, "sh", "-c", TWICE, "sh", *job])
    copies, samples = copies_and_samples(result.stderr)
    between_ns, end_ns = (int(line.split()[0]) for line in result.stdout.splitlines())

    percent = 100 * (end_ns - between_ns) / (samples / 2 * 1e6)
    bench.show(
        f"g++, {engine}", f"{percent:.2f}% of a core", f"{MOST_PERCENT}%", percent < MOST_PERCENT
    )
    if engine == "bpf":
        percent = 100 * (copies - cold_copies) / (samples / 2)
        figure = f"{percent:.2f}% copied; cold {100 * cold_copies / cold_samples:.2f}%"
        bench.show("g++, copies", figure, f"{MOST_PERCENT}%", percent < MOST_PERCENT)


def run(bench: Bench) -> None:
    busy = bench.compile("busy", "-pthread")
    engines = bench.engines()
    for engine in engines:
        result = bench.run([*bench.record(engine, "-v"), busy, "1", str(SECONDS)])
        percent = parse_figures(result.stdout)["percent"]
        copies, samples = copies_and_samples(result.stderr)
        figure = f"{percent:.2f}% of a core; {100 * copies / samples:.2f}% copied"
        is_met = max(percent, 100 * copies / samples) < MOST_PERCENT
        bench.show(f"a busy thread, {engine}", figure, f"{MOST_PERCENT}%", is_met)
        show_compiler(bench, engine)

    threads = min(len(os.sched_getaffinity(0)), 2)
    seconds = MEMORY_SAMPLES // (threads * HIGHEST_RATE)
    record = bench.record(engines[0], "-v", "--rate", str(HIGHEST_RATE))
    result = bench.run([*record, busy, str(threads), str(seconds)])
    figures, (_, samples) = parse_figures(result.stdout), copies_and_samples(result.stderr)
    early, late = figures["early_kib"] * 1024, figures["late_kib"] * 1024
    bench.show(
        f"memory, to {samples:,} samples",
        f"{early / 1e6:.1f} MB at a tenth, then {late / 1e6:.1f} MB",
        f"{MOST_BYTES_PER_SAMPLE} bytes a sample",
        late - early < MOST_BYTES_PER_SAMPLE * samples,
    )
