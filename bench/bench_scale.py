"""report and export, from one million samples to ten million"""

from __future__ import annotations

import re

from harness import Bench, Command
from made_up import make_up_recording

FACTOR = 10
REPORT_SECONDS, REPORT_BYTES = 5, 1e9


def run(bench: Bench) -> None:
    make_up_recording(bench.work / "small.cairn")
    make_up_recording(bench.work / "large.cairn", FACTOR)
    commands: dict[str, Command] = {"report": ["report"], "report --tree": ["report", "--tree"]}
    formats = bench.run([bench.cairn, "export", "--help"]).stdout.split("\n\n")[2]
    for name in re.findall(r"^  (\w+)", formats, re.MULTILINE):
        if name != "stackprof":  # It holds only script frames, and there are none.
            commands[f"export {name}"] = ["export", "--format", name]

    for name, words in commands.items():
        small = bench.cost([bench.cairn, *words, "small.cairn"])
        large = bench.cost([bench.cairn, *words, "large.cairn"])
        growth = large.cpu_s / small.cpu_s
        figure = f"{small.cpu_s:.2f} to {large.cpu_s:.2f} s of CPU, {growth:.1f} times"
        bench.show(name, figure, f"{FACTOR} times", growth <= FACTOR)
        figure = f"{large.wall_s:.2f} s, {large.peak_bytes / 1e6:.0f} MB"
        is_met = large.wall_s < REPORT_SECONDS and large.peak_bytes < REPORT_BYTES
        if words[0] == "report":
            bench.show(f"{name}, ten million", figure, f"{REPORT_SECONDS} s and 1 GB", is_met)
        else:
            bench.show(f"{name}, ten million", figure)
    (bench.work / "large.cairn").unlink()
