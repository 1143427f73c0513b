"""how long one sample stops a thread that is 64 frames deep"""

from __future__ import annotations

from functools import partial

from harness import Bench, Command, parse_figures, require_program

RATE = "4000"
TARGETS = {"bpf": 1.3, "signal": 2.2, "ptrace": 8}


def run(bench: Bench) -> None:
    stall = bench.compile("stall")

    def median_gap(profiler: Command) -> float:
        return parse_figures(bench.run([*profiler, stall, "64", "1"]).stdout)["median_us"]

    perf = require_program("perf")
    profilers: dict[str, Command] = {
        "perf": [perf, "record", "-q", "-e", "cpu-clock", "-F", RATE, "-o", "perf.data", "--"],
        "an empty signal handler": bench.empty_handler(RATE),
        **{engine: bench.record(engine, "-r", RATE) for engine in [*bench.engines(), "ptrace"]},
    }
    gaps = bench.medians({name: partial(median_gap, line) for name, line in profilers.items()})

    floor = gaps.pop("perf")
    bench.show("perf without call graphs", f"{floor:.1f} us")
    for name, gap in gaps.items():
        figure = f"{gap:.1f} us, {gap / floor:.2f} x perf"
        if target := TARGETS.get(name):
            bench.show(name, figure, f"{target} x", gap / floor <= target)
        else:
            bench.show(name, figure)
