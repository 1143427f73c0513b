"""what the recorder uses for 1,000 idle threads in wall mode"""

from __future__ import annotations

import json

from harness import Bench, parse_figures

THREADS, SECONDS = 1000, 8
TARGET_PERCENT = 5


def run(bench: Bench) -> None:
    idle = bench.compile("idle", "-pthread")
    for engine in dict.fromkeys([*bench.engines(), "ptrace"]):
        command = [*bench.record(engine, "--mode", "wall"), idle, str(THREADS), str(SECONDS)]
        percent = parse_figures(bench.run(command).stdout)["percent"]
        report = bench.run([bench.cairn, "report", "--json", "--function", "idle", "bench.cairn"])
        figures = json.loads(report.stdout)
        seen = figures["waiting"] * figures["period_ns"] / 1e9 / (THREADS * SECONDS)
        bench.show(
            engine,
            f"{percent:.1f}% of a core, {seen:.0%} of the waits",
            f"{TARGET_PERCENT}%",
            percent < TARGET_PERCENT and seen > 0.95,
        )
