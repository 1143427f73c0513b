"""the time of the eBPF program for one sample, by the kernel's own count"""

from __future__ import annotations

import ctypes
import json
import os
import re

from harness import WORKLOADS, Bench, Command, Unavailable, require_program

SYS_BPF, BPF_ENABLE_STATS, TIMER_PROGRAM = 321, 32, "\nprog_type:\t7\n"
BATCHES = "40"


def sample_ns(bench: Bench, program: Command) -> float:
    script = '"$@" >/dev/null && for f in /proc/$PPID/fdinfo/*; do cat $f; echo; done 2>&1'
    output = bench.run([*bench.record("bpf"), "sh", "-c", script, "sh", *program]).stdout
    timer = next(part for part in output.split("\n\n") if TIMER_PROGRAM in part)
    report = json.loads(bench.run([bench.cairn, "report", "--json", "bench.cairn"]).stdout)
    return int(re.findall(r"run_time_ns:\s*(\d+)", timer)[0]) / int(report["samples"])


def run(bench: Bench) -> None:
    programs: dict[str, Command] = {
        "C, 30 frames": [bench.compile("busy", "-pthread"), "1", "2"],
        "Python": [require_program("/usr/bin/python3"), WORKLOADS / "python_mix.py", BATCHES],
        "Ruby": [require_program("ruby"), WORKLOADS / "markup.rb", BATCHES],
    }
    # The kernel counts for as long as this descriptor is open.
    counting = ctypes.CDLL(None).syscall(SYS_BPF, BPF_ENABLE_STATS, bytes(4), 4)
    if counting < 0:
        raise Unavailable("it needs root")
    try:
        for name, program in programs.items():
            time_ns = sample_ns(bench, program)
            bench.show(name, f"{time_ns / 1e3:.1f} µs, or {time_ns / 1e4:.2f}% at 1,000 Hz")
    finally:
        os.close(counting)
